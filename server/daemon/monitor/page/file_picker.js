// The dialog that browses the daemon's media roots.

import { control, showAlert } from "./actions.js";
import { get } from "./api.js";
import { byId, element } from "./dom.js";
import { fileSize, nameOf } from "./format.js";

const dialog = byId("picker");
const list = byId("picker-entries");

// The folders from the list of roots down to the one that is shown.
let trail = [""];
let onPick = null;

const item = (text, detail, action) =>
  element("li", "", control("link", [element("span", "", text), element("span", "faint", detail)], action));

function entryItem({ path, folder, sizeBytes }) {
  if (folder) return item(`${trail.length > 1 ? nameOf(path) : path}/`, "folder", () => show([...trail, path]));
  return item(nameOf(path), fileSize(Number(sizeBytes || 0)), () => {
    dialog.close();
    onPick(path);
  });
}

function addPage(path, { entries = [], nextPageToken }) {
  const items = entries.map(entryItem);
  const more = item("Show more", "", async () => {
    const page = await get("v1/files", { path, pageToken: nextPageToken });
    if (!more.isConnected) return;
    more.remove();
    addPage(path, page);
  });
  list.append(...items, ...(nextPageToken ? [more] : []));
  ((items[0] || list).querySelector("button") || dialog.querySelector("button")).focus();
}

async function show(folders) {
  const path = folders[folders.length - 1];
  const page = await get("v1/files", { path });
  const isEmpty = (page.entries || []).length === 0;
  trail = folders;
  byId("picker-path").textContent = path ? path + (isEmpty ? " is empty." : "")
    : isEmpty ? "The daemon has no --media-root, so upload a file instead." : "The daemon's media roots";
  list.replaceChildren(...(path ? [item("..", "up", () => show(trail.slice(0, -1)))] : []));
  addPage(path, page);
}

export async function pickFile(callback) {
  onPick = callback;
  showAlert(dialog, "");
  dialog.showModal();
  // The folder of last time may be gone.
  await show(trail).catch(() => show([""])).catch((error) => showAlert(dialog, error.message));
}
