"""The classifiers that are trained from scratch, with wgpu-attn's weights and their names.

At its best a model computes only the queries that the loss reads, joins projections that share an
input into one matmul, and gives a table that is trained from scratch a sparse gradient.
"""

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
    # The layers of an attention.
    PARTS = ("query", "key", "value", "output")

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
                names = [f"{name}.{it}.{kind}" for it in self.PARTS[first_only:3]]
                self.weights["+".join(names)] = torch.cat([self.weights.pop(it) for it in names])

    def linear(self, x: Tensor, *names: str) -> Tensor:
        weight, bias = ("+".join(f"{it}.{kind}" for it in names) for kind in ("weight", "bias"))
        return self.case.linear(x, self.weights[weight], self.weights.get(bias))

    def norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        return F.layer_norm(x, weight.shape, weight, bias, self.sizes.get("epsilon", 1e-5))

    def dropout(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.rate)

    def attention(self, x: Tensor, name: str, mask: Tensor | None, first_only: bool) -> Tensor:
        query, key, value, output = (f"{name}.{it}" for it in self.PARTS)
        if first_only and "absorbed" in self.case.way:
            return self.linear(self.absorbed(x, query, key, value), output)
        if not self.case.best:
            projected = [self.linear(x, it) for it in (query, key, value)]
        elif first_only:
            projected = [self.linear(x[:, :1], query), *self.linear(x, key, value).chunk(2, 2)]
        else:
            projected = [*self.linear(x, query, key, value).chunk(3, 2)]
        q, k, v = (it.unflatten(2, (self.sizes["heads"], -1)).transpose(1, 2) for it in projected)
        mixed = F.scaled_dot_product_attention(q, k, v, mask, self.rate)
        return self.linear(mixed.transpose(1, 2).flatten(2), output)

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
            self.attention(x, "attention", key_mask(live), first_only=True)[:, 0], "classifier"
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
        mask = key_mask(live)
        for layer in range(self.sizes["layers"]):
            first, second = f"layers.{layer}.attention", f"layers.{layer}.feed_forward"
            x = x + self.dropout(self.attention(self.norm(x, f"{first}_norm"), first, mask, False))
            x = x + self.dropout(self.feed_forward(self.norm(x, f"{second}_norm"), second))
        return self.linear(self.dropout(mean(self.norm(x, "norm"), live)), "classifier")


def key_mask(live: Tensor | None) -> Tensor | None:
    return None if live is None else live[:, None, None]


def mean(x: Tensor, live: Tensor | None) -> Tensor:
    return x.mean(1) if live is None else (x * live[..., None]).sum(1) / live.sum(1, True)


def live_tokens(lengths: list[int], device: torch.device) -> Tensor | None:
    if len(set(lengths)) == 1:
        return None
    return (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).to(device)
