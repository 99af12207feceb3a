"""Training steps by wgpu-attn's recipe, on batches that are on the device before the clock starts."""

import math
import sys
import tempfile
from functools import partial
from typing import NamedTuple

import torch
from case import Case, Step
from models import Bags, live_tokens
from pretrained import build
from torch import Tensor
from torch.nn import functional as F


class Batch(NamedTuple):
    bags: Bags
    live: Tensor | None
    labels: Tensor


def read_batches(case: Case, name: str) -> list[Batch]:
    return [
        Batch(
            Bags.of(it["ids"], it["sizes"], case.device),
            live_tokens(it["lengths"], case.device),
            torch.tensor(it["labels"], device=case.device),
        )
        for it in case.read(name)
    ]


class Trainer:
    def __init__(self, case: Case, has_dropout: bool = True) -> None:
        self.case, self.recipe, self.model = case, case.details, build(case, has_dropout)
        sparse, rate = self.model.sparse, self.recipe["learning_rate"]
        self.dense = [it for it in self.model.weights.values() if all(it is not s for s in sparse)]
        is_captured = "graphs" in case.way
        # The Trainer of transformers fuses its AdamW too.
        is_fused = case.best or self.recipe["architecture"]["kind"] == "pretrained"
        adamw = torch.optim.AdamW(
            self.dense,
            torch.tensor(rate, device=case.device) if is_captured else rate,
            weight_decay=self.recipe["weight_decay"],
            fused=is_fused or None,
            capturable=is_captured,
        )
        self.optimisers = [adamw, *(torch.optim.SparseAdam([it], rate) for it in sparse)]
        self.scaler = torch.GradScaler(case.device.type, 1024, enabled=case.half)
        self.loss = torch.compile(self.mean_loss) if "compile" in case.way else self.mean_loss

    def mean_loss(self, batch: Batch) -> Tensor:
        with self.case.autocast():
            logits = self.model.logits(batch.bags, batch.labels.shape[0], batch.live)
            smoothing = self.recipe["label_smoothing"]
            return F.cross_entropy(logits, batch.labels, label_smoothing=smoothing)

    def step(self, batch: Batch) -> None:
        torch.autograd.backward(self.scaler.scale(self.loss(batch)))
        if self.recipe["clip"]:
            self.scaler.unscale_(self.optimisers[0])
            torch.nn.utils.clip_grad_norm_(self.dense, self.recipe["clip"])
        for optimiser in self.optimisers:
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()

    def steps(self, batches: list[Batch]) -> list[Step]:
        steps: list[Step] = [partial(self.step, batch) for batch in batches]
        if "compile" in self.case.way:
            # A new shape may be compiled anew, which must not be timed.
            for step in steps:
                step()
        return self.case.captured(steps)

    def scale_rate(self, factor: float) -> None:
        [group], rate = self.optimisers[0].param_groups, factor * self.recipe["learning_rate"]
        group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate


def results(case: Case) -> dict[str, Tensor]:
    trainer, [batch] = Trainer(case, has_dropout=False), read_batches(case, "checked.json")
    loss = trainer.loss(batch)
    torch.autograd.backward(trainer.scaler.scale(loss))
    gradients = trainer.model.gradients()
    for gradient in gradients.values():
        gradient /= trainer.scaler.get_scale()
    return {"loss": loss, **gradients}


def steps(case: Case) -> list[Step]:
    return Trainer(case).steps(read_batches(case, "sorted.json" if case.best else "given.json"))


def whole_command(case: Case, epochs: int = 1000) -> None:
    """What `wgpu-attn train` does without arguments: it trains, saves, and evaluates twice."""
    trainer, batches = Trainer(case), read_batches(case, "given.json")

    def draw(rows: Tensor, labels: Tensor) -> None:
        labels.copy_(rows.random_(256).view(len(labels), -1).amax(1) % 3)

    # The batches become views of one epoch's examples, which are drawn anew in place.
    rows = torch.cat([it.bags.ids for it in batches])
    labels = torch.cat([it.labels for it in batches])
    views = zip(batches, rows.split(32 * 8), labels.split(32), strict=True)
    epoch = trainer.steps([Batch(it.bags._replace(ids=ids), None, y) for it, ids, y in views])
    total = epochs * len(epoch)
    warm_up = total // 20
    for number in range(total):
        if number % len(epoch) == 0:
            draw(rows, labels)
        cosine = (1 + math.cos(math.pi * (number - warm_up) / (total - warm_up))) / 2
        trainer.scale_rate((number + 1) / warm_up if number < warm_up else cosine)
        epoch[number % len(epoch)]()
    with tempfile.TemporaryFile() as file:
        torch.save(trainer.model.weights, file)

    trainer.model.rate = 0.0
    for length in (8, 12):
        rows, labels = rows.new_empty(10_000 * length), labels.new_empty(10_000)
        draw(rows, labels)
        with torch.inference_mode(), case.autocast():
            parts = (batches[0].bags._replace(ids=it) for it in rows.split(500 * length))
            logits = torch.cat([trainer.model.logits(it, 500, None) for it in parts])
        accuracy = float((logits.argmax(1) == labels).float().mean())
        if accuracy < 0.8:
            sys.exit(
                f"it did not learn the task: its accuracy at length {length} is {accuracy:.2f}"
            )
