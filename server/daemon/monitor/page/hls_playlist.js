// Reads the HLS playlists that the daemon writes.

import { NO_ANSWER, refusal } from "./api.js";

// A failure is `passing` unless the URL itself is refused: a live playlist outlasts its daemon.
export async function fetchBytes(url, signal) {
  let response, bytes;
  try {
    response = await fetch(url, { signal });
    bytes = await response.arrayBuffer();
  } catch (error) {
    throw signal.aborted ? error : Object.assign(new Error(NO_ANSWER), { passing: true });
  }
  if (response.ok) return bytes;
  throw Object.assign(refusal(response.status, new TextDecoder().decode(bytes)), { passing: response.status !== 403 });
}

// Each tag, with its attributes. `url` is that of its URI attribute, or else of the line after it.
// Such a line also counts as a tag named URI, since a segment's tags come in any order.
async function readTags(url, signal) {
  const text = new TextDecoder().decode(await fetchBytes(url, signal));
  const tags = [];
  for (const line of text.split(/\r?\n/).filter(Boolean)) {
    const [, name, value = ""] = /^#([A-Z0-9-]+)(?::(.*))?$/.exec(line) || [];
    if (name) {
      const pairs = [...value.matchAll(/([A-Z0-9-]+)=(?:"([^"]*)"|([^,]*))/g)];
      const attributes = Object.fromEntries(pairs.map(([, key, quoted, bare]) => [key, quoted || bare]));
      tags.push({ ...attributes, name, value, url: attributes.URI && new URL(attributes.URI, url).href });
    } else if (!line.startsWith("#") && tags.length > 0) {
      tags[tags.length - 1].url = new URL(line, url).href;
      tags.push({ name: "URI", url: new URL(line, url).href });
    }
  }
  return (...wanted) => tags.filter(({ name }) => wanted.includes(name));
}

// Each variant has the URLs of its own playlist and of its default audio track's.
export async function readVariants(url, signal) {
  const tags = await readTags(url, signal);
  return tags("EXT-X-STREAM-INF").map((variant) => {
    const group = tags("EXT-X-MEDIA").filter((media) => media.TYPE === "AUDIO" && media["GROUP-ID"] === variant.AUDIO);
    const audio = group.find((media) => media.DEFAULT === "YES") || group[0];
    return {
      width: parseInt(variant.RESOLUTION, 10) || 0,
      codecs: (variant.CODECS || "").split(","),
      playlists: audio && audio.url ? [variant.url, audio.url] : [variant.url],
    };
  });
}

// A segment's `period` is its discontinuity sequence number, and `header` the URL of its EXT-X-MAP.
export async function readPlaylist(url, signal) {
  const tags = await readTags(url, signal);
  const numberIn = (name) => Number((tags(name)[0] || { value: 0 }).value);
  const next = { number: numberIn("EXT-X-MEDIA-SEQUENCE"), period: numberIn("EXT-X-DISCONTINUITY-SEQUENCE"), start: 0 };
  const segments = [];
  let duration = 0;
  for (const tag of tags("EXT-X-DISCONTINUITY", "EXT-X-MAP", "EXT-X-GAP", "EXTINF", "URI")) {
    if (tag.name === "EXT-X-DISCONTINUITY") next.period += 1;
    if (tag.name === "EXT-X-MAP") next.header = tag.url;
    if (tag.name === "EXT-X-GAP") next.gap = true;
    if (tag.name === "EXTINF") duration += parseFloat(tag.value);
    if (tag.name !== "URI") continue;
    segments.push({ ...next, url: tag.url });
    Object.assign(next, { number: next.number + 1, start: duration, gap: false });
  }
  const rolling = !tags("EXT-X-PLAYLIST-TYPE").some(({ value }) => value === "VOD");
  return { segments, duration, rolling, ended: tags("EXT-X-ENDLIST").length > 0 };
}
