"""Few examples a class: fine-tuning MiniLM, against logistic regression on its frozen embeddings."""

import csv
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import torch
from common import Row, Score, ours
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel, AutoTokenizer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SHOTS = (8, 32)
DRAWS = 3
CLASSES = 15

# The texts of each class.
Texts = dict[str, list[str]]


def read(path: Path) -> Texts:
    texts: Texts = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            texts.setdefault(row["category"], []).append(row["text"])
    return texts


def examples(texts: Texts) -> list[tuple[str, str]]:
    return [(text, label) for label, own in texts.items() for text in own]


def write(path: Path, texts: Texts) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "category"), *examples(texts)])
    return path


def baseline(train: Texts, test: Texts) -> Score:
    start = time.perf_counter()
    model, tokenizer = AutoModel.from_pretrained(ENCODER), AutoTokenizer.from_pretrained(ENCODER)
    model.requires_grad_(False)

    def mean_pooled(texts: list[str]) -> torch.Tensor:
        batch = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        sums = (model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1)
        return torch.nn.functional.normalize(sums)

    def embedded(texts: Texts) -> tuple[torch.Tensor, list[str]]:
        vectors = torch.cat([mean_pooled(it) for it in texts.values()])
        return vectors, [label for _, label in examples(texts)]

    head = LogisticRegression(C=100, max_iter=1000).fit(*embedded(train))
    seconds = time.perf_counter() - start
    return Score(100 * head.score(*embedded(test)), seconds)


def average(scores: list[Score]) -> Score:
    columns = zip(*(vars(it).values() for it in scores), strict=True)
    percent, seconds, *others = columns
    return Score(mean(percent), mean(seconds), *(None if None in it else mean(it) for it in others))


def draw(train: Texts, test: Texts, shots: int, seed: int) -> tuple[Texts, Texts]:
    """Some classes, with `shots` training examples each and all their test examples."""
    chance = random.Random(seed)
    large = sorted(it for it in test if len(train.get(it, [])) >= max(SHOTS))
    classes = chance.sample(large, min(CLASSES, len(large)))
    drawn = {it: chance.sample(train[it], shots) for it in classes}
    return drawn, {it: test[it] for it in classes}


def rows(binary: Path, train: Path, test: Path) -> Iterator[Row]:
    """The mean over the draws, for each number of examples a class."""
    whole = read(train), read(test)
    for shots in SHOTS:
        our_scores, their_scores = [], []
        for seed in range(DRAWS):
            known, unseen = draw(*whole, shots, seed)
            with tempfile.TemporaryDirectory() as folder:
                files = write(Path(folder, "a.csv"), known), write(Path(folder, "b.csv"), unseen)
                our_scores.append(ours(binary, *files, "--from", ENCODER))
            their_scores.append(baseline(known, unseen))
        name = f"{train.parent.name}, {shots} examples a class"
        yield Row(name, average(our_scores), average(their_scores))
