"""Finding Playwright, and a Chromium for it."""

import asyncio
import functools
import importlib.util
import os
import shutil
import sys
from pathlib import Path

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.wording import lacks_extra

BROWSER_VARIABLE = "DURACRAWL_BROWSER"
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
# On macOS a browser is an application, which is not on PATH.
APPLICATION_FOLDERS = ("/Applications", "~/Applications")
_APPLICATIONS = ("Chromium", "Google Chrome")


async def find_browser() -> str:
    """From the setting, else on PATH or among the applications, else Playwright's own. Raises `ServiceUnavailable`."""
    importlib.invalidate_caches()  # It may have been installed since this process started.
    if importlib.util.find_spec("playwright") is None:
        raise ServiceUnavailable(lacks_extra("Rendering", "browser"))
    if setting := os.environ.get(BROWSER_VARIABLE):
        if found := shutil.which(Path(setting).expanduser()):
            return str(Path(found).absolute())
        raise ServiceUnavailable(f"{BROWSER_VARIABLE} is '{setting}', which is not a program that can be run.")
    if found := next(filter(None, map(shutil.which, (*_PROGRAMS, *_applications()))), None):
        return found
    if Path(
        own := await asyncio.to_thread(_place_of_playwrights_own, os.environ.get("PLAYWRIGHT_BROWSERS_PATH"))
    ).exists():
        return own
    raise ServiceUnavailable(
        f"Rendering needs Chromium; install your system's chromium package, or run `{sys.executable} -m playwright "
        f"install chromium`, or set {BROWSER_VARIABLE} to its path."
    )


@functools.cache
def _place_of_playwrights_own(_folder: str | None) -> str:
    """Asking starts a process."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return playwright.chromium.executable_path


def _applications() -> list[str]:
    folders = map(os.path.expanduser, APPLICATION_FOLDERS)
    return [f"{folder}/{name}.app/Contents/MacOS/{name}" for folder in folders for name in _APPLICATIONS]
