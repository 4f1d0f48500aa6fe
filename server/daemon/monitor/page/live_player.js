// Follows a rolling HLS playlist, a few whole segments behind its end.
//
// It plays one stretch at a time, each in a MediaSource of its own. A stretch ends at a
// discontinuity, at a new header, and where a track's gap begins or ends. So nothing has to be
// joined: timestamps, codecs and the set of tracks may all change from one stretch to the next.

import { fetchBytes, readPlaylist, readVariants } from "./hls_playlist.js";
import {
  append, attachSource, bufferedRanges, checkPlayable, chooseVariant, readHeader, removeUntil,
} from "./media_source.js";

const SEGMENTS_BEHIND = 3;
const KEPT_SECONDS = 30;
const RELOAD_MS = 500;
const PLAYOUT_MS = 50;
// Playback stalls a little before the end of what is buffered.
const STALL_SECONDS = 0.25;
// Long enough for the daemon to restart.
const OUTAGE_MS = 60000;

const lastOf = (items) => items[items.length - 1];
const continues = (segment, before) => !segment.gap && segment.period === before.period && segment.header === before.header;

function pause(milliseconds, signal) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds)).then(() => signal.throwIfAborted());
}

// Where each track joins the newest stretch, at most `behind` segments from its end. Null for a
// track that has no part in it.
function entryPoints(playlists, behind) {
  const period = Math.max(...playlists.flatMap(({ segments }) => segments.slice(-1).map((last) => last.period)));
  return playlists.map(({ segments }) => {
    const last = lastOf(segments);
    if (!last || last.gap || last.period !== period) return null;
    let first = segments.length - 1;
    while (first > 0 && segments.length - first < behind && continues(segments[first - 1], last)) first--;
    return segments[first];
  });
}

// Returns how many seconds are left to play.
function skipHoles(video) {
  checkPlayable(video);
  const ahead = bufferedRanges(video).filter(({ end }) => end > video.currentTime + STALL_SECONDS);
  if (ahead.length === 0) return 0;
  if (ahead[0].start > video.currentTime && !video.seeking) video.currentTime = ahead[0].start;
  return lastOf(ahead).end - Math.max(video.currentTime, ahead[0].start);
}

// One track of a stretch.
class LiveFeeder {
  constructor(buffer, first) {
    // The stretch is `broken` when the next segment is not part of it, and `drained` when the playlist has ended.
    Object.assign(this, { buffer, first, next: first.number, latest: null, broken: false, drained: false });
  }

  // A viewer who has paused falls out of the playlist, and later goes on from its end.
  isFull(video) {
    const held = bufferedRanges(this.buffer);
    return held.length > 0 && lastOf(held).end > Math.max(video.currentTime, held[0].start) + KEPT_SECONDS;
  }

  // Appends what is new.
  async feed({ segments, ended }, video, signal) {
    // A playlist that has begun anew has only lower numbers.
    this.broken = segments.length === 0 || lastOf(segments).number + 1 < this.next;
    for (const segment of segments.filter(({ number }) => number >= this.next)) {
      this.broken = segment.number !== this.next || !continues(segment, this.first);
      if (this.broken || this.isFull(video)) return;
      await append(this.buffer, await fetchBytes(segment.url, signal));
      if (video.currentTime > KEPT_SECONDS) await removeUntil(this.buffer, video.currentTime - KEPT_SECONDS);
      this.latest = segment.url;
      this.next += 1;
    }
    this.drained = ended;
  }
}

class LivePlayer {
  constructor(video, url, signal) {
    Object.assign(this, { video, url, signal, answered: performance.now(), played: [] });
  }

  async reload(urls) {
    const playlists = await Promise.all(urls.map((url) => readPlaylist(url, this.signal)));
    this.answered = performance.now();
    return playlists;
  }

  async playStretch() {
    const { video, signal } = this;
    const { playlists: urls, codecs } = chooseVariant(await readVariants(this.url, signal), video);
    let playlists = await this.reload(urls);
    const ended = playlists.filter((playlist) => playlist.ended);
    const isOver = ended.some(({ segments }) => segments.length > 0 && this.played.includes(lastOf(segments).url));
    // What had ended before the viewer came is played whole.
    const entries = entryPoints(playlists, ended.length > 0 && this.played.length === 0 ? Infinity : SEGMENTS_BEHIND);
    if (isOver || !entries.some(Boolean)) return pause(RELOAD_MS, signal);
    const headers = await Promise.all(entries.map((entry) => entry && readHeader(entry, codecs, signal)));
    const source = await attachSource(video);
    source.duration = Infinity;
    const feeders = entries.map((entry, i) => entry && new LiveFeeder(source.addSourceBuffer(headers[i].type), entry));
    await Promise.all(feeders.map((feeder, i) => feeder && append(feeder.buffer, headers[i].header)));
    const active = feeders.filter(Boolean);
    for (;;) {
      await Promise.all(feeders.map((feeder, i) => feeder && feeder.feed(playlists[i], video, signal)));
      skipHoles(video);
      const trackReturns = entryPoints(playlists, 1).some((entry, i) => entry && !feeders[i]);
      if (trackReturns || active.some(({ broken }) => broken) || active.every(({ drained }) => drained)) break;
      await pause(RELOAD_MS, signal);
      playlists = await this.reload(urls);
    }
    this.played = active.map(({ latest }) => latest);
    source.endOfStream();
    do await pause(PLAYOUT_MS, signal); while (skipHoles(video) > 0);
  }

  async run() {
    for (;;) {
      try {
        await this.playStretch();
      } catch (error) {
        checkPlayable(this.video);
        if (!error.passing || performance.now() > this.answered + OUTAGE_MS) throw error;
        await pause(RELOAD_MS, this.signal);
      }
    }
  }
}

// It plays until `signal` is aborted, and then rejects. A playlist that has ended may go on later.
export const playLive = (video, url, signal) => new LivePlayer(video, url, signal).run();
