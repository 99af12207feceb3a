"""The page says what is wrong when it cannot start, and what it runs on when it can."""

from browser import PATIENCE_MS, ROOT, launch
from playwright.sync_api import Browser, expect
from visitor import Visitor


def test_a_file_that_does_not_load_is_reported(browser: Browser, address: str) -> None:
    with browser.new_context() as context:
        page = context.new_page()
        for name, said in [
            ("start.js", "script has not run"),
            ("chart.js", "did not load"),
            ("wgpu_attn_web_bg.wasm", "wgpu_attn_web_bg.wasm gave the status 404"),
            ("wgpu_attn_web.js", "wgpu_attn_web.js is missing"),
        ]:
            context.route(f"**/{name}", lambda it: it.fulfill(status=404))
            page.goto(address)
            expect(page.get_by_role("alert")).to_contain_text(said)
            expect(page.locator("#device")).to_be_empty()
            context.unroute_all()
        page.goto((ROOT / "target/page/index.html").as_uri())
        expect(page.get_by_role("alert")).to_contain_text("Serve its folder over HTTP")


def test_without_webgpu_it_trains_on_the_cpu(browser: Browser, address: str) -> None:
    with launch(browser.browser_type, has_webgpu=False) as plain:
        visitor = Visitor(plain.new_page(), address)
        visitor.page.set_default_timeout(PATIENCE_MS)
        visitor.visit()
        expect(visitor.page.locator("#device")).to_contain_text("CPU, because this browser has no")
        visitor.press("sample")
        visitor.train()
        visitor.page.get_by_role("link", name="How attention learns").click()
        visitor.check_controls("checks", "unavailable", "")
