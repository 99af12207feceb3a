// The start of a table, with a choice of what each column is read as.

import { $, counted, element } from "./dom.js";
import { sheet } from "./figures.js";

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
// Only one column has these.
const SINGLE = ["label", "group", "series"];
// Of a wider table, only the ends are shown, and the columns that stand out.
const WIDEST = 40;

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
  // Numbers can be chosen only where a row is a step of a sequence, and its time is found by its name.
  const unavailable = roles.includes("series") ? ["text", "time"] : ["number", "time"];
  const withChoice = ({ name, cells, role }, index) => {
    name ||= `Column ${index + 1}`;
    const options = Object.entries(ROLES).filter(([value]) => value === role || !unavailable.includes(value));
    const control = element(
      "select",
      { id: `role-${index}`, ariaLabel: `Read ${name} as`, onchange: () => onChoice((roles = choose(roles, index, control.value))) },
      ...options.map(([value, text]) => new Option(text, value, false, value === role)),
    );
    return { name, cells, control, className: role && "used" };
  };
  const isShown = (role, index) => roles.length <= WIDEST || index < 8 || index >= roles.length - 4 || !["", "number"].includes(role);
  const shown = columns.flatMap((column, index) => (isShown(column.role, index) ? [withChoice(column, index)] : []));

  const focused = $("columns").querySelector(":focus")?.id;
  $("columns").replaceChildren(...(shown.length ? [sheet(shown)] : []));
  $(focused)?.focus();
  const hidden = columns.length - shown.length;
  const gap = hidden ? `, without ${counted(hidden, "column")} in the middle` : "";
  $("columns-hint").textContent = shown.length ? `The first rows${gap}. Choose what each column is read as.` : "";
}
