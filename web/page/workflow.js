// From a file to a trained model.
//
// empty → reading → unread, or ready → training → trained. A new file or setting leads back to reading, and a
// run that is stopped or fails to ready. Train while it is reading leads through starting.

import { drawColumns, readingOf, withRoles } from "./columns.js";
import { $, counted, element, onChange, onPress, setState } from "./dom.js";
import { Engine } from "./engine.js";
import { isModel, nameOf, onDrop, onPick } from "./files.js";
import * as model from "./model.js";
import { showProgress } from "./progress.js";
import { noteOf, valuesOf, worded } from "./settings.js";

const SAMPLE = "tickets.csv";
const READING = "Reading…";

let state, engine;
// The files, and the roles of their columns once the visitor has chosen one.
let data;

function enter(next, status = "") {
  // The work of the last state ends with it, unless it is the same reading.
  if (next !== "starting" && state !== "starting") engine?.close();
  setState($("workflow"), (state = next));
  $("training-status").textContent = status;
  $("data-problem").textContent = $("training-problem").textContent = "";
}

function complain(id, { message }) {
  $(id).textContent = worded(message, $("settings"));
}

export function open() {
  enter("empty");
  model.open();
  onDrop(document.body, take);
  onPick("choose-file", "file-input", take);
  onPick("choose-folder", "folder-input", take);
  onPick("choose-model", "model-input", load);
  onPress("sample", takeSample);
  onPress("train", () => (state === "reading" ? enter("starting", "Reading, and then training…") : train()));
  onPress("stop", () => (state === "starting" ? enter("reading", READING) : enter("ready", "Stopped. Nothing of that run is kept.")));
  onChange($("settings"), ({ target }) => {
    // These give the file other columns.
    if (["sheet", "input_format"].includes(target.name)) data.roles = undefined;
    read();
  });
  addEventListener("beforeunload", (event) => (state === "training" || model.isUnsaved()) && event.preventDefault());
}

function take(files) {
  location.hash &&= "#file";
  if (["starting", "training"].includes(state)) return complain("data-problem", { message: "A run is under way. Stop it first." });
  if (!files.length) return complain("data-problem", { message: "There is no file to read in that folder." });
  if (isModel(files)) return load(files);
  data = { files };
  $("settings").reset();
  drawColumns([]);
  $("charts").hidden = true;
  $("data-notes").replaceChildren(element("li", {}, `Reading ${nameOf(files)}…`));
  read();
}

async function takeSample() {
  const response = await fetch(SAMPLE).catch(() => null);
  if (response?.ok) take([[SAMPLE, await response.blob()]]);
  else complain("data-problem", { message: `The sample, ${SAMPLE}, did not load from the server.` });
}

async function load(files) {
  $("data-problem").textContent = "";
  await model.load({ files, name: nameOf(files) }).catch((error) => complain("data-problem", error));
}

function settings() {
  const fields = (selector) => valuesOf($("settings").querySelectorAll(selector));
  return { ...fields("[name]:not([data-reading])"), reading: { ...fields("[data-reading]"), ...readingOf(data.roles) } };
}

async function read() {
  enter("reading", READING);
  const found = { notes: [], columns: [] };
  engine = new Engine(({ note, columns }) => {
    if (note) found.notes.push(noteOf(note, $("settings")));
    else found.columns = withRoles(columns, data.roles);
  });
  try {
    const settled = await engine.last("read", data.files, settings());
    for (const field of $("settings").querySelectorAll("[type=number]")) field.placeholder = settled[field.name] ?? "";
    if (state === "starting") train();
    else enter("ready", `Ready to train for ${counted(settled.epochs, "epoch")}.`);
  } catch (error) {
    enter("unread", "The data must be read first.");
    complain("data-problem", error);
  }
  $("data-notes").replaceChildren(...found.notes);
  drawColumns(found.columns, (roles) => {
    data.roles = roles;
    read();
  });
}

async function train() {
  const chosen = settings();
  enter("training", "Starting…");
  // The curves stay until the next run or file, so that a new setting moves no button.
  $("charts").hidden = false;
  showProgress(null);
  $("training-notes").replaceChildren();
  engine = new Engine(({ note, progress }) => {
    if (note) $("training-notes").append(noteOf(note, $("settings")));
    else showProgress(progress);
  });
  try {
    const { name, bytes, scores, report } = await engine.call("train", data.files, chosen);
    enter("trained", "Finished.");
    const files = [[`${name}.zip`, new Blob([bytes], { type: "application/zip" })]];
    await model.load({ files, name, scores, report });
  } catch (error) {
    if (state === "training") enter("ready", "The run has failed.");
    complain("training-problem", error);
  }
}
