// The controls, and the loop that trains while the page stays responsive.

import { call } from "./engine.js";
import { drawCurve, drawExamples, mean, percent } from "./figures.js";

const EXAMPLES_SHOWN = 3;
// The length that the command line evaluates at, besides that of training.
const OTHER_LENGTH = 12;
// A round of steps ends with a wait for the GPU. Shorter ones would leave it idle, and longer ones
// would be slow to stop, or give the curve too few points.
const ROUND_SECONDS = 0.15;
const MOST_ROUND_STEPS = 64;
// Reading the weights holds up training.
const ATTENTION_SECONDS = 0.4;
const TRAINING = "Training on fresh examples, 32 to a step.";

const $ = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");

// The current run. Answers that come for an earlier one are dropped.
let run;
let firstExample = 0;

// The address may choose the first settings, as in ?heads=2&width=64&epochs=100.
function readAddress() {
  for (const [name, value] of new URLSearchParams(location.search)) {
    const control = $("settings").elements.namedItem(name);
    if (!control) continue;
    control.value = value;
    if (control.value !== value || !/^[1-9]\d{0,5}$/.test(value)) {
      throw new Error(`the address asks for ${name}=${value}, which is not on offer`);
    }
  }
}

function settings() {
  const chosen = [...new FormData($("settings"))].map(([name, value]) => [name, Number(value)]);
  return { ...Object.fromEntries(chosen), longest: OTHER_LENGTH };
}

// Begins a new run, which trains at once if the last one was training.
async function restart() {
  const isTraining = run?.isTraining;
  const own = (run = { settings: settings(), rounds: [], step: 0, roundSteps: 1 });
  setTraining(isTraining, "Compiling the shaders…");
  own.work = prepare(own);
  await resume(own);
}

async function prepare(own) {
  own.steps = await call("begin", own.settings);
  if (own !== run) return;
  showProgress();
  await showAttention();
  if (own === run) setTraining(own.isTraining, own.isTraining ? TRAINING : "Ready, with random weights.");
}

// A run does one piece of work at a time, so a quick stop and start cannot make two loops.
function resume(own) {
  own.work = own.work.then(() => train(own));
  return own.work;
}

function setTraining(isTraining, status) {
  run.isTraining = isTraining;
  $("toggle").textContent = isTraining ? "Stop" : run.isOver ? "Again" : "Start";
  $("status").textContent = status;
}

async function toggle() {
  if (run.isTraining) return setTraining(false, "Stopped.");
  setTraining(true, TRAINING);
  await (run.isOver ? restart() : resume(run));
}

async function train(own) {
  let secondsUnexplained = 0;
  while (own === run && own.isTraining && !own.isOver) {
    const round = await call("advance", own.roundSteps);
    if (own !== run) return;
    const steps = round.step - own.step;
    own.rounds.push({ ...round, steps });
    own.step = round.step;
    own.isOver = own.step === own.steps;
    const fitting = Math.ceil((steps * ROUND_SECONDS) / round.seconds);
    own.roundSteps = Math.min(fitting, 2 * steps, MOST_ROUND_STEPS);
    showProgress();

    secondsUnexplained += round.seconds;
    if (secondsUnexplained > ATTENTION_SECONDS || !own.isTraining || own.isOver) {
      secondsUnexplained = 0;
      await showAttention();
    }
    if (own === run && own.isOver) await evaluate(own);
  }
}

async function evaluate(own) {
  setTraining(false, "Evaluating…");
  const lengths = [...new Set([own.settings.length, OTHER_LENGTH])];
  const scores = await Promise.all(lengths.map((length) => call("evaluate", length)));
  if (own !== run) return;
  const parts = scores.map(
    ({ length, accuracy, loss }) => `${percent(accuracy)} at length ${length} (loss ${loss.toFixed(5)})`,
  );
  $("status").textContent = `On 10,000 unseen examples: ${parts.join(", and ")}.`;
}

function showProgress() {
  const recent = run.rounds.slice(-8);
  const show = (id, text) => ($(id).textContent = recent.length ? text : "–");
  const speed = 1 / mean(recent, (round) => round.seconds / round.steps);
  $("step").innerHTML = `${count(run.step)} <small>of ${count(run.steps)}</small>`;
  show("loss", mean(recent, (round) => round.loss).toFixed(3));
  show("accuracy", percent(mean(recent, (round) => round.accuracy)));
  show("speed", speed < 100 ? speed.toFixed(1) : count(Math.round(speed)));
  drawCurve($("curve"), run.rounds, run.steps);
}

async function showAttention() {
  const own = run;
  const examples = await call("explain", firstExample, EXAMPLES_SHOWN);
  if (own === run) drawExamples($("examples"), examples);
}

async function showOtherExamples() {
  firstExample += EXAMPLES_SHOWN;
  await showAttention();
}

async function check() {
  // Disabling the button would take the keyboard's focus from it.
  if ($("check").ariaDisabled) return;
  $("check").ariaDisabled = "true";
  $("verdict").textContent = "Checking. Beside each case is its relative error.";
  $("cases").replaceChildren();
  const names = await call("cases");
  let wrong = 0;
  for (const name of names) {
    const { error, passed } = await call("check", name);
    wrong += !passed;
    const mark = passed ? '<b class="right">✓</b>' : '<b class="wrong">✗</b>';
    const item = `<li><span>${name}</span> ${error?.toExponential(1) ?? "NaN"} ${mark}</li>`;
    $("cases").insertAdjacentHTML("beforeend", item);
  }
  $("verdict").textContent = wrong
    ? `${wrong} of ${names.length} cases differ from the CPU. Do not trust this GPU's results.`
    : `All ${names.length} cases agree with the CPU. Beside each is its relative error.`;
  $("check").ariaDisabled = null;
}

function showProblem(title, advice) {
  if (!$("problem").hidden) return;
  $("problem").querySelector("h2").textContent = title;
  $("problem").querySelector("p").textContent = advice;
  $("problem").hidden = false;
  $("adapter").hidden = document.querySelector("main").hidden;
  document.querySelector("main").inert = true;
  if (run) setTraining(false, "Stopped.");
  scrollTo(0, 0);
}

// Every failure ends here, a lost GPU among them.
const reporting = (action) => () =>
  action().catch(({ message }) =>
    showProblem("The page cannot go on", `The cause: ${message.replace(/\.?\s*$/, ".")} Reload to start again.`),
  );

async function open() {
  readAddress();
  const adapter = await call("open");
  if (!adapter) {
    return showProblem(
      "This browser has no WebGPU",
      isSecureContext
        ? "Training runs on your GPU through WebGPU, which is missing here, switched off, or has no driver " +
            "that it trusts. Try a recent Chrome, Edge, Firefox or Safari, or run “wgpu-attn demo” in a terminal."
        : "Browsers offer WebGPU only to pages from HTTPS or localhost, and this one came from neither.",
    );
  }
  const kind = adapter.isSoftware ? "software on the CPU, so its speed is not a GPU's" : "WebGPU";
  $("adapter").textContent = `Adapter: ${adapter.name || "unnamed"} (${kind})`;
  if (adapter.isSoftware) $("speed-title").textContent = "Steps/s, software";

  $("settings").onchange = $("restart").onclick = reporting(restart);
  $("toggle").onclick = reporting(toggle);
  $("other-examples").onclick = reporting(showOtherExamples);
  $("check").onclick = reporting(check);
  document.querySelector("main").hidden = false;
  new ResizeObserver(() => drawCurve($("curve"), run?.rounds ?? [], run?.steps)).observe($("curve"));
  await restart();
}

reporting(open)();
