"""The three classifiers, with wgpu-attn's weights and their names.

At its best a model computes only the queries that the loss reads, joins projections that share an
input into one matmul, and gives a table that is trained from scratch a sparse gradient.
"""

from importlib.util import find_spec
from typing import NamedTuple

import torch
from case import Case
from torch import Tensor
from torch.nn import functional as F


class Bags(NamedTuple):
    """For each token, the rows of the table that it is made of."""

    ids: Tensor
    offsets: Tensor
    weights: Tensor

    @staticmethod
    def of(ids: list[int], sizes: list[int], device: torch.device) -> "Bags":
        counts = torch.tensor(sizes)
        parts = (
            torch.tensor(ids),
            counts.cumsum(0) - counts,
            counts.repeat_interleave(counts).rsqrt(),
        )
        return Bags(*(it.to(device) for it in parts))


class Model:
    def __init__(self, case: Case, has_dropout: bool) -> None:
        self.case, self.sizes = case, case.details["architecture"]
        self.rate: float = self.sizes["dropout"] * has_dropout
        self.weights = case.inputs()
        self.sparse: list[Tensor] = []
        self.set_up()
        for weight in self.weights.values():
            weight.requires_grad_()

    def set_up(self) -> None:
        raise NotImplementedError

    def embed(self, bags: Bags) -> Tensor:
        """`[tokens, width]`"""
        raise NotImplementedError

    def classify(self, x: Tensor, live: Tensor | None) -> Tensor:
        """From `[examples, tokens, width]` to logits. `live` is false for padding, if there is any."""
        raise NotImplementedError

    def logits(self, bags: Bags, examples: int, live: Tensor | None) -> Tensor:
        return self.classify(self.embed(bags).unflatten(0, (examples, -1)), live)

    def gradients(self) -> dict[str, Tensor]:
        gradients: dict[str, Tensor] = {}
        for joined, weight in self.weights.items():
            assert weight.grad is not None
            names = joined.split("+")
            gradients |= dict(zip(names, weight.grad.to_dense().chunk(len(names)), strict=True))
        return gradients

    def join(self, name: str, first_only: bool) -> None:
        """Makes one layer of those projections of an attention that read every token."""
        if self.case.best:
            for kind in ("weight", "bias"):
                names = [f"{name}.{it}.{kind}" for it in ("query", "key", "value")[first_only:]]
                self.weights["+".join(names)] = torch.cat([self.weights.pop(it) for it in names])

    def linear(self, x: Tensor, *names: str) -> Tensor:
        weight, bias = ("+".join(f"{it}.{kind}" for it in names) for kind in ("weight", "bias"))
        return self.case.linear(x, self.weights[weight], self.weights[bias])

    def norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(x, weight.shape, weight, bias, self.sizes.get("epsilon", 1e-5))

    def dropout(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.rate)

    def attention(self, x: Tensor, name: str, live: Tensor | None, first_only: bool) -> Tensor:
        query, key, value = (f"{name}.{it}" for it in ("query", "key", "value"))
        if first_only and "absorbed" in self.case.way:
            return self.linear(self.absorbed(x, query, key, value), f"{name}.output")
        if not self.case.best:
            projected = [self.linear(x, it) for it in (query, key, value)]
        elif first_only:
            projected = [self.linear(x[:, :1], query), *self.linear(x, key, value).chunk(2, 2)]
        else:
            projected = [*self.linear(x, query, key, value).chunk(3, 2)]
        q, k, v = (it.unflatten(2, (self.sizes["heads"], -1)).transpose(1, 2) for it in projected)
        mask = None if live is None else live[:, None, None]
        mixed = F.scaled_dot_product_attention(q, k, v, mask, self.rate)
        return self.linear(mixed.transpose(1, 2).flatten(2), f"{name}.output")

    def absorbed(self, x: Tensor, query: str, key: str, value: str) -> Tensor:
        """Without padding, the first query's attention, with the key and value layers on its side."""
        heads, width = self.sizes["heads"], x.shape[2]
        w_k, w_v = self.weights[f"{key}.weight+{value}.weight"].view(2, heads, -1, width)
        b_v = self.weights[f"{key}.bias+{value}.bias"].view(2, heads, -1)[1]
        q = self.linear(x[:, 0], query).unflatten(1, (heads, -1))
        probes = (q.transpose(0, 1) @ w_k).transpose(0, 1)
        weights = self.dropout((probes @ x.mT * q.shape[2] ** -0.5).softmax(2))
        mixed = ((weights @ x).transpose(0, 1) @ w_v.mT).transpose(0, 1)
        return (mixed + weights.sum(2, keepdim=True) * b_v).flatten(1)[:, None]

    def feed_forward(self, x: Tensor, name: str) -> Tensor:
        return self.linear(F.gelu(self.linear(x, f"{name}.up")), f"{name}.down")


