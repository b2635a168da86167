"""Committing what became of a batch: pages, failures, redirects and new links."""

import hashlib
from typing import Any

from sqlalchemy import insert
from sqlmodel import col

from duracrawl.content.jobs import ParsedPage
from duracrawl.frontier import outage
from duracrawl.frontier.admission import Offer, offer, redirect_offer, settle
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.retry import POISON_AFTER_CRASHES, retry_delay
from duracrawl.states import Cause, UrlKind, UrlState
from duracrawl.store.batch_files import Failure, Results, UrlResult
from duracrawl.store.rows import find_url, load_urls, urls_where
from duracrawl.store.tables import Batch, FailedAttempt, Page, RobotsFile, Site, Url
from duracrawl.web.robots import parse_robots
from duracrawl.web.urls import MAX_URL_LENGTH, resolve, split
from duracrawl.wording import printable

MAX_REDIRECTS = 20  # As in the Fetch Standard.


def hand_back(ledger: Ledger, batch: Batch, *, crashed: bool) -> None:
    """The batch came to nothing through a fault of ours, which costs no URL an attempt."""
    for row in load_urls(ledger.session, batch.url_ids):
        row.crashes += crashed
        if row.crashes >= POISON_AFTER_CRASHES:
            ledger.move(row, UrlState.FAILED, Cause.POISON, "its worker died every time, even with this URL alone")
        else:
            settle(ledger, row)


def commit_results(ledger: Ledger, site: Site, batch: Batch, results: Results) -> None:
    rows = {row.id: row for row in load_urls(ledger.session, batch.url_ids)}
    pages: list[dict[str, Any]] = []
    offers: list[Offer] = []
    for result in results.urls:
        row = rows.pop(result.url_id)
        row.attempts += 1
        row.crashes = 0
        row.started_at, row.finished_at = result.started_at, result.finished_at
        row.status, row.content_type = result.status, result.content_type or None
        if row.kind == UrlKind.PROBE:
            _commit_probe(ledger, site, row, result)
            continue
        if result.failure:
            _commit_failure(ledger, site, row, result, result.failure)
        elif result.location is not None:
            offers += _commit_redirect(ledger, site, row, result)
        elif result.robots_text is not None:
            _commit_robots(ledger, site, row, result.robots_text)
        else:
            ledger.move(row, UrlState.COMPLETED, reason="")
            pages.append(_page_values(result, results))
            offers += (Offer(link, row.depth + 1, row) for link in pages[-1]["links"])
        if not (result.failure and result.failure.transient):
            outage.note_answer(site, row)
        elif row.kind == UrlKind.PAGE:
            outage.note_failure(ledger, site, row, result.failure)
    for unrequested in rows.values():
        settle(ledger, unrequested)
    if pages:
        ledger.session.connection().execute(insert(Page), pages)
    offer(ledger, offers)


def _page_values(result: UrlResult, results: Results) -> dict[str, Any]:
    stored, page = result.stored, result.page or ParsedPage()
    assert stored
    return {
        **vars(page),
        "url_id": result.url_id,
        "hash": hashlib.sha256(page.text.encode()).hexdigest() if page.text else stored.body_hash,
        "segment": results.warc,
        "segment_offset": stored.offset,
        "segment_length": stored.length,
        "etag": stored.etag,
        "last_modified": stored.last_modified,
    }


def _commit_failure(ledger: Ledger, site: Site, row: Url, result: UrlResult, failure: Failure) -> None:
    times: dict[str, Any] = {"started_at": result.started_at, "finished_at": result.finished_at}
    ledger.session.add(FailedAttempt(url_id=row.id, status=result.status, reason=failure.reason, **times))
    is_first_contact = row.kind == UrlKind.ROBOTS and not site.has_answered
    site.has_answered = site.has_answered or result.status is not None
    delay = retry_delay(failure, result.status, row.attempts, ledger.settings, is_first_contact=is_first_contact)
    ledger.move(row, UrlState.FAILED if delay is None else UrlState.RETRYING, failure.cause, failure.reason)
    if delay is not None:
        row.retry_at = ledger.now + max(delay, result.retry_after)


def _commit_probe(ledger: Ledger, site: Site, probe: Url, result: UrlResult) -> None:
    if result.failure and result.failure.transient:
        _commit_failure(ledger, site, probe, result, result.failure)
        outage.confirm_outage(ledger, site, probe)
    else:
        ledger.move(probe, UrlState.COMPLETED)
        outage.end_outage(site, was_down=probe.attempts > 1)


def _commit_robots(ledger: Ledger, site: Site, row: Url, text: str) -> None:
    ledger.move(row, UrlState.COMPLETED, reason="")
    ledger.session.merge(RobotsFile(site_id=site.id, origin=split(row.url).origin, text=text, fetched_at=ledger.now))
    site.has_answered = True
    site.crawl_delay = max(site.crawl_delay, parse_robots(text).crawl_delay)
    on_its_origin = col(Url.url).startswith(split(row.url).origin + "/", autoescape=True)
    for waiting in urls_where(ledger.session, *awaiting_robots(site), on_its_origin):
        settle(ledger, waiting)


def awaiting_robots(site: Site) -> tuple[Any, ...]:
    return Url.site_id == site.id, Url.state == UrlState.PENDING, Url.cause == Cause.AWAITING_ROBOTS


def _commit_redirect(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> list[Offer]:
    target = resolve(result.location or "", row.url)
    if target is None or len(target) > MAX_URL_LENGTH:
        problem = f"redirects to {printable(result.location or '', 200)}, which cannot be fetched"
    elif row.hops >= MAX_REDIRECTS:
        problem = f"more than {MAX_REDIRECTS} redirects in a row"
    elif _leads_back(ledger, target, row):
        problem = f"redirects in a loop, back to {printable(target, 200)}"
    else:
        row.redirects_to = target
        ledger.move(row, UrlState.SKIPPED, Cause.REDIRECT, f"redirects to {target}")
        return [redirect_offer(ledger, row)]
    _commit_failure(ledger, site, row, result, Failure(cause=Cause.BAD_REDIRECT, reason=problem, transient=False))
    return []


def _leads_back(ledger: Ledger, target: str, start: Url) -> bool:
    for _ in range(MAX_REDIRECTS):
        if target == start.url:
            return True
        row = find_url(ledger.session, ledger.crawl.id, target)
        if row is None or row.redirects_to is None:
            break
        target = row.redirects_to
    return False
