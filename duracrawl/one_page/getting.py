"""From a URL to its page: robots.txt, a login, redirects, and the judgements that a crawl would make."""

import asyncio
import contextlib
import dataclasses
import hashlib
import re
from datetime import UTC, datetime
from typing import Any, NoReturn

from duracrawl.frontier.verdicts import MAY, asks_to_log_in, failure_of_shell
from duracrawl.hosts import not_found
from duracrawl.hosts.robots import RobotsRules, parse_robots
from duracrawl.markup.decoding import decode_html
from duracrawl.model.environment import Config
from duracrawl.model.identity import Secrets
from duracrawl.model.parsing import STUB_CHARACTERS, ParsedPage
from duracrawl.model.records import LivePage, PageFailed, Record
from duracrawl.model.responses import MAX_BODY_BYTES
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.model.wording import printable, printable_lines
from duracrawl.one_page.robots_cache import RobotsCache
from duracrawl.one_page.visitor import PageVisitor, Turns, at_once
from duracrawl.one_page.workshop import Workshop
from duracrawl.plugins.hooks import allow_hook_file, find_hook
from duracrawl.render.find_browser import find_browser
from duracrawl.store.batch_files import Failure, ManifestEntry, UrlResult
from duracrawl.store.stored_html import html_of
from duracrawl.store.warc import read_rendered, read_response
from duracrawl.urls.logins import check_login, holds_credentials, login_url
from duracrawl.urls.normal_form import parse_seed, split
from duracrawl.urls.redirects import target_of, why_not_followed
from duracrawl.urls.roles import is_login_address

_IS_TEXT = re.compile(r"text/.+|application/(?:.+\+)?(?:json|xml|yaml|x-ndjson)")
_CONTENT = (
    "title",
    "text",
    "language",
    "published",
    "links",
    "fields",
    "items",
    "description",
    "open_graph",
    "json_ld",
)


async def get_page(
    url: str,
    settings: CrawlSettings,
    secrets: Secrets,
    workshop: Workshop,
    *,
    turns: Turns = at_once,
    robots: RobotsCache | None = None,
    only_text: bool = False,
) -> LivePage:
    """One attempt. Raises `PageFailed`. With `only_text`, what is slow and not part of the text may be left out."""
    url = parse_seed(url)
    check_login(settings, secrets, [url])
    settings = _with_hooks_allowed(settings)
    if settings.render != "never":
        await find_browser()
    visitor = PageVisitor(url, settings, secrets, workshop, turns, with_language=not only_text)
    with contextlib.closing(visitor):
        return await _Getting(url, settings, secrets, visitor, robots or RobotsCache()).run(only_text=only_text)


def _with_hooks_allowed(settings: CrawlSettings) -> CrawlSettings:
    """They run on this machine, in processes that know only the default home."""
    if not settings.hook:
        return settings
    (config := Config.from_environment()).make_home()
    settings = settings.changed({"hook": [allow_hook_file(name, config.home) for name in settings.hook]})
    for name in settings.hook:
        find_hook(name)
    return settings


def _where_it_leads(result: UrlResult) -> str | None:
    """A crawl takes a refresh or a script's redirect for a link. Here it would leave only a stub."""
    if result.location is not None or result.page is None:
        return result.location
    page = result.page
    target = result.left_for or page.refreshes_to
    is_a_stub = not page.is_more_than_a_stub if page.refreshes_to else len(page.text or "") <= STUB_CHARACTERS
    return target if target != result.url and is_a_stub else None


def _as_it_is(record: bytes) -> str:
    """JSON is UTF-8 unless its header says otherwise, whatever markup its strings hold."""
    response = read_response(record)
    is_json = response.media_type.endswith("json")
    text = decode_html(response.body, (response.header(b"content-type") or "") + ";charset=utf-8" * is_json)[0]
    return printable_lines(text, is_json=is_json).removesuffix("\n")


