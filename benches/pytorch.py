"""Times wgpu-attn and PyTorch on the same work in one run, and prints them side by side.

    python benches/pytorch.py target/release/wgpu-attn [--device cpu] [--only TEXT]

Further arguments go to `wgpu-attn bench`, whose output says which work to do. PyTorch runs on the
CPU if that did, and otherwise on CUDA or MPS.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

import torch
from peers import Step, prepare

SAMPLES = 7
SAMPLE_SECONDS = 0.1
PATIENCE_SECONDS = 3.0


def repeat(step: Step, steps: int, device: torch.device) -> float:
    """The seconds a step, from an idle device until it has finished them all."""
    module = torch.get_device_module(device)
    module.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    module.synchronize()
    return (time.perf_counter() - start) / steps


def median_seconds(step: Step, device: torch.device) -> float:
    """By the method of `wgpu-attn bench`."""
    step()
    steps = 1
    while repeat(step, steps, device) * steps < SAMPLE_SECONDS / 1.5:
        steps *= 2
    start = time.perf_counter()
    samples: list[float] = []
    while len(samples) < 3 or (
        len(samples) < SAMPLES and time.perf_counter() - start < PATIENCE_SECONDS
    ):
        samples.append(repeat(step, steps, device))
    return statistics.median(samples)


def peer_device(ours: dict[str, Any]) -> torch.device:
    if ours["kind"] == "cpu":
        torch.set_num_threads(ours["threads"])
        return torch.device("cpu")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if ours["software"] or accelerator is None:
        sys.exit("Both need a hardware GPU. To compare on the CPU, pass --device cpu.")
    return accelerator


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        texts = Path(folder, "texts.json")
        command = [sys.argv[1], "bench", "--json", "--save-texts", str(texts), *sys.argv[2:]]
        ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        examples = json.loads(texts.read_text())
    device = peer_device(ours["device"])
    # True f32, as ours is: no TF32.
    torch.set_float32_matmul_precision("highest")

    @cache
    def peer(work: str, half: bool, tuned: bool) -> float | None:
        torch.manual_seed(0)
        step = prepare(json.loads(work), examples, device, half=half, tuned=tuned)
        return None if step is None else median_seconds(step, device)

    print(f"{ours['device']['name']}, against PyTorch {torch.__version__} on {device}\n")
    print("| Work | Tier | ms | Spread | TFLOP/s | Eager ms | Speed-up | Tuned ms | Speed-up |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for row in ours["rows"]:
        cells = [row["name"], row["tier"], f"{1e3 * row['seconds']:.3f}", f"{row['spread']:.0%}"]
        cells.append(f"{row['tflops']:.3f}" if row["tflops"] else "")
        for tuned in (False, True):
            theirs = peer(json.dumps(row["work"]), row["tier"] == "f16", tuned)
            cells += (
                [f"{1e3 * theirs:.3f}", f"{theirs / row['seconds']:.2f}"] if theirs else [""] * 2
            )
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
