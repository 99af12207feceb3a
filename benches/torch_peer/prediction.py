"""From texts to log-probabilities on the host, tokenising included.

Without transformers, texts are only split at spaces, which is all that the made-up ones need, and
each distinct word is looked up and embedded once. At its best a batch has texts of similar length.
"""

import struct
from base64 import b64decode
from collections.abc import Callable
from functools import cache, partial, reduce

import torch
from case import Case, Step
from linear_path import linear_path
from models import Bags, Model, Text, live_tokens
from pretrained import Transformers, build
from torch import Tensor

Predict = Callable[[list[str]], Tensor]
# A word's tokens, each a bag of rows of the table.
Split = Callable[[str], list[list[int]]]


def into_runs(hashes: str) -> Split:
    """One token: the marked word, and its runs of 3 to 5 characters."""
    from xxhash import xxh3_64_intdigest

    rows = {it: row for row, (it,) in enumerate(struct.iter_unpack(">Q", b64decode(hashes)))}

    def split(word: str) -> list[list[int]]:
        marked = f"<{word}>"
        sizes = [len(marked), *range(3, min(6, len(marked)))]
        runs = (marked[at : at + size] for size in sizes for at in range(len(marked) - size + 1))
        return [[rows[it] for it in map(xxh3_64_intdigest, map(str.encode, runs)) if it in rows]]

    return split


def into_word_pieces(rows: dict[str, int], word: str, prefix: str = "") -> list[list[int]]:
    """The longest piece that the word starts with, and so on."""
    if not word:
        return []
    end = next(end for end in range(len(word), 0, -1) if prefix + word[:end] in rows)
    return [[rows[prefix + word[:end]]], *into_word_pieces(rows, word[end:], "##")]


def encode(model: Model, split: Split, ends: list[list[str]], texts: list[str]) -> Tensor:
    """The logits."""
    case = model.case
    bags: list[list[int]] = []

    @cache
    def number(word: str) -> range:
        start = len(bags)
        bags.extend(split(word))
        return range(start, len(bags))

    words = (ends[0] + text.lower().split() + ends[1] for text in texts)
    encoded = [[token for word in text for token in number(word)] for text in words]
    ids = [row for bag in bags for row in bag]
    vectors = model.embed(Bags.of(ids, [len(bag) for bag in bags], case.device))

    order = sorted(range(len(texts)), key=lambda row: case.best and len(encoded[row]))
    size, logits = batch_size(case), []
    for start in range(0, len(order), size):
        batch = [encoded[row] for row in order[start : start + size]]
        lengths = [len(it) for it in batch]
        longest = max(lengths)
        tokens = torch.tensor([it + [0] * (longest - len(it)) for it in batch], device=case.device)
        x = torch.nn.functional.embedding(tokens, vectors)
        logits.append(model.classify(x, live_tokens(lengths, case.device)))
    return torch.cat(logits).float()[torch.tensor(order, device=case.device).argsort()]


def batch_size(case: Case) -> int:
    """Larger batches have more padding, and smaller ones more overhead."""
    if case.device.type != "cpu":
        return 256 if case.best else 128
    size = 32 if case.details["architecture"]["kind"] == "pretrained" else 128
    return size // 8 if case.work["long"] else size


def with_transformers(model: Transformers) -> Predict:
    from transformers import AutoTokenizer

    case, size = model.case, batch_size(model.case)
    tokenizer = AutoTokenizer.from_pretrained(case.folder / "model")

    def logits(texts: list[str]) -> Tensor:
        inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        ids, mask = (inputs[it].to(case.device) for it in ("input_ids", "attention_mask"))
        return model.run(ids, mask).float()

    def predict(texts: list[str]) -> Tensor:
        batches = (texts[start : start + size] for start in range(0, len(texts), size))
        return torch.cat([logits(batch) for batch in batches])

    return predict


def predictor(case: Case) -> Predict:
    model = build(case, has_dropout=False)
    paths: list[Predict]
    if isinstance(model, Transformers):
        paths = [with_transformers(model)]
    elif isinstance(model, Text):
        listing = case.read("model/vocabulary.json")
        paths = [partial(encode, model, into_runs(listing["hashes"]), [[], []])]
        paths.append(linear_path(model.weights["linear.weight"], listing["grams"]))
    else:
        rows = case.read("model/tokenizer.json")["model"]["vocab"]
        paths = [partial(encode, model, partial(into_word_pieces, rows), [["[CLS]"], ["[SEP]"]])]

    def predict(texts: list[str]) -> Tensor:
        return reduce(torch.add, (path(texts) for path in paths)).log_softmax(1).cpu()

    return torch.inference_mode()(case.autocast()(predict))


def results(case: Case) -> dict[str, Tensor]:
    return {"output": predictor(case)(case.details["texts"][: case.details["checked_texts"]])}


def steps(case: Case) -> list[Step]:
    return [partial(predictor(case), case.details["texts"])]
