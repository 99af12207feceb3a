"""Matmul and attention. The inputs are laid out as PyTorch likes them before the clock starts."""

from collections.abc import Callable

import torch
from case import Case, Step
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

# Tensors by name. One is `upstream`, if there is a backward.
Operands = dict[str, Tensor]

# As in `src/cli/bench/kernels.rs`.
REACH = 64
ROTARY_BASE = 10_000.0


def run(op: Callable[..., Tensor], operands: Operands, backward: bool) -> Operands:
    inputs = {name: it for name, it in operands.items() if name != "upstream"}
    output = op(**inputs)
    if not backward:
        return {"output": output}
    gradients = torch.autograd.grad(output, list(inputs.values()), operands["upstream"])
    return {"output": output, **dict(zip(inputs, gradients, strict=True))}


def ready(case: Case, operands: Operands) -> Operands:
    dtype = torch.float16 if case.half else torch.float32
    return {
        name: it.to(dtype).contiguous().requires_grad_(case.work["backward"] and name != "upstream")
        for name, it in operands.items()
    }


class Matmul:
    def __init__(self, case: Case) -> None:
        self.case, self.operands = case, ready(case, case.inputs())
        for name in {"x", "upstream"} & self.operands.keys() if "oneDNN" in case.way else ():
            dense = self.operands[name]
            self.operands[name] = dense.detach().to_mkldnn().requires_grad_(dense.requires_grad)

    def step(self) -> Operands:
        return run(lambda x, weight: F.linear(x, weight), self.operands, self.case.work["backward"])

    def results(self) -> Operands:
        return {name: it.to_dense() for name, it in self.step().items()}


def rotation(positions: int, width: int, like: Tensor) -> Callable[[Tensor], Tensor]:
    """Rotary positions, with their cosines and sines ready."""
    frequencies = 1.0 / ROTARY_BASE ** (torch.arange(0, width, 2) / width)
    angles = torch.outer(torch.arange(positions), frequencies)
    cos, sin = angles.cos().to(like), angles.sin().to(like)

    def rotate(x: Tensor) -> Tensor:
        a, b = x.chunk(2, dim=-1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], dim=-1)

    return rotate


def window_mask(length: int, in_blocks: bool) -> Tensor:
    """`[queries, keys]`, or the one for `attend_in_blocks`."""
    queries = keys = torch.arange(length)
    if in_blocks:
        queries = queries.view(1, -1, REACH)
        keys = queries[..., :1] + torch.arange(-REACH, 2 * REACH)
    queries, keys = queries.unsqueeze(-1), keys.unsqueeze(-2)
    return ((queries - keys).abs() <= REACH) & (keys >= 0) & (keys < length)


def attend_in_blocks(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """A window in linear time: each block of queries gets its own keys, and the blocks beside them."""

    def blocks(x: Tensor) -> Tensor:
        return x.flatten(0, 1).unflatten(1, (-1, REACH))

    def with_neighbours(x: Tensor) -> Tensor:
        padded = blocks(F.pad(x, (0, 0, REACH, REACH)))
        return torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], dim=2)

    key, value = with_neighbours(key), with_neighbours(value)
    return F.scaled_dot_product_attention(blocks(query), key, value, mask).reshape(query.shape)


class Attention:
    """One call for the padded batch, or one for each sequence."""

    def __init__(self, case: Case, dropout: float) -> None:
        self.work, self.lengths, self.dropout = case.work, case.details["lengths"], dropout
        heads, self.mask = case.work["shape"][1], None
        # From [tokens, heads × width] to [sequences, heads, tokens, width].
        padded = {
            name: pad_sequence(list(it.split(self.lengths)), batch_first=True)
            .unflatten(2, (heads, -1))
            .transpose(1, 2)
            for name, it in case.inputs().items()
        }
        calls = [padded]
        if "unpadded" in case.way:
            calls = [
                {name: it[index, None, :, :length] for name, it in padded.items()}
                for index, length in enumerate(self.lengths)
            ]
        elif len(set(self.lengths)) > 1:
            visible = torch.arange(max(self.lengths)) < torch.tensor(self.lengths)[:, None]
            self.mask = visible[:, None, None].to(case.device)
        self.calls = [ready(case, operands) for operands in calls]
        self.in_blocks = "blocks" in case.way
        length, width = case.work["shape"][2:]
        if case.work["mask"] == "window":
            self.mask = window_mask(length, self.in_blocks).to(case.device)
        self.rotate = rotation(length, width, self.calls[0]["query"])

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self.in_blocks:
            return attend_in_blocks(query, key, value, self.mask)
        if self.work["mask"] == "rotary":
            query, key = self.rotate(query), self.rotate(key)
        is_causal = self.work["mask"] == "causal"
        return F.scaled_dot_product_attention(query, key, value, self.mask, self.dropout, is_causal)

    def step(self) -> list[Operands]:
        return [run(self.attend, operands, self.work["backward"]) for operands in self.calls]

    def results(self) -> Operands:
        def packed(sequences: list[Tensor]) -> Tensor:
            pairs = zip(sequences, self.lengths, strict=True)
            return torch.cat([it.transpose(0, 1)[:length].flatten(1) for it, length in pairs])

        calls = self.step()
        return {name: packed([it for call in calls for it in call[name]]) for name in calls[0]}


def kernel(case: Case, has_dropout: bool) -> Matmul | Attention:
    if case.work["kind"] == "matmul":
        return Matmul(case)
    return Attention(case, case.details["dropout"] * has_dropout)


def results(case: Case) -> Operands:
    return kernel(case, has_dropout=False).results()


def steps(case: Case) -> list[Step]:
    return case.captured([kernel(case, has_dropout=True).step])
