// The table of jobs.

import { control } from "./actions.js";
import { byId, element, keyed, update, withAttributes } from "./dom.js";
import { clock, count, dotted } from "./format.js";
import { jobButton, labelsOf, titleOf } from "./job.js";
import { showDetails } from "./job_details.js";
import { selectJobs } from "./job_filter.js";
import { faint, pill, progressOf } from "./widgets.js";

function jobRow(row) {
  const title = withAttributes(control("link", [titleOf(row)], () => showDetails(row)),
    { title: `${row.input || "upload"} → ${row.output || "client"}` });
  return keyed(row.id, element("tr", "",
    element("td", "", title, faint(dotted(row.id, row.kind !== "run" && row.kind, ...labelsOf(row)))),
    element("td", "owner", row.owner),
    element("td", "", pill(row.state)),
    element("td", "progress", row.state === "FAILED" && element("div", "faint error", row.error), ...progressOf(row)),
    element("td", "number frames", row.frames > 0 && count(row.frames)),
    element("td", "number", row.elapsed > 0 && clock(row.elapsed)),
    element("td", "actions", jobButton(row))));
}

export async function drawJobs(status) {
  const { rows, buttons, absence } = await selectJobs(status);
  update(byId("jobs"), ...rows.map(jobRow));
  update(byId("job-pages"), ...buttons);
  update(byId("no-jobs"), absence);
  byId("no-jobs").hidden = rows.length > 0;
}
