"""One page in one tab: its requests, and telling when its scripts have come to rest."""

import asyncio
import contextlib
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from playwright.async_api import BrowserContext, Error, Page, Request, Route

from duracrawl.model.parsing import RenderTrouble
from duracrawl.model.responses import FetchError, Response, is_transient_status
from duracrawl.model.states import REFUSED_WITHOUT_LOGIN, Cause
from duracrawl.model.wording import printable
from duracrawl.render import scripts
from duracrawl.render.chromium import ANSWER_SECONDS, CLOSE_SECONDS
from duracrawl.render.requests import Keep, PageRequests
from duracrawl.urls.normal_form import resolve, resolve_with_route

_WANTED = ("script", "stylesheet", "xhr", "fetch")  # No media, beacons or streams.
_FOR_A_PICTURE = ("image", "font")
_RESOURCES = (*_WANTED, *_FOR_A_PICTURE, "media", "texttrack", "manifest")
_MOST_RESOURCES = 10_000
_HEADER_NAME = re.compile(rb"[!#$%&'*+.^_`|~\w-]+")  # Chromium skips others from a server, and refuses them from us.
_STALE_HEADERS = (b"content-encoding", b"content-length", b"transfer-encoding", b"content-disposition", b"link")
_MOST_REQUESTS = 500
LOOK_SECONDS = 0.1
_QUIET_SECONDS = 0.5
_RESTLESS_SECONDS = 5  # A page that is never quiet, such as one with a clock, is taken as it is after this.


