// The files that a job has made, with buttons that play and download them.

import { button } from "./actions.js";
import { signedUrl } from "./api.js";
import { element, keyed, withAttributes } from "./dom.js";
import { isLadder, isPicture, isStillsPattern, isText } from "./file_kinds.js";
import { dotted, fileSize, folderOf, inFolder, nameOf } from "./format.js";
import { outputsOf } from "./job.js";
import { playStored } from "./player.js";
import { faint } from "./widgets.js";

export const download = (url, name) => withAttributes(element("a"), { href: url, download: name }).click();
export const playVerb = (name) => (isPicture(name) ? "View" : "Play");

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
  const items = files.filter((file) => !isLadder(file.fileName)).map((file) => {
    const opens = stored && !isStillsPattern(file.fileName) && !(file.clips || []).length;
    return fileItem(inFolder(folderOf(output), file.fileName), describe(file),
      { plays: opens && !isText(file.fileName), downloads: opens });
  });
  if (!isLadder(output)) return items;
  // The result lists a ladder by its media playlists, which are of no use alone.
  const rungs = files.filter((file) => isLadder(file.fileName) && file.height > 0);
  return [fileItem(output, dotted("HLS", ...rungs.map(({ height }) => `${height}p`)), { plays: stored }), ...items];
}

export function resultFiles(job) {
  const filesOf = (number) => (job.result.files || []).filter((file) => (file.output || 0) === number);
  return outputsOf(job).flatMap((output, number) => itemsOf(output, filesOf(number)));
}
