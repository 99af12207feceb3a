"""What the peers that only predict have in common. `timing.py` describes what they are asked."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from timing import Json


class Case:
    """What `wgpu-attn bench --export` wrote, and the way in which to do that work."""

    def __init__(self, request: Json, threads: int) -> None:
        self.folder, self.threads = Path(request["folder"]), threads
        self.way: str = request.get("way", "")
        described = json.loads((self.folder / "case.json").read_text())
        self.work, self.details = described["work"], described["details"]
        self.texts: list[str] = self.details["texts"]
        self.checked = self.texts[: self.details["checked_texts"]]

    def can_be_shared(self) -> bool:
        """Whether several workers can each take some of the texts."""
        return self.threads > 1 and len(self.texts) > 1


class Predictor(Protocol):
    def predict(self, texts: list[str]) -> object: ...

    def errors(self) -> dict[str, list[float]]:
        """On the checked texts, the largest difference and the largest expected value."""


def serve(
    version: str, ways: Callable[[Case], list[str]], load: Callable[[Case], Predictor]
) -> None:
    threads = json.loads(sys.argv[1])["threads"]
    for request in map(json.loads, sys.stdin):
        answer: object = None
        match request["ask"]:
            case "version":
                answer = version
            case "ways":
                answer = ways(Case(request, threads))
            case "check":
                answer = load(Case(request, threads)).errors()
            case "prepare":
                case = Case(request, threads)
                predictor = load(case)
            case "time":
                start = time.perf_counter()
                for _ in range(request["steps"]):
                    predictor.predict(case.texts)
                answer = time.perf_counter() - start
        print(json.dumps(answer), flush=True)
