"""Trains on the sample, asks the model, and writes docs/images/page.png."""

from browser import ROOT, chromium, served
from playwright.sync_api import FloatRect
from visitor import Visitor

with served() as address, chromium(has_webgpu=False, scale=1.25) as page:
    page.set_viewport_size({"width": 1100, "height": 600})
    visitor = Visitor(page, address)
    visitor.visit()
    visitor.press("sample")
    visitor.press("train")
    visitor.reach("model", "open")
    visitor.ask("I was billed twice for my order")
    page.locator("#ask textarea").blur()
    height = page.locator("#report").evaluate("(it) => it.offsetTop")
    clip = FloatRect(x=0, y=0, width=1100, height=height)
    page.screenshot(path=ROOT / "docs/images/page.png", full_page=True, clip=clip)
