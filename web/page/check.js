// Compares the adapter's kernels with the CPU's.
//
// unchecked → checking → passed or failed. Without an adapter it is unavailable.

import { $, element, mark, onPress, setState } from "./dom.js";
import { Engine } from "./engine.js";

function enter(state, verdict, problem = "") {
  setState($("checks"), state);
  $("verdict").textContent = verdict;
  $("check-problem").textContent = problem;
}

export function open({ hasAdapter }) {
  if (hasAdapter) enter("unchecked", "Compare every kernel's outputs and gradients with the CPU's.");
  else enter("unavailable", "Without WebGPU there is no GPU to check.");
  onPress("check", check);
}

async function check() {
  enter("checking", "Checking. Beside each case is its relative error.");
  $("cases").replaceChildren();
  let wrong = 0;
  const engine = new Engine(({ name, error, passed }) => {
    wrong += !passed;
    $("cases").append(element("li", {}, element("span", {}, name), error?.toExponential(1) ?? "NaN", mark(passed)));
  });
  try {
    const cases = await engine.last("check");
    if (!wrong) return enter("passed", `All ${cases} cases agree with the CPU. Beside each is its relative error.`);
    enter("failed", "", `${wrong} of ${cases} cases differ from the CPU. Do not trust this GPU: add device=cpu to the address.`);
  } catch ({ message }) {
    enter("failed", "", `The check could not finish: ${message}`);
  }
}
