"""The tests' browser. `scripts/test-browser` builds what they need, and runs them."""

from collections.abc import Iterator

import pytest
from browser import PATIENCE_MS, launch, served
from playwright.sync_api import Browser, ConsoleMessage, sync_playwright
from visitor import Visitor


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: left out by `scripts/test-browser --quick`")


@pytest.fixture(scope="session")
def address() -> Iterator[str]:
    with served() as address:
        yield address


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield (browser := launch(playwright.chromium))
        browser.close()


@pytest.fixture
def visitor(browser: Browser, address: str) -> Iterator[Visitor]:
    """In a new tab. A complaint in the console, or a request to another origin, fails the test."""
    complaints: list[str] = []
    requests: list[str] = []

    def hear(message: ConsoleMessage) -> None:
        if message.type in ("error", "warning"):
            complaints.append(message.text)

    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", hear)
        context.on("weberror", lambda it: complaints.append(str(it.error)))
        context.on("request", lambda it: requests.append(f"{it.method} {it.url}"))
        yield Visitor(context.new_page(), address)
    assert complaints == []
    assert [it for it in requests if not it.startswith(f"GET {address}")] == []
