"""What the comparisons of accuracy share: one row of the table, and a timed run of the command."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Score:
    """On the test rows. `seconds` is the training, from the file to the model."""

    percent: float
    seconds: float
    megabytes: float | None = None
    calibration_error: float | None = None


@dataclass
class Row:
    data: str
    ours: Score
    baseline: Score


def run_json(binary: Path, *arguments: str | Path) -> dict[str, Any]:
    command: list[str | Path] = [binary, *arguments, "--device", "cpu", "--json"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        raise RuntimeError(ran.stderr)
    return json.loads(ran.stdout)


def ours(binary: Path, train: Path, test: Path, *options: str, figure: str = "accuracy") -> Score:
    """Trains with the defaults and these options."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model"
        start = time.perf_counter()
        run_json(binary, "train", train, "--out", model, *options)
        seconds = time.perf_counter() - start
        scores = run_json(binary, "eval", model, test)
        size = sum(file.stat().st_size for file in model.iterdir())
    return Score(100 * scores[figure], seconds, size / 1e6, scores.get("calibration_error"))
