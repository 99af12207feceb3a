// Runs the wasm off the page's thread. Calls are answered one at a time, in the order they came.

import init, { Gpu, Training } from "./wgpu_attn_web.js";

let gpu, training;

const calls = {
  // The adapter, or null without WebGPU. wgpu passes on only its description, which is often empty.
  async open() {
    const adapter = await navigator.gpu?.requestAdapter();
    if (!adapter) return null;
    await init();
    gpu = await Gpu.open();
    const { description, vendor, architecture, isFallbackAdapter } = adapter.info;
    return { name: description || `${vendor} ${architecture}`.trim(), isSoftware: isFallbackAdapter };
  },
  async begin({ heads, width, length, epochs, longest }) {
    const next = await Training.begin(gpu, heads, width, length, epochs, longest);
    training?.free();
    training = next;
    return training.steps();
  },
  async advance(steps) {
    const start = performance.now();
    const progress = await training.advance(steps);
    return { ...progress, seconds: (performance.now() - start) / 1000 };
  },
  explain: (first, count) => training.explain(first, count),
  evaluate: (length) => training.evaluate(length),
  cases: () => Gpu.cases(),
  check: (name) => gpu.check(name),
};

let queue = Promise.resolve();
onmessage = ({ data: [name, ...parameters] }) => {
  queue = queue
    .then(() => calls[name](...parameters))
    .then(
      (value) => postMessage({ value }),
      (error) => postMessage({ error: error.message }),
    );
};
