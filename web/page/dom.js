// Small helpers for the document. Users' text only ever goes in as text.

export const $ = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share, decimals = 1) => `${(100 * share).toFixed(decimals)}\u00a0%`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const mark = (isRight) =>
  element("b", { className: isRight ? "right" : "wrong", role: "img", ariaLabel: isRight ? "right" : "wrong" }, isRight ? "✓" : "✗");

// Puts a part of the page into a state, which decides what in it is shown and what can be used.
export function setState(part, state) {
  const isIn = (states) => states.split(" ").includes(state);
  part.dataset.state = state;
  for (const it of part.querySelectorAll("[data-shown]")) it.hidden = !isIn(it.dataset.shown);
  for (const it of part.querySelectorAll("[data-enabled]")) {
    // A button that was really disabled would lose the keyboard's focus.
    it[it.matches("button") ? "ariaDisabled" : "disabled"] = !isIn(it.dataset.enabled);
  }
}

export function onPress(id, action) {
  $(id).addEventListener("click", () => $(id).ariaDisabled === "true" || action());
}

// Enter in a field applies it, and sends the form nowhere.
export function onChange(form, action) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("change", action);
}

// Makes a link download a blob, or hides it.
export function offer(link, name, blob) {
  URL.revokeObjectURL(link.href);
  link.hidden = !blob;
  if (blob) Object.assign(link, { download: name, href: URL.createObjectURL(blob) });
}
