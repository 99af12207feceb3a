"""Writes PyTorch's results to tests/fixtures, where tests/engine compares them with ours.

Needs torch, numpy, safetensors and xxhash. Everything is computed in f64 and stored as f32.
"""

from pathlib import Path

import torch
from fixtures import layers, losses, models, operations
from fixtures.fixture import Fixture

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "fixtures"
SEED = 3


def main() -> None:
    torch.set_default_dtype(torch.float64)
    for name, fill in (layers.CASES | losses.CASES | models.CASES | operations.CASES).items():
        # Seeded one by one, so that a new case changes no other file.
        torch.manual_seed(SEED)
        fixture = Fixture()
        fill(fixture)
        fixture.save(FOLDER / f"{name}.safetensors")


if __name__ == "__main__":
    main()
