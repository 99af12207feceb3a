// Scores on held-out examples, and heat maps.

import { count, element, mark, percent } from "./dom.js";

export function drawScores(list, scores) {
  const card = ({ name, examples, figures }) => {
    const figure = ({ title, value, text }, index) =>
      element(
        "dl",
        { className: index ? "" : "headline" },
        element("dt", {}, index ? title : `${name}: ${title}`),
        element("dd", {}, element("data", { value }, text)),
      );
    const context = [`${count(examples)} unseen examples`, figures[0].context].filter(Boolean).join(", ");
    return element("div", {}, ...figures.map(figure), element("small", {}, context));
  };
  list.replaceChildren(...scores.map(card));
}

// With a background for a weight from 0 to 1.
export const shaded = (tag, weight, ...children) => element(tag, { className: "shaded", style: `--weight: ${weight}` }, ...children);

// A line for each row of a max-index example, and a column for each head. Heads count from 0, as in `explain`.
export function heatMap({ rows, label, answer, probability, heads }) {
  const highest = Math.max(...rows);
  const cell = (weight) => shaded("td", weight, (100 * weight).toFixed(0));
  const line = (row, index) =>
    element(
      "tr",
      {},
      element("th", { scope: "row", className: Number(row) === highest ? "highest" : "" }, row),
      ...heads.map((weights) => cell(weights[index])),
    );
  const says = `It says ${answer}, at ${percent(probability, 0)}\u00a0`;
  return element(
    "table",
    { style: `--heads: ${heads.length}` },
    element("caption", {}, `${highest} mod 3 = ${label}`, element("br"), says, mark(answer === label)),
    element("tr", {}, element("td"), element("th", { colSpan: heads.length, scope: "colgroup" }, "head")),
    element("tr", {}, ...["row", ...heads.keys()].map((name) => element("th", { scope: "col" }, name))),
    ...rows.map(line),
  );
}
