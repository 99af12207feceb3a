"""Series: our defaults against MiniRocket, on the classification sets in aeon's and sktime's packages.

The baseline is aeon's `MiniRocketClassifier`. It takes series of one length only, so shorter ones get
zeros at their ends. Its time leaves out reading the file, and compiling.
"""

import time
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.datasets import load_from_ts_file
from common import Row, Score, ours
from numpy.typing import NDArray

# Without the padded or resampled copies of two of them.
SETS = {
    "aeon": [
        "ArrowHead",
        "BasicMotions",
        "Covid3Month_disc",
        "GunPoint",
        "ItalyPowerDemand",
        "JapaneseVowels",
        "PickupGestureWiimoteZ",
        "UnitTest",
    ],
    "sktime": ["ACSF1", "OSULeaf", "PLAID"],
}


def padded(series: list[NDArray[np.float64]], length: int) -> NDArray[np.float64]:
    return np.stack([np.pad(it, [(0, 0), (0, length - it.shape[1])]) for it in series])


def minirocket(train: Path, test: Path) -> Score:
    (x, y), (test_x, test_y) = (load_from_ts_file(str(it)) for it in (train, test))
    length = max(it.shape[1] for it in [*x, *test_x])
    x, test_x = padded(x, length), padded(test_x, length)
    # The first fit compiles.
    model = MiniRocketClassifier(random_state=0, n_jobs=-1).fit(x, y)
    start = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - start
    return Score(100 * model.score(test_x, test_y), seconds)


def rows(binary: Path) -> Iterator[Row]:
    for package, names in SETS.items():
        data = Path(str(distribution(package).locate_file(f"{package}/datasets/data")))
        for name in names:
            train, test = (data / name / f"{name}_{part}.ts" for part in ("TRAIN", "TEST"))
            yield Row(name, ours(binary, train, test), minirocket(train, test))
