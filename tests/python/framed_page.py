"""Shows HTML in Chromium as Flyte's console and notebooks do: in a sandboxed frame."""

import html
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@contextmanager
def in_sandboxed_frame(content):
    """Fails on a script error or a request."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1300, "height": 2400})
        page.on("pageerror", faults.append)
        page.on("request", faults.append)
        frame = 'sandbox="allow-scripts" width="1280" height="2380"'
        page.set_content(f'<iframe {frame} srcdoc="{html.escape(content)}"></iframe>')
        yield page.frame_locator("iframe")
    assert faults == []


def check_timeline(page, kernel):
    """warpline's own page has run its scripts, and drawn at the frame's width."""
    expect(page.locator(".leader").filter(has_text=kernel).first).to_be_visible()
    canvas = page.locator("canvas").first
    canvas.scroll_into_view_if_needed()
    assert canvas.evaluate("canvas => canvas.width") > 600
