// The calls of worker.js, as promises. Each piece of work has an engine of its own, so closing that
// stops the work at once, and frees its memory and its GPU buffers.

let module, device;

// Compiles the wasm for all engines, and proves that one can start.
export async function prepareEngines(choice) {
  const response = await fetch(new URL("wgpu_attn_web_bg.wasm", import.meta.url));
  if (!response.ok) throw new Error(`${response.url} gave the status ${response.status}`);
  [module, device] = [await WebAssembly.compile(await response.arrayBuffer()), choice];
  await new Engine().last("wait");
}

export class Engine {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  #waiting = [];
  #failure;

  // `hear` gets the news of every call.
  constructor(hear) {
    this.#worker.onmessage = ({ data }) => {
      if ("news" in data) hear(data.news);
      else if ("error" in data) this.#waiting.shift()?.reject(new Error(data.error));
      else this.#waiting.shift()?.resolve(data.value);
    };
    this.#worker.onerror = (event) => {
      this.#failure = new Error(event.message ?? "worker.js or wgpu_attn_web.js is missing");
      for (const { reject } of this.#waiting.splice(0)) reject(this.#failure);
    };
    this.#worker.postMessage({ module, device });
  }

  call(name, ...parameters) {
    if (this.#failure) return Promise.reject(this.#failure);
    this.#worker.postMessage([name, ...parameters]);
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
  }

  // A call after which it closes.
  last(name, ...parameters) {
    return this.call(name, ...parameters).finally(() => this.close());
  }

  // Its open calls never settle, so code that awaits them cannot show a result that is out of date.
  close() {
    this.#worker.onmessage = this.#worker.onerror = null;
    this.#worker.terminate();
  }
}
