"""From a file to a model that the command opens."""

import csv
import gzip
import io
import json
import shutil
from pathlib import Path

import pytest
from browser import ROOT
from playwright.sync_api import expect
from visitor import INPUTS, Visitor, command, scores_of_command

TICKETS = ROOT / "examples/tickets.csv"
SOURCES = "choose-file choose-folder sample choose-model"


def assert_same_table(given: str, expected: str) -> None:
    """Numbers may differ in their last digits, as processors round differently."""

    tables = [csv.reader(io.StringIO(it)) for it in (given, expected)]
    for rows in zip(*tables, strict=True):
        for ours, theirs in zip(*rows, strict=True):
            if ours != theirs:
                assert float(ours) == pytest.approx(float(theirs), rel=1e-5, abs=1e-5)


def unpack_model(visitor: Visitor, folder: Path) -> Path:
    archive = visitor.download("download-model", folder)
    shutil.unpack_archive(archive, folder)
    return archive.with_suffix("")


def labelled_by_command(model: Path, data: Path) -> str:
    return command("predict", model, data, "--keep", "all", "--format", "csv").stdout


def test_a_dropped_file_becomes_the_model_of_the_command(visitor: Visitor, tmp_path: Path) -> None:
    page = visitor.page
    visitor.visit()
    visitor.drop(TICKETS)
    visitor.reach("workflow", "ready")
    expect(page.locator("#data-notes")).to_contain_text("120 examples in 4 classes")
    visitor.train(epochs=2)
    expect(page.locator("#loss-chart polyline")).to_have_count(2)
    # Only the one that answers is left.
    visitor.check_workers(1)

    expected = scores_of_command("--epochs 2 --dim 8", tmp_path, TICKETS)
    assert visitor.scores() == pytest.approx(expected, abs=1e-3)

    model = unpack_model(visitor, tmp_path)
    assert model.name == "tickets-model"
    visitor.ask("I was billed twice")
    typed = json.loads(command("predict", model, "--text", "I was billed twice", "--json").stdout)
    expect(page.locator(".verdict")).to_have_text(typed["label"])
    for row in page.locator(".ranking tr").all_inner_texts():
        label, percent, _ = row.split()
        assert float(percent) / 100 == pytest.approx(typed["probabilities"][label], abs=6e-4)
    assert page.locator(".tokens bdi").all_inner_texts() == ["i", "was", "billed", "twice"]
    shares = map(int, page.locator(".tokens small").all_inner_texts())
    assert sum(shares) == pytest.approx(100, abs=2)

    new = tmp_path / "new.csv"
    new.write_text('id,message,label\n1,"=SUM(1,2) refund",x\n2,<b>Where</b> is my parcel?,@y\n')
    labelled = visitor.label(new, tmp_path)
    assert labelled.startswith('id,message,input_label,label,probability\n1,"\'=SUM(1,2) refund"')
    assert_same_table(labelled, labelled_by_command(model, new))
    shown = page.locator("#first-labels :is(th, td)").all_inner_texts()
    assert shown == [cell for row in csv.reader(io.StringIO(labelled)) for cell in row]

    assert "allow-scripts" not in (
        page.locator("iframe").get_attribute("sandbox") or "allow-scripts"
    )
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("billing")
    assert "billing" in visitor.download("download-report", tmp_path).read_text()
    visitor.check_layout()


@pytest.mark.parametrize(
    ("labels", "heading"), [("tags", "labels,probability_"), ("score", "value\n")]
)
def test_other_columns_give_other_tasks(
    visitor: Visitor, tmp_path: Path, labels: str, heading: str
) -> None:
    data = INPUTS / "three_tasks.csv"
    visitor.visit()
    visitor.pick("choose-file", data)
    visitor.read_as(labels, "Label")
    visitor.reach("workflow", "ready")
    layout = f'texts in "text", "text_pair", labels in "{labels}"'
    expect(visitor.page.locator("#data-notes")).to_contain_text(layout)
    visitor.train()
    visitor.ask("red tea", "hot tea")
    labelled = visitor.label(data, tmp_path)
    assert f"score,{heading}" in labelled
    assert_same_table(labelled, labelled_by_command(unpack_model(visitor, tmp_path), data))


def test_a_series_with_a_row_a_step(visitor: Visitor, tmp_path: Path) -> None:
    data = tmp_path / "walks.csv"
    rows = [
        f"w{n},{step * (n % 2 - 0.5) + n},{'AB'[n % 2]}" for n in range(20) for step in range(6)
    ]
    data.write_text("\n".join(["walk,height,label", *rows]))
    visitor.visit()
    visitor.drop(data)
    visitor.read_as("walk", "Sequence")
    visitor.reach("workflow", "ready")
    expect(visitor.page.get_by_label("Read height as")).to_have_value("number")
    visitor.train()
    expect(visitor.page.locator("#answer")).to_contain_text("It takes no text")
    labelled = visitor.label(data, tmp_path)
    assert labelled.count("\n") == 21
    assert_same_table(labelled, labelled_by_command(unpack_model(visitor, tmp_path), data))


