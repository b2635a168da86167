"""Deciding whether a site is working, waiting or done."""

import time
from itertools import chain

from sqlalchemy import bindparam
from sqlmodel import col, select

from duracrawl.checkpoint.robots_files import awaiting_robots
from duracrawl.frontier import limits
from duracrawl.frontier.admission import readmit
from duracrawl.frontier.ledger import Ledger, queued
from duracrawl.hosts.leases import Wait
from duracrawl.model.states import Cause, SiteState, UrlKind, UrlState
from duracrawl.model.wording import count_of, printable
from duracrawl.store.queries import Query
from duracrawl.store.rows import any_url, find_url, load_urls, urls_where
from duracrawl.store.tables import Site, Url
from duracrawl.store.tally import count, pending_beside_pages
from duracrawl.urls.normal_form import split

_NEXT_RETRY = Query(
    select(Url.id)
    .where(Url.site_id == bindparam("site"), col(Url.retry_at).is_not(None))
    .order_by(col(Url.retry_at))
    .limit(1)
)


def review_site(ledger: Ledger, site: Site, waits: list[Wait], *, is_busy: bool) -> float | None:
    """Set the state of a site in an active crawl. Returns the seconds until time alone gives it something to do."""
    session = ledger.session
    site.state, site.reason, site.waiting_until = SiteState.RUNNING, "", None
    if limits.must_stop(ledger.crawl, ledger.settings, ledger.now, site):
        if not is_busy:
            _end_at_limit(ledger, site)
        return None

    probe = session.get(Url, site.probe_id) if site.probe_id else None
    next_retry = probe or next(load_urls(session, _NEXT_RETRY(session, site=site.id).scalars()), None)
    retry_at = next_retry.retry_at if next_retry else None
    timed_waits = sorted((wait.until, wait.reason) for wait in waits if wait.until is not None)
    timers = [until - time.time() for until, _ in timed_waits]
    if retry_at is not None and not (is_busy and retry_at <= ledger.now):
        timers.append(retry_at - ledger.now)
    if is_busy:
        return max(min(timers), 0) if timers else None

    if probe and probe.state == UrlState.FAILED:
        went_down = (
            ""
            if probe.cause == Cause.LOGIN or probe.kind == UrlKind.LOGIN
            else f"{site.key} went down and did not come back: "
        )
        _end(ledger, site, SiteState.FAILED, went_down + probe.reason)
        return None
    if not (probe and retry_at) and _has_something_to_do(ledger, site):
        if timed_waits:
            site.waiting_until, site.reason = timed_waits[0]
    elif next_retry and retry_at:
        site.state, site.waiting_until = SiteState.RETRYING, retry_at
        site.reason = _describe_retry(site, next_retry)
    else:
        _end_with_nothing_left(ledger, site)
        return None
    return max(min([*(timers or [0]), limits.seconds_left(ledger.crawl, ledger.settings, ledger.now)]), 0)


def _has_something_to_do(ledger: Ledger, site: Site) -> bool:
    """The next checkpoint looks into the URLs that are held."""
    if pending_beside_pages(site.tally) or pending_beside_pages(site.tally, Cause.AWAITING_PAGE):
        return True
    if not limits.limit_reached(ledger.crawl, ledger.settings, ledger.now):
        holds_logins = count(site.tally, UrlState.PENDING, Cause.AWAITING_LOGIN) > 0
        return holds_logins or any_url(ledger.session, *queued(site))
    return any_url(ledger.session, *queued(site), col(Url.kind).not_in(limits.HELD_BY_MAX_PAGES))


def _describe_retry(site: Site, row: Url) -> str:
    if row.kind == UrlKind.LOGIN:
        return f"a retry of the login ({row.reason})"
    if row.kind in (UrlKind.PROBE, UrlKind.SESSION, UrlKind.ABSENT):
        return f"{site.key} to come back ({row.reason})"
    if row.kind == UrlKind.ROBOTS:
        return f"a retry of {row.url}, without which nothing there may be fetched ({row.reason})"
    if row.kind == UrlKind.SITEMAP:
        return f"a retry of the sitemap {printable(row.url, 200)} ({row.reason})"
    retrying = count_of(count(site.tally, UrlState.RETRYING, kind=row.kind), "URL")
    return f"the retry of {retrying}, first {printable(row.url, 200)} ({row.reason})"


def _end(ledger: Ledger, site: Site, state: SiteState, reason: str = "") -> None:
    ledger.flush()
    site.state, site.reason = state, reason
    ledger.queue(site.id).clear(site.id)


def _end_at_limit(ledger: Ledger, site: Site) -> None:
    for row in urls_where(ledger.session, Url.site_id == site.id, Url.state == UrlState.RETRYING):
        readmit(ledger, row)
    _end(ledger, site, SiteState.COMPLETED)


def _end_with_nothing_left(ledger: Ledger, site: Site) -> None:
    has_pages = site.is_outside or count(site.tally, UrlState.COMPLETED) > 0
    # Any URL that still awaits a robots.txt awaits one that could not be read, which forbids it (RFC 9309, 2.3.1.4).
    pages, others = Url.kind == UrlKind.PAGE, Url.kind != UrlKind.PAGE
    for row in chain(*(urls_where(ledger.session, *awaiting_robots(site), kind) for kind in (others, pages))):
        robots = find_url(ledger.session, ledger.crawl.id, f"{split(row.url).origin}/robots.txt", UrlKind.ROBOTS)
        assert robots
        reason = robots.reason if robots.status is None else f"{robots.url} cannot be read ({robots.reason})"
        if not has_pages and row.kind == UrlKind.PAGE:
            _end(ledger, site, SiteState.FAILED, reason)
            return
        # For an audit, that is the finding.
        is_unreachable = row.kind != UrlKind.PAGE and robots.status is None and not robots.redirects_to
        ledger.move(row, UrlState.FAILED, robots.cause if is_unreachable else Cause.ROBOTS_UNREADABLE, reason)
    seeds = select(Url).where(
        Url.site_id == site.id,
        Url.is_seed,
        Url.kind == UrlKind.PAGE,
        col(Url.cause).not_in((Cause.REDIRECT, Cause.SITEMAP)),
    )
    if not has_pages and (seed := ledger.session.exec(seeds.order_by(col(Url.id)).limit(1)).first()):
        fate = "gave no page" if seed.status and seed.status < 300 else "was not fetched"
        _end(ledger, site, SiteState.FAILED, f"{printable(seed.url, 200)} {fate}: {seed.reason}")
    else:
        _end(ledger, site, SiteState.COMPLETED)
