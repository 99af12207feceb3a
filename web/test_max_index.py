"""The view of the max-index task."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from visitor import Visitor, scores_of_command

SMALL = "?heads=2&width=32&length=4"


def test_each_control_in_each_state(visitor: Visitor) -> None:
    page, status = visitor.page, visitor.page.locator("#lesson-status")
    visitor.visit(SMALL)
    visitor.check_controls("lesson", "ready", "start reset other-examples")
    untrained = page.locator("#examples").inner_text()
    visitor.press("other-examples")
    expect(page.locator("#examples")).not_to_have_text(untrained, use_inner_text=True)
    visitor.press("start")
    visitor.check_controls("lesson", "training", "pause reset other-examples")
    expect(page.locator("#step")).to_contain_text("of 8,000")

    visitor.hold("advance")
    visitor.wait_for_held_call()
    before = page.locator("#step").inner_text()
    visitor.press("pause")
    visitor.hold("advance")
    # The round that was under way ends, and no other begins.
    expect(page.locator("#step")).not_to_have_text(before)
    visitor.check_controls("lesson", "stopped", "start reset other-examples")
    assert page.evaluate("heldCalls()") == []
    visitor.press("start")
    visitor.wait_for_held_call()
    visitor.hold(None)

    # Reset while it trains gives the untrained state, at rest.
    visitor.press("reset")
    visitor.reach("lesson", "ready")
    assert page.locator("#examples").inner_text() == untrained
    expect(page.locator("#step")).to_have_text("–")

    # A new setting and Start at once: the old figures go, and it says that it is not training yet.
    visitor.press("start")
    expect(page.locator("#curve polyline")).to_be_attached()
    visitor.hold("begin")
    page.locator("[name=heads]:checked").press("ArrowRight")
    visitor.check_controls("lesson", "preparing", "start reset")
    visitor.press("start")
    visitor.check_controls("lesson", "starting", "pause reset")
    expect(status).to_have_text("Building the model…")
    expect(page.locator("#curve polyline, #examples table")).to_have_count(0)
    assert set(page.locator(".running dd").all_inner_texts()) == {"–"}
    visitor.press("pause")
    visitor.reach("lesson", "preparing")
    visitor.press("start")
    visitor.hold(None)
    visitor.reach("lesson", "training")
    visitor.check_workers(1)


def test_stop_at_the_last_step_keeps_the_result_of_the_command(
    visitor: Visitor, tmp_path: Path
) -> None:
    page = visitor.page
    visitor.visit("?epochs=1&heads=1&width=32&length=12")
    visitor.hold("advance")
    visitor.press("start")
    # The round that is under way is made the last.
    visitor.wait_for_held_call()
    page.evaluate("() => (heldCalls()[0][1] = 8)")
    visitor.press("pause")
    visitor.hold("finish")
    visitor.check_controls("lesson", "evaluating", "reset")
    visitor.hold(None)
    visitor.check_controls("lesson", "finished", "reset other-examples")
    expect(page.locator("#step")).to_have_text("8 of 8")
    accuracy, loss = scores_of_command("--epochs 1 --heads 1 --dim 32 --seq-len 12", tmp_path)
    # Among 10,000 examples a few are ties but for rounding.
    assert visitor.scores() == [pytest.approx(accuracy, abs=3e-4), pytest.approx(loss, abs=2e-5)]

    sizes = page.locator(".headline data, #accuracy").evaluate_all(
        "(all) => all.map((it) => parseFloat(getComputedStyle(it).fontSize))"
    )
    assert sizes[0] >= 2 * sizes[1]
    examples = page.locator("#examples").inner_text()
    visitor.press("other-examples")
    expect(page.locator("#examples")).not_to_have_text(examples, use_inner_text=True)


def test_the_address_has_the_settings(visitor: Visitor) -> None:
    page = visitor.page
    visitor.visit("?heads=3&width=32&epochs=many")
    expect(page.get_by_role("alert")).to_contain_text("heads=3, but the choices are 1, 2, 4, 8.")
    expect(page.get_by_role("alert")).to_contain_text("epochs=many, but the choices are 1 to 100,")
    page.locator("label:has([name=heads][value='8'])").click()
    page.locator("label:has([name=length][value='16'])").click()
    page.reload()
    visitor.reach("lesson", "ready")
    settings = page.evaluate("[...new FormData(document.forms['lesson-settings']).values()]")
    assert settings == ["8", "32", "16", "1000"]

    # Heads count from 0, and a head's weights can be read without colours or a pointer.
    table = page.locator("#examples table").first
    assert table.locator("[scope=col]").all_inner_texts() == ["row", *"01234567"]
    weights = list(map(int, table.locator(".shaded").all_inner_texts()))
    assert sum(weights[::8]) == pytest.approx(100, abs=8)
    visitor.check_layout()
    page.emulate_media(forced_colors="active")
    shades = table.locator(".shaded").evaluate_all(
        "(all) => all.map((it) => getComputedStyle(it).backgroundColor)"
    )
    assert len(set(shades)) > 8

    page.get_by_role("link", name="Your file").press("Enter")
    expect(page.locator("#sample")).to_be_visible()
    page.go_back()
    expect(table).to_be_visible()


@pytest.mark.slow
def test_it_learns(visitor: Visitor) -> None:
    visitor.visit()
    visitor.page.get_by_role("link", name="How attention learns").click()
    visitor.press("start")
    visitor.reach("lesson", "finished")
    assert visitor.scores()[0] > 0.9
