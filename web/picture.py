"""Trains on the page to the end of a run, and writes docs/images/page.png."""

from browser import ROOT, chromium, served
from playwright.sync_api import expect

HOUR_MS = 3_600_000

with served() as address, chromium(scale=1.25) as page:
    page.set_viewport_size({"width": 1100, "height": 600})
    # A software adapter would take long over the usual 1,000.
    page.goto(f"{address}?epochs=150")
    page.locator("#toggle").click()
    expect(page.locator("#status")).to_contain_text("unseen", timeout=HOUR_MS)
    print(page.locator("#status").inner_text())
    page.mouse.move(0, 0)
    page.screenshot(path=ROOT / "docs/images/page.png", full_page=True)
