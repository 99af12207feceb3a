// The loss curve and the attention's heat maps.

// The loss of a guess among three classes.
const CHANCE = Math.log(3);
const HIGHEST_LOSS = 1.25;
const MOST_POINTS = 120;

export const percent = (share) => `${(100 * share).toFixed(1)} %`;

// The mean of a figure over rounds, each weighted by its steps.
export function mean(rounds, figure) {
  const sum = (term) => rounds.reduce((total, round) => total + term(round), 0);
  return sum((round) => figure(round) * round.steps) / sum((round) => round.steps);
}

// The axis grows with the run, by 1, 2, 4, 10, … so that its quarters are round numbers.
function axisEnd(step, steps) {
  const decade = 10 ** Math.floor(Math.log10(Math.max(step, 100)));
  return Math.min(steps, decade * [1, 2, 4, 10].find((factor) => factor * decade >= step));
}

export function drawCurve(container, rounds, steps = 100) {
  const { clientWidth: width, clientHeight: height } = container;
  const [left, right, top, bottom] = [34, width - 2, 6, height - 22];
  const end = axisEnd(rounds.at(-1)?.step ?? 0, steps);
  const x = (step) => left + ((right - left) * step) / end;
  const y = (loss) => bottom - (bottom - top) * Math.min(loss / HIGHEST_LOSS, 1);
  const rule = (loss, kind) => `<path class="${kind}" d="M${left} ${y(loss)}H${right}"/>`;
  const label = (text, x, y, anchor) => `<text x="${x}" y="${y}" text-anchor="${anchor}">${text}</text>`;

  const parts = [rule(CHANCE, "chance"), label("loss of a guess", right, y(CHANCE) - 6, "end")];
  for (const loss of [0, 0.25, 0.5, 0.75, 1]) {
    parts.push(rule(loss, "grid"), label(loss.toFixed(2), left - 6, y(loss) + 4, "end"));
  }
  for (const quarter of [0, 1, 2, 3, 4]) {
    const step = Math.round((end * quarter) / 4);
    const text = quarter ? step.toLocaleString("en") : "step 0";
    parts.push(label(text, x(step), height - 4, { 0: "start", 4: "end" }[quarter] ?? "middle"));
  }

  const bins = [...Map.groupBy(rounds, ({ step }) => Math.ceil((step * MOST_POINTS) / end)).values()];
  const points = bins.map((bin) => [x(bin.at(-1).step), y(mean(bin, (round) => round.loss))]);
  if (points.length) {
    const area = [[points[0][0], bottom], ...points, [points.at(-1)[0], bottom]];
    parts.push(`<polygon points="${area}"/>`, `<polyline points="${points}"/>`);
  }
  container.innerHTML = `<svg>${parts.join("")}</svg>`;
}

export function drawExamples(container, examples) {
  container.innerHTML = examples.map(heatMap).join("");
}

function heatMap({ rows, label, answer, probability, heads }) {
  const highest = Math.max(...rows);
  const mark = answer === label ? '<b class="right">✓</b>' : '<b class="wrong">✗</b>';
  const header = (row) => `<th scope="col" class="${Number(row) === highest ? "highest" : ""}">${row}`;
  const cell = (weight) =>
    `<td style="--weight: ${weight}" title="${percent(weight)}"><span>${percent(weight)}</span>`;
  const line = (weights, head) => `<tr><th scope="row">head ${head + 1}${weights.map(cell).join("")}`;
  return `<table style="--heads: ${heads.length}; --length: ${rows.length}">
    <caption>${highest} mod 3 = ${label}. The model says ${answer},
      at ${Math.round(100 * probability)} % ${mark}</caption>
    <tr><th scope="row">row${rows.map(header).join("")}
    ${heads.map(line).join("")}
  </table>`;
}