def test_each_format_is_read_as_the_command_reads_it(visitor: Visitor, tmp_path: Path) -> None:
    for number in range(4):
        text = tmp_path / "mail" / ["ham", "spam"][number % 2] / f"{number}.txt"
        text.parent.mkdir(parents=True, exist_ok=True)
        text.write_text(f"letter number {number}")
    packed = tmp_path / "packed.csv.gz"
    packed.write_bytes(gzip.compress((INPUTS / "clean.csv").read_bytes()))
    names = "tables/titled.xlsx tables/snappy.parquet numeric_labels.jsonl fasttext.txt"
    names += " spreadsheet_utf16.txt npz/float64_compressed.npz unequal_lengths.ts"
    cases = [[INPUTS / name] for name in names.split()]
    visitor.visit()
    for paths in [*cases, [tmp_path / "mail"], [packed, INPUTS / "clean.csv"]]:
        options = ["--epochs", "0", "--dim", "8", "--overwrite", "--out", str(tmp_path / "model")]
        said = command("train", *paths, *options).stderr.splitlines()[0]
        visitor.drop(*paths)
        expected = said.removeprefix(f"{paths[0].parent}/")
        expect(visitor.page.locator("#data-notes li").first).to_have_text(expected)
        visitor.reach("workflow", "ready")
    visitor.pick("choose-folder", tmp_path / "mail")
    expect(visitor.page.locator("#data-notes")).to_contain_text("mail: 4 examples in 2 classes")


def test_each_control_in_each_state(visitor: Visitor) -> None:
    page = visitor.page
    visitor.visit()
    visitor.check_controls("workflow", "empty", SOURCES)
    visitor.check_layout()
    visitor.hold("read")
    visitor.press("sample")
    visitor.check_controls("workflow", "reading", f"{SOURCES} train")
    visitor.press("train")
    visitor.check_controls("workflow", "starting", "stop")
    visitor.press("stop")
    visitor.reach("workflow", "reading")
    visitor.hold(None)
    visitor.check_controls("workflow", "ready", f"{SOURCES} train")

    visitor.choose(heads=3)
    visitor.check_controls("workflow", "unread", SOURCES)
    expect(page.get_by_role("alert")).to_contain_text("“Width” 128 cannot be split evenly")
    visitor.train(heads=2)
    visitor.check_controls("workflow", "trained", f"{SOURCES} train")
    scores = page.locator("#scores").inner_text()

    # The click that ends the typing also starts the run.
    page.locator("#settings [name=epochs]").fill("100000")
    page.locator("#train").click()
    visitor.check_controls("workflow", "training", "stop")
    expect(page.locator("#epoch")).to_contain_text("of 100,000")
    expect(page.get_by_label("Read team as")).to_be_disabled()
    visitor.drop(INPUTS / "clean.csv")
    expect(page.get_by_role("alert")).to_contain_text("Stop it first")
    visitor.press("stop")
    visitor.check_controls("workflow", "ready", f"{SOURCES} train")
    visitor.check_workers(1)
    assert page.locator("#scores").inner_text() == scores

    downloads = "download-model download-report"
    visitor.check_controls("model", "open", f"{downloads} choose-unlabelled")
    visitor.hold("label")
    visitor.drop(INPUTS / "clean.csv", on="#labelling")
    visitor.check_controls("model", "labelling", f"{downloads} stop-labelling")
    visitor.press("stop-labelling")
    visitor.hold(None)
    visitor.reach("model", "open")
    visitor.drop(INPUTS / "clean.csv", on="#labelling")
    visitor.check_controls("model", "labelled", f"{downloads} choose-unlabelled download-labels")

    # The model has not been downloaded.
    with page.expect_event("dialog") as dialog:
        page.close(run_before_unload=True)
    assert dialog.value.type == "beforeunload"
    dialog.value.dismiss()


def test_a_file_that_cannot_be_read_says_the_way_out(visitor: Visitor, tmp_path: Path) -> None:
    alert = visitor.page.get_by_role("alert")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "nothing").mkdir()
    visitor.visit()
    for path, said in [
        (tmp_path / "empty.csv", "there are no examples"),
        (tmp_path / "nothing", "no file to read"),
        (INPUTS / "tables/zstd.parquet", "save it with Snappy"),
        (INPUTS / "tables/two_sheets.xlsx", "choose one with “Sheet”"),
        (INPUTS / "windows_1252_spare_columns.csv", "“Encoding”"),
    ]:
        visitor.drop(path)
        expect(alert).to_contain_text(said)
    visitor.choose(encoding="windows-1252")
    visitor.reach("workflow", "ready")
    visitor.choose(epochs=-1)
    expect(alert).to_contain_text("“Epochs”: ")

    visitor.choose(epochs=1, dim=8192)
    visitor.press("train")
    expect(alert).to_contain_text("memory")
    assert visitor.state("workflow") == "ready"


def test_markup_in_a_file_stays_text(visitor: Visitor, tmp_path: Path) -> None:
    tags = ["<img src=x onerror=alert(1)>", "<script>alert(2)</script>" + "W" * 80]
    data = tmp_path / "<u>data.csv"
    rows = [f"{tag} is number {number},{tag}" for number in range(10) for tag in tags]
    data.write_text("\n".join(["<u>text,label", *rows]))
    visitor.visit()
    visitor.drop(data)
    visitor.train()
    visitor.ask(tags[1])
    visitor.label(data, tmp_path)
    assert sorted(visitor.page.locator(".ranking th").all_inner_texts()) == tags
    expect(visitor.page.locator("main :is(img, script, u)")).to_have_count(0)
    visitor.check_layout()
