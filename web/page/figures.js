// Scores on held-out examples, the first rows of a table, and heat maps.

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

const CELL_CHARACTERS = 200;
const LONG_CELL = 20;

// A table of columns, each with a `name` and `cells`, and perhaps a `control` and a `className`.
export function sheet(columns) {
  const cell = (tag, { cells, className = "" }, text, control = "") => {
    const made = element(tag, { className }, element("div", { dir: "auto" }, text.slice(0, CELL_CHARACTERS)), control);
    made.classList.toggle("long", cells.some((it) => it.length > LONG_CELL));
    return made;
  };
  const heading = (column) => cell("th", column, column.name, column.control);
  const row = (_, index) => element("tr", {}, ...columns.map((column) => cell("td", column, column.cells[index])));
  return element("table", {}, element("tr", {}, ...columns.map(heading)), ...columns[0].cells.map(row));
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
    {},
    element("caption", {}, `${highest} mod 3 = ${label}`, element("br"), says, mark(answer === label)),
    element("tr", {}, element("td"), element("th", { colSpan: heads.length, scope: "colgroup" }, "head")),
    element("tr", {}, ...["row", ...heads.keys()].map((name) => element("th", { scope: "col" }, name))),
    ...rows.map(line),
  );
}
