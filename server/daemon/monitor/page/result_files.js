// The files that a job has made, with buttons that play and download them.

import { button } from "./actions.js";
import { signedUrl } from "./api.js";
import { element, keyed, withAttributes } from "./dom.js";
import { dotted, fileSize, folderOf, inFolder, nameOf } from "./format.js";
import { outputsOf } from "./job.js";
import { isPicture, playStored } from "./player.js";
import { faint } from "./widgets.js";

export const download = (url, name) => withAttributes(element("a"), { href: url, download: name }).click();
export const playVerb = (name) => (isPicture(name) ? "View" : "Play");
export const canPlay = (name) => !/\.(srt|vtt)$/i.test(name);

const describe = (file) => dotted(file.width > 0 && `${file.width}×${file.height}`, fileSize(Number(file.sizeBytes)));

function fileItem(path, description, { plays, downloads }) {
  const name = nameOf(path);
  return keyed(path, element("li", "row",
    element("div", "grows", name, faint(description)),
    plays && button(playVerb(name), name, () => playStored(path)),
    downloads && button("Download", name, async () => download(await signedUrl(path, true), name))));
}

function itemsOf(output, files) {
  const stored = output.startsWith("/");
  const besides = [];
  if (/\.(m3u8|mpd)$/i.test(output)) {
    // The result lists a ladder by its media playlists. A manifest has a playlist beside it.
    const heights = files.filter((file) => file.fileName.endsWith(".m3u8") && file.height > 0).map((file) => `${file.height}p`);
    besides.push(fileItem(output.replace(/\.mpd$/i, ".m3u8"), dotted("HLS", ...heights), { plays: stored }));
  }
  const single = files.filter((file) => !/\.(m3u8|mpd)$/i.test(file.fileName));
  return [...besides, ...single.map((file) => {
    const opens = stored && !/%(0\d)?d/.test(file.fileName);
    return fileItem(inFolder(folderOf(output), file.fileName), describe(file),
      { plays: opens && canPlay(file.fileName), downloads: opens });
  })];
}

export function resultFiles(job) {
  const filesOf = (number) => (job.result.files || []).filter((file) => (file.output || 0) === number);
  return outputsOf(job).flatMap((output, number) => itemsOf(output, filesOf(number)));
}
