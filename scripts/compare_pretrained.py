"""Compares wgpu-attn with transformers on real checkpoints, which it downloads (2.8 GB).

Needs torch and transformers. It fails if a log-probability or a value differs by more than 1e-4, or
if a saved folder has another problem_type than its task's, or other ids than its checkpoint's.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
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
    "sentence-transformers/all-mpnet-base-v2",
    "answerdotai/ModernBERT-base",
]
PROBLEM_TYPES = {
    "single": "single_label_classification",
    "multi": "multi_label_classification",
    "regression": "regression",
}
TEXTS = [
    "My card still hasn't arrived, and it's been 2 weeks!",
    "Où est ma carte ? Größe, naïve ﬁancé",
    "我的卡还没到 🙂 Привет",
    "ok  [MASK] or <mask>",
    "Past the last position of the model, and the limit that some tokenizers set. " * 40,
]
# As many texts as a model takes, and its examples. The last pair is cut.
EXAMPLES: dict[int, list[tuple[str, ...]]] = {1: [(it,) for it in TEXTS], 2: list(pairwise(TEXTS))}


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
        self, ours: object, theirs: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, texts: int
    ) -> float:
        """The largest difference between our model and theirs, on single texts or on pairs."""
        labels = [theirs.config.id2label[it] for it in range(theirs.config.num_labels)]
        arguments = [
            f"--{option}={text}"
            for example in EXAMPLES[texts]
            for option, text in zip(["text", "pair"], example, strict=False)
        ]
        lines = map(json.loads, self.run("predict", ours, *arguments).splitlines())
        # In one batch, where the padding must stay out of a mean.
        columns = map(list, zip(*EXAMPLES[texts], strict=True))
        batch = tokenizer(*columns, truncation=True, padding=True, return_tensors="pt")
        differences = []
        for expected, line in zip(theirs(**batch).logits, lines, strict=True):
            if "value" in line:
                found = torch.tensor([line["value"]])
            else:
                found = torch.tensor([line["probabilities"][it] for it in labels]).log()
                is_multi = theirs.config.problem_type == PROBLEM_TYPES["multi"]
                expected = expected.sigmoid().log() if is_multi else expected.log_softmax(0)
            differences.append(found - expected)
        return torch.cat(differences).abs().max().item()


def load(name: object, **options: object) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    model = AutoModelForSequenceClassification.from_pretrained(name, **options)
    return model, AutoTokenizer.from_pretrained(name)


def write_rows(path: Path) -> None:
    """Two texts, and a label for each task. Calibration needs 30 rows that are held out."""
    with TICKETS.open(newline="") as source, path.open("w", newline="") as target:
        _, *tickets = csv.reader(source)
        writer = csv.writer(target)
        writer.writerow(["body", "subject", *PROBLEM_TYPES])
        for number, (*_, message, team) in enumerate(tickets[::2]):
            tags = team + ";urgent" * (number % 3 == 0)
            writer.writerow([message, message.split()[-1], team, tags, len(message) / 10])


def ids(tokenizer: PreTrainedTokenizerBase) -> list[list[int]]:
    return [tokenizer(*it, truncation=True).input_ids for it in EXAMPLES[1] + EXAMPLES[2]]


def compare(binary: Binary, name: str, folder: Path) -> Iterator[tuple[str, float]]:
    rows, saved = folder / "rows.csv", folder / "model"
    write_rows(rows)

    def train(task: str, texts: int, epochs: int) -> None:
        columns = [f"--text-column={it}" for it in ["body", "subject"][:texts]]
        labels = ["--task", task, "--label-column", task]
        recipe = ["--epochs", epochs, "--batch-size", 12, "--validation", 0.6]
        where = ["--from", name, "--out", saved, "--overwrite"]
        binary.run("train", rows, *columns, *labels, *recipe, *where)

    ours: object
    if AutoConfig.from_pretrained(name).architectures[0].endswith("SequenceClassification"):
        ours, (model, tokenizer) = name, load(name)
    else:
        # The published encoder and tokenizer, with the head that wgpu-attn drew.
        train("single", texts=2, epochs=0)
        drawn, _ = load(saved)
        ours, (model, tokenizer) = saved, load(name, id2label=drawn.config.id2label)
        model.classifier = drawn.classifier
    for texts in EXAMPLES:
        yield f"as published, {texts} text(s)", binary.difference(ours, model, tokenizer, texts)

    for task, problem_type in PROBLEM_TYPES.items():
        for texts in EXAMPLES:
            train(task, texts, epochs=1)
            model, saved_tokenizer = load(saved)
            if model.config.problem_type != problem_type:
                sys.exit(f"{name}, {task}: the problem_type is {model.config.problem_type}")
            if ids(saved_tokenizer) != ids(tokenizer):
                sys.exit(f"{name}, {task}: the saved tokenizer gives other ids")
            difference = binary.difference(saved, model, saved_tokenizer, texts)
            yield f"{task}, {texts} text(s)", difference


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
