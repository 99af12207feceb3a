"""Turns the examples of an exported training run into padded batches, for all peers.

Each file is a list of batches. A batch has its examples' `lengths` and `labels`, and for each token,
padding included, a bag of rows of the embedding table: the bags' `sizes`, and their `ids` end to end.

    checked.json   the batch whose loss and gradients were exported
    given.json     the first batches that wgpu-attn trains on
    sorted.json    as many from the same epoch, each of examples of similar length
"""

import json
import random
from pathlib import Path

from timing import Json

Tokens = list[list[int]]
Example = tuple[Tokens, int]

GOLDEN_RATIO = (5**0.5 - 1) / 2


def pad(examples: list[Example]) -> dict[str, list[int]]:
    longest = max(len(tokens) for tokens, _ in examples)
    bags = [bag for tokens, _ in examples for bag in tokens + [[0]] * (longest - len(tokens))]
    return {
        "lengths": [len(tokens) for tokens, _ in examples],
        "labels": [label for _, label in examples],
        "sizes": [len(bag) for bag in bags],
        "ids": [row for bag in bags for row in bag],
    }


def thin(tokens: Tokens, recipe: Json, chance: random.Random) -> Tokens:
    """Leaves out words and pieces of words, as our recipe does."""
    kept = [bag for bag in tokens if chance.random() >= recipe["token_dropout"]] or tokens
    return [[row for row in bag if chance.random() >= recipe["piece_dropout"]] for bag in kept]


def write_batches(folder: Path) -> None:
    case = json.loads((folder / "case.json").read_text())
    details, size = case["details"], case["details"]["batch_size"]
    epoch: list[Example] = json.loads((folder / "examples.json").read_text())
    count, chance = max(4, min(256, 2048 // size)), random.Random(0)

    def cut(examples: list[Example]) -> list[list[Example]]:
        return [examples[start : start + size] for start in range(0, len(examples), size)]

    def write(name: str, batches: list[list[Example]]) -> None:
        (folder / name).write_text(json.dumps([pad(batch) for batch in batches]))

    write("checked.json", [epoch[: details["checked_examples"]]])
    if len({len(tokens) for tokens, _ in epoch}) == 1:
        epoch = epoch[: count * size]
    epoch = [(thin(tokens, details, chance), label) for tokens, label in epoch]
    write("given.json", cut(epoch)[:count])
    by_length = cut(sorted(epoch, key=lambda example: len(example[0])))
    if len(epoch) > count * size:
        # Any few of these in a row are spread evenly from the short to the long.
        places = [(0.5 + turn * GOLDEN_RATIO) % 1 for turn in range(count)]
        by_length = [by_length[int(place * len(by_length))] for place in places]
    write("sorted.json", by_length)
