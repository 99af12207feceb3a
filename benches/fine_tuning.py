"""Times fine-tuning on the CPU, with wgpu-attn and with transformers, on the same batches.

Needs torch and transformers. Each batch is drawn from a CSV file whose columns are a text and a
label, and is trained on for some steps by each side, in a process of its own.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def read(path: Path) -> list[list[str]]:
    with path.open(newline="") as file:
        return list(csv.reader(file))[1:]


def train_with_transformers(name: str, rows: list[list[str]], steps: int) -> float:
    """The seconds in `steps` steps of wgpu-attn's default recipe, after one to warm up."""
    # Imported here, because a child's peak memory starts from that of its parent.
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    labels = sorted({label for _, label in rows})
    model = AutoModelForSequenceClassification.from_pretrained(
        name, num_labels=len(labels), ignore_mismatched_sizes=True
    ).train()
    texts, tokenizer = [text for text, _ in rows], AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    classes = torch.tensor([labels.index(label) for _, label in rows])
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step() -> None:
        optimiser.zero_grad()
        logits = model(**inputs).logits
        torch.nn.functional.cross_entropy(logits, classes, label_smoothing=0.1).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()

    step()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    return time.perf_counter() - start


def measure(command: list[str]) -> tuple[float, float]:
    """The training seconds that a command reports, and its peak memory in MiB."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdout is not None
        result = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return json.loads(result)["train_seconds"], usage.ru_maxrss / unit


def compare(options: argparse.Namespace, folder: Path) -> None:
    rows, batch, steps = read(options.data), folder / "batch.csv", str(options.steps)
    ours = [options.binary, "train", str(batch), "--from", options.model, "--epochs", steps]
    ours += ["--validation", "0", "--device", "cpu", "--json"]
    ours += ["--out", str(folder / "model"), "--overwrite"]
    theirs = [sys.executable, __file__, str(batch), "--model", options.model, "--steps", steps]
    commands = {"wgpu-attn": ours, "transformers": [*theirs, "--only-transformers"]}
    results: dict[str, list[tuple[float, float]]] = {side: [] for side in commands}
    for seed in range(options.batches):
        with batch.open("w", newline="") as file:
            csv.writer(file).writerows([["text", "label"], *random.Random(seed).sample(rows, 32)])
        for side, command in commands.items():
            results[side].append(measure(command))
    for side, runs in results.items():
        seconds, memory = zip(*runs, strict=True)
        step = 1000 * sum(seconds) / (options.batches * options.steps)
        print(f"{side:<13} {step:6.0f} ms a step   {max(memory):6.0f} MiB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--binary", default="target/release/wgpu-attn")
    parser.add_argument("--batches", type=int, default=5)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--only-transformers", action="store_true", help="on DATA as one batch")
    options = parser.parse_args()
    if options.only_transformers:
        seconds = train_with_transformers(options.model, read(options.data), options.steps)
        print(json.dumps({"train_seconds": seconds}))
        return
    with tempfile.TemporaryDirectory() as folder:
        compare(options, Path(folder))


if __name__ == "__main__":
    main()