class MaxIndex(Model):
    def set_up(self) -> None:
        self.table = self.weights.pop("table")
        self.join("attention", first_only=True)

    def embed(self, bags: Bags) -> Tensor:
        return F.embedding(bags.ids, self.table)

    def classify(self, x: Tensor, live: Tensor | None) -> Tensor:
        return self.linear(
            self.attention(x, "attention", live, first_only=True)[:, 0], "classifier"
        )


class Text(Model):
    def set_up(self) -> None:
        self.table = self.weights["embedding.weight"]
        # SparseAdam cannot be captured in a CUDA graph, and a GPU updates the whole table quickly.
        if self.case.best and not {"graphs", "compile"} & set(self.case.way):
            self.sparse = [self.table]
        columns = torch.arange(0, self.sizes["dim"], 2, dtype=torch.float64)
        angles = torch.arange(512)[:, None] * 10_000 ** (-columns / self.sizes["dim"])
        waves = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
        self.positions = (0.1 * waves).float().to(self.case.device)
        for layer in range(self.sizes["layers"]):
            self.join(f"layers.{layer}.attention", first_only=False)

    def embed(self, bags: Bags) -> Tensor:
        ids, offsets, weights = bags
        is_sparse = bool(self.sparse)
        return F.embedding_bag(
            ids, self.table, offsets, mode="sum", sparse=is_sparse, per_sample_weights=weights
        )

    def classify(self, x: Tensor, live: Tensor | None) -> Tensor:
        x = F.dropout(x + self.positions[: x.shape[1]], self.rate * (2 - self.rate))
        for layer in range(self.sizes["layers"]):
            first, second = f"layers.{layer}.attention", f"layers.{layer}.feed_forward"
            x = x + self.dropout(self.attention(self.norm(x, f"{first}_norm"), first, live, False))
            x = x + self.dropout(self.feed_forward(self.norm(x, f"{second}_norm"), second))
        x = self.norm(x, "norm")
        mean = x.mean(1) if live is None else (x * live[..., None]).sum(1) / live.sum(1, True)
        return self.linear(self.dropout(mean), "classifier")


class Bert(Model):
    def set_up(self) -> None:
        self.last = self.sizes["layers"] - 1
        for layer in range(self.sizes["layers"]):
            self.join(f"layers.{layer}.attention", first_only=layer == self.last)

    def embed(self, bags: Bags) -> Tensor:
        return F.embedding(bags.ids, self.weights["embeddings.tokens.weight"])

    def classify(self, x: Tensor, live: Tensor | None) -> Tensor:
        positions = self.weights["embeddings.positions.weight"][: x.shape[1]]
        x = x + (positions + self.weights["embeddings.types.weight"][0])
        x = self.dropout(self.norm(x, "embeddings.norm"))
        for layer in range(self.sizes["layers"]):
            first, second = f"layers.{layer}.attention", f"layers.{layer}.feed_forward"
            attended = self.attention(x, first, live, first_only=layer == self.last)
            x = self.norm(x[:, : attended.shape[1]] + self.dropout(attended), f"{first}_norm")
            x = self.norm(x + self.dropout(self.feed_forward(x, second)), f"{second}_norm")
        return self.linear(self.dropout(self.linear(x[:, 0], "pooler").tanh()), "classifier")


class Transformers(Model):
    """BERT as people use it, from the folder that wgpu-attn saved."""

    # Parts of its names, and ours for them. The order matters.
    RENAMED = (
        ("bert.", ""),
        ("encoder.layer", "layers"),
        ("word_embeddings", "tokens"),
        ("position_embeddings", "positions"),
        ("token_type_embeddings", "types"),
        ("embeddings.LayerNorm", "embeddings.norm"),
        ("attention.self", "attention"),
        ("attention.output.dense", "attention.output"),
        ("attention.output.LayerNorm", "attention_norm"),
        ("intermediate.dense", "feed_forward.up"),
        ("output.dense", "feed_forward.down"),
        ("output.LayerNorm", "feed_forward_norm"),
        ("pooler.dense", "pooler"),
    )

    def set_up(self) -> None:
        from transformers import AutoModelForSequenceClassification

        self.weights.clear()
        self.module = AutoModelForSequenceClassification.from_pretrained(self.case.folder / "model")
        self.module.to(self.case.device).train(self.rate > 0)
        for name, weight in self.module.named_parameters():
            for theirs, ours in self.RENAMED:
                name = name.replace(theirs, ours)
            self.weights[name] = weight

    def logits(self, bags: Bags, examples: int, live: Tensor | None) -> Tensor:
        return self.module(bags.ids.view(examples, -1), attention_mask=live).logits


def build(case: Case, has_dropout: bool) -> Model:
    bert = Bert if case.best or not find_spec("transformers") else Transformers
    kinds: dict[str, type[Model]] = {"attention": MaxIndex, "encoder": Text, "pretrained": bert}
    return kinds[case.details["architecture"]["kind"]](case, has_dropout)


def live_tokens(lengths: list[int], device: torch.device) -> Tensor | None:
    if len(set(lengths)) == 1:
        return None
    return (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).to(device)
