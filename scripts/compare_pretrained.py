"""Compares wgpu-attn with transformers on real checkpoints, which it downloads (1.8 GB).

Needs torch and transformers. It fails if a log-probability differs by more than 1e-4.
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
        """The largest difference in log-probabilities between our model and theirs."""
        lines = self.run("predict", ours, *(f"--text={text}" for text in TEXTS)).splitlines()
        labels = [theirs.config.id2label[it] for it in range(theirs.config.num_labels)]
        worst = 0.0
        for text, line in zip(TEXTS, lines, strict=True):
            found = torch.tensor([json.loads(line)["probabilities"][it] for it in labels]).log()
            logits = theirs(**tokenizer(text, truncation=True, return_tensors="pt")).logits
            worst = max(worst, (found - logits[0].log_softmax(0)).abs().max().item())
        return worst


def load(name: object, **options: object) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    model = AutoModelForSequenceClassification.from_pretrained(name, **options)
    return model, AutoTokenizer.from_pretrained(name)


def compare(binary: Binary, name: str, folder: Path) -> Iterator[tuple[str, float]]:
    rows = folder / "rows.csv"
    with TICKETS.open(newline="") as source, rows.open("w", newline="") as target:
        header, *tickets = csv.reader(source)
        csv.writer(target).writerows([header, *tickets[::3]])
    train = ["train", rows, "--from", name, "--out", folder / "model", "--overwrite"]
    saved = folder / "model"

    if AutoConfig.from_pretrained(name).architectures[0].endswith("SequenceClassification"):
        yield "as published", binary.difference(name, *load(name))
    else:
        # The published encoder and tokenizer, with the head that wgpu-attn drew.
        binary.run(*train, "--epochs", 0)
        drawn, _ = load(saved)
        model, tokenizer = load(name, id2label=drawn.config.id2label)
        model.classifier = drawn.classifier
        yield "as published", binary.difference(saved, model, tokenizer)

    binary.run(*train, "--epochs", 1, "--batch-size", 8, "--validation", 0.25)
    yield "fine-tuned", binary.difference(saved, *load(saved))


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
