"""Writes the .npz files in tests/inputs/npz, so that the reader is tested on NumPy's own output."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "inputs" / "npz"


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    x = np.arange(24, dtype=np.float32).reshape(3, 4, 2) - 5
    y = np.array([10, -2, 10])
    ticks = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]], dtype=bool)
    padded = x.copy()
    padded[1, 2:] = np.nan

    np.savez(FOLDER / "float32.npz", x=x, y=y)
    np.savez_compressed(FOLDER / "float64_compressed.npz", x=x.astype("f8"), y=y)
    np.savez(FOLDER / "float16.npz", x=x.astype("f2"), y=y)
    np.savez(FOLDER / "fortran_order.npz", x=np.asfortranarray(x), y=y)
    np.savez(FOLDER / "big_endian.npz", x=x.astype(">f4"), y=y.astype(">i2"))
    np.savez(FOLDER / "integers.npz", x=x.astype("i1"), y=y.astype("f8")[:, None])
    np.savez(FOLDER / "string_labels.npz", x=x, y=np.array(["up", "café", "上"]))
    np.savez(FOLDER / "lengths.npz", x=padded, y=y, lengths=np.array([1, 2, 4]))
    np.savez(FOLDER / "no_labels.npz", x=x)
    np.savez(FOLDER / "fractional_labels.npz", x=x, y=y / 4)
    np.savez(FOLDER / "several_labels.npz", x=x, y=np.asfortranarray(ticks))

    np.savez(FOLDER / "nan.npz", x=padded, y=y)
    np.savez(FOLDER / "too_few_labels.npz", x=x, y=y[:2])
    np.savez(FOLDER / "several_numbers.npz", x=x, y=2 * ticks)
    np.savez(FOLDER / "pickled_labels.npz", x=x, y=y.astype(object))
    np.savez(FOLDER / "long_lengths.npz", x=x, y=y, lengths=np.array([1, 5, 4]))
    np.savez(FOLDER / "two_dimensions.npz", x=x[:, :, 0], y=y)


if __name__ == "__main__":
    main()
