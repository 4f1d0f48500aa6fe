// Plays one rung and one audio track of an HLS ladder, for browsers that have no HLS of their own.

import { fetchOk, readSegments, readVariants } from "./hls_playlist.js";

const AHEAD_SECONDS = 12;
const BEHIND_SECONDS = 30;
// A playlist's times can be a little off those in its segments.
const SLACK_SECONDS = 0.1;

const typeOf = (codec) => `${/^(avc|hvc|hev|av01|vp09)/.test(codec) ? "video" : "audio"}/mp4; codecs="${codec}"`;
const fetchBytes = async (url, signal) => (await fetchOk(url, signal)).arrayBuffer();

function nextEvent(target, ...names) {
  const listening = new AbortController();
  return new Promise((resolve) => {
    for (const name of names) target.addEventListener(name, resolve, { signal: listening.signal });
  }).finally(() => listening.abort());
}

// The narrowest that fills the element, or else the widest.
function chooseVariant(variants, video) {
  const playable = variants.filter(({ codecs }) => MediaSource.isTypeSupported(typeOf(codecs[0])));
  if (playable.length === 0) throw new Error("This browser has none of the ladder's codecs.");
  playable.sort((a, b) => a.width - b.width);
  return playable.find(({ width }) => width >= video.clientWidth * devicePixelRatio) || playable.pop();
}

async function readTrack(url, codecs, signal) {
  const playlist = await readSegments(url, signal);
  const header = await fetchBytes(playlist.header, signal);
  // A variant lists the codecs of all its tracks. The header names its own by the first four letters.
  const letters = new TextDecoder("latin1").decode(header).toLowerCase();
  const entry = letters.slice(letters.indexOf("stsd") + 16).slice(0, 4);
  const codec = codecs.find((one) => one.toLowerCase().startsWith(entry)) || entry;
  return { ...playlist, header, type: typeOf(codec) };
}

// Keeps a source buffer filled with consecutive segments.
class Feeder {
  constructor(source, track) {
    this.track = track;
    this.buffer = source.addSourceBuffer(track.type);
    this.next = 0;
  }

  get finished() { return this.next === this.track.segments.length; }

  isDue(time) { return !this.finished && this.track.segments[this.next].start < time + AHEAD_SECONDS; }

  indexAt(time) { return Math.max(0, this.track.segments.filter(({ start }) => start <= time).length - 1); }

  append(bytes) {
    this.buffer.appendBuffer(bytes);
    return nextEvent(this.buffer, "updateend");
  }

  removeUntil(time) {
    this.buffer.remove(0, time);
    return nextEvent(this.buffer, "updateend");
  }

  async restartAt(time) {
    await this.removeUntil(Infinity);
    this.next = this.indexAt(time - SLACK_SECONDS);
  }

  async feed(time, signal) {
    const bytes = await fetchBytes(this.track.segments[this.next].url, signal);
    const kept = this.track.segments[this.indexAt(time - BEHIND_SECONDS)].start;
    if (kept > SLACK_SECONDS) await this.removeUntil(kept - SLACK_SECONDS);
    await this.append(bytes);
    this.next += 1;
  }
}

function isBuffered({ buffered, currentTime }) {
  return Array.from({ length: buffered.length }).some((_, i) => buffered.start(i) <= currentTime && currentTime < buffered.end(i));
}

async function keepFeeding(video, source, feeders, signal) {
  // It is aborted by a seek out of the buffer, which makes the segments in flight useless.
  let run = new AbortController();
  video.addEventListener("seeking", () => isBuffered(video) || run.abort(), { signal });
  signal.addEventListener("abort", () => run.abort());
  while (!signal.aborted) {
    if (video.error) throw new Error(`This browser cannot play the stream: ${video.error.message}`);
    const time = video.currentTime;
    const due = feeders.filter((feeder) => feeder.isDue(time));
    if (run.signal.aborted) {
      run = new AbortController();
      await Promise.all(feeders.map((feeder) => feeder.restartAt(time)));
    } else if (due.length > 0) {
      const outcomes = await Promise.allSettled(due.map((feeder) => feeder.feed(time, run.signal)));
      const failure = outcomes.find(({ reason }) => reason && reason.name !== "AbortError");
      if (failure && !video.error) throw failure.reason;
    } else {
      if (source.readyState === "open" && feeders.every((feeder) => feeder.finished)) source.endOfStream();
      await nextEvent(video, "timeupdate", "seeking", "error", "emptied");
    }
  }
}

// It plays until `signal` is aborted, and rejects if it fails.
export async function playHls(video, url, signal) {
  if (!window.MediaSource) throw new Error("This browser cannot play the stream.");
  const { playlists, codecs } = chooseVariant(await readVariants(url, signal), video);
  const tracks = await Promise.all(playlists.map((playlist) => readTrack(playlist, codecs, signal)));
  const source = new MediaSource();
  video.src = URL.createObjectURL(source);
  await nextEvent(source, "sourceopen");
  URL.revokeObjectURL(video.src);
  source.duration = Math.max(...tracks.map(({ duration }) => duration));
  const feeders = tracks.map((track) => new Feeder(source, track));
  await Promise.all(feeders.map((feeder) => feeder.append(feeder.track.header)));
  await keepFeeding(video, source, feeders, signal);
}
