// Plays one rung and one audio track of an HLS ladder, for browsers that have no HLS of their own.

import { fetchBytes, readPlaylist, readVariants } from "./hls_playlist.js";
import { playLive } from "./live_player.js";
import {
  append, attachSource, bufferedRanges, checkPlayable, chooseVariant, nextEvent, readHeader, removeUntil,
} from "./media_source.js";

const AHEAD_SECONDS = 12;
const BEHIND_SECONDS = 30;
// A playlist's times can be a little off those in its segments.
const SLACK_SECONDS = 0.1;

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

  async restartAt(time) {
    await removeUntil(this.buffer, Infinity);
    this.next = this.indexAt(time - SLACK_SECONDS);
  }

  async feed(time, signal) {
    const bytes = await fetchBytes(this.track.segments[this.next].url, signal);
    const kept = this.track.segments[this.indexAt(time - BEHIND_SECONDS)].start;
    if (kept > SLACK_SECONDS) await removeUntil(this.buffer, kept - SLACK_SECONDS);
    await append(this.buffer, bytes);
    this.next += 1;
  }
}

const isBuffered = (video) => bufferedRanges(video).some(({ start, end }) => start <= video.currentTime && video.currentTime < end);

async function keepFeeding(video, source, feeders, signal) {
  // It is aborted by a seek out of the buffer, which makes the segments in flight useless.
  let run = new AbortController();
  video.addEventListener("seeking", () => isBuffered(video) || run.abort(), { signal });
  signal.addEventListener("abort", () => run.abort());
  while (!signal.aborted) {
    checkPlayable(video);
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
  const { playlists, codecs } = chooseVariant(await readVariants(url, signal), video);
  const listed = await Promise.all(playlists.map((playlist) => readPlaylist(playlist, signal)));
  if (listed.some(({ rolling }) => rolling)) return playLive(video, url, signal);
  const tracks = await Promise.all(listed.map(async (one) => ({ ...one, ...await readHeader(one.segments[0], codecs, signal) })));
  const source = await attachSource(video);
  source.duration = Math.max(...tracks.map(({ duration }) => duration));
  const feeders = tracks.map((track) => new Feeder(source, track));
  await Promise.all(feeders.map((feeder) => append(feeder.buffer, feeder.track.header)));
  return keepFeeding(video, source, feeders, signal);
}
