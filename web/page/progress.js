// The bar and the curves of a run on a file.

import { Chart } from "./chart.js";
import { $, count, percent } from "./dom.js";

const [losses, scores] = ["loss-chart", "score-chart"].map((id) => new Chart($(id)));

let run, frame;

// Each piece of news adds to the last. Null begins a new run.
export function showProgress(news) {
  run = news ? { started: performance.now(), ...run, ...news } : { step: 0, steps: 1, epochSteps: 1, training: [], validation: [] };
  if (news) {
    const status = run.step < run.steps ? "Training…" : "Calibrating and scoring…";
    if ($("training-status").textContent !== status) $("training-status").textContent = status;
  }
  // Steps may come more often than frames.
  cancelAnimationFrame(frame);
  if (news) frame = requestAnimationFrame(draw);
  else draw();
}

function draw() {
  const { step, steps, epochSteps, training, validation, headline, started } = run;
  const epochs = steps / epochSteps;
  Object.assign($("progress"), { max: steps, value: step });
  const seconds = (((performance.now() - started) / 1000) * (steps - step)) / step;
  const left = seconds < 90 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`;
  $("epoch").textContent = step ? `Epoch ${count(Math.ceil(step / epochSteps))} of ${count(epochs)}, about ${left} left` : "\u00a0";

  const line = (points, figure) =>
    points.filter((it) => it[figure] !== null).map((it) => [it.step / epochSteps, it[figure]]);
  const axis = { unit: "epoch", end: epochs };
  losses.show({ ...axis, lines: { training: line(training, "loss"), validation: line(validation, "loss") } });
  $("score-figure").hidden = !headline;
  if (!headline) return;
  $("score-title").textContent = `Validation ${headline.title}, before calibration and the linear path`;
  const shares = headline.isShare ? { top: 1, format: (share) => percent(share, 0) } : {};
  scores.show({ ...axis, ...shares, lines: { validation: line(validation, "score") } });
}
