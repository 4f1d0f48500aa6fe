// Draws status.json. Text from the daemon only ever becomes text nodes, never markup.
"use strict";

const REFRESH_MS = 1000;
const PATIENCE_MS = 15000;
const SMOOTHING = 5;
const STATE_ORDER = { RUNNING: 0, STARTING: 1, QUEUED: 2 };
const ENDED = 3;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const byId = (id) => document.getElementById(id);
const last = (values) => values[values.length - 1];
const sum = (values) => values.reduce((total, value) => total + value, 0);
const count = (value) => Math.round(value).toLocaleString("en");
const gibibytes = (bytes) => (bytes / 2 ** 30).toFixed(1);
const pill = (state) => element("span", `state ${state}`, state.toLowerCase());
const figure = (name, value) => element("div", "", element("dt", "", name), element("dd", "", value));

function clock(seconds) {
  const whole = Math.floor(seconds);
  const two = (value) => String(value).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${start}:${two(whole % 60)}`;
}

// Work comes in bursts, so each sample that is known becomes the mean of the last few.
function smooth(values) {
  return values.map((value, i) => {
    const recent = values.slice(Math.max(0, i + 1 - SMOOTHING), i + 1).filter((one) => one !== null);
    return value === null ? null : sum(recent) / recent.length;
  });
}

// The newest sample is at the right edge, and an unknown one leaves a gap.
function trace({ className, values }, top, width) {
  const runs = [[]];
  values.forEach((value, i) => {
    if (value === null) runs.push([]);
    else last(runs).push([width - values.length + 1 + i, 100 - 100 * value / top]);
  });
  const drawn = runs.filter((run) => run.length > 1);
  const line = (run) => `M${run.join("L")}`;
  const area = (run) => `${line(run)}V100H${run[0][0]}Z`;
  return shape("g", { class: className },
    shape("path", { class: "area", d: drawn.map(area).join("") }),
    shape("path", { class: "trace", d: drawn.map(line).join("") }));
}

function seriesOf(device) {
  const loads = [
    { className: "decoder", name: "NVDEC", engines: device.decoders, values: smooth(device.decoder_load) },
    { className: "encoder", name: "NVENC", engines: device.encoders, values: smooth(device.encoder_load) },
  ].filter(({ engines, values }) => engines > 0 && values.some((value) => value !== null));
  if (loads.length > 0) return { series: loads, top: 100, unit: "%" };
  const values = smooth(device.fps);
  return { series: [{ className: "speed", name: "Speed", values }], top: Math.max(1, ...values), unit: " fps" };
}

function chart(device, status) {
  const { series, top, unit } = seriesOf(device);
  // The axis grows with the history, so that a young daemon's chart is not mostly empty.
  const samples = Math.min(status.samples, Math.max(60, device.fps.length));
  const width = samples - 1;
  const now = ({ className, name, values }) =>
    element("span", className, `${name} ${Number.isFinite(last(values)) ? count(last(values)) + unit : "–"}`);
  return [
    shape("svg", { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", role: "img",
                   "aria-label": `The load of ${device.id} over time` },
      shape("path", { class: "grid", d: [0, 50, 100].map((y) => `M0 ${y}H${width}`).join("") }),
      ...series.map((one) => trace(one, top, width))),
    element("div", "spread", element("div", "legend", ...series.map(now)),
      element("span", "faint", `last ${clock(samples * status.interval)}`)),
  ];
}

function deviceCard(device, status) {
  const figures = [figure("tasks", count(device.tasks))];
  if (device.encoders > 0) figures.push(figure("sessions", count(device.sessions)));
  if (device.free_memory_bytes > 0) {
    const used = device.memory_bytes - device.free_memory_bytes;
    figures.push(figure("GiB", `${gibibytes(used)}/${Math.round(gibibytes(device.memory_bytes))}`));
  }
  figures.push(figure("restarts", count(device.restarts)));
  return element("section", "card device",
    element("div", "spread",
      element("div", "", element("h3", "", device.id), element("p", "faint", device.name)),
      pill(device.state)),
    ...chart(device, status),
    element("dl", "", ...figures),
    ...(device.detail ? [element("p", "faint", device.detail)] : []));
}

function progressOf(job) {
  if (job.state === "FAILED") return [element("div", "faint error", job.error)];
  if (job.state !== "RUNNING") return [];
  if (!(job.duration > 0)) return [element("div", "faint", clock(job.position))];
  const percent = Math.min(100, Math.floor(100 * job.position / job.duration));
  const done = element("div", "RUNNING");
  done.style.width = `${percent}%`;
  return [element("div", "bar", done), element("div", "faint", `${percent}% of ${clock(job.duration)}`)];
}

function jobRow(job) {
  const shorten = (name) => name.slice(name.lastIndexOf("/") + 1) || name;
  const ends = element("div", "", `${shorten(job.input) || "upload"} → ${shorten(job.output) || "client"}`);
  ends.title = `${job.input || "upload"} → ${job.output || "client"}`;
  const kinds = job.kind === "run" ? [] : [job.kind];
  const labels = Object.entries(job.labels || {}).map(([name, value]) => `${name}=${value}`);
  return element("tr", "",
    element("td", "", ends, element("div", "faint", [job.id, ...kinds, ...labels].join(" · "))),
    element("td", "", job.owner || "–"),
    element("td", "", pill(job.state)),
    element("td", "", ...progressOf(job)),
    element("td", "number", job.frames > 0 ? count(job.frames) : ""),
    element("td", "number", job.elapsed > 0 ? clock(job.elapsed) : ""));
}

function draw(status) {
  const [cpu, ...gpus] = status.devices;
  const who = status.viewer ? `${status.viewer} · ` : "";
  byId("viewer").textContent = who + (status.admin ? "all jobs" : "your jobs");
  byId("totals").replaceChildren(
    figure("GPUs ready", `${gpus.filter((gpu) => gpu.state === "READY").length}/${gpus.length}`),
    figure("frames a second", count(sum(status.devices.map((device) => last(smooth(device.fps)) || 0)))),
    figure("tasks running", count(sum(status.devices.map((device) => device.tasks)))),
    figure("tasks waiting", count(status.queued_tasks)),
    figure("jobs queued", status.database_up ? count(status.queued_jobs) : "–"));
  byId("devices").replaceChildren(...[...gpus, cpu].map((device) => deviceCard(device, status)));
  const rank = ({ state }) => (state in STATE_ORDER ? STATE_ORDER[state] : ENDED);
  byId("jobs").replaceChildren(...status.jobs.sort((a, b) => rank(a) - rank(b)).map(jobRow));
  byId("no-jobs").hidden = status.jobs.length > 0;
}

// Returns what is wrong, if anything is.
async function refresh() {
  // Browsers refuse to fetch a URL with a login in it, which a relative one might inherit.
  const url = new URL("status.json", location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) return `The daemon refuses: ${await response.text()}`;
  const status = await response.json();
  // Drawing would take away a selection, such as an id that is being copied.
  if (getSelection().isCollapsed) draw(status);
  return status.database_up ? "" : "The job database does not answer, so durable jobs are not shown.";
}

async function keepRefreshing() {
  const trouble = await refresh().catch(() => "The daemon does not answer. This is what it last said.");
  byId("trouble").textContent = trouble;
  byId("trouble").hidden = !trouble;
  setTimeout(keepRefreshing, REFRESH_MS);
}

keepRefreshing();
