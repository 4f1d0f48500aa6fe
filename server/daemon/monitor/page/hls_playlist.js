// Reads the HLS playlists that the daemon writes.

import { refusal } from "./api.js";

export async function fetchOk(url, signal) {
  const response = await fetch(url, { signal });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

// Each tag, with its attributes. `url` is that of its URI attribute, or else of the line after it.
async function readTags(url, signal) {
  const text = await (await fetchOk(url, signal)).text();
  const tags = [];
  for (const line of text.split(/\r?\n/).filter(Boolean)) {
    const [, name, value = ""] = /^#([A-Z0-9-]+)(?::(.*))?$/.exec(line) || [];
    if (name) {
      const pairs = [...value.matchAll(/([A-Z0-9-]+)=(?:"([^"]*)"|([^,]*))/g)];
      const attributes = Object.fromEntries(pairs.map(([, key, quoted, bare]) => [key, quoted || bare]));
      tags.push({ ...attributes, name, value, url: attributes.URI && new URL(attributes.URI, url).href });
    } else if (!line.startsWith("#") && tags.length > 0) {
      tags[tags.length - 1].url = new URL(line, url).href;
    }
  }
  return (wanted) => tags.filter(({ name }) => name === wanted);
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

export async function readSegments(url, signal) {
  const tags = await readTags(url, signal);
  if (tags("EXT-X-MAP").length !== 1 || tags("EXT-X-ENDLIST").length === 0) {
    throw new Error("This browser can play only finished ladders with CMAF segments.");
  }
  let duration = 0;
  const segments = tags("EXTINF").map((tag) => {
    const start = duration;
    duration += parseFloat(tag.value);
    return { start, url: tag.url };
  });
  return { header: tags("EXT-X-MAP")[0].url, segments, duration };
}
