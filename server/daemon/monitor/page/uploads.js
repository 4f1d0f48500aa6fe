// Files that this tab sends to be transcoded. Their results exist only here.

import { button } from "./actions.js";
import { NO_ANSWER, refusal, urlOf } from "./api.js";
import { byId, element, keyed, update } from "./dom.js";
import { fileSize } from "./format.js";
import { hasEnded, isDurable } from "./job.js";
import { playUrl } from "./player.js";
import { download, playVerb } from "./result_files.js";
import { bar, faint, pill, progressOf } from "./widgets.js";

// A browser opens six connections to a host, and the page needs some for itself.
const MOST_AT_ONCE = 2;

const uploads = [];
let uploadCount = 0;
let calls = [];

function stageOf(upload) {
  const { state, sent, received, file, name } = upload;
  if (state === "QUEUED") return [faint("Waiting for earlier uploads")];
  if (state === "FAILED") return [element("div", "faint error", upload.error)];
  if (state === "SUCCEEDED") return [faint(fileSize(upload.size)), ...upload.notes.map(faint)];
  if (state === "CANCELLED") return [];
  if (sent < 1) return bar(sent, `of ${fileSize(file.size)} sent`);
  if (received > 0) return bar(received, "received");
  // The answer begins only when the work is done, so until then the daemon's list of calls tells.
  const call = calls.find(({ output }) => output === name);
  return call && call.state === "RUNNING" ? progressOf(call) : [faint("Waiting for a device")];
}

function uploadItem(upload) {
  const { state, name, url } = upload;
  return keyed(upload.key, element("li", "row",
    element("div", "grows", `${upload.file.name} → ${name}`, ...stageOf(upload)),
    pill(state),
    url && button(playVerb(name), name, () => playUrl(url, name)),
    url && button("Download", name, () => save(upload)),
    hasEnded(upload) && !url && button("Retry", name, () => setState(upload, { state: "QUEUED" })),
    hasEnded(upload) ? button("Discard", name, () => discard(upload)) : button("Cancel", name, () => cancel(upload))));
}

function draw() {
  update(byId("uploads"), ...uploads.map(uploadItem));
}

function setState(upload, changes) {
  Object.assign(upload, changes);
  const inState = (wanted) => uploads.filter(({ state }) => state === wanted);
  inState("QUEUED").slice(0, MOST_AT_ONCE - inState("RUNNING").length).forEach(send);
  draw();
}

function save(upload) {
  download(upload.url, upload.name);
  upload.saved = true;
}

function cancel(upload) {
  if (upload.request) upload.request.abort();
  setState(upload, { state: "CANCELLED" });
}

function discard(upload) {
  if (upload.url) URL.revokeObjectURL(upload.url);
  uploads.splice(uploads.indexOf(upload), 1);
  draw();
}

async function outcomeOf(request) {
  const { status, response } = request;
  if (status !== 200) return { state: "FAILED", error: refusal(status, await response.text()).message };
  const { notes = [] } = JSON.parse(request.getResponseHeader("Transcode-Result") || "{}");
  return { state: "SUCCEEDED", url: URL.createObjectURL(response), size: response.size, notes };
}

// Unlike fetch, XMLHttpRequest reports an upload's progress.
function send(upload) {
  const request = new XMLHttpRequest();
  Object.assign(upload, { request, state: "RUNNING", sent: 0, received: 0 });
  request.open("POST", urlOf("v1/transcode", { name: upload.name, spec: JSON.stringify(upload.spec) }));
  request.setRequestHeader("Content-Type", "application/octet-stream");
  request.responseType = "blob";
  request.upload.onprogress = ({ loaded, total }) => setState(upload, { sent: loaded / total });
  request.onprogress = ({ loaded, total }) => setState(upload, { received: total && loaded / total });
  request.onload = async () => setState(upload, await outcomeOf(request));
  request.onerror = () => setState(upload, { state: "FAILED", error: NO_ANSWER });
  request.send(upload.file);
}

export function startUpload(file, name, spec) {
  const upload = { key: uploadCount++, file, name, spec };
  uploads.push(upload);
  setState(upload, { state: "QUEUED" });
}

export function drawUploads(status) {
  calls = status.jobs.filter((row) => !isDurable(row) && !hasEnded(row) && row.owner === status.viewer);
  draw();
}

addEventListener("beforeunload", (event) => {
  if (uploads.some((upload) => !hasEnded(upload) || (upload.url && !upload.saved))) event.preventDefault();
});
