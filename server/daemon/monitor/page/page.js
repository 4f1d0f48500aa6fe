// The console. It draws status.json every second, and at once after anything that the visitor does.

import { changes } from "./actions.js";
import { NO_ANSWER, get } from "./api.js";
import { drawChannels } from "./channels.js";
import { drawDevices } from "./devices.js";
import { byId, update } from "./dom.js";
import { dotted } from "./format.js";
import { drawDetails } from "./job_details.js";
import { drawJobs } from "./job_list.js";
import { setUpNewJob } from "./new_job.js";
import { drawQueue } from "./queue.js";
import { drawUploads } from "./uploads.js";

const REFRESH_MS = 1000;

// Returns what is wrong, if anything is.
async function refresh() {
  const status = await get("status.json");
  update(byId("viewer"), dotted(status.viewer, status.admin ? "all jobs" : "your jobs"));
  drawDevices(status);
  drawUploads(status);
  drawQueue(status);
  await Promise.all([drawChannels(status), drawJobs(status), drawDetails(status)]);
  return status.database_up ? "" : "The job database does not answer, so durable jobs are not shown, and channels are not kept up to date.";
}

function describeFailure(error) {
  if (error.reason) return `The daemon refuses: ${error.message}`;
  return error.message === NO_ANSWER ? `${NO_ANSWER} This is what it last said.` : error.message;
}

// One refresh runs at a time, so that an old answer is never drawn over a newer one.
async function keepRefreshing() {
  for (;;) {
    const listening = new AbortController();
    const changed = new Promise((resolve) => changes.addEventListener("change", resolve, { signal: listening.signal }));
    const trouble = await refresh().catch(describeFailure);
    update(byId("trouble"), trouble);
    byId("trouble").hidden = !trouble;
    await Promise.race([changed, new Promise((resolve) => setTimeout(resolve, REFRESH_MS))]);
    listening.abort();
  }
}

setUpNewJob();
keepRefreshing();
