"""Writes tests/models/*/expected.jsonl: those models' predictions, by PyTorch and transformers.

For format 1 it also writes attention.json: every layer's weights for the first example.

It follows docs/model-folder.md, and shares no code with the crate.
"""

import csv
import json
import re
import struct
from base64 import b64decode
from collections import Counter
from itertools import pairwise
from math import log
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline
from xxhash import xxh3_64_digest, xxh3_64_intdigest

TESTS = Path(__file__).resolve().parent.parent / "tests"


class SavedEncoder:
    def __init__(self, name: str) -> None:
        self.folder = TESTS / "models" / name
        self.config: dict[str, Any] = json.loads(self.read("config.json"))
        tensors = load_file(self.folder / "model.safetensors")
        self.weights = {key: tensor.double() for key, tensor in tensors.items()}
        for key in [it for it in tensors if tensors[it].dtype == torch.int8]:
            self.weights[key] = (tensors[key][..., 0] * tensors[f"{key}.scale"]).double()
        self.attention: list[Tensor] = []

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8")

    def parameters(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self.parameters(name))

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self.parameters(name))

    def rows(self, pieces: list[str]) -> list[int]:
        known = json.loads(self.read("vocabulary.json"))
        if self.config["format_version"] == 1:
            return [known.index(it) for it in pieces if it in known]
        hashes = [it for (it,) in struct.iter_unpack(">Q", b64decode(known["hashes"]))]
        wanted = [xxh3_64_intdigest(it.encode()) for it in pieces]
        return [hashes.index(it) for it in wanted if it in hashes]

    def embed(self, *texts: str) -> Tensor:
        def vector(word: str) -> Tensor:
            marked = f"<{word}>"
            runs = [
                marked[start : start + length]
                for length in range(3, min(6, len(marked)))
                for start in range(len(marked) - length + 1)
            ]
            rows = self.rows([marked, *runs])
            total: Tensor = self.weights["embedding.weight"][rows].sum(0)
            return total / max(len(rows), 1) ** 0.5

        words = [re.findall(r"\w+|\S", text.lower()) for text in texts]
        if len(texts) == 1:
            assert any(vector(it).any() for it in words[0]), "the text would count as empty"
            return add_positions(torch.stack([vector(it) for it in words[0]]), 0.1)
        words = [own if any(vector(it).any() for it in own) else [] for own in words]
        types, vectors = self.weights["text_types.weight"], []
        for number, own in enumerate(words):
            vectors += [types[2 * number]] if number and own else []
            for word in own:
                is_shared = sum(word in other for other in words) > 1
                vectors.append(vector(word) + types[2 * number + is_shared])
        return add_positions(torch.stack(vectors), 0.1)

    def predict_with_grams(self, text: str) -> str:
        listing = b64decode(json.loads(self.read("vocabulary.json"))["grams"])
        rows = {listing[at : at + 8]: at // 8 for at in range(0, len(listing), 8)}
        words = re.findall(r"\w+|\S", text.lower())
        marked = [xxh3_64_digest(f"<{it}>".encode()) for it in ["", *words]]
        runs = {
            length: [
                xxh3_64_digest(f" {run} "[at : at + length].encode())
                for run in text.lower().split()
                for at in range(len(run) + 3 - length)
            ]
            for length in range(2, 6)
        }
        of_words = marked[1:] + [xxh3_64_digest(a + b) for a, b in pairwise(marked)]
        scores = torch.zeros(len(self.config["labels"]), dtype=torch.float64)
        for grams in (of_words, [it for own in runs.values() for it in own]):
            uses = Counter(rows[it] for it in grams if it in rows)
            for row, count in uses.items():
                scores += (
                    (1 + log(count)) / uses.total() ** 0.5 * self.weights["linear.weight"][row]
                )
        lettered = [it for it, word in zip(marked[1:], words, strict=True) if word.isalpha()]
        known = max(mean(it in rows for it in grams) for grams in (lettered, runs[4] + runs[5]))
        return self.predict(self.embed(text), scores, min(max((2 * known) ** 2, 0.02), 1))

    def steps(self, line: str) -> Tensor:
        channels = [list(map(float, it.split(","))) for it in line.split(":")[:-1]]
        features = self.config["features"]
        x, centre, deviation = (
            torch.tensor(it, dtype=torch.float64)
            for it in (channels, features["mean"], features["deviation"])
        )
        return (x.T - centre) / deviation

    def project(self, tokens: Tensor) -> Tensor:
        return add_positions(self.linear("projection", tokens), 1.0)

    def predict_filtered(self, line: str) -> str:
        """It follows docs/series.md."""
        x, front_end = self.steps(line).float(), self.config["features"]["front_end"]
        count = min(len(x), front_end["tokens"])
        stretches = [slice(*it) for it in pairwise(i * len(x) // count for i in range(count + 1))]
        columns, pooled = [x.double()], []
        for group in front_end["groups"]:
            above, reach = passes(group, x).double(), 4 * group["dilation"]
            if group["in_tokens"]:
                columns.append(2 * above[0].mean(0)[:, None] - 1)
            shares = above.mean(-1)
            if len(x) > 2 * reach:
                shares[1::2] = above[1::2, :, reach:-reach].mean(-1)
            pooled.append((shares.flatten() - unpack(group["mean"])) / unpack(group["deviation"]))
        tokens = torch.stack([torch.cat(columns, 1)[it].mean(0) for it in stretches])
        return self.predict(self.project(tokens), torch.cat(pooled) @ self.weights["linear.weight"])

    def layer(self, name: str, x: Tensor) -> Tensor:
        normed = self.norm(f"{name}.attention_norm", x)
        query, key, value = (
            self.linear(f"{name}.attention.{part}", normed)
            .unflatten(1, (self.config["architecture"]["heads"], -1))
            .transpose(0, 1)
            for part in ("query", "key", "value")
        )
        self.attention.append((query @ key.mT / query.shape[-1] ** 0.5).softmax(-1))
        heads = functional.scaled_dot_product_attention(query, key, value)
        x = x + self.linear(f"{name}.attention.output", heads.transpose(0, 1).flatten(1))
        normed = self.norm(f"{name}.feed_forward_norm", x)
        hidden = functional.gelu(self.linear(f"{name}.feed_forward.up", normed))
        return x + self.linear(f"{name}.feed_forward.down", hidden)

    def predict(self, x: Tensor, linear_path: Tensor | float = 0.0, trust: float = 1.0) -> str:
        for index in range(self.config["architecture"]["layers"]):
            x = self.layer(f"layers.{index}", x)
        logits = self.linear("classifier", self.norm("norm", x).mean(0)) + linear_path
        task = self.config.get("task", {"kind": "single"})
        outputs = trust * logits / self.config["temperature"]
        outputs = outputs * task.get("deviation", 1) + task.get("mean", 0) + task.get("offset", 0)
        return answer(task, self.config["labels"], outputs)

    def write(self, examples: list[Tensor]) -> None:
        (self.folder / "expected.jsonl").write_text("".join(map(self.predict, examples)))
        if self.config["format_version"] == 1:
            write_attention(self.folder, self.attention[: self.config["architecture"]["layers"]])


def unpack(text: str) -> Tensor:
    return torch.tensor([it for (it,) in struct.iter_unpack("<f", b64decode(text))])


def passes(group: dict[str, Any], x: Tensor) -> Tensor:
    """[filters, thresholds, steps]: whether the response is above the threshold."""
    signal, dilation = x[:, group["channels"]].sum(1), group["dilation"]
    if group["view"] == "changes":
        signal = signal.diff(prepend=signal[:1])
    if group["view"] == "means":
        padded = functional.pad(signal, (dilation // 2, (dilation - 1) // 2))
        signal = padded.unfold(0, dilation, 1).mean(1)
    taps = unpack(group["taps"]).view(-1, 1, 9)
    responses = functional.conv1d(signal[None], taps, padding=4 * dilation, dilation=dilation)
    return responses[:, None] > unpack(group["thresholds"]).view(-1, 4, 1)


def read_series(name: str) -> list[str]:
    return (TESTS / "inputs" / name).read_text().split("@data")[1].split()


def answer(task: dict[str, Any], labels: list[str], outputs: Tensor) -> str:
    """One line of `predict --json`, from scaled outputs."""
    if task["kind"] == "regression":
        return json.dumps({"value": outputs.item()}) + "\n"
    order = outputs.argsort(descending=True).tolist()
    line: dict[str, Any] = {"label": labels[order[0]]}
    shares = outputs.softmax(0)
    if task["kind"] == "multi":
        shares = outputs.sigmoid()
        given = [it for it in order if shares[it] >= task["thresholds"][it]]
        line = {"labels": [labels[it] for it in given or order[: task["is_never_empty"]]]}
    line["probabilities"] = dict(zip(labels, shares.tolist(), strict=True))
    return json.dumps(line) + "\n"


def write_attention(folder: Path, layers: list[Tensor]) -> None:
    """Each layer is [heads, queries, keys]."""
    weights = torch.stack(layers).double().round(decimals=7).tolist()
    (folder / "attention.json").write_text(json.dumps(weights) + "\n")


def add_positions(x: Tensor, scale: float) -> Tensor:
    positions, columns = (torch.arange(size).double() for size in x.shape)
    angles = positions[:, None] / 10_000 ** (columns // 2 * 2 / len(columns))
    return x + scale * torch.where(columns % 2 == 0, angles.sin(), angles.cos())


def write_pretrained(texts: list[str]) -> None:
    folder = TESTS / "models" / "pretrained"
    classify = pipeline("text-classification", str(folder), top_k=None)
    with (folder / "expected.jsonl").open("w") as file:
        for ranked in classify(texts, truncation=True):
            shares = {it["label"]: it["score"] for it in ranked}
            print(json.dumps({"label": ranked[0]["label"], "probabilities": shares}), file=file)
    encoder = AutoModel.from_pretrained(folder, attn_implementation="eager")
    tokens = AutoTokenizer.from_pretrained(folder)(texts[0], return_tensors="pt")
    write_attention(folder, [it[0] for it in encoder(**tokens, output_attentions=True).attentions])


def write_pretrained_pairs(name: str, pairs: list[tuple[str, str]]) -> None:
    folder = TESTS / "models" / name
    model = AutoModelForSequenceClassification.from_pretrained(folder).double()
    tokenizer, labels = AutoTokenizer.from_pretrained(folder), list(model.config.id2label.values())
    with (folder / "expected.jsonl").open("w") as file:
        for pair in pairs:
            outputs = model(**tokenizer(*pair, truncation=True, return_tensors="pt")).logits[0]
            file.write(answer(model.config.wgpu_attn["task"], labels, outputs))


def main() -> None:
    text, vectors = SavedEncoder("text"), SavedEncoder("vectors")
    with (TESTS / "inputs" / "clean.csv").open(encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    text.write([text.embed(it) for it in texts])
    write_pretrained(texts)
    vectors.write([vectors.project(vectors.steps(it)) for it in read_series("unequal_lengths.ts")])
    series = SavedEncoder("series")
    lines = [series.predict_filtered(it) for it in read_series("waves.ts")]
    (series.folder / "expected.jsonl").write_text("".join(lines))
    with (TESTS / "inputs" / "label_lists.csv").open(encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    for linear in map(SavedEncoder, ("linear-path", "int8")):
        lines = [linear.predict_with_grams(it) for it in texts]
        (linear.folder / "expected.jsonl").write_text("".join(lines))
    with (TESTS / "inputs" / "tagged.csv").open(encoding="utf-8") as file:
        pairs = [(row["subject"], row["body"]) for row in csv.DictReader(file)]
    for task in ("labels", "number"):
        model = SavedEncoder(f"pair-{task}")
        model.write([model.embed(*it) for it in pairs])
        write_pretrained_pairs(f"pretrained-{task}", pairs)
    write_pretrained_pairs("pretrained-mean", pairs)


if __name__ == "__main__":
    main()
