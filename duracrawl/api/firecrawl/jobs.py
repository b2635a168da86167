"""A crawl or a batch as Firecrawl's clients expect it. What they asked for is kept in the crawl's labels."""

import asyncio
import dataclasses
from collections.abc import Sequence
from typing import Any

from duracrawl.api.callers import after_redirects
from duracrawl.api.firecrawl.documents import FROM_HTML, as_document, is_a_similar_url
from duracrawl.client import Client
from duracrawl.model.records import Record
from duracrawl.model.states import ENDED_CRAWL_STATES, Cause, CrawlState, UrlState
from duracrawl.model.status import CrawlStatus
from duracrawl.model.wording import count_of

_FORMATS, _SIMILAR, _HEADERS = "firecrawl.formats", "firecrawl.drop-similar-urls", "firecrawl.has-headers"
_DOCUMENTS_AT_ONCE = 100
_WITH_HTML_AT_ONCE = 20
_MOST_LISTED = 10_000
_STATES = {CrawlState.COMPLETED: "completed", CrawlState.FAILED: "failed", CrawlState.CANCELLED: "cancelled"}


def labels_of_a_job(
    formats: Sequence[str], *, drops_similar_urls: bool = False, has_headers: bool = False
) -> dict[str, str]:
    marks = {_SIMILAR: drops_similar_urls, _HEADERS: has_headers}
    return {_FORMATS: ",".join(formats), **{name: "yes" for name, is_so in marks.items() if is_so}}


def is_a_job(status: CrawlStatus) -> bool:
    return _FORMATS in status.labels


def has_headers(status: CrawlStatus) -> bool:
    return _HEADERS in status.labels


def formats_of(status: CrawlStatus) -> list[str]:
    return status.labels.get(_FORMATS, "markdown").split(",")


def progress_of(status: CrawlStatus) -> dict[str, Any]:
    completed, has_ended = status.counts[UrlState.COMPLETED], status.state in ENDED_CRAWL_STATES
    total = completed if has_ended else min(completed + status.queued, status.settings.max_pages or 10**12)
    warnings = [f"It has stopped: {status.reason.rstrip('.')}."] if status.reason else []
    if failed := status.counts[UrlState.FAILED]:
        warnings.append(f"{count_of(failed, 'URL')} failed; see this job's errors.")
    if status.limit:
        warnings.append(f"It stopped at its limit ({status.limit}), so the site may have more pages.")
    return {
        # No client would ever stop polling for a crawl that has paused itself.
        "status": "failed"
        if status.state == CrawlState.PAUSED and status.reason
        else _STATES.get(status.state, "scraping"),
        "total": total,
        "completed": completed,
        "creditsUsed": 0,
        "warning": " ".join(warnings + status.notes) or None,
    }


async def documents_after(client: Client, status: CrawlStatus, after: int) -> tuple[list[dict[str, Any]], int | None]:
    """With the `after` for those that follow."""
    formats = formats_of(status)
    needs_html = bool(FROM_HTML.intersection(formats))
    limit = _WITH_HTML_AT_ONCE if needs_html else _DOCUMENTS_AT_ONCE
    is_batch = status.settings.scope == "page"
    listing = await client.listing(status.id, state=None if is_batch else UrlState.COMPLETED, after=after, limit=limit)
    documents = []
    for listed in listing.records:
        record = await _page_of_a_seed(client, status.id, listed) if is_batch else listed
        if record and not (_SIMILAR in status.labels and is_a_similar_url(record)):
            html = await client.html(status.id, record.url) if needs_html else None
            documents.append(await asyncio.to_thread(as_document, record, html, formats, status.settings))
    return documents, listing.next


async def _page_of_a_seed(client: Client, crawl_id: str, seed: Record) -> Record | None:
    """Each URL of a batch gets a document, also where several lead to one page."""
    if seed.found_on or seed.linked_as:
        return None
    record = await after_redirects(client, crawl_id, seed)
    return dataclasses.replace(record, linked_as=seed.url) if record.state == UrlState.COMPLETED else None


async def errors_of(client: Client, crawl_id: str) -> dict[str, Any]:
    errors, blocked = [], list[str]()
    async for record in client.failed(crawl_id):
        url, code = record.linked_as or record.url, record.cause
        errors.append(
            {"id": record.url, "url": url, "code": code, "error": record.reason, "timestamp": record.fetched_at}
        )
        if len(errors) == _MOST_LISTED:
            break
    wanted = min((await client.status(crawl_id)).skipped_by_cause.get(Cause.ROBOTS, 0), _MOST_LISTED)
    after: int | None = 0
    while len(blocked) < wanted and after is not None:
        listing = await client.listing(crawl_id, state=UrlState.SKIPPED, after=after, limit=1000)
        blocked += [record.url for record in listing.records if record.cause == Cause.ROBOTS]
        after = listing.next
    return {"errors": errors, "robotsBlocked": blocked}
