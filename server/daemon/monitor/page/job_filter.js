// Chooses which jobs are listed.

import { button, redraw } from "./actions.js";
import { get } from "./api.js";
import { byId } from "./dom.js";
import { isDurable, labelsOf, rowOf } from "./job.js";

const PAGE_SIZE = 25;
const STATE_ORDER = { RUNNING: 0, STARTING: 1, QUEUED: 2 };
const ENDED = 3;

// The token of each page up to the one that is shown.
let tokens = [""];

byId("filter").oninput = () => {
  tokens = [""];
  redraw();
};

function pageButtons(next) {
  return [
    tokens.length > 1 && button("Newer", "jobs", () => tokens.length > 1 && tokens.pop()),
    next && button("Older", "jobs", () => tokens.includes(next) || tokens.push(next)),
  ];
}

// Returns the rows, the buttons that turn the page, and what to say if there are no rows.
export async function selectJobs(status) {
  byId("filter-owner-field").hidden = !(status.admin && status.viewer);
  const [shown, label, owner] = ["state", "label", "owner"].map((name) => byId(`filter-${name}`).value.trim());
  if (shown === "recent" && !label && !owner) {
    const rank = ({ state }) => (state in STATE_ORDER ? STATE_ORDER[state] : ENDED);
    return { rows: [...status.jobs].sort((a, b) => rank(a) - rank(b)), buttons: [], absence: "No jobs yet." };
  }
  const [, name, value] = /^([^=]+)=(.*)$/.exec(label) || [];
  if (label && !value) return { rows: [], buttons: [], absence: "Write a label as name=value." };
  const states = shown === "recent" ? "" : shown;
  const passes = (row) => (!states || row.state === states) && (!owner || row.owner === owner) &&
    (!label || labelsOf(row).includes(label));
  // The database does not hold calls, so they lead the first page.
  const calls = tokens.length > 1 ? [] : status.jobs.filter((row) => !isDurable(row) && passes(row));
  const query = { states, owner, [`labels.${name}`]: value, pageSize: PAGE_SIZE, pageToken: tokens[tokens.length - 1] };
  const { jobs = [], nextPageToken } = status.database_up ? await get("v1/jobs", query) : {};
  return { rows: [...calls, ...jobs.map(rowOf)], buttons: pageButtons(nextPageToken), absence: "No job matches." };
}
