// The dialog that follows one job.

import { button, showAlert } from "./actions.js";
import { get, jobPath, remove } from "./api.js";
import { byId, element, keyed, update } from "./dom.js";
import { clock, count, dotted } from "./format.js";
import { hasEnded, isDurable, jobButton, labelsOf, outputsOf, rowOf, titleOf } from "./job.js";
import { resultFiles } from "./result_files.js";
import { faint, figure, pill, progressOf } from "./widgets.js";

const dialog = byId("details");
let shown = null;

async function forget(id) {
  await remove(jobPath(id));
  dialog.close();
}

function failureOf(row, job) {
  const reason = job.error && job.error.reason;
  if (!row.error || row.state === "CANCELLED") return null;
  return element("p", "alert", !hasEnded(row) && "It was queued again. ", reason && element("b", "", `${reason}: `), row.error);
}

// `job` is the API's Job, and is empty for a call.
function draw(row, job) {
  const result = job.result || {};
  const outputs = job.id ? outputsOf(job) : [row.output || "the client"];
  const section = (key, ...children) => children.some(Boolean) && keyed(key, element("div", "", ...children));
  update(byId("details-title"), titleOf(row));
  update(byId("details-body"),
    keyed("state", element("div", "row", pill(row.state),
      element("span", "faint grows", dotted(row.id, ...labelsOf(row))), jobButton(row),
      job.id && hasEnded(row) && button("Forget", "this job, and keep its files", () => forget(row.id)))),
    section("progress", ...progressOf(row)),
    failureOf(row, job),
    job.result && element("ul", "list", ...resultFiles(job)),
    element("dl", "",
      figure("client", row.owner),
      figure("frames", row.frames > 0 && count(row.frames)),
      figure("time", row.elapsed > 0 && clock(row.elapsed)),
      figure("devices", (result.devices || []).join(", ")),
      figure("encoder", result.encoder),
      figure("attempts", job.attempts > 1 && count(job.attempts)),
      figure("created", job.createTime && new Date(job.createTime).toLocaleString())),
    section("places", faint(`From ${row.input || "an upload"}`), ...outputs.map((output) => faint(`To ${output}`))),
    section("notes", ...[...(result.warnings || []), ...(result.notes || [])].map(faint)),
    job.transcode && element("details", "", element("summary", "faint", "The request"),
      element("pre", "", JSON.stringify(job.transcode, withoutDefaults, 2))));
}

function withoutDefaults(name, value) {
  const isDefault = !value || value === "0" || value.length === 0 || /^[A-Z_]+_UNSPECIFIED$/.test(value);
  // These two have another meaning when they are absent, and a list must keep its places.
  return isDefault && !/^(\d+|marginPercent|opacity|burnTrack)$/.test(name) ? undefined : value;
}

export function showDetails(row) {
  shown = row;
  showAlert(dialog, "");
  draw(row, {});
  if (!dialog.open) dialog.showModal();
}

export async function drawDetails(status) {
  if (!dialog.open) return;
  const row = shown;
  if (!isDurable(row)) {
    shown = status.jobs.find(({ id }) => id === row.id) || row;
    draw(shown, {});
    return;
  }
  try {
    const { job } = await get(jobPath(row.id));
    if (row === shown) draw(rowOf(job), job);
  } catch (error) {
    if (row === shown) showAlert(dialog, error.message);
  }
}
