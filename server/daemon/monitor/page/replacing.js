// Asks before a job replaces files on the server.

import { get } from "./api.js";
import { isLadder } from "./file_kinds.js";
import { nameOf, stemOf } from "./format.js";

// Null if the folder exists but cannot be listed.
async function namesIn(folder) {
  const names = [];
  try {
    let page = {};
    do {
      page = await get("v1/files", { path: folder, pageToken: page.nextPageToken });
      names.push(...(page.entries || []).map(({ path }) => nameOf(path)));
    } while (page.nextPageToken);
  } catch (error) {
    if (error.reason !== "INPUT_NOT_FOUND") throw error;
    // A missing folder and a forbidden one have the same reason.
    return error.message.endsWith(": No such file or directory (INPUT_NOT_FOUND)") ? [] : null;
  }
  return names;
}

// A ladder is written as both HLS and DASH.
const replaces = (output, name) => (isLadder(output) ? isLadder(name) && stemOf(name) === stemOf(output) : name === output);

// Whether outputs of these names may be written in the folder.
export async function mayWrite(folder, outputs) {
  const names = await namesIn(folder);
  const taken = (names || []).filter((name) => outputs.some((output) => replaces(output, name)));
  // A listing leaves hidden files out.
  const unknown = outputs.filter((output) => !names || output.startsWith("."));
  const questions = [
    taken.length > 0 && `Replace ${taken.join(", ")}?`,
    unknown.length > 0 && `The console cannot tell what is there. Write ${unknown.join(", ")} over any earlier file?`,
  ].filter(Boolean);
  return questions.length === 0 || confirm(questions.join("\n"));
}
