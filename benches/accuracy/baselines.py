#!/usr/bin/env python3
"""Prints the tables of docs/accuracy.md: the defaults beside the classical baselines, on the CPU."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from statistics import mean

from common import Row


def print_table(title: str, rows: Iterable[Row]) -> None:
    print(f"\n| {title} | Ours | Baseline | Gap | Our s | Its s | MB | Calibration error |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    done = []
    for row in rows:
        ours, theirs = row.ours, row.baseline
        done.append((ours.percent, theirs.percent, ours.seconds, theirs.seconds))
        size, error = ours.megabytes or 0, ours.calibration_error or 0
        print(f"| {row.data} {cells(*done[-1])} {size:.1f} | {error:.3f} |", flush=True)
    print(f"| Mean {cells(*map(mean, zip(*done, strict=True)))} | |")


def cells(ours: float, theirs: float, our_seconds: float, their_seconds: float) -> str:
    scores = f"| {ours:.1f} | {theirs:.1f} | {ours - theirs:+.1f}"
    return f"{scores} | {our_seconds:.1f} | {their_seconds:.1f} |"


def main() -> None:
    folder = "with train.csv and test.csv, whose columns are a text and its label"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/wgpu-attn"))
    parser.add_argument("--texts", type=Path, nargs="+", help=f"folders {folder}")
    parser.add_argument("--series", action="store_true", help="the sets in sktime and aeon")
    parser.add_argument("--few", type=Path, help=f"a folder to draw few examples from, {folder}")
    options = parser.parse_args()
    # Each part needs packages of its own.
    if options.texts:
        import text

        print_table("Texts", (text.row(options.binary, it) for it in options.texts))
    if options.series:
        import series

        print_table("Series", series.rows(options.binary))
    if options.few:
        import few

        files = (options.few / it for it in ("train.csv", "test.csv"))
        print_table("Few examples", few.rows(options.binary, *files))


if __name__ == "__main__":
    main()
