"""Logging in, by the page's form or by a hook. Nothing of the exchange is stored but its cookies and headers."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping

from duracrawl.fetch.not_now import says_not_now
from duracrawl.markup import login_pages
from duracrawl.markup.forms import Form
from duracrawl.markup.nesting import is_nested_too_deep
from duracrawl.model.errors import LoginFailed
from duracrawl.model.responses import FetchError, Response, is_transient_status
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.network.login_attempt import LoginAttempt
from duracrawl.plugins.hooks import Hook
from duracrawl.plugins.in_worker import WorkerHooks, call
from duracrawl.plugins.pages import FetchedPage, submission, unparsed_page
from duracrawl.plugins.requests import Request, checked
from duracrawl.plugins.seams import LoginSession
from duracrawl.store.batch_files import LOGIN_REQUESTS, Manifest, UrlResult
from duracrawl.urls.normal_form import resolve, split

Send = Callable[[Request], Awaitable[Response]]


async def log_in(manifest: Manifest, hooks: WorkerHooks, send: Send, result: UrlResult) -> None:
    """Fills in `result`. With --render and no hook, that only asks for a browser."""
    with LoginAttempt(manifest, result) as attempt:
        visit = _Visit(manifest, attempt, send, result)
        if own := hooks.with_seam("log_in"):
            await visit.by_hook(own[0])
        elif not attempt.fields:
            raise LoginFailed("it needs --login-field, or a hook with a function log_in on the fetch worker")
        elif manifest.render != "never":
            result.needs_rendering = True
        else:
            await visit.by_form()


class _Visit:
    def __init__(self, manifest: Manifest, attempt: LoginAttempt, send: Send, result: UrlResult) -> None:
        self._manifest, self._send_one, self._result = manifest, send, result
        self._login = attempt
        self._requests, self._was_redirected = 0, False
        self._latest: Response

    async def by_hook(self, hook: Hook) -> None:
        loop = asyncio.get_running_loop()

        def send(wanted: Request | str) -> FetchedPage:
            request = checked(wanted) if isinstance(wanted, Request) else Request(wanted)
            page = asyncio.run_coroutine_threadsafe(self._send(request, self._result.url), loop).result()
            self._raise_if_transient(page)
            return page

        def run() -> dict[str, str]:
            headers = hook.seams["log_in"](LoginSession(self._result.url, dict(self._login.fields), send))
            if not isinstance(headers, Mapping | None):
                raise TypeError(f"it returned a {type(headers).__name__}, not a dict of headers")
            return checked(Request("", headers=headers)).headers

        self._result.login_headers = await call(hook, run, self._manifest.window_end - time.time())

    async def by_form(self) -> None:
        page, left = await self._send(Request(self._result.url), self._result.url), dict(self._login.fields)
        form = await asyncio.to_thread(login_pages.form_for, page.tree, left)
        if form is None:
            self._raise_unless_a_page(page)
        login_pages.check_names(page.tree, form, left)
        while form:
            # Some sites ask for the name first, and for the password on a page of its own.
            now = left if form.passwords else {name: value for name, value in left.items() if name in form.names}
            values = {name: value for name, value in self._login.fields.items() if name in now or name in form.names}
            left = {name: value for name, value in left.items() if name not in now}
            if form.passwords and not form.node.attributes.get("method"):  # Or the password would be in a URL.
                raise LoginFailed(self._login.not_for(None))
            request = submission(page, form, values)
            request.headers |= {"origin": split(page.url).origin, "referer": page.url}
            before, page = page, await self._send(request, page.url)
            form = await asyncio.to_thread(self._judge, before, page, left)

    def _judge(self, before: FetchedPage, page: FetchedPage, left: Mapping[str, str]) -> Form | None:
        """Returns the form that takes the fields which are left."""
        self._raise_if_transient(page)
        said = login_pages.message_of(page.tree, before.tree) if page.html else ""
        if not page.html and page.status >= 400:  # A good answer of that kind may hold a token.
            said = page.body[:1000].decode(errors="replace")
        if form := login_pages.form_for(page.tree, left):
            return form
        is_error = page.status >= 400 and not self._was_redirected  # Where a good login leads need not exist.
        if is_error or login_pages.is_refusal(page.tree, self._login.fields, self._manifest.logged_in, before.tree):
            raise LoginFailed(self._login.quoting(said, f"HTTP {page.status}" if is_error else "it asks again"))
        if left:
            raise LoginFailed(self._login.quoting(said, f"no form asked for {printable(next(iter(left)), 64)}"))
        self._result.login_message = self._login.quoting(said, "")
        return None

    def _raise_if_transient(self, page: FetchedPage) -> None:
        if is_transient_status(page.status):
            self._result.retry_after = self._latest.retry_after(time.time())
            raise FetchError(Cause.LOGIN, f"HTTP {page.status}")

    def _raise_unless_a_page(self, page: FetchedPage) -> None:
        if refusal := says_not_now(self._latest, self._manifest.no_guard):
            raise FetchError(Cause(refusal.cause), refusal.reason, transient=refusal.transient)
        self._raise_if_transient(page)
        if elsewhere := self._latest.location and resolve(self._latest.location, page.url):
            raise LoginFailed(self._login.not_for(elsewhere))
        if page.status >= 400:
            raise LoginFailed(f"HTTP {page.status}")

    async def _send(self, request: Request, source: str) -> FetchedPage:
        """Follows redirects as far as they stay on the site."""
        url, self._was_redirected = resolve(request.url, source), False
        if url is None or not (self._login.covers(url, source) and self._login.covers(url, self._result.url)):
            raise LoginFailed(self._login.not_for(url))
        while (number := self._requests + 1) <= LOGIN_REQUESTS:
            self._requests, request.url = number, url
            with contextlib.closing(await self._send_one(request)) as self._latest:
                page = await asyncio.to_thread(unparsed_page, url, self._latest)
            if is_nested_too_deep(page.html):
                raise LoginFailed("its page is nested too deep to be read")
            target = resolve(self._latest.location, url) if self._latest.location is not None else None
            is_repeated = page.status in (307, 308)
            if target is None or not self._login.covers(target, url if is_repeated else ""):
                return page
            url, self._was_redirected = target, self._was_redirected or not is_repeated
            request = request if is_repeated else Request(target)
        raise LoginFailed(f"it takes more than {LOGIN_REQUESTS} requests")
