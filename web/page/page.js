// Finds the device, and shows the view that the address names.

import * as check from "./check.js";
import { $ } from "./dom.js";
import { prepareEngines } from "./engine.js";
import * as lesson from "./max-index.js";
import * as workflow from "./workflow.js";

export async function open() {
  $("device").textContent = "Loading…";
  const device = await findDevice();
  await prepareEngines(device.choice);
  $("device").textContent = device.description;
  workflow.open();
  check.open(device);

  const route = () => {
    const isLesson = location.hash ? location.hash === "#max-index" : lesson.isInAddress();
    const view = isLesson ? "max-index" : "file";
    for (const main of document.querySelectorAll("main")) main.hidden = main.id !== `${view}-view`;
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
    if (isLesson) lesson.open(device);
  };
  addEventListener("hashchange", route);
  document.querySelector("nav").hidden = false;
  route();
}

// As with the command's --device, a software adapter is taken only for ?device=gpu.
async function findDevice() {
  const wish = new URLSearchParams(location.search).get("device");
  // wgpu passes on only an adapter's description, which is often empty.
  const info = (await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" }))?.info;
  const onCpu = (reason) => ({ choice: "cpu", hasAdapter: Boolean(info), description: `Runs on the CPU, ${reason}.` });
  if (!isSecureContext) return onCpu("because browsers offer WebGPU only to pages from HTTPS or localhost");
  if (!info) return onCpu("because this browser has no WebGPU");
  if (wish === "cpu") return onCpu("as the address asks");
  if (info.isFallbackAdapter && wish !== "gpu") return onCpu("because this browser's WebGPU is only software");

  const name = info.description || `${info.vendor} ${info.architecture}`.trim() || "an unnamed adapter";
  const caveat = info.isFallbackAdapter ? " It is software, so its speed is not a GPU's." : "";
  return { choice: "gpu", hasAdapter: true, description: `Runs on WebGPU: ${name}.${caveat}` };
}
