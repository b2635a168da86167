"""Logging in through a form that needs scripts. This is the one tab that goes from page to page by itself."""

import asyncio
import contextlib
import dataclasses
import json
import time

from playwright.async_api import BrowserContext, Error, Locator, Request, Route
from selectolax.lexbor import LexborHTMLParser

from duracrawl.markup import login_pages
from duracrawl.markup.elements import whole_page
from duracrawl.model.errors import LoginFailed
from duracrawl.model.responses import MAX_BODY_BYTES, FetchError, Response
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.network.login_attempt import LoginAttempt
from duracrawl.render import scripts
from duracrawl.render.requests import PageRequests
from duracrawl.render.tab import LOOK_SECONDS, Tab
from duracrawl.store.batch_files import LOGIN_REQUESTS, Manifest, UrlResult
from duracrawl.urls.normal_form import join, resolve

_NAMED_BY = ("name", "id", "autocomplete", "type", "aria-label", "placeholder")  # Scripts need no `name`.
_BUTTONS = (
    "xpath=ancestor::form[1]//*[self::button[not(@type) or @type='submit'] or self::input[@type='submit']]",
    "xpath=following::*[self::button or self::input[@type='submit' or @type='button'] or @role='button']"
    "[not(contains(@aria-label, 'assword') or contains(., 'assword') or starts-with(normalize-space(), 'Show'))]",
)
_PATIENCE_SECONDS = 5  # For a form to appear, or to go.


async def log_in(context: BrowserContext, manifest: Manifest, requests: PageRequests, result: UrlResult) -> None:
    with LoginAttempt(manifest, result) as attempt:
        tab = _LoginTab(result.url, requests, manifest, attempt)
        try:
            async with tab.opened(context):
                result.login_message = await tab.fill_in()
        except (LoginFailed, FetchError):
            if tab.obstacle:
                raise tab.obstacle from None
            raise


