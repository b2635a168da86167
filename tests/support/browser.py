"""Real Chromium, which can reach nothing but loopback."""

import contextlib
import os
import shutil
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

_PATIENCE = 180_000  # Milliseconds. A step may wait for a whole crawl, on busy cores.


@contextlib.asynccontextmanager
async def browser_tab():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs Chromium on PATH")
    async with async_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = await playwright.chromium.launch(executable_path=chromium, args=[only_loopback])
        tab = await browser.new_page(viewport={"width": 1400, "height": 800})
        tab.set_default_timeout(_PATIENCE)
        expect.set_options(timeout=_PATIENCE)
        yield tab
        await browser.close()


async def picture(tab, name):
    """DURACRAWL_TEST_PICTURES=docs/images renews the pictures in the docs."""
    if folder := os.environ.get("DURACRAWL_TEST_PICTURES"):
        await tab.screenshot(path=Path(folder, f"{name}.png"), animations="disabled")
