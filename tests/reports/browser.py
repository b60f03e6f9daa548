"""Opens a page in real Chromium and records what happened.

visit = open_page(path)      # skips the test if there is no Chromium or playwright
visit.assert_sound()         # no errors, requests, scripts, broken pictures or sideways scrolling
assert HOSTILE_NAME in visit.text
"""

import dataclasses
import shutil
from pathlib import Path

import pytest

# Markup, a template expression and a matplotlib formula, all of which must stay text.
HOSTILE_NAME = '"><script>document.title=1</script><b data-injected>{{7*7}}$\\oops{$&amp;'

_QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
_INSPECT = """() => ({
    active_elements: document.querySelectorAll('script, iframe, object, embed, [data-injected]').length,
    images: document.images.length,
    broken_images: [...document.images].filter(image => !image.naturalWidth).length,
    overflows: document.documentElement.scrollWidth > window.innerWidth,
    clipped_tables: [...document.querySelectorAll('.scroll')].filter(box => box.scrollWidth > box.clientWidth).length,
    text: document.body.textContent,
    title: document.title,
    rows: [...document.querySelectorAll('tr')].map(row => [...row.cells].map(cell => cell.textContent.trim())),
})"""


@dataclasses.dataclass
class Visit:
    errors: list[str]
    requests: list[str]
    active_elements: int
    images: int
    broken_images: int
    overflows: bool
    clipped_tables: int
    text: str
    title: str
    rows: list[list[str]]

    def assert_sound(self):
        assert not self.errors, self.errors
        assert not self.requests, self.requests
        assert not self.active_elements, "the page holds a script, or a name became markup"
        assert not self.broken_images, f"{self.broken_images} pictures do not decode"
        assert not self.overflows, "the page is wider than the window"


def open_page(path, *, width_px=1200, screenshot=None):
    """Loads the file with the browser offline. With `screenshot`, saves a PNG of the whole page there."""
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright to drive a browser")
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium:
        pytest.skip("needs Chromium on PATH")
    address = Path(path).resolve().as_uri()
    errors, requests = [], []
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=_QUIET) as browser,
    ):
        page = browser.new_page(viewport={"width": width_px, "height": 900}, offline=True)
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        found = page.evaluate(_INSPECT)
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)
    return Visit(errors, [url for url in requests if url != address and not url.startswith("data:")], **found)
