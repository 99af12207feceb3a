"""What a visitor does on the page, and the command that its results are compared with."""

import json
import os
import subprocess
from pathlib import Path

from browser import PATIENCE_MS, ROOT
from playwright.sync_api import Page, Route, expect

PROGRAM = ROOT / os.environ.get("WGPU_ATTN", "target/debug/wgpu-attn")
INPUTS = ROOT / "tests/inputs"
MODELS = ROOT / "tests/models"

# Keeps the calls of one name from the workers, so that a state lasts as long as a test needs it.
HOLDING = """{
    const post = Worker.prototype.postMessage;
    const held = [];
    Worker.prototype.postMessage = function (message) {
        if (message[0] && message[0] === window.holding) held.push([this, message]);
        else post.call(this, message);
    };
    window.heldCalls = () => held.map(([, message]) => message);
    window.release = (next) => {
        window.holding = next;
        for (const [worker, message] of held.splice(0)) post.call(worker, message);
    };
}"""


def command(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    line = [PROGRAM, *arguments, "--device", "cpu"]
    return subprocess.run(line, check=True, capture_output=True, text=True)


def scores_of_command(options: str, folder: Path, *data: Path) -> list[float]:
    """The accuracy and the loss that `train` gives."""
    result = command("train", *data, *options.split(), "--json", "--out", folder / "native")
    [scores] = json.loads(result.stdout)["evaluations"]
    return [scores["accuracy"], scores["loss"]]


class Visitor:
    def __init__(self, page: Page, address: str) -> None:
        self.page, self.address = page, address
        page.add_init_script(HOLDING)

    def visit(self, query: str = "") -> None:
        self.page.goto(self.address + query)
        self.reach("workflow", "empty")

    def hold(self, call: str | None) -> None:
        """Lets the calls go that were held, and holds these from now on."""
        self.page.evaluate("(call) => release(call)", call)

    def wait_for_held_call(self) -> None:
        self.page.wait_for_function("() => heldCalls().length")

    def tamper(self, script: str) -> None:
        """Runs a script at the start of each worker from now on."""
        worker = (ROOT / "target/page/worker.js").read_text()

        def serve(route: Route) -> None:
            route.fulfill(body=f"{script};\n{worker}", content_type="text/javascript")

        self.page.context.route("**/worker.js", serve)

    def state(self, part: str) -> str | None:
        return self.page.locator(f"#{part}").get_attribute("data-state")

    def reach(self, part: str, state: str) -> None:
        """Waits for a part's state. A problem on the page ends the wait."""
        self.page.wait_for_function(
            """([part, state]) => {
                if (document.getElementById(part).dataset.state === state) return true;
                const problem = document.querySelector(".problem:not(:empty, .late)");
                if (problem) throw new Error(problem.textContent);
            }""",
            arg=[part, state],
            polling=20,
        )

    def press(self, control: str) -> None:
        """By the keyboard, whether or not it is disabled."""
        self.page.locator(f"#{control}:visible").press("Enter")

    def check_controls(self, part: str, state: str, usable: str) -> None:
        """In this state only these of the part's buttons and downloads do anything."""
        self.reach(part, state)
        shown = self.page.locator(f"#{part} :is(button, a):visible").evaluate_all(
            "(all) => all.map((it) => [it.id, it.ariaDisabled === 'true'])"
        )
        assert {name for name, is_disabled in shown if not is_disabled} == set(usable.split())
        for name, is_disabled in shown:
            if is_disabled:
                self.press(name)
                assert self.state(part) == state, name

    def drop(self, *paths: Path, on: str = "h1") -> None:
        """As from a file manager, so it may be a folder."""
        self.page.locator(on).scroll_into_view_if_needed()
        box = self.page.locator(on).bounding_box()
        assert box
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        session = self.page.context.new_cdp_session(self.page)
        for kind in ["dragEnter", "dragOver", "drop"]:
            event = {"type": kind, "x": box["x"] + 5, "y": box["y"] + 5, "data": data}
            session.send("Input.dispatchDragEvent", event)
        session.detach()

    def pick(self, button: str, *paths: Path) -> None:
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files(paths)

    def choose(self, form: str = "settings", /, **values: object) -> None:
        """Fills in some of a form's fields."""
        self.page.locator(f"details:has(#{form})").evaluate("(it) => (it.open = true)")
        for name, value in values.items():
            field = self.page.locator(f"#{form} [name={name}]")
            if field.evaluate("(it) => it.matches('select')"):
                field.select_option(str(value))
            else:
                field.fill(str(value))
                field.press("Enter")

    def read_as(self, column: str, role: str) -> None:
        self.page.get_by_label(f"Read {column} as").select_option(label=role)

    def train(self, **settings: object) -> None:
        """A small model, for a moment."""
        self.choose(**{"epochs": 1, "dim": 8, **settings})
        self.press("train")
        self.reach("workflow", "trained")
        self.reach("model", "open")

    def scores(self) -> list[float]:
        shown = self.page.locator(".scores data:visible")
        return shown.evaluate_all("(all) => all.map((it) => +it.value)")

    def ask(self, *texts: str) -> None:
        for field, text in zip(self.page.locator("#ask textarea").all(), texts, strict=True):
            field.fill(text)
        expect(self.page.locator("#answer .verdict")).to_be_visible()

    def download(self, link: str, folder: Path) -> Path:
        with self.page.expect_download() as download:
            self.press(link)
        path = folder / download.value.suggested_filename
        download.value.save_as(path)
        return path

    def label(self, data: Path, folder: Path) -> str:
        self.pick("choose-unlabelled", data)
        self.reach("model", "labelled")
        return self.download("download-labels", folder).read_text()

    def check_workers(self, count: int) -> None:
        """Only so many are alive, once the browser has ended the others."""
        for _ in range(PATIENCE_MS // 20):
            if len(self.page.workers) <= count:
                break
            self.page.wait_for_timeout(20)
        assert len(self.page.workers) == count

    def check_layout(self) -> None:
        """Nothing makes the page wider than its window, or is wider than its cell."""
        for width in [320, 390, 900, 1280]:
            self.page.set_viewport_size({"width": width, "height": 700})
            assert self.page.evaluate("document.documentElement.scrollWidth") == width
            tight = self.page.locator(".card, #examples :is(th, td)").evaluate_all(
                """(all) => all.filter((it) => it.scrollWidth > it.clientWidth)
                    .map((it) => it.id || it.outerHTML)"""
            )
            assert tight == [], width
