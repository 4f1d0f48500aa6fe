// A job in the form of status.json's rows, and what can be done with it.

import { button } from "./actions.js";
import { jobPath, post } from "./api.js";
import { nameOf, seconds } from "./format.js";

export const isDurable = (row) => row.kind === "durable";
export const hasEnded = (row) => ["SUCCEEDED", "FAILED", "CANCELLED"].includes(row.state);
export const labelsOf = (row) => Object.entries(row.labels || {}).map(([name, value]) => `${name}=${value}`);
export const outputsOf = ({ transcode }) =>
  [transcode, ...(transcode.also || [])].map((output) => output.outputPath || output.outputUrl);

export function titleOf(row) {
  return `${nameOf(row.input) || "upload"} → ${row.output.split(/, (?=\/|\w+:\/\/)/).map(nameOf).join(", ") || "client"}`;
}

// `job` is the API's Job.
export function rowOf(job) {
  const work = job.result || job.progress || {};
  return {
    id: job.id, kind: "durable", owner: job.owner, state: job.state, labels: job.labels,
    input: job.transcode.inputPath || job.transcode.inputUrl, output: outputsOf(job).join(", "),
    error: job.error ? job.error.message : "", frames: Number(work.frames || 0),
    position: seconds(work.position), duration: seconds(work.duration), elapsed: seconds(work.elapsed),
  };
}

// Only the client that made a call can end it.
export function jobButton(row) {
  if (!isDurable(row) || row.state === "SUCCEEDED") return null;
  const verb = hasEnded(row) ? "Retry" : "Cancel";
  return button(verb, titleOf(row), () => post(`${jobPath(row.id)}:${verb.toLowerCase()}`));
}
