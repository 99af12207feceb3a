// A chart of lines, which is drawn again when its size changes.

import { count } from "./dom.js";

// Up to five round steps that cover a range.
function ticks(low, high, least = 0) {
  const rough = Math.max((high - low) / 5, least) || 0.2;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough * 0.999);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step - 1e-9)];
  return Array.from({ length: Math.max(last - first, 1) + 1 }, (_, index) => (first + index) * step);
}

const short = (value) => value.toLocaleString("en", { notation: Math.abs(value) < 1e4 ? "standard" : "compact", maximumSignificantDigits: 3 });

export class Chart {
  #container;
  #content;

  constructor(container) {
    this.#container = container;
    new ResizeObserver(() => this.#content && this.show(this.#content)).observe(container);
  }

  // `lines` has each line's points [x, y] under its class. x runs from 0 to `end`, and y up to at least `top`.
  // A `level` is a dashed line with a name. No text in them may be a user's.
  show(content) {
    const { lines, unit, end, top = 0, format = short, level } = (this.#content = content);
    const { clientWidth: width, clientHeight: height } = this.#container;
    const values = Object.values(lines).flatMap((points) => points.map(([, value]) => value));
    const rows = ticks(...[Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), pick(0, top))));
    const [left, right, ceiling, floor] = [42, width - 6, 8, height - 22];
    const x = (at) => left + ((right - left) * at) / end;
    const y = (value) => floor - ((floor - ceiling) * (value - rows[0])) / (rows.at(-1) - rows[0]);
    const rule = (value, kind) => `<path class="${kind}" d="M${left} ${y(value)}H${right}"/>`;
    const label = (text, x, y, anchor) => `<text x="${x}" y="${y}" text-anchor="${anchor}">${text}</text>`;

    const parts = rows.map((value) => rule(value, "grid") + label(format(value), left - 6, y(value) + 4, "end"));
    parts.push(label(unit, 0, height - 4, "start"));
    for (const at of ticks(0, end, 1).filter((at) => at > 0 && at <= end)) {
      parts.push(label(count(at), x(at), height - 4, x(at) > right - 20 ? "end" : "middle"));
    }
    if (level) parts.push(rule(level.value, "level"), label(level.name, right, y(level.value) - 6, "end"));
    for (const [kind, points] of Object.entries(lines).filter(([, points]) => points.length)) {
      const placed = points.map(([at, value]) => [x(at), y(value)]);
      const [cx, cy] = placed.at(-1);
      parts.push(`<g class="${kind}"><polyline points="${placed}"/><circle cx="${cx}" cy="${cy}" r="3"/></g>`);
    }
    this.#container.innerHTML = `<svg>${parts.join("")}</svg>`;
  }
}
