// Typed texts, and the model's answer and attention.

import { $, element, percent } from "./dom.js";
import { shaded } from "./figures.js";
import { noteOf, worded } from "./settings.js";

const LABELS_SHOWN = 4;

// `texts` is how many the model takes, which one from elsewhere does not say.
export function openQuestion(engine, { texts, columns }) {
  const fields = Array.from({ length: texts ?? 1 }, () => element("textarea", { rows: texts > 1 ? 1 : 2, dir: "auto" }));
  const title = (index) => (texts > 1 ? `Type ${columns[index] ? `“${columns[index]}”` : `text ${index + 1}`}` : "Type a text");
  $("ask").replaceChildren(...fields.map((field, index) => element("label", {}, element("span", {}, title(index)), field)));
  $("answer").replaceChildren(...(fields.length ? [] : [element("p", {}, "It takes no text, so give it a file.")]));

  const typed = () => fields.map((field) => field.value.trim());
  // What is typed during an answer gets the next one.
  let isAnswering = false;
  $("ask").oninput = async () => {
    if (isAnswering) return;
    isAnswering = true;
    for (let asked; JSON.stringify(asked) !== JSON.stringify(typed()); ) {
      asked = typed();
      const parts = asked.some(Boolean) ? await engine.call("explain", asked.length > 1 ? asked : asked[0]).then(answer, refusal) : [];
      $("answer").replaceChildren(...parts);
    }
    isAnswering = false;
  };
}

const refusal = ({ message }) => [element("p", { className: "problem" }, worded(message))];

function answer({ label, labels = [label], value, probabilities = {}, tokens, attention, notes }) {
  const ranking = Object.entries(probabilities).sort(([, a], [, b]) => b - a);
  const row = ([name, share]) =>
    element(
      "tr",
      { className: labels.includes(name) ? "given" : "" },
      element("th", { scope: "row" }, element("bdi", {}, name)),
      element("td", { ariaHidden: true }, element("i", { style: `width: ${100 * share}%` })),
      element("td", {}, percent(share)),
    );
  const verdict = value?.toLocaleString("en", { maximumSignificantDigits: 6 }) ?? (labels.length ? labels : "No label");
  const names = [verdict].flat().flatMap((name) => [", ", element("bdi", {}, name)]);
  return [
    element("p", { className: "verdict" }, ...names.slice(1)),
    element("table", { className: "ranking" }, ...ranking.slice(0, Math.max(LABELS_SHOWN, labels.length)).map(row)),
    ...(attention.length ? attended(tokens, attention) : []),
    element("ul", { className: "notes" }, ...notes.map((note) => noteOf(note))),
  ];
}

function attended(tokens, shares) {
  const most = Math.max(...shares);
  const token = (name, index) =>
    shaded("span", shares[index] / most, element("bdi", {}, name), element("small", {}, (100 * shares[index]).toFixed(0)));
  return [
    element("div", { className: "tokens", dir: document.querySelector("#ask :dir(rtl)") ? "rtl" : "ltr" }, ...tokens.map(token)),
    element("p", { className: "scale" }, "Share of the attention: 0 % ", element("i"), ` ${percent(most, 0)}`),
  ];
}
