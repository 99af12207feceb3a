"""The report in headless Chromium, on a phone and on a desktop. It needs the binary, and no wasm."""

import csv
import math
import os
import random
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest
from browser import ROOT, chromium
from playwright.sync_api import Page

PROGRAM = ROOT / os.environ.get("WGPU_ATTN", "target/debug/wgpu-attn")
WIDTHS = [390, 1280]
WORDS = ["My", "parcel", "has", "NOT", "arrived", "card", "退款", "لم", "يصل", "twice", "why"]
ARABIC = ["استرداد المال", "تأخر التوصيل"]
LABELS = [
    *ARABIC,
    "CARD_PAYMENT_WAS_MADE_WITH_THE_WRONG_EXCHANGE_RATE_ABROAD",
    "CARD_PAYMENT_WAS_MADE_WITH_THE_WRONG_EXCHANGE_RATE_AT_HOME",
    "信用卡付款时使用了错误的汇率并且客户要求退还全部的差额以及手续费",
    "W" * 70,
]
# Each kind of report, with the options that make it.
RUNS = {
    "one-class": "rows.csv --text-column text --label-column label --test rows.csv",
    "many-classes": "rows.csv --text-column text --label-column intent",
    "several-labels": "rows.csv --text-column text --label-column tags --task multi",
    "number": "rows.csv --text-column text --label-column price --task regression",
    "pairs": "rows.csv --text-column text --text-column reply --label-column label",
    "series": "waves.ts --model attention",
    "max-index": "--size 16 --seq-len 2 --eval-seq-len 2",
}

# Each gives what is wrong, as a list of texts.
OFF_THE_SCREEN = """() => [...document.querySelectorAll('main *')].filter(it => {
    const box = it.getBoundingClientRect(), room = it.closest('.card')?.getBoundingClientRect();
    return box.width && (box.left < (room?.left ?? 0) || box.right > (room?.right ?? innerWidth));
}).map(it => it.outerHTML.slice(0, 200))"""
CUT_OR_OVERFLOWING = """() => [...document.querySelectorAll('bdi, td, th, dd, blockquote')]
.filter(it => {
    const range = document.createRange();
    range.selectNodeContents(it);
    const text = range.getBoundingClientRect(), box = it.getBoundingClientRect();
    // A space may hang past the end of a line.
    const slack = it.matches('blockquote') ? 12 : 1;
    return text.width && (text.left < box.left - slack || text.right > box.right + slack);
}).map(it => it.textContent)"""
BROKEN_INTO_LETTERS = """() => [...document.querySelectorAll('bdi')].filter(it => {
    const lines = new Set([...it.getClientRects()].map(box => Math.round(box.bottom))).size;
    return lines > 1 + Math.ceil(it.textContent.length / 14);
}).map(it => it.textContent)"""
TOO_SMALL = """() => [...document.querySelectorAll('main *')]
    .filter(it => parseFloat(getComputedStyle(it).fontSize) < 10).map(it => it.textContent)"""
