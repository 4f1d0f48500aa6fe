// The form that starts a job.

import { perform, showAlert } from "./actions.js";
import { post, probe } from "./api.js";
import { byId, update } from "./dom.js";
import { pickFile } from "./file_picker.js";
import { clock, dotted, fileSize, folderOf, inFolder, nameOf, seconds } from "./format.js";
import { rowOf } from "./job.js";
import { showDetails } from "./job_details.js";
import { OutputFields } from "./output_fields.js";
import { playOnDemand } from "./player.js";
import { mayWrite } from "./replacing.js";
import { startUpload } from "./uploads.js";
import { faint } from "./widgets.js";

const MOST_OUTPUTS = 16;
const form = byId("new-job");
const outputs = [];

// It has a `name`, and either a `file` to upload or a `path` on the server.
let input = null;

function addOutput() {
  const output = new OutputFields(outputs.length === 0 ? null : () => {
    outputs.splice(outputs.indexOf(output), 1);
    output.node.remove();
    byId("add-output").hidden = false;
    byId("add-output").focus();
  });
  outputs.push(output);
  output.setInput(input.name, Boolean(input.file));
  byId("outputs").append(output.node);
  output.fields.format.focus();
  byId("add-output").hidden = outputs.length === MOST_OUTPUTS;
}

function setInput(chosen, description) {
  input = chosen;
  showAlert(form, "");
  update(byId("input"), input.name, faint(description));
  byId("choices").hidden = false;
  byId("watch-input").hidden = byId("folder-field").hidden = byId("folder").disabled = !input.path;
  for (const output of outputs) output.setInput(input.name, Boolean(input.file));
  if (outputs.length === 0) addOutput();
}

function describe({ video, duration, tracks = [] }) {
  const audio = tracks.filter(({ kind }) => kind === "KIND_AUDIO").map(({ codec }) => codec);
  return dotted(video && `${video.shownWidth}×${video.shownHeight}`, video && video.codec, ...audio,
    duration && clock(seconds(duration)));
}

function chooseUpload(file) {
  if (file) setInput({ name: file.name, file }, dotted(fileSize(file.size), "the result comes back to this tab"));
}

async function chooseStored(path) {
  const chosen = { name: nameOf(path), path };
  setInput(chosen, "");
  byId("folder").value = folderOf(path);
  const description = await probe(path).then(({ media }) => describe(media), (error) => error.message);
  if (input === chosen) update(byId("input"), input.name, faint(description));
}

async function submitJob(wanted) {
  const folder = byId("folder").value.trim();
  const [first, ...also] = wanted.map(({ name, spec }) => ({ outputPath: inFolder(folder, name), spec }));
  if (!await mayWrite(folder, wanted.map(({ name }) => name))) return;
  const { job } = await post("v1/jobs", { transcode: { inputPath: input.path, ...first, also }, createFolders: true });
  showDetails(rowOf(job));
}

async function start() {
  const time = (id) => (byId(id).value ? `${byId(id).valueAsNumber.toFixed(6)}s` : undefined);
  const wanted = outputs.map(({ name, spec }) => ({ name, spec: { ...spec, start: time("start"), duration: time("length") } }));
  if (new Set(wanted.map(({ name }) => name)).size < wanted.length) throw new Error("Give each output a name of its own.");
  if (input.path) await submitJob(wanted);
  else for (const { name, spec } of wanted) startUpload(input.file, name, spec);
}

function acceptDrops() {
  const hover = (over) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.toggle("dropping", over);
    if (event.type === "drop") chooseUpload(event.dataTransfer.files[0]);
  };
  Object.assign(form, { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) });
}

export function setUpNewJob() {
  byId("choose-upload").onclick = () => byId("upload-file").click();
  byId("upload-file").onchange = ({ target }) => {
    chooseUpload(target.files[0]);
    // Choosing the same file again must count as a change.
    target.value = "";
  };
  byId("choose-stored").onclick = () => pickFile(chooseStored);
  byId("watch-input").onclick = ({ target }) => perform(target, () => playOnDemand(input.path));
  byId("add-output").onclick = addOutput;
  form.onsubmit = (event) => {
    event.preventDefault();
    perform(byId("submit"), start);
  };
  acceptDrops();
}
