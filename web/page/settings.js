// Between a form's fields and the library's settings, which have the same names.

import { element } from "./dom.js";

// The settings that are chosen above a table's columns.
const ROLES = { text_columns: "Text", label_columns: "Label", series_column: "Sequence", group_column: "Group" };

// What is left empty gets its default.
export function valuesOf(fields) {
  const values = {};
  for (const field of fields) {
    if (!field.validity.valid) throw new Error(`\`${field.name}\`: ${field.validationMessage}`);
    const value = { checkbox: field.checked, number: field.value && Number(field.value) }[field.type] ?? field.value;
    if (value !== "") values[field.name] = "list" in field.dataset ? [value] : value;
  }
  return values;
}

// The library names a setting in backticks. This puts its field's label there, or else the command's option.
export function worded(message, form) {
  return message.trim().replace(/`([a-z_]+)`( \w+)?/g, (all, name, next = "") => {
    const field = form?.elements.namedItem(name);
    const label = field?.labels[0].querySelector("span").textContent ?? ROLES[name];
    const option = [...(field?.options ?? [])].find(({ value }) => value && value === next.trim());
    if (option) return `“${label}: ${option.text}”`;
    return (label ? `“${label}”` : `--${name.replaceAll("_", "-")}`) + next;
  });
}

// A note on the task ends with its name for the command.
export const noteOf = (note, form) => element("li", {}, worded(note.replace(/ \(`task` \w+\)$/, ""), form));
