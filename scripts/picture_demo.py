"""Draws docs/images/demo.svg from a real run: python scripts/picture_demo.py [BINARY [OPTION...]]

The terminal's cells become rectangles and its Braille dots circles, so that the picture does not
depend on the viewer's fonts. The run's parts stand in two columns.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COLUMNS = 68
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8, 17, 20
INK, PAPER = "#dcdfe4", "#16181d"
# The bits of a Braille character's dots, by row and column.
DOTS = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]]


@dataclass(frozen=True)
class Style:
    ink: str = INK
    paper: str | None = None
    bold: bool = False

    def after(self, code: str) -> "Style":
        """The style after the escape sequence with these numbers."""
        match [int(it) for it in code.split(";")]:
            case [0]:
                return Style()
            case [1]:
                return replace(self, bold=True, ink="#fff")
            case [2]:
                return replace(self, ink="#8b919c")
            case [38, 5, number]:
                return replace(self, ink=colour(number))
            case [48, 5, number]:
                return replace(self, paper=colour(number))
        raise ValueError(f"the escape sequence {code} is not known")


def colour(number: int) -> str:
    """One of xterm's colours from 16 on: a cube of 6 × 6 × 6, then 24 greys."""
    if number >= 232:
        return "#" + f"{8 + 10 * (number - 232):02x}" * 3
    levels = [(number - 16) // step % 6 for step in (36, 6, 1)]
    return "#" + "".join(f"{55 + 40 * it if it else 0:02x}" for it in levels)


def draw_run(text: str, style: Style, x: int, y: int) -> str:
    """Characters of one style, from the corner of the first one's cell."""
    shapes = ""
    if style.paper:
        size = f'width="{CELL_WIDTH * len(text)}" height="{CELL_HEIGHT}"'
        shapes += f'<rect x="{x}" y="{y}" {size} fill="{style.paper}"/>'
    if re.search("[\u2801-\u28ff]", text):
        dots = (
            f"M{x + CELL_WIDTH * index + 2 + 4 * column} {y + 2 + 4.25 * row:g}h0"
            for index, character in enumerate(text)
            for row, bits in enumerate(DOTS)
            for column, bit in enumerate(bits)
            if character != " " and ord(character) & bit
        )
        return f'{shapes}<path d="{"".join(dots)}" stroke="{style.ink}"/>'
    if shown := text.strip():
        start = x + CELL_WIDTH * text.index(shown)
        place = f'x="{start}" y="{y + 13}" textLength="{CELL_WIDTH * len(shown)}"'
        weight = ' font-weight="bold"' if style.bold else ""
        shapes += f'<text {place} fill="{style.ink}"{weight}>{escape(shown)}</text>'
    return shapes


def draw_line(line: str, x: int, y: int) -> str:
    shapes, style = "", Style()
    for code, text in re.findall(r"\x1b\[([\d;]+)m|([^\x1b]+)", line):
        if code:
            style = style.after(code)
        else:
            shapes += draw_run(text, style, x, y)
            x += CELL_WIDTH * len(text)
    return shapes


def main() -> None:
    binary, *options = sys.argv[1:] or [str(ROOT / "target/release/wgpu-attn")]
    terminal = os.environ | {"CLICOLOR_FORCE": "1", "COLUMNS": str(COLUMNS)}
    output = subprocess.check_output([binary, "demo", *options], env=terminal, encoding="utf-8")
    lines = [" ".join(["$ wgpu-attn demo", *options]), *output.splitlines()]
    split = next(index for index, line in enumerate(lines) if "4. Its attention" in line)
    columns = [lines[:split], lines[split:]]

    column_width = CELL_WIDTH * COLUMNS + MARGIN
    width = 2 * column_width + 2 * MARGIN
    height = CELL_HEIGHT * max(map(len, columns)) + 2 * MARGIN
    shapes = (
        draw_line(line, MARGIN + (column_width + MARGIN) * side, MARGIN + CELL_HEIGHT * row)
        for side, column in enumerate(columns)
        for row, line in enumerate(column)
    )
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">',
        "<title>The output of wgpu-attn demo</title>",
        "<style>text { font-family: ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace;",
        "font-size: 13.3px; white-space: pre } path { stroke-width: 3; stroke-linecap: round }",
        "rect[x] { shape-rendering: crispEdges }</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
        *filter(None, shapes),
        "</svg>\n",
    ]
    (ROOT / "docs/images/demo.svg").write_text("\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    main()
