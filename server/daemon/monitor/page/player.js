// The dialog that plays a video or a sound, or shows a picture.

import { showAlert } from "./actions.js";
import { signedUrl, urlOf } from "./api.js";
import { byId, element } from "./dom.js";
import { isLadder, isPicture, isSound } from "./file_kinds.js";
import { nameOf } from "./format.js";
import { playHls } from "./hls_player.js";
import { playLive } from "./live_player.js";

const dialog = byId("player");
let showing = new AbortController();

dialog.onclose = () => {
  if (!dialog.open) showing.abort();
};

// A source is a function that plays in the element that it is given, and rejects if it ever fails.
const direct = (url) => (media) => new Promise((_, reject) => {
  const refuse = () => reject(new Error("This browser cannot play the file."));
  media.onerror = refuse;
  // A browser that lacks the video's codec plays only the sound, and reports no error.
  if (media.matches("video") && !isLadder(url)) media.onloadedmetadata = () => media.videoWidth || refuse();
  media.src = url;
});

function hlsSources(url, play = playHls) {
  const isNative = element("video").canPlayType("application/vnd.apple.mpegurl");
  const ours = (media, signal) => (window.MediaSource ? play(media, url, signal)
    : Promise.reject(new Error("This browser cannot play the stream.")));
  return isNative ? [direct(url), ours] : [ours];
}

// Without this, a removed element goes on loading, and the daemon goes on transcoding.
function release(media) {
  media.removeAttribute("src");
  if (media.load) media.load();
  media.remove();
}

// Tries each source in turn. Returns the last failure, or nothing when the dialog moves on.
async function firstThatPlays(name, sources, signal) {
  const ended = new Promise((resolve) => signal.addEventListener("abort", () => resolve(null)));
  let failure = null;
  for (const source of sources) {
    const media = isPicture(name) ? Object.assign(element("img"), { alt: name })
      : Object.assign(element(isSound(name) ? "audio" : "video"), { controls: true, autoplay: true, playsInline: true });
    byId("screen").replaceChildren(media);
    media.focus();
    failure = await Promise.race([source(media, signal).catch((error) => error), ended]);
    release(media);
    if (signal.aborted) return null;
  }
  return failure;
}

// `fallback` is called when no source plays.
function open(name, note, sources, fallback = (failure) => Promise.reject(failure)) {
  showing.abort();
  showing = new AbortController();
  byId("player-title").textContent = name;
  byId("player-note").textContent = note;
  showAlert(dialog, "");
  if (!dialog.open) dialog.showModal();
  firstThatPlays(name, sources, showing.signal)
    .then((failure) => failure && fallback(failure))
    .catch((error) => showAlert(dialog, error.message));
}

export const playUrl = (url, name) => open(name, "", [direct(url)]);

// A DASH manifest has an HLS playlist beside it.
const playlistOf = (path) => path.replace(/\.mpd$/i, ".m3u8");

// Our player is tried first, since it waits for the first segment and rides out a restart of the daemon.
export function playChannel(channelUrl, name) {
  // The URL may name a CDN, and the page may load only from its own daemon.
  const url = urlOf(playlistOf(channelUrl.slice(channelUrl.lastIndexOf("/play/"))));
  open(name, "", hlsSources(url, playLive).reverse());
}

export async function playOnDemand(path) {
  const note = isLadder(path) ? "" : "This is transcoded as you watch.";
  open(nameOf(path), note, hlsSources(await signedUrl(playlistOf(path), false)));
}

export async function playStored(path) {
  const name = nameOf(path);
  if (isLadder(name)) return playOnDemand(path);
  const transcodeInstead = async () => {
    const { signal } = showing;
    const sources = hlsSources(await signedUrl(path, false));
    if (!signal.aborted) open(name, "This browser cannot play the file itself, so it is transcoded as you watch.", sources);
  };
  return open(name, "", [direct(await signedUrl(path, true))], isPicture(name) ? undefined : transcodeInstead);
}
