// Runs the wasm off the page's thread. Calls are answered one at a time, in the order they came.

import init, { Classifier, MaxIndexRun, check, read, train } from "./wgpu_attn_web.js";

let device, classifier, run;

const tell = (news) => postMessage({ news });

// Files come as pairs of a path and a blob.
async function contents(files) {
  const all = Object.create(null);
  for (const [path, blob] of files) {
    all[path] = await blob.arrayBuffer().catch(() => {
      throw new Error(`${path} cannot be read, or has changed since it was chosen; choose it again`);
    });
  }
  return all;
}

async function load(files, choice) {
  const all = await contents(files);
  const [[path]] = files;
  return Classifier.load(files.length === 1 && /\.zip$/i.test(path) ? all[path] : all, choice);
}

const calls = {
  wait() {},
  read: async (files, settings) => read(await contents(files), settings, tell),
  train: async (files, settings) => train(await contents(files), settings, device, tell),

  // For one text the CPU answers before a GPU would have started.
  async load(model) {
    classifier = await load(model, "cpu");
    return classifier.about();
  },
  explain: (texts) => classifier.explain(texts),
  async label(model, files, reading) {
    const labeller = await load(model, device);
    return labeller.label(await contents(files), reading, tell).finally(() => labeller.free());
  },

  async begin(settings) {
    run = await MaxIndexRun.begin(settings, device);
  },
  async advance(steps) {
    const start = performance.now();
    const progress = await run.advance(steps);
    return { ...progress, seconds: (performance.now() - start) / 1000 };
  },
  examples: (first, count) => run.explain(first, count),
  finish: (lengths) => run.finish(lengths),

  check: () => check(tell),
};

// Rust traps when it runs out of memory or panics, and within a promise that would settle nothing.
const TRAPPED = "the work has failed, most likely for lack of memory; use less data, or the wgpu-attn command";
const fail = (error) => postMessage({ error: error instanceof WebAssembly.RuntimeError ? TRAPPED : error.message });
onunhandledrejection = ({ reason }) => fail(reason);
onerror = (message, source, line, column, error) => (fail(error), true);

// The first message is the compiled wasm, and the device to use.
onmessage = ({ data }) => {
  device = data.device;
  const ready = init({ module_or_path: data.module });
  let queue = Promise.resolve();
  onmessage = ({ data: [name, ...parameters] }) => {
    queue = queue
      .then(() => ready)
      .then(() => calls[name](...parameters))
      .then((value) => postMessage({ value }), fail);
  };
};