class Tab:
    page: Page

    def __init__(
        self,
        url: str,
        document: Response | None,
        requests: PageRequests,
        timeout: float,
        on_step: Callable[[], None] = lambda: None,
        *,
        with_pictures: bool = False,
        keep: Keep | None = None,
    ) -> None:
        self.url, self.timeout, self._document, self._requests = url, timeout, document, requests
        self.navigations: list[str] = []  # Where it tried to go. The frontier decides on those.
        self.left_for: str | None = None  # The last of those that was the page's own, and not a frame's.
        self.trouble: RenderTrouble | None = None
        self.own_failure = ""  # The latest request to its site that may work next time.
        self.has_clicked = False
        self.asked: dict[str, None] = {}  # The resources that it wanted, whether or not it got them.
        self._keep = keep
        self.own_refusal = ""  # The latest 401 or 403 from its site.
        self._on_step, self._with_pictures, self._made = on_step, with_pictures, Counter[bool]()
        self._under_way: dict[asyncio.Future[Response], str] = {}
        self._active_at = time.monotonic()

    @contextlib.asynccontextmanager
    async def opened(self, context: BrowserContext, wait_for: str | None = None) -> AsyncIterator[None]:
        """Raises `FetchError` for a tab that hangs or crashes, and Playwright's errors if the whole browser does."""
        self.page = await asyncio.wait_for(context.new_page(), ANSWER_SECONDS)
        try:
            async with self.one_step():
                self.page.on("pageerror", self._note_error)
                await self.page.route("**/*", self._answer)
                await self.page.goto(self.url, wait_until="commit", timeout=0)
                await self.wait_until_quiet(wait_for)
            yield
        except TimeoutError:
            raise FetchError(Cause.RENDERING, f"its tab did not finish within {self.timeout:g} s") from None
        except Error as error:
            await asyncio.wait_for(context.cookies(), CLOSE_SECONDS)  # Raises if it was not this tab alone.
            raise FetchError(Cause.RENDERING, f"its tab failed: {error.message.splitlines()[0]}") from None
        finally:
            for request in self._under_way:
                request.cancel()
            await asyncio.wait_for(self.page.close(), CLOSE_SECONDS)

    def one_step(self) -> asyncio.Timeout:
        """Each step has its own time and its own number of requests."""
        self._on_step()
        self._made.clear()
        self._active_at = time.monotonic()
        return asyncio.timeout(self.timeout)

    async def wait_until_quiet(self, wait_for: str | None = None) -> None:
        shape, ready_at, give_up_at = None, None, time.monotonic() + self.timeout / 2
        while (now := time.monotonic()) < give_up_at:
            is_ready, has_text, new_shape = await self._state(wait_for)
            if new_shape != shape or self._under_way:
                shape, self._active_at = new_shape, time.monotonic()
            if is_ready:
                ready_at = ready_at or now
                is_quiet = now > self._active_at + _QUIET_SECONDS and (has_text or self.left_for)
                if is_quiet or (now > ready_at + _RESTLESS_SECONDS and (has_text or not self._under_way)):
                    break
            await asyncio.sleep(LOOK_SECONDS)
        for url in filter(None, self._under_way.values()):
            self._note_trouble(url, Cause.TIMEOUT, "no answer in time")

    @property
    def is_requesting(self) -> bool:
        return any(self._under_way.values())

    async def _state(self, wait_for: str | None) -> tuple[bool, bool, object]:
        is_ready, has_text, shape = await self.page.evaluate(scripts.STATE, wait_for)
        return is_ready, has_text, shape

    async def _answer(self, route: Route) -> None:
        request, url = route.request, resolve(route.request.url)
        with contextlib.suppress(Error, asyncio.CancelledError):  # The tab has closed.
            if request.is_navigation_request():
                return await self._navigate(route)
            is_for_picture = self._with_pictures and request.resource_type in _FOR_A_PICTURE
            self._made[is_for_picture] += 1
            is_wanted = is_for_picture or request.resource_type in _WANTED
            is_a_resource = request.method == "GET" and request.resource_type in _RESOURCES
            if self._keep and url and is_a_resource and len(self.asked) < _MOST_RESOURCES:
                self.asked[url] = None
            if url is None or not is_wanted or self._made[is_for_picture] > _MOST_REQUESTS:
                return await route.abort()
            await self._pass_on(route, "" if is_for_picture else url, self._send(request, url))
        return None

    async def _navigate(self, route: Route) -> None:
        document, self._document = self._document, None
        if document:
            return await _fulfil(route, document)
        request, url = route.request, resolve_with_route(route.request.url)
        if url and request.method == "GET" and len(self.navigations) < _MOST_REQUESTS:
            self.navigations.append(url)
            self.left_for = url if request.frame.parent_frame is None else self.left_for
        return await route.fulfill(status=204)  # Which leaves the page where it is.

    async def _send(self, request: Request, url: str) -> Response:
        is_shared = request.resource_type in ("script", "stylesheet", *_FOR_A_PICTURE)
        return await self._requests.send(
            request.method, url, request.headers, request.post_data_buffer, is_script=is_shared, keep=self._keep
        )

    async def _pass_on(self, route: Route, url: str, sending: Awaitable[Response]) -> None:
        """Without a `url`, its failure is no trouble."""
        with self._waiting_for(task := asyncio.ensure_future(sending), url):
            try:
                response = await task
            except FetchError as error:
                self._note_trouble(url, error.cause, error.reason, is_transient=error.transient)
                return await route.abort()
            if response.status >= 400 and route.request.resource_type != "stylesheet":
                reason, is_transient = f"HTTP {response.status}", is_transient_status(response.status)
                if reason in REFUSED_WITHOUT_LOGIN and url and self._requests.is_own(url):
                    self.own_refusal = reason
                is_shut_out = response.status == 401 and url and self._requests.is_own(url)
                self._note_trouble(url, reason if is_shut_out else Cause.RENDERING, reason, is_transient=is_transient)
            return await (route.abort() if response.truncated and response.is_success else _fulfil(route, response))

    @contextlib.contextmanager
    def _waiting_for(self, task: asyncio.Future[Response], url: str) -> Iterator[None]:
        self._under_way[task] = url
        try:
            yield
        finally:
            del self._under_way[task]
            self._active_at = time.monotonic()

    def _note_error(self, error: Error) -> None:
        text = printable(f"it stayed empty after an error in its script: {error.message}", 300)
        self.trouble = self.trouble or RenderTrouble(Cause.RENDERING, text, transient=False)

    def _note_trouble(self, url: str, cause: str, reason: str, *, is_transient: bool = True) -> None:
        if not url:
            return
        if is_own := is_transient and self._requests.is_own(url):
            self.own_failure = printable(f"{url.partition('?')[0][:150]} ({reason})")
        if is_own or not self.trouble:
            text = printable(f"it stayed empty without {url[:150]} ({reason})", 300)
            self.trouble = RenderTrouble(cause, text, is_transient, is_own)


async def _fulfil(route: Route, response: Response) -> None:
    headers: dict[str, list[str]] = {}
    for name, value in response.headers:
        if name.lower() not in _STALE_HEADERS and _HEADER_NAME.fullmatch(name):
            headers.setdefault(name.lower().decode("latin-1"), []).append(value.decode("latin-1"))
    joined = {name: ("\n" if name == "set-cookie" else ", ").join(values) for name, values in headers.items()}
    await route.fulfill(status=response.status, headers=joined, body=response.body)
