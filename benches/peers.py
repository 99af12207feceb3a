"""The work of `wgpu-attn bench` in PyTorch: eager, as people write it, and tuned.

Tuned steps use fused AdamW. The max-index one computes only the query that the loss reads; the
text one updates its table sparsely, and batches texts of similar length. Neither is compiled.
"""

import itertools
import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Step = Callable[[], object]
Batches = Iterator[tuple[tuple[Tensor, ...], Tensor]]
Examples = tuple[list[str], list[int]]

BATCH = 32
WIDTH = 128
HEADS = 4
DROPOUT = 0.1


class MaxIndex(nn.Module):
    def __init__(self, tuned: bool) -> None:
        super().__init__()
        self.queries = 1 if tuned else None
        self.table = nn.Embedding(256, WIDTH).requires_grad_(False)
        self.query, self.key, self.value, self.output = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.classifier = nn.Linear(WIDTH, 3)

    def forward(self, rows: Tensor) -> Tensor:
        x = self.table(rows)
        projected = self.query(x[:, : self.queries]), self.key(x), self.value(x)
        q, k, v = (it.unflatten(2, (HEADS, -1)).transpose(1, 2) for it in projected)
        mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=DROPOUT)
        logits: Tensor = self.classifier(self.output(mixed.transpose(1, 2).flatten(2))[:, 0])
        return logits


def max_index_batches(device: torch.device) -> Batches:
    while True:
        epoch = torch.randint(256, (249, 8), device=device)
        for rows, labels in zip(epoch.split(BATCH), (epoch.amax(1) % 3).split(BATCH), strict=True):
            yield (rows,), labels


class Text(nn.Module):
    def __init__(self, pieces: int, tuned: bool) -> None:
        super().__init__()
        self.embedding = nn.EmbeddingBag(pieces, WIDTH, mode="sum", sparse=tuned)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.positions = nn.Buffer(0.1 * torch.randn(100, WIDTH))
        self.layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, 2 * WIDTH, DROPOUT, "gelu", batch_first=True, norm_first=True
        )
        # Ours has no dropout between the feed-forward pair.
        self.layer.dropout.p = 0.0
        self.norm = nn.LayerNorm(WIDTH)
        self.classifier = nn.Linear(WIDTH, 77)

    def forward(self, ids: Tensor, offsets: Tensor, weights: Tensor, padding: Tensor) -> Tensor:
        x = self.embedding(ids, offsets, weights).view(*padding.shape, WIDTH)
        x = F.dropout(x + self.positions[: padding.shape[1]], 2 * DROPOUT)
        x = self.norm(self.layer(x, src_key_padding_mask=padding))
        live = ~padding.unsqueeze(2)
        logits: Tensor = self.classifier(F.dropout((x * live).sum(1) / live.sum(1), DROPOUT))
        return logits


def text_batches(examples: Examples, device: torch.device, tuned: bool) -> tuple[int, Batches]:
    """The vocabulary's size, and batches that are made before the clock starts."""
    vocabulary: dict[str, int] = {}
    random.seed(0)

    def bag(word: str) -> list[int]:
        marked = f"<{word}>"
        sizes = [size for size in (3, 4, 5) if size < len(marked)] + [len(marked)]
        runs = (marked[at : at + size] for size in sizes for at in range(len(marked) - size + 1))
        return [vocabulary.setdefault(run, len(vocabulary)) for run in runs]

    def thin(bags: list[list[int]]) -> list[list[int]]:
        """Leaves out words and half of their pieces, as our recipe does."""
        kept = [it for it in bags if random.random() >= DROPOUT] or bags
        return [[piece for piece in it if random.random() >= 0.5] for it in kept]

    texts = [thin([bag(word) for word in text.split()]) for text in examples[0]]
    order = sorted(range(len(texts)), key=lambda row: len(texts[row]) if tuned else 0)
    batches = []
    for start in (BATCH * torch.randperm(len(order) // BATCH)).tolist():
        rows = order[start : start + BATCH]
        lengths = torch.tensor([len(texts[row]) for row in rows])
        longest = int(lengths.max())
        bags = [it for row in rows for it in texts[row] + [[]] * (longest - len(texts[row]))]
        sizes = torch.tensor([len(it) for it in bags])
        inputs = (
            torch.tensor([piece for it in bags for piece in it]),
            sizes.cumsum(0) - sizes,
            sizes.repeat_interleave(sizes).rsqrt(),
            torch.arange(longest) >= lengths.unsqueeze(1),
        )
        labels = torch.tensor([examples[1][row] for row in rows], device=device)
        batches.append((tuple(it.to(device) for it in inputs), labels))
    return len(vocabulary), itertools.cycle(batches)


def training(
    model: nn.Module, batches: Batches, device: torch.device, half: bool, tuned: bool
) -> Step:
    model.to(device)
    is_text = isinstance(model, Text)
    sparse = [model.embedding.weight] if isinstance(model, Text) and tuned else []
    dense = [
        it for it in model.parameters() if it.requires_grad and not any(it is s for s in sparse)
    ]
    optimisers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(dense, 2e-3, weight_decay=0.01 * is_text, fused=tuned or None)
    ]
    if sparse:
        optimisers.append(torch.optim.SparseAdam(sparse, 2e-3))
    scaler = torch.GradScaler(device.type, enabled=half)

    def step() -> None:
        inputs, labels = next(batches)
        with torch.autocast(device.type, torch.float16, enabled=half):
            loss = F.cross_entropy(model(*inputs), labels, label_smoothing=0.1 * is_text)
        torch.autograd.backward(scaler.scale(loss))
        for optimiser in optimisers:
            scaler.step(optimiser)
            optimiser.zero_grad()
        scaler.update()

    return step


def kernel(work: dict[str, Any], device: torch.device, half: bool) -> Step:
    is_matmul = work["kind"] == "matmul"
    shape = [work["size"]] * 2 if is_matmul else work["shape"]
    upstream, *inputs = (
        torch.empty(shape, device=device)
        .uniform_(-1, 1)
        .to(torch.float16 if half else torch.float32)
        .requires_grad_(work["backward"])
        for _ in range(3 if is_matmul else 4)
    )

    def step() -> object:
        if is_matmul:
            output = F.linear(inputs[0], inputs[1])
        else:
            query, key, value = inputs
            output = F.scaled_dot_product_attention(query, key, value, is_causal=work["causal"])
        return torch.autograd.grad(output, inputs, upstream) if work["backward"] else output

    return step


def prepare(
    work: dict[str, Any], examples: Examples, device: torch.device, *, half: bool, tuned: bool
) -> Step | None:
    """One step of the work, or nothing where there is no tuned form."""
    if work["kind"] == "max_index":
        return training(MaxIndex(tuned), max_index_batches(device), device, half, tuned)
    if work["kind"] == "text":
        pieces, batches = text_batches(examples, device, tuned)
        return training(Text(pieces, tuned), batches, device, half, tuned)
    return None if tuned else kernel(work, device, half)
