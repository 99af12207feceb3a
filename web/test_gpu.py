"""The shaders, on Chromium's software adapter."""

from pathlib import Path

import pytest
from browser import ROOT
from playwright.sync_api import expect
from visitor import INPUTS, Visitor, scores_of_command

SMALL = "?device=gpu&heads=2&width=32&length=4"
SPY = """{
    const [request, destroy] = [GPU.prototype.requestAdapter, GPUDevice.prototype.destroy];
    GPU.prototype.requestAdapter = function (options) {
        console.log(options.powerPreference);
        return request.call(this, options);
    };
    GPUDevice.prototype.destroy = function () {
        console.log("destroyed");
        destroy.call(this);
    };
}"""
REFUSED_SHADERS = """{
    const create = GPUDevice.prototype.createShaderModule;
    GPUDevice.prototype.createShaderModule = function (descriptor) {
        return create.call(this, { ...descriptor, code: "const x = nonsense;" });
    };
}"""
A_WRONG_KERNEL = """addEventListener("message", (event) => {
    if (event.data[0] !== "check") return;
    event.stopImmediatePropagation();
    postMessage({ news: { name: "add", error: 1e-8, passed: true } });
    postMessage({ news: { name: "matmul", error: 0.4, passed: false } });
    postMessage({ value: 2 });
})"""


def spy_on(visitor: Visitor, also: str = "") -> list[str]:
    """What the workers ask of WebGPU, as it comes."""
    said: list[str] = []
    visitor.tamper(SPY + also)
    visitor.page.on("console", lambda it: said.append(it.text))
    return said


@pytest.mark.slow
def test_a_file_trains_as_on_the_cpu_and_frees_its_buffers(
    visitor: Visitor, tmp_path: Path
) -> None:
    data, said = INPUTS / "pairs.csv", spy_on(visitor)
    visitor.visit("?device=gpu")
    expect(visitor.page.locator("#device")).to_contain_text("WebGPU")
    expect(visitor.page.locator("#device")).to_contain_text("software")
    visitor.drop(data)
    visitor.train()
    assert said == ["high-performance", "destroyed"]
    expected = scores_of_command("--epochs 1 --dim 8", tmp_path, data)
    assert visitor.scores() == pytest.approx(expected, abs=1e-3)


def test_a_shader_that_the_browser_refuses_is_reported(visitor: Visitor) -> None:
    page, said = visitor.page, spy_on(visitor, also=REFUSED_SHADERS)
    visitor.visit(SMALL)
    visitor.check_controls("lesson", "failed", "reset")
    expect(page.locator("#lesson-problem")).to_contain_text("unresolved value 'nonsense'")
    assert said == ["high-performance", "destroyed"]
    visitor.hold("check")
    visitor.press("check")
    visitor.check_controls("checks", "checking", "")
    visitor.hold(None)
    expect(page.locator("#check-problem")).to_contain_text("unresolved value 'nonsense'")
    visitor.check_controls("checks", "failed", "check")

    page.get_by_role("link", name="Your file").click()
    visitor.drop(INPUTS / "clean.csv")
    visitor.choose(dim=8)
    visitor.press("train")
    expect(page.locator("#training-problem")).to_contain_text("unresolved value 'nonsense'")
    assert visitor.state("workflow") == "ready"


def test_a_failed_check_is_an_alert(visitor: Visitor) -> None:
    visitor.tamper(A_WRONG_KERNEL)
    visitor.visit("?width=32")
    visitor.check_controls("checks", "unchecked", "check")
    visitor.press("check")
    expect(visitor.page.get_by_role("alert")).to_contain_text("1 of 2 cases differ from the CPU")
    expect(visitor.page.locator("#cases li:has(.wrong)")).to_contain_text("matmul")


@pytest.mark.slow
def test_the_max_index_task_ends_as_on_the_cpu(visitor: Visitor, tmp_path: Path) -> None:
    said = spy_on(visitor)
    visitor.visit("?device=gpu&epochs=3&heads=1&width=32&length=12")
    visitor.press("start")
    visitor.reach("lesson", "finished")
    _, loss = scores_of_command("--epochs 3 --heads 1 --dim 32 --seq-len 12", tmp_path)
    assert visitor.scores()[1] == pytest.approx(loss, abs=2e-5)
    assert said == ["high-performance", "destroyed"]


@pytest.mark.slow
def test_a_lost_gpu_is_reported_and_reset_finds_it_again(visitor: Visitor) -> None:
    visitor.visit(SMALL)
    visitor.reach("lesson", "ready")
    visitor.check_workers(1)
    visitor.page.workers[0].evaluate(
        """() => {
            const create = GPUDevice.prototype.createCommandEncoder;
            GPUDevice.prototype.createCommandEncoder = function (descriptor) {
                this.destroy();
                return create.call(this, descriptor);
            };
        }"""
    )
    visitor.press("start")
    expect(visitor.page.get_by_role("alert")).to_contain_text("the GPU was lost")
    visitor.press("reset")
    visitor.reach("lesson", "ready")


@pytest.mark.slow
def test_every_kernel_agrees_with_the_cpu(visitor: Visitor) -> None:
    visitor.visit("#max-index")
    visitor.press("check")
    visitor.check_controls("checks", "passed", "check")
    cases = visitor.page.locator("#cases li").all_inner_texts()
    assert cases
    assert [case for case in cases if "✓" not in case] == []


@pytest.mark.slow
def test_every_base_tier_shader_compiles(visitor: Visitor) -> None:
    shaders = {it.stem: it.read_text() for it in (ROOT / "target/shaders").glob("*.wgsl")}
    assert shaders
    visitor.visit()
    messages = visitor.page.evaluate(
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