class _LoginTab(Tab):
    def __init__(self, url: str, requests: PageRequests, manifest: Manifest, attempt: LoginAttempt) -> None:
        super().__init__(url, None, requests, manifest.timeout)
        self._attempt, self._logged_in = attempt, manifest.logged_in
        self._has_values, self._has_sent, self._pages, self._status = False, False, 0, 200
        self.obstacle: Exception | None = None  # The better reason, should the login fail.

    async def fill_in(self) -> str:
        """Returns what the site said. Some sites ask for the name first, and for the password in a second step."""
        left, said = dict(self._attempt.fields), ""
        while left:
            async with self.one_step():
                before, boxes = await self._tree(), await self._wait_for_boxes(left)
                await self._check_names(left, boxes, said)
                self._has_values, self.own_failure, self.obstacle = True, "", None
                for name, box in boxes.items():
                    await _enter(box, left.pop(name))
                await _submit([*boxes.values()][-1])
            async with self.one_step():
                await self.wait_until_quiet()
                is_asked_again = not left and await self._keeps_asking()
                after = await self._tree()
            said = login_pages.message_of(after, before)
        if self._logged_in and whole_page(after).nodes(self._logged_in):
            return ""
        if is_asked_again or self._status >= 400 or login_pages.is_refusal(after, (), None, before):
            if self.own_failure:
                raise FetchError(Cause.LOGIN, f"a request failed: {self.own_failure}")
            if self._has_sent:  # Then a request that was held back was only some tracker's.
                self.obstacle = None
            raise LoginFailed(self._attempt.quoting(said, "it asks again"))
        return self._attempt.quoting(said, "")

    async def _check_names(self, left: dict[str, str], boxes: dict[str, Locator], said: str) -> None:
        missing = [name for name in left if name not in boxes]
        if not missing or (boxes and not await self._password().count()):
            return
        if self.own_failure:
            raise FetchError(Cause.LOGIN, f"a request failed: {self.own_failure}")
        if self._has_values:
            raise LoginFailed(self._attempt.quoting(said, f"no form asked for {printable(missing[0], 64)}"))
        names = await self.page.locator("input:visible").evaluate_all("all => all.map(e => e.name || e.id || e.type)")
        has = f"it has {printable(', '.join(names), 200)}" if names else f"it has none (HTTP {self._status})"
        raise LoginFailed(f"the page has no field {printable(missing[0], 64)}; {has}")

    async def _wait_for_boxes(self, names: dict[str, str]) -> dict[str, Locator]:
        give_up_at, boxes = time.monotonic() + _PATIENCE_SECONDS, dict[str, Locator]()
        while not boxes and time.monotonic() < give_up_at:
            for name, attribute in ((name, attribute) for name in names for attribute in _NAMED_BY):
                box = self.page.locator(f":is(input, select, textarea)[{attribute}={json.dumps(name)} i]:visible").first
                if name not in boxes and await box.count():
                    boxes[name] = box
            await asyncio.sleep(LOOK_SECONDS)
        return boxes

    async def _keeps_asking(self) -> bool:
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while await self._password().count() == 1:
            if time.monotonic() > give_up_at and not self.is_requesting:
                return True
            await asyncio.sleep(LOOK_SECONDS)
        await self.wait_until_quiet()
        return await self._password().count() == 1

    def _password(self) -> Locator:
        return self.page.locator("input[type=password]:visible")

    async def _tree(self) -> LexborHTMLParser:
        return LexborHTMLParser(await self.page.evaluate(scripts.DOCUMENT, MAX_BODY_BYTES))

    async def _state(self, wait_for: str | None) -> tuple[bool, bool, object]:
        with contextlib.suppress(Error):  # It is between two pages.
            return await super()._state(wait_for)
        return False, False, None

    async def _navigate(self, route: Route) -> None:
        url, self._pages = resolve(route.request.url), self._pages + 1
        if url is None or route.request.frame.parent_frame or self._pages > LOGIN_REQUESTS or not self._allows(url):
            return await route.fulfill(status=204)
        return await self._pass_on(route, url, self._open(route.request, url))

    async def _open(self, request: Request, url: str) -> Response:
        """The browser would follow a redirect past the crawler, so it gets a page that sends it on."""
        try:
            response = await self._request(request, url, statuses=(307, 308) if request.method != "GET" else ())
        except FetchError as error:
            self.obstacle = error
            raise
        if response.location is None:
            is_the_answer = request.method != "GET" or not self._has_values  # Where a good login leads need not exist.
            self._status = response.status if is_the_answer else 200
            return response
        onward = json.dumps(resolve(response.location, url) and join(response.location, url)).replace("<", "\\u003c")
        cookies = [(name, value) for name, value in response.headers if name.lower() == b"set-cookie"]
        page = f"<script>location.replace({onward})</script>".encode()
        return dataclasses.replace(response, status=200, headers=[(b"content-type", b"text/html"), *cookies], body=page)

    async def _send(self, request: Request, url: str) -> Response:
        if not self._has_values:
            return await super()._send(request, url)
        if not self._allows(url, is_quietly=request.method == "GET"):
            raise FetchError(Cause.LOGIN, "not on the site", transient=False)
        return await self._request(request, url, statuses=(301, 302, 303, 307, 308))

    async def _request(self, request: Request, url: str, statuses: tuple[int, ...]) -> Response:
        def may_follow(target: str, status: int) -> bool:
            return status in statuses and self._allows(target)

        sent = request.method, url, request.headers, request.post_data_buffer
        response = await self._requests.send(*sent, is_script=False, may_follow=may_follow)
        self._has_sent |= request.method != "GET" and response.location is None
        return response

    def _allows(self, url: str, *, is_quietly: bool = False) -> bool:
        """Once the values are in the page, any request could carry them."""
        if not (is_allowed := self._attempt.covers(url, self.url)) and not is_quietly:
            self.obstacle = self.obstacle or LoginFailed(self._attempt.not_for(url))
        return is_allowed


async def _enter(box: Locator, value: str) -> None:
    match await box.evaluate("box => box.tagName === 'SELECT' ? 'select' : box.type"):
        case "select":
            await box.select_option(value)
        case "checkbox" | "radio":
            await box.set_checked(value.lower() not in ("", "0", "false", "no", "off"), force=True)
        case _:
            await box.fill(value)


async def _submit(last_box: Locator) -> None:
    for selector in _BUTTONS:
        if await (button := last_box.locator(selector).filter(visible=True).first).count():
            return await button.dispatch_event("click")
    return await last_box.press("Enter")
