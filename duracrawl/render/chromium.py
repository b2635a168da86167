"""A worker's browser: started when first needed, and replaced every so often so that its memory stays flat."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from playwright.async_api import Browser, BrowserContext, Error, Playwright, async_playwright

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.wording import printable
from duracrawl.render.find_browser import find_browser

PAGES_PER_BROWSER = 300
ANSWER_SECONDS = 30  # A browser that takes longer over anything but a page is taken for dead.
CLOSE_SECONDS = 10
_IDLE_SECONDS = 90

# The crawler makes every request for it. Whatever would get past that, such as WebRTC, finds no network.
_NO_NETWORK = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
]

_log = logging.getLogger("duracrawl.browser")


@dataclass(eq=False)
class _Running:
    driver: Playwright
    browser: Browser
    pages: int = 0
    users: int = 0


class Chromium:
    def __init__(self) -> None:
        self._current: _Running | None = None
        self._starting = asyncio.Lock()
        self._idle: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def context(self, pages: int, **options: Any) -> AsyncIterator[BrowserContext]:
        """For that many pages. Raises Playwright's errors if the browser dies."""
        running = await self._take(pages)
        try:
            context = await asyncio.wait_for(running.browser.new_context(**options), ANSWER_SECONDS)
            try:
                yield context
            finally:
                await asyncio.wait_for(context.close(), CLOSE_SECONDS)
        except BaseException:
            running.pages = PAGES_PER_BROWSER  # Whatever went wrong, a new browser is the safest.
            raise
        finally:
            running.users -= 1
            if not running.users and running is not self._current:
                await _stop(running)
            elif not running.users:
                self._idle = asyncio.create_task(self._close_when_idle())

    async def close(self) -> None:
        running, self._current = self._current, None
        if running and not running.users:
            await asyncio.shield(_stop(running))

    async def _take(self, pages: int) -> _Running:
        async with self._starting:
            if self._idle:
                self._idle.cancel()
            if self._current and (self._current.pages >= PAGES_PER_BROWSER or not self._current.browser.is_connected()):
                await self.close()
            running = self._current = self._current or await _start()
            running.pages, running.users = running.pages + pages, running.users + 1
            return running

    async def _close_when_idle(self) -> None:
        await asyncio.sleep(_IDLE_SECONDS)
        await self.close()


async def _start() -> _Running:
    program, driver = await find_browser(), await async_playwright().start()
    problem = ""
    for has_sandbox in (False,) if os.geteuid() == 0 else (True, False):
        try:
            browser = await driver.chromium.launch(
                executable_path=program,
                args=_NO_NETWORK,
                chromium_sandbox=has_sandbox,
                handle_sigint=False,
                handle_sigterm=False,
            )
        except Error as error:
            problem = printable(error.message, 200)
            continue
        level = logging.INFO if has_sandbox else logging.WARNING
        _log.log(level, "Started a browser", extra={"facts": {"program": program, "sandbox": has_sandbox}})
        return _Running(driver, browser)
    await driver.stop()
    raise ServiceUnavailable(f"The browser {program} does not start: {problem}")


async def _stop(running: _Running) -> None:
    for step in (running.browser.close, running.driver.stop):  # The driver kills a browser that did not close.
        with contextlib.suppress(Exception):
            await asyncio.wait_for(step(), CLOSE_SECONDS)
