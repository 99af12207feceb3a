"""Writes tests/inputs/tables: clean.csv as pyarrow and openpyxl save it, and some harder files."""

import csv
import datetime
import decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook

INPUTS = Path(__file__).resolve().parent.parent / "tests" / "inputs"
FOLDER = INPUTS / "tables"


def save_workbook(name: str, sheets: dict[str, list[list[Any]]]) -> None:
    workbook = Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(FOLDER / name)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    with (INPUTS / "clean.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    clean = pa.table(list(zip(*rows, strict=True)), names=header)
    for codec in ["snappy", "gzip", "brotli", "lz4", "zstd"]:
        pq.write_table(clean, FOLDER / f"{codec}.parquet", compression=codec, row_group_size=5)
    typed = {
        "id": pa.array([2**62 + 1, None, 3]),
        "day": pa.array([datetime.date(2026, 1, 31)] * 3),
        "price": pa.array([decimal.Decimal("1.50")] * 3),
        "weight": pa.array([0.1, None, 2.0], pa.float32()),
        "user": pa.array([{"name": "ann"}, None, {"name": None}]),
        "nested": pa.array([[[1]], [], None]),
        "text": pa.array(["red tea", "blue car", "old hat"]).dictionary_encode(),
        "labels": pa.array([["a", "b"], [], None]),
    }
    pq.write_table(pa.table(typed), FOLDER / "typed.parquet", data_page_version="2.0")
    # 5 GB of text in a few kilobytes.
    text = pa.DictionaryArray.from_arrays([0] * 5000, ["a " * 500_000])
    expanding = pa.table({"text": text, "label": ["x", "y"] * 2500})
    pq.write_table(expanding, FOLDER / "expanding.parquet", compression="gzip")

    day = datetime.date(2026, 1, 31)
    dated = [[None, number, day, *row] for number, row in enumerate(rows, 1)]
    titled: list[list[Any]] = [["Tickets"], [], [None, "No", "Day", "Text", "Label"], *dated]
    save_workbook("titled.xlsx", {"Empty": [], "Tickets": titled})
    save_workbook("two_sheets.xlsx", {"Notes": [["Read me"]], "Data": [header, *rows]})


if __name__ == "__main__":
    main()
