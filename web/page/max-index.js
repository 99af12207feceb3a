// The max-index task, on which attention can be watched as it learns.
//
// preparing → ready → training ⇄ stopped → evaluating → finished. Start while it is preparing leads through
// starting. Reset or a new setting leads back to preparing, and any error to failed.

import { Chart } from "./chart.js";
import { $, count, onChange, onPress, percent, setState } from "./dom.js";
import { Engine } from "./engine.js";
import { drawScores, heatMap } from "./figures.js";

const EXAMPLES_SHOWN = 3;
// The length that the command evaluates at, besides that of training.
const OTHER_LENGTH = 12;
// A round of steps ends with a wait for the device. Shorter ones would leave it idle, and longer ones
// would be slow to stop, or give the curve too few points.
const ROUND_SECONDS = 0.15;
const MOST_ROUND_STEPS = 64;
// Reading the weights holds up training.
const ATTENTION_SECONDS = 0.4;
const MOST_POINTS = 120;

const form = $("lesson-settings");
const curve = new Chart($("curve"));
const NAMES = [...new FormData(form).keys()];

let state, statuses;
// Its engine, its rounds so far, the first example shown, and what `wake`s it when it is not training.
let run;

function enter(next) {
  setState($("lesson"), (state = next));
  $("lesson-status").textContent = statuses[next];
  if (next === "training") run.wake?.();
}

export const isInAddress = () => NAMES.some((name) => new URLSearchParams(location.search).has(name));

// Nothing is built until the view is first shown.
export function open(device) {
  if (run) return;
  const preparing = device.choice === "gpu" ? "Compiling the shaders…" : "Building the model…";
  statuses = {
    preparing,
    starting: preparing,
    ready: "Ready, with random weights.",
    training: "Training on fresh examples, 32 to a step.",
    stopped: "Stopped.",
    evaluating: "Evaluating…",
    finished: "Finished.",
    failed: "The run has failed. Reset begins a new one.",
  };
  onChange(form, () => form.reportValidity() && restart());
  onPress("reset", () => form.reportValidity() && restart());
  onPress("start", () => enter(state === "preparing" ? "starting" : "training"));
  onPress("pause", () => enter(state === "starting" ? "preparing" : "stopped"));
  onPress("other-examples", () => {
    run.firstExample += EXAMPLES_SHOWN;
    showAttention().catch(fail);
  });
  restart(readAddress());
}

// Takes the settings of an address such as ?heads=2&width=64&epochs=100, and says which it cannot.
function readAddress() {
  const complaints = [];
  for (const [name, value] of new URLSearchParams(location.search)) {
    if (!NAMES.includes(name)) continue;
    const field = form.elements.namedItem(name);
    const usual = field.value;
    field.value = value;
    if (field.value === value && form.checkValidity()) continue;
    field.value = usual;
    const choices = field.length ? [...field].map((it) => it.value).join(", ") : `${field.min} to ${count(Number(field.max))}`;
    complaints.push(`The address asks for ${name}=${value}, but the choices are ${choices}. It is ${usual} instead.`);
  }
  return complaints.join(" ");
}

function restart(complaint = "") {
  const address = new URL(location);
  for (const [name, value] of new FormData(form)) address.searchParams.set(name, value);
  address.hash = "max-index";
  history.replaceState(null, "", address);

  run?.engine.close();
  run = { engine: new Engine(), rounds: [], firstExample: 0 };
  enter("preparing");
  $("lesson-problem").textContent = complaint;
  $("examples").replaceChildren();
  drawScores($("lesson-scores"), []);
  showProgress();
  live(run.engine, run.rounds).catch(fail);
}

function fail({ message }) {
  run.engine.close();
  enter("failed");
  $("lesson-problem").textContent = message;
}

// The whole life of a run. It ends wherever it is once its engine is closed.
async function live(engine, rounds) {
  const [heads, dim, length, epochs] = NAMES.map((name) => Number(form.elements.namedItem(name).value));
  await engine.call("begin", { heads, dim, seq_len: length, epochs });
  await showAttention();
  enter(state === "starting" ? "training" : "ready");

  for (let [done, steps, unexplained, isOver] = [0, 1, 0, false]; !isOver; ) {
    if (state !== "training") await new Promise((wake) => (run.wake = wake));
    const round = await engine.call("advance", steps);
    rounds.push({ ...round, steps: round.step - done });
    showProgress();
    [done, isOver] = [round.step, round.step === round.total];
    steps = Math.min(Math.ceil((steps * ROUND_SECONDS) / round.seconds), 2 * steps, MOST_ROUND_STEPS);
    if (isOver) enter("evaluating");
    unexplained += round.seconds;
    if (unexplained > ATTENTION_SECONDS || state !== "training") {
      unexplained = 0;
      await showAttention();
    }
  }
  drawScores($("lesson-scores"), await engine.call("finish", [...new Set([length, OTHER_LENGTH])]));
  enter("finished");
}

async function showAttention() {
  const examples = await run.engine.call("examples", run.firstExample, EXAMPLES_SHOWN);
  $("examples").style.setProperty("--heads", examples[0].heads.length);
  $("examples").replaceChildren(...examples.map(heatMap));
}

// The mean of a figure over rounds, each weighted by its steps.
function mean(rounds, figure) {
  const sum = (term) => rounds.reduce((total, round) => total + term(round), 0);
  return sum((round) => figure(round) * round.steps) / sum((round) => round.steps);
}

function showProgress() {
  const recent = run.rounds.slice(-8);
  const { step = 0, total = 100 } = recent.at(-1) ?? {};
  const show = (id, text) => ($(id).textContent = recent.length ? text : "–");
  const speed = 1 / mean(recent, (round) => round.seconds / round.steps);
  show("step", `${count(step)} of ${count(total)}`);
  show("loss", mean(recent, (round) => round.loss).toFixed(3));
  show("accuracy", percent(mean(recent, (round) => round.accuracy)));
  show("speed", speed < 100 ? speed.toFixed(1) : count(Math.round(speed)));

  // The axis doubles as the run grows.
  const end = Math.min(total, 100 * 2 ** Math.ceil(Math.log2(Math.max(step / 100, 1))));
  const bins = Map.groupBy(run.rounds, (round) => Math.ceil((round.step * MOST_POINTS) / end));
  const points = [...bins.values()].map((bin) => [bin.at(-1).step, mean(bin, (round) => round.loss)]);
  curve.show({ unit: "step", end, top: 1.25, lines: { training: points }, level: { name: "loss of a guess", value: Math.log(3) } });
}