class _Getting:
    def __init__(
        self, url: str, settings: CrawlSettings, secrets: Secrets, visitor: PageVisitor, robots: RobotsCache
    ) -> None:
        self._url, self._settings, self._visitor, self._robots = url, settings, visitor, robots
        self._login = login_url(settings, [url])
        self._has_credentials = bool(self._login) or holds_credentials(vars(secrets))
        self._asker = hashlib.sha256(repr([settings.user_agent, settings.timeout, vars(secrets)]).encode()).hexdigest()
        self._way: not_found.HostsWay | None = None

    async def run(self, *, only_text: bool) -> LivePage:
        if self._login:
            result = await self._visitor.request(ManifestEntry(url_id=0, url=self._login, kind=UrlKind.LOGIN))
            if result.failure:
                self._fail(self._url, result.failure.cause, f"cannot log in at {self._login}: {result.failure.reason}")
        result = await self._follow_redirects()
        read, page = self._visitor.reader(), result.page or ParsedPage()
        assert result.stored
        await self._judge_page(result, page)
        stored, notes = result.stored, [f"Text may be missing: {page.problem}."] if page.problem else []
        if _IS_TEXT.fullmatch(result.content_type or "") and not stored.is_html and stored.size <= MAX_BODY_BYTES:
            text = await asyncio.to_thread(lambda: _as_it_is(read(stored.offset, stored.length)))
            page = dataclasses.replace(page, text=text, text_hash=stored.body_hash)
        elif not (stored.is_html or stored.is_document):
            notes.append(f"No text is taken from {result.content_type or 'this kind of file'}.")
        if result.url != self._url and is_login_address(result.url, seen_from=self._url):
            notes.append(f"It redirects to {result.url}, which looks like a login page.")
        html = None
        if stored.is_html and not only_text:
            place = result.rendered or (stored.offset, stored.length)
            html = await asyncio.to_thread(lambda: html_of(read(*place), is_rendered=bool(result.rendered)))
        return LivePage(
            **self._facts(result.url, result),
            **{name: getattr(page, name) for name in _CONTENT},
            state=UrlState.COMPLETED,
            cause=None,
            reason=None,
            hash=page.hash or stored.body_hash,
            noindex="noindex" in (*page.directives, *stored.directives),
            canonical=page.canonical or stored.canonical,
            html=html,
            screenshot=read_rendered(read(*result.screenshot)) if result.screenshot else None,
            notes=notes + self._unmatched(page, has_clicked=result.has_clicked),
        )

    async def _follow_redirects(self) -> UrlResult:
        url, seen = self._url, list[str]()
        while True:
            if not await self._is_allowed(url):
                reason = f"forbidden by {split(url).origin}/robots.txt; on a site of your own, use --ignore-robots"
                self._fail(url, Cause.ROBOTS, reason, state=UrlState.SKIPPED)
            result = await self._request(url, was_sent_here=bool(seen))
            self._judge_answer(result)
            if (location := _where_it_leads(result)) is None:
                return result
            if target := target_of(location, url, has_routes=self._settings.render != "never"):
                await self._judge_redirect(result, target, was_sent_here=bool(seen))
            # The way round may have set a cookie that it asks for.
            is_loop = [*seen, url].count(target or "") > self._visitor.has_cookies
            if problem := why_not_followed(location, target, hops=len(seen), is_loop=is_loop):
                self._fail(url, Cause.BAD_REDIRECT, problem, result)
            assert target
            seen.append(url)
            url = target

    async def _request(self, url: str, *, was_sent_here: bool = False) -> UrlResult:
        entry = ManifestEntry(url_id=0, url=url, is_seed=True, was_sent_here=was_sent_here)
        return await self._visitor.request(entry, (await self._rules(url)).crawl_delay)

    async def _is_allowed(self, url: str) -> bool:
        return (await self._rules(url)).allows(url)

    async def _rules(self, url: str) -> RobotsRules:
        if self._settings.ignore_robots:
            return parse_robots("", None)
        entry = ManifestEntry(url_id=0, url=f"{split(url).origin}/robots.txt", kind=UrlKind.ROBOTS)
        result = await self._robots.answer(f"{entry.url} {self._asker}", lambda: self._visitor.request(entry))
        if (failure := result.failure) and result.status is None:  # The page would meet the same.
            self._fail(url, failure.cause, failure.reason)
        if failure:
            self._fail(url, Cause.ROBOTS_UNREADABLE, f"its robots.txt cannot be read: {failure.reason}")
        return parse_robots(result.robots_text or "", self._settings.user_agent)

    def _judge_answer(self, result: UrlResult) -> None:
        if failure := result.failure or failure_of_shell(self._settings, result.page):
            self._refuse(result, failure)
        sign = asks_to_log_in(result, None if self._login == self._url else self._login)
        if sign and not sign.startswith(MAY) and self._has_credentials and "logins" not in self._settings.no_guard:
            self._fail(result.url, Cause.LOGIN, f"it asks to log in: {sign}", result)
        if result.page and result.page.hook_error:
            self._fail(result.url, Cause.HOOK, result.page.hook_error, result)

    async def _judge_redirect(self, result: UrlResult, target: str, *, was_sent_here: bool) -> None:
        if not_found.is_doubtful_redirect(result.url, target, was_sent_here=was_sent_here):
            way = await self._way_of_saying_not_found(result.url, is_near=True)
            if way.leads_to(target):
                self._refuse(result, not_found.soft_404(not_found.why_led_nowhere(target)))

    async def _judge_page(self, result: UrlResult, page: ParsedPage) -> None:
        gist = vars(page.gist) if page.gist else {}
        if not_found.is_doubtful_page(result.url, gist, was_sent_here=result.url != self._url) and not result.is_kept:
            way = await self._way_of_saying_not_found(result.url, is_near=not_found.is_only_a_message(gist))
            if reason := not_found.why_not_found(way, result.url, gist, None, page.links):
                self._refuse(result, not_found.soft_404(reason))

    async def _way_of_saying_not_found(self, url: str, *, is_near: bool) -> not_found.HostsWay:
        absent = not_found.address_like(url, [], is_near=is_near)
        if self._way is None and not_found.GUARD not in self._settings.no_guard and await self._is_allowed(absent):
            self._way = not_found.HostsWay(**not_found.read_answer(await self._request(absent)))
        return self._way or not_found.HostsWay()

    def _unmatched(self, page: ParsedPage, *, has_clicked: bool) -> list[str]:
        settings, rows = self._settings, page.items if self._settings.item else [page.fields]
        flags = ["--content"] * page.is_unmatched + ["--item"] * (not rows)
        flags += ["--click"] if settings.click and not has_clicked else []
        flags += [
            f"--field {name}"
            for name in settings.field_names
            if rows and all(row.get(name) in (None, []) for row in rows)
        ]
        return [f"{flag} matched nothing." for flag in flags]

    def _refuse(self, result: UrlResult, failure: Failure) -> NoReturn:
        state = UrlState.SKIPPED if failure.cause == Cause.SKIPPED_BY_HOOK else UrlState.FAILED
        self._fail(result.url, failure.cause, failure.reason, result, state)

    def _fail(
        self, url: str, cause: str, reason: str, result: UrlResult | None = None, state: UrlState = UrlState.FAILED
    ) -> NoReturn:
        raise PageFailed(Record(**self._facts(url, result), state=state, cause=cause, reason=printable(reason, 600)))

    def _facts(self, url: str, result: UrlResult | None) -> dict[str, Any]:
        return {
            "url": url,
            "linked_as": None if url == self._url else self._url,
            "status": result and result.status,
            "content_type": (result and result.content_type) or None,
            "started_at": result and datetime.fromtimestamp(result.started_at, UTC),
            "fetched_at": result and datetime.fromtimestamp(result.finished_at, UTC),
            "attempts": int(result is not None),
            "depth": 0,
            "found_on": None,
            "retry_at": None,
        }
