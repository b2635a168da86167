"""A crawl's state: set by a command, or derived from its sites'."""

import dataclasses
import time

from sqlmodel import Session, col, select

from duracrawl.frontier import limits
from duracrawl.frontier.alerts import alert_where
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.errors import Conflict
from duracrawl.model.messages import FailureLine, Progress
from duracrawl.model.states import (
    ACTIVE_CRAWL_STATES,
    COUNTED_KINDS,
    ENDED_CRAWL_STATES,
    Cause,
    CrawlState,
    SiteState,
    UrlState,
    shown_site_state,
)
from duracrawl.model.wording import printable
from duracrawl.store.rows import has_waiting_seeds, site_ids_of
from duracrawl.store.tables import Crawl, Site, Url
from duracrawl.store.tally import count, counts_by_state, unfinished_beside_pages


def review_crawl(ledger: Ledger, *, has_a_running_site: bool = False) -> None:
    """Derive an active crawl's state from its sites'. So a crawl's end does not depend on its own workflow."""
    crawl = ledger.crawl
    if crawl.state not in ACTIVE_CRAWL_STATES:
        return

    if has_a_running_site or ledger.has_site(SiteState.PENDING, SiteState.RUNNING):
        crawl.state = CrawlState.RUNNING
    elif ledger.has_site(SiteState.RETRYING):
        crawl.state = CrawlState.RETRYING
    elif not has_waiting_seeds(ledger.session, crawl.id):
        _end_crawl(ledger)


def waiting_of(session: Session, crawl: Crawl) -> tuple[str, float | None]:
    """What the crawl waits for, if anything, and until when."""
    if crawl.state not in ACTIVE_CRAWL_STATES:
        return "", None
    if crawl.state == CrawlState.PENDING and (crawl.start_at or 0) > time.time():
        return "its start time", crawl.start_at
    sites, until = select(Site.reason, Site.waiting_until).where(Site.crawl_id == crawl.id), col(Site.waiting_until)
    if crawl.state == CrawlState.RETRYING:
        first_due = sites.where(until.is_not(None)).order_by(until)
    else:  # While any site is at work, another one's retry is not what the crawl waits for.
        first_due = sites.where(Site.state == SiteState.RUNNING).order_by(until.nulls_first())
    reason, due_at = session.exec(first_due.limit(1)).first() or ("", None)
    return reason, due_at


def progress_of_crawl(session: Session, crawl: Crawl, *, may_be_waiting: bool = True) -> Progress:
    progress = dataclasses.replace(_progress_of(crawl), as_of=crawl.last_event)
    return _waiting(progress, *waiting_of(session, crawl)) if may_be_waiting else progress


def progress_of_site(site: Site, crawl: Crawl) -> Progress:
    progress = _progress_of(site)
    if (state := shown_site_state(site.state, crawl.state)) != site.state:
        return dataclasses.replace(progress, state=state, note=crawl.reason)
    if site.waiting_until:
        return _waiting(dataclasses.replace(progress, note=""), site.reason, site.waiting_until)
    return progress


def _waiting(progress: Progress, reason: str, until: float | None) -> Progress:
    shown = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(until)) if until else ""
    return dataclasses.replace(progress, waiting_for=reason, waiting_until=shown)


def _progress_of(owner: Crawl | Site) -> Progress:
    failures = [FailureLine(url=url, reason=reason) for url, reason in owner.recent_failures]
    counts = counts_by_state(owner.tally)
    return Progress(state=owner.state, counts=counts, note=owner.reason, failures=failures[: counts["failed"]])


def _end_crawl(ledger: Ledger) -> None:
    crawl = ledger.crawl
    failed = next(ledger.sites(SiteState.FAILED), None)
    if failed and not any(count(site.tally, UrlState.COMPLETED) for site in ledger.sites(SiteState.COMPLETED)):
        crawl.state, crawl.reason = CrawlState.FAILED, failed.reason
    elif not count(crawl.tally, UrlState.COMPLETED):
        errors = (
            select(Url.reason)
            .where(col(Url.site_id).in_(site_ids_of(crawl.id)), Url.reason != "", Url.state != UrlState.SKIPPED)
            .order_by(col(Url.id).desc())
        )
        limit = limits.limit_reached(crawl, ledger.settings, ledger.now)
        crawl.state, crawl.reason = CrawlState.FAILED, "no page was fetched" + (f" within --{limit}" if limit else "")
        crawl.reason += "".join(f" ({error})" for error in ledger.session.exec(errors.limit(1)))
    else:
        crawl.state = CrawlState.COMPLETED
        too_deep = count(crawl.tally, UrlState.PENDING, Cause.TOO_DEEP)
        limit = limits.limit_reached(crawl, ledger.settings, ledger.now)
        if count(crawl.tally, UrlState.PENDING) > too_deep or (limit and unfinished_beside_pages(crawl.tally)):
            crawl.stopped_by = limit
        elif too_deep:
            crawl.stopped_by = Cause.TOO_DEEP
        elif any(count(crawl.tally, UrlState.SKIPPED, Cause.TOO_MANY_URLS, kind) for kind in COUNTED_KINDS):
            crawl.stopped_by = Cause.TOO_MANY_URLS
    crawl.finished_at = time.time()
    limits.stop_clock(crawl, ledger.now)


def pause(ledger: Ledger, reason: str = "") -> None:
    if ledger.crawl.state in ACTIVE_CRAWL_STATES:
        set_state(ledger, CrawlState.PAUSED, reason)


def stop_for_fault(ledger: Ledger, fault: str) -> None:
    """An error of our own keeps coming back, so trying on would only hide it."""
    crawl, reason = ledger.crawl, f"a fault in duracrawl keeps coming back ({printable(fault, 300).rstrip('.')})"
    if crawl.state in (*ACTIVE_CRAWL_STATES, CrawlState.PAUSED):
        set_state(ledger, CrawlState.PAUSED, reason)
    else:
        ledger.note(f"Its {'reparse' if crawl.is_reparsing else 'clean-up'} stopped, because {reason}.")
        crawl.is_reparsing = False


def set_state(ledger: Ledger, state: CrawlState, reason: str = "") -> None:
    crawl = ledger.crawl
    if crawl.is_reparsing:
        raise Conflict(f"Crawl {crawl.id} is being reparsed; wait for that, or stop it with `crawl cancel {crawl.id}`.")
    crawl.state, crawl.reason, crawl.stopped_by, crawl.closed = state, reason, "", False
    crawl.finished_at = time.time() if state in ENDED_CRAWL_STATES else None
    limits.stop_clock(crawl, ledger.now)
    alert_where(ledger, Site.crawl_id == crawl.id, col(Site.state).in_((SiteState.RUNNING, SiteState.RETRYING)))
    ledger.flush()
