"""Models that the command made, on the page and in a page of one's own."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import pytest
from browser import ROOT
from playwright.sync_api import expect
from visitor import INPUTS, MODELS, Visitor, command


def zipped(model: str, folder: Path) -> Path:
    return Path(shutil.make_archive(str(folder / model), "zip", MODELS, model))


def test_saved_models_give_their_predictions(visitor: Visitor, tmp_path: Path) -> None:
    """`scripts/predict_saved_models.py` computed those without the library."""
    visitor.visit()
    for model, data, paths, title in [
        ("text", "clean.csv", sorted((MODELS / "text").iterdir()), "5 files"),
        ("series", "waves.ts", [zipped("series", tmp_path)], "series.zip"),
        ("pretrained-mean", "tagged.csv", [MODELS / "pretrained-mean"], "pretrained-mean"),
    ]:
        if paths[0].is_dir():
            visitor.drop(*paths)
        else:
            visitor.pick("choose-model", *paths)
        expect(visitor.page.locator("#model-title")).to_have_text(title)
        visitor.check_controls("model", "open", "choose-unlabelled")
        rows = csv.DictReader(io.StringIO(visitor.label(INPUTS / data, tmp_path)))
        lines = (MODELS / model / "expected.jsonl").read_text().splitlines()
        for row, expected in zip(rows, map(json.loads, lines), strict=True):
            assert row["label"] == expected["label"]
            probability = expected["probabilities"][row["label"]]
            assert float(row["probability"]) == pytest.approx(probability, abs=1e-5)
    visitor.ask("arrived", "my parcel never arrived")
    expect(visitor.page.locator(".tokens bdi").first).to_have_text("[CLS]")
    visitor.check_workers(1)


def test_a_bad_model_or_file_loses_nothing(visitor: Visitor, tmp_path: Path) -> None:
    alert = visitor.page.get_by_role("alert")
    cut = tmp_path / "cut.zip"
    cut.write_bytes(zipped("text", tmp_path).read_bytes()[:-100])
    visitor.visit()
    visitor.drop(tmp_path / "text.zip")
    visitor.reach("model", "open")
    for paths, said in [
        ([cut], "not a whole zip archive"),
        ([MODELS / "text/model.safetensors"], "there is no config.json"),
        ([MODELS / "text/config.json"], "vocabulary.json: cannot be read"),
    ]:
        visitor.drop(*paths)
        expect(alert).to_contain_text(said)
    visitor.ask("my parcel never arrived")

    visitor.drop(INPUTS / "waves.ts", on="#labelling")
    expect(visitor.page.locator("#label-problem")).to_contain_text("the model is for texts")
    visitor.drop(INPUTS / "windows_1252_spare_columns.csv", on="#labelling")
    expect(visitor.page.locator("#label-notes")).to_contain_text("Unreadable records")
    visitor.choose("label-settings", encoding="windows-1252")
    expect(visitor.page.locator("#label-notes")).not_to_contain_text("Unreadable records")


def test_the_lines_of_the_manual_predict(visitor: Visitor, tmp_path: Path) -> None:
    [lines] = re.findall(r"```html\n(.*?)```", (ROOT / "docs/browser.md").read_text(), re.DOTALL)
    model = tmp_path / "tickets-model"
    command("train", ROOT / "examples/tickets.csv", "--epochs", "1", "--dim", "8", "--out", model)
    archive = Path(shutil.make_archive(str(model), "zip", tmp_path, model.name))
    page = visitor.page
    html = f'<!doctype html><link rel="icon" href="data:,">{lines}'
    page.route("**/own.html", lambda it: it.fulfill(body=html, content_type="text/html"))
    page.route("**/tickets-model.zip", lambda it: it.fulfill(path=archive))
    with page.expect_console_message() as message:
        page.goto(f"{visitor.address}own.html")
    expected = json.loads(
        command("predict", model, "--text", "I was billed twice", "--json").stdout
    )
    assert [it.json_value() for it in message.value.args] == [
        "billing",
        pytest.approx(expected["probabilities"], abs=1e-5),
    ]
