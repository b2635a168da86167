"""Listing a site's URLs, by a crawl that keeps neither text nor responses."""

import math
import time
from collections.abc import AsyncGenerator
from itertools import chain

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.records import MappedUrl, PageFailed
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import ACTIVE_CRAWL_STATES, MAP_LABEL, CrawlState, UrlState
from duracrawl.model.status import CrawlStatus, narrow_sites
from duracrawl.model.wording import count_of
from duracrawl.results.event_feed import read_groups
from duracrawl.results.records import read_records
from duracrawl.results.site_map import unrequested_urls
from duracrawl.runtime.runs import Runs
from duracrawl.store.database import Database
from duracrawl.store.tables import Url

LABELS = {MAP_LABEL: "yes"}
_LATE_SECONDS = 20
_SITEMAPS_AFTER_SECONDS = 3  # By then a small site has answered for itself.


def settings_for_a_map(settings: CrawlSettings) -> CrawlSettings:
    """Nobody waits an hour for a map's last retry."""
    return settings.changed({"extract": "none", "keep_raw": False, "retry_delays": [1, 3], "max_attempts": None})


async def mapped_urls(database: Database, runs: Runs, crawl_id: str) -> AsyncGenerator[MappedUrl, None]:
    """Pages as they answer, and what sitemaps list without waiting for that. A URL may come twice."""
    started, last_event, last_url = time.monotonic(), 0, 0

    async def unrequested(*, only_from_sitemaps: bool) -> AsyncGenerator[MappedUrl, None]:
        nonlocal last_url
        while True:
            urls, last = await database.reading(unrequested_urls, crawl_id, last_url, only_from_sitemaps)
            if last is None:
                return
            last_url = last
            for url in urls:
                yield MappedUrl(url, has_answered=False)

    async for status in runs.follow(crawl_id, until_done=False):
        while last_event < status.last_event and (groups := await database.reading(read_groups, crawl_id, last_event)):
            for event in chain.from_iterable(groups):
                last_event = event.number
                if event.type == "page":
                    yield MappedUrl(event.data["url"], event.data["title"])
        if time.monotonic() > started + _SITEMAPS_AFTER_SECONDS:
            async for listed in unrequested(only_from_sitemaps=True):
                yield listed
        # The crawl's own clock stands still while it waits for a worker.
        if time.monotonic() > started + (status.settings.max_time or math.inf) + _LATE_SECONDS:
            break
    last_url, has_any = 0, bool(status.counts[UrlState.COMPLETED])
    async for found in unrequested(only_from_sitemaps=False):
        has_any = True
        yield found
    for state in () if has_any else (UrlState.FAILED, UrlState.RETRYING, UrlState.SKIPPED):
        if records := await database.reading(read_records, crawl_id, Url.state == state):
            raise PageFailed(records[-1][1])
    if not has_any or (status.state not in (*ACTIVE_CRAWL_STATES, CrawlState.COMPLETED, CrawlState.FAILED)):
        why = status.reason or (status.waiting_for and f"it waits for {status.waiting_for}") or "it was stopped"
        raise ServiceUnavailable(f"The map is not whole: {why.rstrip('.')}.")


def what_a_map_lacks(status: CrawlStatus, found: int) -> list[str]:
    failed = status.counts[UrlState.FAILED] + status.counts[UrlState.RETRYING]
    is_full, is_cut_short = found == status.settings.max_pages, status.queued > status.counts[UrlState.RETRYING]
    limit = status.limit or (is_cut_short and ("max-pages" if is_full else "max-time"))
    return [
        *status.notes,
        *filter(None, [status.reason]),
        *(f"It kept to {site.scope}; --scope host has the rest." for site in narrow_sites(status)),
        *([f"The map stopped at --{limit}, so the site may have more."] if limit else []),
        *([f"{count_of(failed, 'URL')} gave no page."] if failed else []),
    ]
