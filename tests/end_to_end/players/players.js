// One face for hls.js, Shaka Player and dash.js. The tests call start(), choose() and state().
/* global Hls, dashjs, shaka */
/* exported start, choose, state */
'use strict';

const video = document.querySelector('video');
const errors = [];
// Those after which a player gives up.
const fatalErrors = [];
let player;

function openHls(url) {
  // Its worker answers twice for each segment. A switch between the two answers makes hls.js call
  // a whole segment empty, in FFmpeg's ladders too. Without the worker they come together.
  const hls = new Hls({startLevel: 0, enableWorker: false});
  hls.on(Hls.Events.ERROR, (event, error) => {
    if (error.fatal) fatalErrors.push(`${error.details}: ${error.error}`);
    // An empty buffer is the mark of a busy machine, and a switch aborts the player's own request.
    // A hole in the buffer is the stream's fault, and counts.
    if (['bufferStalledError', 'aborted'].includes(error.details)) return;
    // With unbroken media ahead, the segment that it was waiting for has only just come.
    if (error.details === 'bufferNudgeOnStall' && error.bufferInfo.len > 1) return;
    // After a switch, a refetched segment may add nothing to the buffer. A second such try counts.
    if (error.details === 'bufferAppendNoProgress' && error.appendsWithoutProgress === 1) return;
    const held = Array.from(video.buffered, (_, i) => `${video.buffered.start(i)}-${video.buffered.end(i)}`);
    errors.push(`${error.details}: ${error.error}; the buffer holds ${held}`);
  });
  hls.loadSource(url);
  hls.attachMedia(video);
  return {
    heights: () => hls.levels.map((level) => level.height),
    choose: (height) => {
      hls.nextLevel = hls.levels.findIndex((level) => level.height === height);
    },
    subtitles: () => hls.subtitleTracks.map((track) => track.lang),
  };
}

function openShaka(url) {
  const engine = new shaka.Player();
  engine.configure({abr: {enabled: false}});
  engine.addEventListener('error', (event) => {
    errors.push(String(event.detail));
    if (event.detail.severity === shaka.util.Error.Severity.CRITICAL) fatalErrors.push(errors.at(-1));
  });
  engine.addEventListener('gapjumped', () => errors.push(`a gap at ${video.currentTime}`));
  engine.attach(video).then(() => engine.load(url)).catch((error) => errors.push(String(error)));
  return {
    heights: () => engine.getVariantTracks().map((track) => track.height),
    choose: (height) => {
      const variant = engine.getVariantTracks().find((track) => track.height === height);
      engine.selectVariantTrack(variant, true, 1);
    },
    subtitles: () => engine.getTextTracks().map((track) => track.language),
  };
}

function openDash(url) {
  const engine = dashjs.MediaPlayer().create();
  engine.on(dashjs.MediaPlayer.events.ERROR, (event) => fatalErrors.push(event.error.message));
  engine.initialize(video, url, true);
  return {heights: () => [], subtitles: () => []};
}

// What a picture of harness/numbered.py shows.
function numberShown() {
  const bits = 12;
  const context = new OffscreenCanvas(bits * 8, 8).getContext('2d');
  context.drawImage(video, 0, 0, bits * 8, 8);
  const isWhite = (bit) => context.getImageData(bit * 8 + 4, 4, 1, 1).data[1] > 127;
  return Array.from({length: bits}, (_, bit) => isWhite(bit) << bit).reduce((a, b) => a + b);
}

function start(name, url) {
  video.autoplay = true;
  video.addEventListener('error', () => {
    errors.push(video.error.message);
    fatalErrors.push(video.error.message);
  });
  player = {'hls.js': openHls, 'shaka': openShaka, 'dash.js': openDash}[name](url);
}

function choose(height) {
  player.choose(height);
}

function state() {
  return {
    errors,
    fatalErrors,
    number: numberShown(),
    now: Date.now() / 1000,
    time: video.currentTime,
    seeking: video.seeking,
    ended: video.ended,
    height: video.videoHeight,
    heights: player.heights(),
    subtitles: player.subtitles(),
    soundBytes: video.webkitAudioDecodedByteCount,
  };
}
