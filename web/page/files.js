// The visitor's files, picked or dropped, as pairs of a path and a blob.

import { $, counted, onPress } from "./dom.js";

export function onPick(button, input, take) {
  onPress(button, () => $(input).click());
  $(input).onchange = () => {
    const files = [...$(input).files].map((file) => [file.webkitRelativePath || file.name, file]);
    // So that the same file can be picked again.
    $(input).value = "";
    if (files.length) take(visible(files));
  };
}

// The innermost target gets a drop. `take` gets no files if a folder is empty or cannot be listed.
export function onDrop(target, take) {
  const claims = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return false;
    event.preventDefault();
    event.stopPropagation();
    document.querySelector(".receiving")?.classList.remove("receiving");
    return true;
  };
  target.addEventListener("dragover", (event) => claims(event) && target.classList.add("receiving"));
  target.addEventListener("dragleave", claims);
  target.addEventListener("drop", async (event) => {
    if (!claims(event)) return;
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? walk(entry) : [[file.name, file]];
    });
    take(visible((await Promise.all(found).catch(() => [])).flat()));
  });
}

async function walk(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...both) => entry.file(...both))]];
  const [reader, entries] = [entry.createReader(), []];
  // Each read gives only some of them.
  for (let more; (more = await new Promise((...both) => reader.readEntries(...both))).length; ) entries.push(...more);
  return (await Promise.all(entries.map(walk))).flat();
}

// Without what a folder hides, such as .git.
const visible = (files) => files.filter(([path]) => !path.includes("/."));

// A folder per class may have any files in its classes, but none of these beside them.
export const isModel = (files) => files.some(([path]) => /^([^/]+\/)?config\.json$|\.safetensors$|^[^/]+\.zip$/i.test(path));

export function nameOf(files) {
  const names = [...new Set(files.map(([path]) => path.split("/")[0]))];
  return names.length > 1 ? counted(names.length, "file") : names[0];
}
