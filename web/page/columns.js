// The start of a table, with a choice of what each column is read as.

import { $, counted, element } from "./dom.js";

const ROLES = {
  "": "Not used",
  text: "Text",
  label: "Label",
  flag: "One label, as 0 or 1",
  group: "Group",
  series: "Sequence",
  number: "Number",
  time: "Time",
};
// These are found, and cannot be chosen unless a row is a step of a sequence.
const FOUND = ["number", "time"];
// Only one column has these.
const SINGLE = ["label", "group", "series"];
// Of a wider table, only the ends are shown, and the columns that stand out.
const WIDEST = 40;
const CELL_CHARACTERS = 200;

// The library's columns, where several of labels are each one label. If it could give them no roles, they
// have those that were `chosen`.
export function withRoles(columns, chosen = []) {
  const found = columns.map(({ role }) => role ?? "");
  const hasFlags = found.filter((role) => role === "label").length > 1;
  const role = (index) => {
    if (!found.some(Boolean)) return chosen[index] ?? "";
    return found[index] === "label" && (hasFlags || chosen[index] === "flag") ? "flag" : found[index];
  };
  return columns.map((column, index) => ({ ...column, role: role(index) }));
}

// The roles after a choice for one column.
function choose(roles, index, role) {
  const isReplaced = (old) =>
    (old === role && SINGLE.includes(role)) || ["label flag", "flag label"].includes(`${old} ${role}`);
  return roles.map((old, other) => (other === index ? role : isReplaced(old) ? "" : old));
}

// As the library's options, which number the columns from 1.
export function readingOf(roles = []) {
  const having = (...wanted) => roles.flatMap((role, index) => (wanted.includes(role) ? [String(index + 1)] : []));
  const [series] = having("series");
  return {
    text_columns: series ? having("number") : having("text"),
    label_columns: having("label", "flag"),
    series_column: series,
    group_column: having("group")[0],
  };
}

export function drawColumns(columns, onChoice) {
  // A second choice may come before the first has been read.
  let roles = columns.map(({ role }) => role);
  const isSeries = columns.some(({ role }) => role === "series");
  const isShown = ({ role }, index) =>
    columns.length <= WIDEST || index < 8 || index >= columns.length - 4 || !["", "number"].includes(role);
  const shown = [...columns.keys()].filter((index) => isShown(columns[index], index));

  const heading = (index) => {
    const { name, role } = columns[index];
    const title = name || `Column ${index + 1}`;
    const isOffered = ([value]) => value === role || (isSeries ? !["text", "time"].includes(value) : !FOUND.includes(value));
    const options = Object.entries(ROLES).filter(isOffered);
    const select = element(
      "select",
      { id: `role-${index}`, ariaLabel: `Read ${title} as`, onchange: () => onChoice((roles = choose(roles, index, select.value))) },
      ...options.map(([value, text]) => new Option(text, value, false, value === role)),
    );
    return element("th", { scope: "col", className: role ? "used" : "" }, element("div", { dir: "auto" }, title), select);
  };
  const cell = (row) => (index) => {
    const { cells, role } = columns[index];
    return element("td", { className: role ? "used" : "" }, element("div", { dir: "auto" }, cells[row].slice(0, CELL_CHARACTERS)));
  };
  const rows = (columns[0]?.cells ?? []).map((_, row) => element("tr", {}, ...shown.map(cell(row))));
  const hidden = columns.length - shown.length;
  const caption = `The first rows${hidden ? `, without ${counted(hidden, "column")} in the middle` : ""}. Choose what each column is read as.`;
  const table = element("table", {}, element("caption", {}, caption), element("tr", {}, ...shown.map(heading)), ...rows);

  const focused = $("columns").querySelector(":focus")?.id;
  $("columns").replaceChildren(...(columns.length ? [table] : []));
  $(focused)?.focus();
}
