"""PyTorch as a peer. `benches/timing.py` starts it, and describes what it asks."""

import gc
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec

import operations
import prediction
import torch
import training
from case import Case, Json, Step


def open_device(settings: Json) -> torch.device:
    # True f32, as ours is: no TF32.
    torch.set_float32_matmul_precision("highest")
    if not settings["gpu"]:
        torch.set_num_threads(settings["threads"])
        return torch.device("cpu")
    if torch.cuda.is_available() and not settings["software"]:
        return torch.device("cuda")
    if torch.backends.mps.is_available():
        return torch.device("mps")
    sys.exit("it has no CUDA or MPS device to match ours")


def version(settings: Json, device: torch.device) -> str:
    name = torch.cuda.get_device_name() if device.type == "cuda" else device.type
    text = f"{torch.__version__} on {name}"
    if settings["best"]:
        return text
    if find_spec("transformers"):
        return f"{text}, with transformers {metadata.version('transformers')}"
    return f"{text}; transformers is missing, so MiniLM is written in plain PyTorch"


def ways(case: Case, may_compile: bool) -> list[str]:
    """The likeliest to win comes first. Eager has one way, without a name."""
    if not case.best:
        return [""]
    kind, on_cuda = case.work["kind"], case.device.type == "cuda"
    if kind in ("command", "first_step"):
        return ["graphs" if on_cuda and kind == "command" else ""]
    found = {"ragged": ["unpadded", ""], "window": ["blocks", ""]}.get(case.work.get("mask"), [""])
    if case.device.type == "cpu" and kind != "attention" and torch.backends.mkldnn.is_available():
        found.insert(0, "oneDNN")
    if kind == "step" and case.details["architecture"]["kind"] == "attention":
        found.insert(0, "absorbed")
    if kind == "step" and may_compile:
        found.append("compile")
    if on_cuda and kind != "prediction":
        found = [f"{way} graphs".strip() for way in found] + [""]
    return found


def results(case: Case) -> dict[str, torch.Tensor]:
    match case.work["kind"]:
        case "matmul" | "attention":
            return operations.results(case)
        case "prediction":
            return prediction.results(case)
        case _:
            return training.results(case)


def prepare(case: Case, request: Json) -> list[Step]:
    """Steps to take in turn."""
    match case.work["kind"]:
        case "matmul" | "attention":
            return operations.steps(case)
        case "prediction":
            return prediction.steps(case)
        case "step":
            return training.steps(case)
        case _:
            command = [sys.executable, *sys.argv, json.dumps(request)]
            return [lambda: subprocess.run(command, check=True)]


def serve(settings: Json, device: torch.device) -> None:
    synchronize = torch.get_device_module(device).synchronize
    steps: Iterator[Step] = iter([])
    for request in map(json.loads, sys.stdin):
        if "folder" in request:
            steps = iter([])
            gc.collect()
            case = Case(request, settings, device)
        answer: object = None
        match request["ask"]:
            case "version":
                answer = version(settings, device)
            case "ways":
                answer = ways(case, settings["compile"])
            case "check":
                answer = case.errors(results(case))
            case "prepare":
                steps = itertools.cycle(prepare(case, request))
            case "time":
                synchronize()
                start = time.perf_counter()
                for step in itertools.islice(steps, request["steps"]):
                    step()
                synchronize()
                answer = time.perf_counter() - start
                del step
            case "memory" if device.type == "cuda":
                answer = torch.cuda.max_memory_allocated()
        print(json.dumps(answer), flush=True)


def main() -> None:
    settings, *request = map(json.loads, sys.argv[1:])
    device = open_device(settings)
    if not request:
        return serve(settings, device)
    # Work that is a whole process.
    case = Case(request[0], settings, device)
    if case.work["kind"] == "command":
        training.whole_command(case)
    else:
        training.steps(case)[0]()
    torch.get_device_module(device).synchronize()


if __name__ == "__main__":
    main()
