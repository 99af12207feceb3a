// The calls of worker.js, as promises.

const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
const waiting = [];

worker.onmessage = ({ data }) => {
  const { resolve, reject } = waiting.shift();
  if ("error" in data) reject(new Error(data.error));
  else resolve(data.value);
};

worker.onerror = (event) => {
  const error = new Error(event.message ?? "the page's code did not load");
  for (const { reject } of waiting.splice(0)) reject(error);
};

export function call(name, ...parameters) {
  worker.postMessage([name, ...parameters]);
  return new Promise((resolve, reject) => waiting.push({ resolve, reject }));
}
