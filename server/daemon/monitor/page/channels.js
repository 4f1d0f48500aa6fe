// A card for each channel.

import { button } from "./actions.js";
import { get, post, remove } from "./api.js";
import { byId, element, keyed, update } from "./dom.js";
import { bitrate, count, dotted, nameOf } from "./format.js";
import { outputsOf } from "./job.js";
import { playChannel } from "./player.js";
import { faint, figure, pill } from "./widgets.js";

const channelPath = (name) => `v1/channels/${encodeURIComponent(name)}`;

async function listChannels() {
  const all = [];
  let pageToken = "";
  do {
    const page = await get("v1/channels", { pageToken });
    all.push(...(page.channels || []));
    pageToken = page.nextPageToken;
  } while (pageToken);
  return all;
}

// A source or an output. `now` is its part of the status, and is empty while the channel does not run.
function endItem(key, role, place, now, detail, action) {
  return keyed(key, element("li", "row",
    element("div", "grows", place,
      faint(dotted(role, Number(now.bitrate) > 0 && bitrate(Number(now.bitrate)), detail)),
      now.error && element("div", "faint error", now.error)),
    action, now.state && pill(now.state)));
}

function sourceItems({ spec }, { sources = [] }) {
  return [spec.transcode.inputUrl, spec.backupUrl].filter(Boolean).map((url, i) => {
    const role = i === 0 ? "source" : "backup";
    return endItem(role, role, url, sources[i] || {}, (sources[i] || {}).format);
  });
}

function outputItems({ name, spec }, { outputs = [] }) {
  return outputsOf(spec).map((place, i) => {
    const now = outputs[i] || {};
    const plays = now.playUrl && now.state === "WRITING";
    return endItem(i, (now.kind || "output").toLowerCase(), place, now, now.fileName,
      plays && button("Play", `${nameOf(place)} of ${name}`, () => playChannel(now.playUrl, name)));
  });
}

function channelButtons({ name, state }) {
  const stopped = state === "STOPPED" || state === "STOPPING";
  const change = () => (stopped || confirm(`Take ${name} off the air?`)) && post(`${channelPath(name)}:${stopped ? "start" : "stop"}`);
  const forget = () => confirm(`Stop and delete ${name}? Its files stay.`) && remove(channelPath(name));
  return [button(stopped ? "Start" : "Stop", `channel ${name}`, change, "run"), button("Delete", `channel ${name}`, forget)];
}

function channelCard(channel) {
  const status = channel.status || {};
  const onAir = (status.sources || []).find(({ state }) => state === "ON_AIR");
  return keyed(channel.name, element("section", "card stack channel",
    keyed("head", element("div", "row",
      element("div", "row grows", element("h3", "", channel.name), pill(channel.state), status.slate && pill("SLATE")),
      ...channelButtons(channel))),
    channel.error && element("p", "faint error", `${channel.error.reason}: ${channel.error.message}`),
    element("dl", "",
      figure("bitrate", onAir && bitrate(Number(onAir.bitrate || 0))),
      figure("frames dropped", channel.status && count(Number(status.droppedFrames || 0))),
      figure("devices", (status.devices || []).join(", ")),
      figure("restarts", count(channel.restarts || 0)),
      figure("node", channel.node),
      figure("client", channel.owner)),
    element("ul", "list", ...sourceItems(channel, status), ...outputItems(channel, status)),
    ...(status.notes || []).map(faint)));
}

export async function drawChannels(status) {
  // The page says so already, and what was last known stays.
  if (!status.database_up) return;
  const channels = await listChannels();
  update(byId("channels"), ...channels.map(channelCard));
  byId("no-channels").hidden = channels.length > 0;
}
