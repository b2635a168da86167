"""The requests that are made for one page, each as a batch of its own."""

import asyncio
import contextlib
import dataclasses
import io
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from duracrawl.hosts.robots import MAX_ROBOTS_REDIRECTS
from duracrawl.model.cookies import merge_cookies
from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.identity import Identity, Secrets
from duracrawl.model.messages import BatchOutput, LeasedBatch
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import UrlKind
from duracrawl.one_page.workshop import Workshop
from duracrawl.store.batch_files import (
    LOGIN_REQUESTS,
    Login,
    Manifest,
    ManifestEntry,
    Results,
    UrlResult,
    encode_batch_file,
    manifest_choices,
    read_batch_file,
)
from duracrawl.store.segments import new_segment_key
from duracrawl.urls.normal_form import split
from duracrawl.urls.scope import site_key
from duracrawl.urls.seed_cookies import cookies_for

# Fetches inside a window: its start, its end, and the delay between requests.
Fetch = Callable[[float, float, float], Awaitable[BatchOutput]]
# Runs a fetch when it is its host's turn. It gets the host, the Crawl-delay, and how many requests there may be.
Turns = Callable[[str, CrawlSettings, float, int, Fetch], Awaitable[BatchOutput]]


async def at_once(_host: str, settings: CrawlSettings, _delay: float, requests: int, fetch: Fetch) -> BatchOutput:
    """One request after the other, as a browser would make them."""
    return await fetch(time.time(), time.time() + requests * settings.timeout + 60, 0)


class PageVisitor:
    """Gives the URL that was asked for the trust of a seed, and keeps the cookies that it is given on the way."""

    def __init__(
        self, url: str, settings: CrawlSettings, given: Secrets, workshop: Workshop, turns: Turns, **choices: Any
    ) -> None:
        self._seed, self._settings, self._given = split(url), settings, given
        self._workshop, self._turns, self._choices = workshop, turns, manifest_choices(settings) | choices
        own = [mine for cookie in given.cookies for mine in cookies_for(self._seed, cookie)]
        self._cookies = {site_key(url, settings.scope): own}  # By site.
        self._headers, self._may_be_private = dict(given.headers), True
        self._folder, self._warc = secrets.token_hex(8), ""

    @property
    def has_cookies(self) -> bool:
        return any(self._cookies.values())

    async def request(self, entry: ManifestEntry, crawl_delay: float = 0) -> UrlResult:
        settings, segments = self._settings, self._workshop.segments
        site = site_key(entry.url, settings.scope)
        cookies = self._cookies.setdefault(site, [])
        # A folder for each site, since it has the browser's session.
        key = new_segment_key(f"{self._folder}/{[*self._cookies].index(site)}", "manifest.json")
        batch = LeasedBatch(id=0, manifest=key, label="", seconds=settings.timeout)

        async def fetch(start: float, end: float, delay: float) -> BatchOutput:
            segments.write(key, io.BytesIO(encode_batch_file(self._manifest(entry, start, end, delay))))
            return await self._workshop.fetch(batch)

        requests = {UrlKind.LOGIN: LOGIN_REQUESTS, UrlKind.ROBOTS: MAX_ROBOTS_REDIRECTS + 1}.get(entry.kind, 1)
        fetched = await self._turns(split(entry.url).host_key, settings, crawl_delay, requests, fetch)
        output = await self._workshop.finish(batch, fetched)
        results = await asyncio.to_thread(read_batch_file, segments, output.results or "", Results)
        if not results.urls:
            raise ServiceUnavailable("This machine was too busy to make the request in time; try again.")
        self._cookies[site] = merge_cookies(cookies, results.fetched_cookies + results.cookies)
        self._headers |= results.urls[0].login_headers
        self._may_be_private &= not results.seed_is_public
        self._warc = results.warc or ""
        return results.urls[0]

    def reader(self) -> Callable[[int, int], bytes]:
        """Reads records of the latest request."""
        warc = self._warc
        return lambda offset, length: self._workshop.segments.read(warc, offset, length)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._workshop.segments.delete(list(self._workshop.segments.keys(self._folder)))
            self._workshop.segments.tidy(self._folder)

    def _manifest(self, entry: ManifestEntry, start: float, end: float, delay: float) -> Manifest:
        settings, parts, site = self._settings, split(entry.url), site_key(entry.url, self._settings.scope)
        identity = Identity.toward(
            parts.host_key,
            dataclasses.replace(self._given, headers=self._headers, cookies=self._cookies[site]),
            settings.user_agent,
            seed_origins=[self._seed.origin] if parts.host_key == self._seed.host_key else [],
            private_hosts=[parts.host] if self._may_be_private and parts.host == self._seed.host else [],
        )
        login = Login(fields=self._given.login_fields, site=site, scope=settings.scope)
        return Manifest(
            entries=[entry],
            identity=identity,
            window_start=start,
            window_end=end,
            delay=delay,
            login=login if entry.kind == UrlKind.LOGIN else None,
            **self._choices,
        )
