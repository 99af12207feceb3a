// The model that was last trained or opened: its scores, its report, and labelling a file with it.
//
// none → open → labelling → labelled. Labelling that is stopped or fails leads back to open.

import { $, counted, offer, onChange, onPress, setState } from "./dom.js";
import { Engine } from "./engine.js";
import { drawScores, sheet } from "./figures.js";
import { nameOf, onDrop, onPick } from "./files.js";
import { openQuestion } from "./question.js";
import { noteOf, valuesOf, worded } from "./settings.js";

const INVITATION = "Drop it here. You get its columns back, with each answer.";
const ROWS_SHOWN = 4;
const BYTES_SHOWN = 1 << 16;

// Its files and name; if it was trained here also its scores, any report, and whether it `isSaved`.
let model;
// The engines that answer typed texts, open the next model, and label a file.
let answering, loading, labelling;
let unlabelled;

function enter(state, status = INVITATION) {
  labelling?.close();
  setState($("model"), state);
  $("label-status").textContent = status;
  $("label-problem").textContent = "";
}

export function open() {
  enter("none");
  onPick("choose-unlabelled", "unlabelled-input", label);
  onDrop($("labelling"), label);
  onChange($("label-settings"), () => unlabelled && label(unlabelled));
  onPress("stop-labelling", () => {
    enter("open");
    $("choose-unlabelled").focus();
  });
  onPress("download-model", () => (model.isSaved = true));
  $("report-frame").onload = fitReport;
}

export const isUnsaved = () => Boolean(model?.scores) && !model.isSaved;

// If it fails, the last model stays.
export async function load(next) {
  loading?.close();
  const engine = (loading = new Engine());
  $("model").ariaBusy = true;
  try {
    const about = await engine.call("load", next.files);
    answering?.close();
    [model, answering, loading, unlabelled] = [next, engine, null, null];
    show(about);
  } finally {
    loading?.close();
    $("model").ariaBusy = null;
  }
}

function show(about) {
  const { name, files, scores, report } = model;
  enter("open");
  $("model-title").textContent = name;
  const labels = about.labels.length > 1 ? `, with ${counted(about.labels.length, "label")}` : "";
  $("model-about").textContent = `${scores ? "Trained here" : "Opened"}: ${about.task}${labels}.`;
  drawScores($("scores"), scores ?? []);
  openQuestion(answering, about);
  $("label-settings").reset();

  offer($("download-model"), `${name}.zip`, scores && files[0][1]);
  offer($("download-report"), `${name}.report.html`, report && new Blob([report], { type: "text/html" }));
  $("usage").hidden = !scores;
  $("report").hidden = !report;
  $("report-frame").srcdoc = report ?? "";
  const folder = /^\w[\w.-]*$/.test(name) ? name : "FOLDER";
  $("command").textContent = `wgpu-attn predict ${folder} ${about.texts === 1 ? '--text "…"' : "FILE"}`;
  if (!scores) $("model-title").focus();
}

function fitReport() {
  const frame = $("report-frame");
  const root = frame.contentDocument.documentElement;
  new ResizeObserver(() => root.isConnected && (frame.style.height = `${root.offsetHeight}px`)).observe(root);
}

// Each row of the library's CSV is one line.
function firstRows(bytes) {
  const lines = new TextDecoder().decode(bytes.subarray(0, BYTES_SHOWN)).split("\n").slice(0, -1);
  const cells = (line) => [...`${line},`.matchAll(/(?:"((?:[^"]|"")*)"|([^,]*)),/g)].map((it) => it[2] ?? it[1].replaceAll('""', '"'));
  const [names, ...rows] = lines.slice(0, 1 + ROWS_SHOWN).map(cells);
  return names ? [sheet(names.map((name, index) => ({ name, cells: rows.map((row) => row[index]) })))] : [];
}

async function label(files) {
  if (!files.length) return;
  const name = nameOf((unlabelled = files));
  enter("labelling", `Labelling ${name}…`);
  labelling = new Engine(({ records }) => ($("label-status").textContent = `Labelling ${name}: ${counted(records, "record")}…`));
  try {
    const reading = valuesOf($("label-settings").elements);
    const { bytes, records, notes } = await labelling.call("label", model.files, files, reading);
    enter("labelled", `Labelled ${counted(records, "record")} of ${name}.`);
    offer($("download-labels"), `${name.replace(/\.\w+(\.gz)?$/, "")}-labelled.csv`, new Blob([bytes], { type: "text/csv" }));
    $("first-labels").replaceChildren(...firstRows(bytes));
    // The answers are in the last columns.
    $("first-labels").scrollLeft = $("first-labels").scrollWidth;
    $("label-notes").replaceChildren(...notes.map((note) => noteOf(note, $("label-settings"))));
  } catch ({ message }) {
    enter("open");
    $("label-problem").textContent = worded(message, $("label-settings"));
  }
}
