"""One page in one tab, from its stored response to its document once the scripts have come to rest."""

import asyncio
import contextlib
import re
import time
from dataclasses import dataclass, field

from playwright.async_api import BrowserContext, Error, Page, Route

from duracrawl.model.parsing import RenderTrouble
from duracrawl.model.responses import MAX_BODY_BYTES, FetchError, Response, is_transient_status
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.render.chromium import ANSWER_SECONDS, CLOSE_SECONDS
from duracrawl.render.requests import PageRequests
from duracrawl.urls.normal_form import resolve

_WANTED = ("script", "stylesheet", "xhr", "fetch")  # No images, fonts, media, beacons or streams.
_HEADER_NAME = re.compile(rb"[!#$%&'*+.^_`|~\w-]+")  # Chromium skips others from a server, and refuses them from us.
_STALE_HEADERS = (b"content-encoding", b"content-length", b"transfer-encoding", b"content-disposition", b"link")
_MOST_REQUESTS = 500
_LOOK_SECONDS = 0.1
_QUIET_SECONDS = 0.5
_RESTLESS_SECONDS = 5  # A page that is never quiet, such as one with a clock, is taken as it is after this.

_STATE = """selector => [
  document.readyState !== "loading" && (!selector || !!document.querySelector(selector)),
  !!document.body?.innerText.trim(),
  `${document.getElementsByTagName("*").length} ${document.body?.textContent.length}`,
]"""
# With open shadow trees in place of their hosts' children, as a reader sees them.
_DOCUMENT = """limit => {
  const inert = document.implementation.createHTMLDocument();
  const flatten = (node) => {
    const copy = inert.importNode(node, false), slotted = node.assignedNodes?.() ?? [];
    const children = slotted.length ? slotted : (node.shadowRoot ?? node).childNodes;
    for (const child of children) copy.appendChild(flatten(child));
    return copy;
  };
  const root = flatten(document.documentElement), base = inert.createElement("base");
  base.href = document.baseURI;  // A script may have changed the URL that its links are relative to.
  root.prepend(base);
  return ("<!doctype html>" + root.outerHTML).slice(0, limit).toWellFormed();
}"""


@dataclass
class Rendered:
    html: str = ""
    navigations: list[str] = field(default_factory=list)  # Where it tried to go. The frontier decides on those.
    has_left: bool = False  # One of those was the page's own, not a frame's.
    trouble: RenderTrouble | None = None


