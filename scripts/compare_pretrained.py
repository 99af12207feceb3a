"""Compares wgpu-attn with transformers on real checkpoints, which it downloads (1.8 GB).

Needs torch and transformers. It fails if a log-probability or a value differs by more than 1e-4.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

TOLERANCE = 1e-4
TICKETS = Path(__file__).resolve().parent.parent / "examples" / "tickets.csv"
CHECKPOINTS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
]
TEXTS = [
    "My card still hasn't arrived, and it's been 2 weeks!",
    "Où est ma carte ? Größe, naïve ﬁancé",
    "我的卡还没到 🙂 Привет",
    "ok",
    "Past the limit that some tokenizer files set for themselves. " * 20,
    "And past the last position of the model. " * 80,
]


class Binary:
    """wgpu-attn, on one device."""

    def __init__(self, path: str, device: str) -> None:
        self.path, self.device = path, device

    def run(self, *arguments: object) -> str:
        command = [self.path, *map(str, arguments), "--json", "--device", self.device]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    def difference(
        self, ours: object, theirs: PreTrainedModel, tokenizer: PreTrainedTokenizerBase
    ) -> float:
        """The largest difference between our model and theirs, on texts and on pairs."""
        labels = [theirs.config.id2label[it] for it in range(theirs.config.num_labels)]
        worst = 0.0
        for pairs in ([""] * len(TEXTS), TEXTS[::-1]):
            arguments = [f"--text={it}" for it in TEXTS] + [f"--pair={it}" for it in pairs]
            lines = map(json.loads, self.run("predict", ours, *arguments).splitlines())
            for text, pair, line in zip(TEXTS, pairs, lines, strict=True):
                tokens = tokenizer(text, pair, truncation=True, return_tensors="pt")
                expected = theirs(**tokens).logits[0]
                if "value" in line:
                    found = torch.tensor([line["value"]])
                else:
                    found = torch.tensor([line["probabilities"][it] for it in labels]).log()
                    is_multi = theirs.config.problem_type == "multi_label_classification"
                    expected = expected.sigmoid().log() if is_multi else expected.log_softmax(0)
                worst = max(worst, (found - expected).abs().max().item())
        return worst


def load(name: object, **options: object) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    model = AutoModelForSequenceClassification.from_pretrained(name, **options)
    return model, AutoTokenizer.from_pretrained(name)


def compare(binary: Binary, name: str, folder: Path) -> Iterator[tuple[str, float]]:
    rows = folder / "rows.csv"
    with TICKETS.open(newline="") as source, rows.open("w", newline="") as target:
        _, *tickets = csv.reader(source)
        writer = csv.writer(target)
        writer.writerow(["subject", "body", "single", "multi", "regression"])
        for number, (*_, message, team) in enumerate(tickets[::2]):
            tags = team + ";urgent" * (number % 3 == 0)
            writer.writerow([message.split()[-1], message, team, tags, len(message) / 10])
    saved = folder / "model"

    def train(task: str, *more: object) -> None:
        where = ["--from", name, "--out", saved, "--overwrite"]
        binary.run("train", rows, "--task", task, "--label-column", task, *where, *more)

    if AutoConfig.from_pretrained(name).architectures[0].endswith("SequenceClassification"):
        yield "as published", binary.difference(name, *load(name))
    else:
        # The published encoder and tokenizer, with the head that wgpu-attn drew.
        train("single", "--epochs", 0)
        drawn, _ = load(saved)
        model, tokenizer = load(name, id2label=drawn.config.id2label)
        model.classifier = drawn.classifier
        yield "as published", binary.difference(saved, model, tokenizer)

    for task in ("single", "multi", "regression"):
        train(task, "--epochs", 1, "--batch-size", 8, "--validation", 0.55)
        yield f"fine-tuned, {task}", binary.difference(saved, *load(saved))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", nargs="*", default=CHECKPOINTS)
    parser.add_argument("--binary", default="target/release/wgpu-attn")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    binary, agree = Binary(options.binary, options.device), True
    for name in options.checkpoints:
        with tempfile.TemporaryDirectory() as folder:
            for case, difference in compare(binary, name, Path(folder)):
                print(f"{name}, {case}: {difference:.1e}", flush=True)
                agree &= difference <= TOLERANCE
    sys.exit(0 if agree else f"a difference is past {TOLERANCE}")


if __name__ == "__main__":
    main()