# WCAG's contrast of each text against the backgrounds behind it, which a canvas blends.
TOO_FAINT = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
    const paint = colour => {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(it => it / 255)
            .map(it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = it => {
        if (it.parentElement) behind(it.parentElement);
        return paint(getComputedStyle(it).backgroundColor);
    };
    const hasText = it => [...it.childNodes].some(node => node.data?.trim());
    return [...document.querySelectorAll('main *')].filter(hasText).filter(it => {
        const ratio = behind(it) / paint(getComputedStyle(it)[it.matches('text') ? 'fill' : 'color']);
        return Math.max(ratio, 1 / ratio) < 4.5;
    }).map(it => it.outerHTML.slice(0, 200));
}"""


def write_data(folder: Path) -> None:
    """The labels are noise, so every report has mistakes."""
    dice = random.Random(0)

    def text(row: int) -> str:
        return " ".join([*dice.choices(WORDS, k=5), "x" * 90 if row % 3 else str(row)])

    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["text", "reply", "label", "intent", "tags", "price"])
        for row in range(200):
            labels = [dice.choice(LABELS), f"{dice.choice(LABELS)}_{dice.randrange(9)}"]
            tags = "|".join(dice.sample(LABELS, 2))
            rows.writerow([text(row), text(row), *labels, tags, dice.uniform(0, 1e7)])

    def wave() -> str:
        return ",".join(f"{math.sin(step / 3) + dice.random():.2f}" for step in range(20))

    series = "".join(f"{wave()}:{wave()}:{dice.choice('ab')}\n" for _ in range(40))
    (folder / "waves.ts").write_text(f"@classLabel true a b\n@data\n{series}")


@pytest.fixture(scope="module")
def reports(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("reports")
    write_data(folder)
    for kind, options in RUNS.items():
        held_out = "" if kind == "max-index" else "--validation 0.3"
        line = f"train {options} {held_out} --dim 8 --heads 2 --epochs 2 --device cpu --out {kind}"
        subprocess.run([PROGRAM, *line.split()], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def tab() -> Iterator[Page]:
    with chromium(has_webgpu=False) as page:
        yield page


def show(tab: Page, report: Path, width: int) -> None:
    """With all that is folded away unfolded."""
    tab.emulate_media(color_scheme="light", forced_colors="none")
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(report.with_suffix(".report.html").as_uri())
    tab.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)")


def boxes(tab: Page, rows: str, parts: str) -> Sequence[Sequence[dict[str, float]]]:
    script = """(rows, parts) => rows.map(row =>
        [...row.querySelectorAll(parts)].map(it => it.getBoundingClientRect().toJSON()))"""
    found: Sequence[Sequence[dict[str, float]]] = tab.locator(rows).evaluate_all(script, parts)
    assert found
    return found


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("kind", RUNS)
def test_everything_is_on_the_screen_and_legible(
    tab: Page, reports: Path, kind: str, width: int
) -> None:
    show(tab, reports / kind, width)
    assert tab.locator(".mistake").count() > 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    for faults in OFF_THE_SCREEN, CUT_OR_OVERFLOWING, BROKEN_INTO_LETTERS, TOO_SMALL:
        assert tab.evaluate(faults) == []


@pytest.mark.parametrize("width", WIDTHS)
def test_each_label_is_whole_and_has_its_figures_beside_it(
    tab: Page, reports: Path, width: int
) -> None:
    show(tab, reports / "one-class", width)
    for table in ".classes", ".matrix":
        assert sorted(tab.locator(f"{table} bdi").all_inner_texts()) == sorted(LABELS)
        for label, *cells in boxes(tab, f"{table} tr:has(td)", "bdi, td"):
            lefts = [it["left"] for it in cells]
            assert lefts == sorted(lefts) and len({round(it["top"]) for it in cells}) == 1
            assert label["top"] < cells[0]["bottom"] and cells[0]["top"] <= label["bottom"] + 8


def test_arabic_labels_do_not_reorder_their_line(tab: Page, reports: Path) -> None:
    show(tab, reports / "one-class", 1280)
    # Two in one line, whatever the model has confused.
    tab.locator(".confusions bdi, .mistake .tag bdi").evaluate_all(
        "(all, names) => all.forEach((it, at) => it.textContent = names[at % 2])", ARABIC
    )
    for rows, parts in (".confusions li", "bdi, small, b"), (".given", "bdi, small"):
        for row in boxes(tab, rows, parts):
            lefts = [it["left"] for it in row]
            assert lefts == sorted(lefts)


@pytest.mark.parametrize("forced", [False, True])
@pytest.mark.parametrize("dark", [False, True])
def test_texts_stand_out_and_shades_show(
    tab: Page, reports: Path, dark: bool, forced: bool
) -> None:
    show(tab, reports / "one-class", 1280)
    tab.emulate_media(
        color_scheme="dark" if dark else "light", forced_colors="active" if forced else "none"
    )
    shaded = tab.locator("[style^='--s']")
    fills = "all => new Set(all.map(it => getComputedStyle(it).backgroundColor)).size"
    assert shaded.evaluate_all(fills) > 5
    shaded.evaluate_all("all => all.forEach(it => it.style.setProperty('--s', 100))")
    assert tab.evaluate(TOO_FAINT) == []
