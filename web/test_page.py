"""The page in headless Chromium. `scripts/test-browser` builds what this needs, and runs it."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from browser import ROOT, chromium, served
from playwright.sync_api import Page, expect


@pytest.fixture(scope="session")
def address() -> Iterator[str]:
    with served() as address:
        yield address


@pytest.fixture
def tab() -> Iterator[Page]:
    """An error or a warning in the console fails the test."""
    complaints: list[str] = []
    with chromium() as page:
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on(
            "console",
            lambda it: complaints.append(it.text) if it.type in ("error", "warning") else None,
        )
        yield page
    assert complaints == []


@pytest.fixture
def page(tab: Page, address: str) -> Page:
    """The page with a small model, when it is ready."""
    tab.goto(f"{address}?heads=2&width=64&length=4")
    expect(tab.locator("#status")).to_contain_text("Ready")
    return tab


def wait_for(page: Page, condition: str) -> None:
    """Waits for a condition in JavaScript, where `shown(id)` is a figure. A problem ends it."""
    page.wait_for_function(
        f"""() => {{
            const $ = (id) => document.getElementById(id);
            const shown = (id) => parseFloat($(id).textContent.replaceAll(",", ""));
            if (!$("problem").hidden) throw new Error($("problem").textContent);
            return {condition};
        }}""",
        polling=100,
    )


def test_it_trains_until_the_loss_falls_and_stops_when_told(page: Page) -> None:
    expect(page.locator("#adapter")).to_contain_text("software")
    untrained = page.locator("#examples").inner_html()
    page.locator("#toggle").press("Enter")
    # A guess has the loss ln 3 = 1.099.
    wait_for(page, "shown('step') > 100 && shown('loss') < 1.0")
    assert float(page.locator("#speed").inner_text()) > 0
    assert page.locator("#examples").inner_html() != untrained
    expect(page.locator("polyline")).to_be_visible()

    page.locator("#toggle").press("Space")
    # This waits in line behind the round that was under way.
    page.evaluate("import('./engine.js').then(({ call }) => call('cases'))")
    stopped_at = page.locator("#step").inner_text()
    page.wait_for_timeout(1000)
    assert page.locator("#step").inner_text() == stopped_at


def test_its_first_steps_are_those_of_the_native_run(
    tab: Page, address: str, tmp_path: Path
) -> None:
    options = "train --json --device cpu --epochs 3 --heads 1 --dim 32 --seq-len 12"
    command = [os.environ["WGPU_ATTN"], *options.split(), "--out", str(tmp_path / "model")]
    native = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    tab.goto(f"{address}?epochs=3&heads=1&width=32&length=12")
    tab.locator("#toggle").click()
    wait_for(tab, "$('status').textContent.includes('unseen')")
    assert tab.locator("#step").inner_text() == f"{native['steps']} of {native['steps']}"
    losses = re.findall(r"loss ([\d.]+)", tab.locator("#status").inner_text())
    expected = [evaluation["loss"] for evaluation in native["evaluations"]]
    assert [float(loss) for loss in losses] == pytest.approx(expected, abs=2e-5)


def test_settings_change_during_training_and_fit_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": 320, "height": 640})
    page.locator("#toggle").click()
    page.locator("[name=heads]:checked").press("ArrowRight")
    page.locator("label:has([name=length][value='16'])").click()
    expect(page.locator("table").first.locator("td")).to_have_count(4 * 16)
    wait_for(page, "shown('step') > 1")
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_every_kernel_agrees_with_the_cpu(page: Page) -> None:
    page.locator("#check").click()
    wait_for(page, "$('verdict').textContent.includes(' cases ')")
    cases = page.locator("#cases li").all_inner_texts()
    assert cases
    assert [case for case in cases if "✓" not in case] == []


def test_every_base_tier_shader_compiles(tab: Page, address: str) -> None:
    shaders = {it.stem: it.read_text() for it in (ROOT / "target/shaders").glob("*.wgsl")}
    assert shaders
    tab.goto(address)
    messages = tab.evaluate(
        """async (shaders) => {
            const device = await (await navigator.gpu.requestAdapter()).requestDevice();
            const all = [];
            for (const [name, code] of Object.entries(shaders)) {
                const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
                all.push(...messages.map((it) => `${name}:${it.lineNum}: ${it.message}`));
            }
            return all;
        }""",
        shaders,
    )
    assert messages == []


def test_a_shader_that_the_browser_refuses_is_reported(page: Page) -> None:
    page.workers[0].evaluate(
        """() => {
            const create = GPUDevice.prototype.createShaderModule;
            GPUDevice.prototype.createShaderModule = function (descriptor) {
                return create.call(this, { ...descriptor, code: "const x = nonsense;" });
            };
        }"""
    )
    page.locator("label:has([name=heads][value='1'])").click()
    expect(page.get_by_role("alert")).to_contain_text("unresolved value 'nonsense'")


def test_a_lost_gpu_is_reported(page: Page) -> None:
    page.locator("#toggle").click()
    wait_for(page, "shown('step') > 0")
    page.workers[0].evaluate(
        """() => {
            const create = GPUDevice.prototype.createCommandEncoder;
            GPUDevice.prototype.createCommandEncoder = function (descriptor) {
                this.destroy();
                return create.call(this, descriptor);
            };
        }"""
    )
    expect(page.get_by_role("alert")).to_contain_text("the GPU was lost")


def test_a_bad_address_is_explained(tab: Page, address: str) -> None:
    for setting in ["epochs=many", "length=5"]:
        tab.goto(f"{address}?{setting}")
        expect(tab.get_by_role("alert")).to_contain_text(f"the address asks for {setting}")


def test_it_says_so_where_webgpu_is_missing(address: str) -> None:
    with chromium(has_webgpu=False) as page:
        page.goto(address)
        expect(page.get_by_role("alert")).to_contain_text("This browser has no WebGPU")
        expect(page.locator("main")).to_be_hidden()
