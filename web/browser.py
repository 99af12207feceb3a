"""Serves the built page on loopback, and opens it in headless Chromium."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Browser, BrowserType, Page, expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
# A software adapter compiles and runs slowly.
PATIENCE_MS = 300_000


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def served() -> Iterator[str]:
    """The address of target/page."""
    handler = partial(QuietHandler, directory=ROOT / "target/page")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def launch(kind: BrowserType, *, has_webgpu: bool = True) -> Browser:
    """Its WebGPU is SwiftShader, Chromium's software adapter."""
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        raise FileNotFoundError("Chromium was not found; install it, or set CHROMIUM to its path")
    flags = ["--disable-gpu", "--disable-quic", "--disable-sync"]
    if has_webgpu:
        flags.append("--enable-unsafe-webgpu")
    expect.set_options(timeout=PATIENCE_MS)
    return kind.launch(executable_path=program, args=flags)


@contextmanager
def chromium(*, has_webgpu: bool = True, scale: float = 1) -> Iterator[Page]:
    """An empty tab in a browser of its own."""
    with sync_playwright() as playwright:
        browser = launch(playwright.chromium, has_webgpu=has_webgpu)
        page = browser.new_page(device_scale_factor=scale)
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()