class Tab:
    def __init__(self, url: str, document: Response, requests: PageRequests) -> None:
        self._url, self._requests = url, requests
        self._document: Response | None = document
        self._rendered, self._made = Rendered(), 0
        self._under_way: dict[asyncio.Task[Response], str] = {}
        self._active_at = time.monotonic()

    async def render(self, context: BrowserContext, wait_for: str | None, timeout: float) -> Rendered:
        """Raises `FetchError` for a tab that hangs or crashes, and Playwright's errors if the whole browser does."""
        page = await asyncio.wait_for(context.new_page(), ANSWER_SECONDS)
        try:
            async with asyncio.timeout(timeout):
                page.on("pageerror", self._note_error)
                await page.route("**/*", self._answer)
                await page.goto(self._url, wait_until="commit", timeout=0)
                await self._wait_until_quiet(page, wait_for, time.monotonic() + timeout / 2)
                self._rendered.html = await page.evaluate(_DOCUMENT, MAX_BODY_BYTES + 1)
                if (shown := resolve(page.url)) and shown != self._url:
                    self._rendered.navigations.append(shown)
        except TimeoutError:
            raise FetchError(Cause.RENDERING, f"its tab did not finish within {timeout:g} s") from None
        except Error as error:
            await asyncio.wait_for(context.cookies(), CLOSE_SECONDS)  # Raises if it was not this tab alone.
            raise FetchError(Cause.RENDERING, f"its tab failed: {error.message.splitlines()[0]}") from None
        finally:
            for request in self._under_way:
                request.cancel()
            await asyncio.wait_for(page.close(), CLOSE_SECONDS)
        if len(self._rendered.html) > MAX_BODY_BYTES:
            raise FetchError(Cause.TOO_LARGE, f"larger than {MAX_BODY_BYTES >> 20} MiB once rendered", transient=False)
        return self._rendered

    async def _wait_until_quiet(self, page: Page, wait_for: str | None, give_up_at: float) -> None:
        shape, ready_at = "", None
        while (now := time.monotonic()) < give_up_at:
            is_ready, has_text, new_shape = await page.evaluate(_STATE, wait_for)
            if new_shape != shape or self._under_way:
                shape, self._active_at = new_shape, time.monotonic()
            if is_ready:
                ready_at = ready_at or now
                is_quiet = now > self._active_at + _QUIET_SECONDS and (has_text or self._rendered.has_left)
                if is_quiet or (now > ready_at + _RESTLESS_SECONDS and (has_text or not self._under_way)):
                    break
            await asyncio.sleep(_LOOK_SECONDS)
        for url in self._under_way.values():
            self._note_trouble(url, Cause.TIMEOUT, "no answer in time")

    async def _answer(self, route: Route) -> None:
        request, url = route.request, resolve(route.request.url)
        with contextlib.suppress(Error, asyncio.CancelledError):  # The tab has closed.
            if request.is_navigation_request():
                document, self._document = self._document, None
                if document:
                    return await _fulfil(route, document)
                if url and request.method == "GET" and len(self._rendered.navigations) < _MOST_REQUESTS:
                    self._rendered.navigations.append(url)
                    self._rendered.has_left |= request.frame.parent_frame is None
                return await route.fulfill(status=204)  # Which leaves the page where it is.
            self._made += 1
            if url is None or request.resource_type not in _WANTED or self._made > _MOST_REQUESTS:
                return await route.abort()
            is_script = request.resource_type in ("script", "stylesheet")
            sending = asyncio.create_task(
                self._requests.send(request.method, url, request.headers, request.post_data_buffer, is_script=is_script)
            )
            self._under_way[sending] = url
            try:
                response = await sending
                if response.status >= 400 and request.resource_type != "stylesheet":
                    cause, is_transient = Cause.RENDERING, is_transient_status(response.status)
                    self._note_trouble(url, cause, f"HTTP {response.status}", is_transient=is_transient)
                await (route.abort() if response.truncated and response.is_success else _fulfil(route, response))
            except FetchError as error:
                self._note_trouble(url, error.cause, error.reason, is_transient=error.transient)
                await route.abort()
            finally:
                del self._under_way[sending]
                self._active_at = time.monotonic()
        return None

    def _note_error(self, error: Error) -> None:
        text = printable(f"it stayed empty after an error in its script: {error.message}", 300)
        self._rendered.trouble = self._rendered.trouble or RenderTrouble(Cause.RENDERING, text, transient=False)

    def _note_trouble(self, url: str, cause: str, reason: str, *, is_transient: bool = True) -> None:
        is_own = is_transient and self._requests.is_own(url)
        if is_own or not self._rendered.trouble:
            text = printable(f"it stayed empty without {url[:150]} ({reason})", 300)
            self._rendered.trouble = RenderTrouble(cause, text, is_transient, is_own)


async def _fulfil(route: Route, response: Response) -> None:
    headers: dict[str, list[str]] = {}
    for name, value in response.headers:
        if name.lower() not in _STALE_HEADERS and _HEADER_NAME.fullmatch(name):
            headers.setdefault(name.lower().decode("latin-1"), []).append(value.decode("latin-1"))
    joined = {name: ("\n" if name == "set-cookie" else ", ").join(values) for name, values in headers.items()}
    await route.fulfill(status=response.status, headers=joined, body=response.body)
