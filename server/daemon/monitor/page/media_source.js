// What the players of finished and of live ladders share.

import { fetchBytes } from "./hls_playlist.js";

const typeOf = (codec) => `${/^(avc|hvc|hev|av01|vp09)/.test(codec) ? "video" : "audio"}/mp4; codecs="${codec}"`;

export function nextEvent(target, ...names) {
  const listening = new AbortController();
  return new Promise((resolve) => {
    for (const name of names) target.addEventListener(name, resolve, { signal: listening.signal });
  }).finally(() => listening.abort());
}

// The narrowest that fills the element, or else the widest.
export function chooseVariant(variants, video) {
  const playable = variants.filter(({ codecs }) => MediaSource.isTypeSupported(typeOf(codecs[0])));
  if (playable.length === 0) throw new Error("This browser has none of the ladder's codecs.");
  playable.sort((a, b) => a.width - b.width);
  return playable.find(({ width }) => width >= video.clientWidth * devicePixelRatio) || playable.pop();
}

// The initialisation section that a segment needs, and the type of a buffer for it.
export async function readHeader(segment, codecs, signal) {
  if (!segment.header) throw new Error("This browser can play only ladders with CMAF segments.");
  const header = await fetchBytes(segment.header, signal);
  // A variant lists the codecs of all its tracks. The header names its own by the first four letters.
  const letters = new TextDecoder("latin1").decode(header).toLowerCase();
  const entry = letters.slice(letters.indexOf("stsd") + 16).slice(0, 4);
  return { header, type: typeOf(codecs.find((one) => one.toLowerCase().startsWith(entry)) || entry) };
}

export async function attachSource(video) {
  const source = new MediaSource();
  video.src = URL.createObjectURL(source);
  await nextEvent(source, "sourceopen");
  URL.revokeObjectURL(video.src);
  return source;
}

export function append(buffer, bytes) {
  buffer.appendBuffer(bytes);
  return nextEvent(buffer, "updateend");
}

export function removeUntil(buffer, time) {
  buffer.remove(0, time);
  return nextEvent(buffer, "updateend");
}

export function bufferedRanges({ buffered }) {
  return Array.from({ length: buffered.length }, (_, i) => ({ start: buffered.start(i), end: buffered.end(i) }));
}

export function checkPlayable(video) {
  if (video.error) throw new Error(`This browser cannot play the stream: ${video.error.message}`);
}
