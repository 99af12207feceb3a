"""What `wgpu-attn bench --export` wrote, and the way in which to do that work."""

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional as F

Json: TypeAlias = Any
Step = Callable[[], object]

SAVED, GRADIENTS = "model/model.safetensors", "gradients/model.safetensors"


class Case:
    def __init__(self, request: Json, settings: Json, device: torch.device) -> None:
        self.folder = Path(request["folder"])
        self.way: list[str] = request.get("way", "").split()
        self.best: bool = settings["best"]
        self.half: bool = settings["half"]
        self.device = device
        described = self.read("case.json")
        self.work, self.details = described["work"], described["details"]

    def read(self, name: str) -> Json:
        return json.loads((self.folder / name).read_text())

    def tensors(self, name: str) -> Iterator[tuple[str, Tensor]]:
        """Those of a safetensors file of f32, one at a time."""
        with (self.folder / name).open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            entries = json.loads(file.read(length))
            entries.pop("__metadata__", None)
            for key, entry in entries.items():
                file.seek(8 + length + entry["data_offsets"][0])
                buffer = bytearray(4 * math.prod(entry["shape"]))
                file.readinto(buffer)
                # The copy is aligned as PyTorch likes it.
                values = torch.frombuffer(buffer, dtype=torch.float32).to(self.device, copy=True)
                yield key, values.view(entry["shape"])

    def inputs(self) -> dict[str, Tensor]:
        return dict(self.tensors(SAVED if self.has_saved_names() else "inputs.safetensors"))

    def has_saved_names(self) -> bool:
        """Whether the weights and gradients come as saved models, named as `transformers` does."""
        return (self.folder / GRADIENTS).exists()

    def errors(self, results: dict[str, Tensor]) -> dict[str, list[float]]:
        """For each of our results, the largest difference and the largest value."""
        errors = {}
        files = ["results.safetensors", *[GRADIENTS] * self.has_saved_names()]
        for name, expected in chain.from_iterable(map(self.tensors, files)):
            size = float(expected.abs().max())
            difference = expected.sub_(results[name].detach().to(self.device).view(expected.shape))
            errors[name] = [float(difference.abs_().max()), size]
        return errors

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.float16, self.half, cache_enabled=False)

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if "oneDNN" not in self.way:
            return F.linear(x, weight, bias)
        # The default, Intel's MKL, takes a slow path on other makers' processors.
        rows = x.reshape(-1, x.shape[-1]).to_mkldnn()
        return F.linear(rows, weight, bias).to_dense().view(*x.shape[:-1], -1)

    def captured(self, steps: list[Step]) -> list[Step]:
        """The steps as CUDA graphs, if that is the way. Each has its batch built in."""
        if "graphs" not in self.way:
            return steps
        # What is set up at its first use must be there before the capture, and off the main stream.
        stream, pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for step in steps[:1] * 2 + steps:
                step()
        graphs = [torch.cuda.CUDAGraph() for _ in steps]
        for step, graph in zip(steps, graphs, strict=True):
            with torch.cuda.graph(graph, pool, stream):
                step()
        return [partial(replay, graph, step) for step, graph in zip(steps, graphs, strict=True)]


def replay(graph: torch.cuda.CUDAGraph, _source: Step) -> None:
    """A graph has only the addresses of its tensors, so the step that owns them must live on."""
    graph.replay()
