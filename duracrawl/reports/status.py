"""How a crawl stands. Nothing here counts rows, so it takes no longer for a large crawl."""

import time
from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from duracrawl.frontier import limits
from duracrawl.frontier.politeness import current_pace
from duracrawl.reports.times import as_datetime
from duracrawl.settings import CrawlSettings
from duracrawl.states import ACTIVE_CRAWL_STATES, Cause, CrawlState, SiteState, UrlState
from duracrawl.store.tables import Crawl, Site
from duracrawl.store.tally import commonest_causes, count, counts_by_state
from duracrawl.web.scope import describe_scope

SITES_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class SiteStatus:
    site: str
    state: SiteState
    counts: dict[str, int]
    scope: str
    delay: float
    concurrency: int
    reason: str  # What it waits for, or why it failed.


@dataclass(frozen=True, kw_only=True)
class CrawlStatus:
    id: str
    state: CrawlState
    counts: dict[str, int]  # One key per URL state.
    queued: int  # URLs still to be fetched: pending within --max-depth, in progress or retrying.
    reason: str  # Why it is paused, failed or interrupted.
    limit: str | None  # The limit that ended it with URLs still pending.
    waiting_for: str | None
    waiting_until: datetime | None
    failed_by_cause: dict[str, int]
    skipped_by_cause: dict[str, int]
    seeds: list[str]  # The first ten.
    sites: list[SiteStatus]  # The first twenty, failed ones first.
    notes: list[str]
    settings: CrawlSettings
    created_at: datetime
    updated_at: datetime
    finished_at: datetime | None
    elapsed: float  # Seconds spent crawling.
    ui_url: str | None = None


def read_status(session: Session, crawl: Crawl, *, is_clock_running: bool) -> CrawlStatus:
    settings, counts = CrawlSettings().changed(crawl.settings), counts_by_state(crawl.tally)
    of_crawl = select(Site).where(Site.crawl_id == crawl.id)
    sites = session.exec(of_crawl.order_by(col(Site.state) != SiteState.FAILED, col(Site.id)).limit(SITES_LISTED)).all()
    waiting = None
    if crawl.state in ACTIVE_CRAWL_STATES:
        # While any site is at work, another one's retry is not what the crawl waits for.
        state = SiteState.RETRYING if crawl.state == CrawlState.RETRYING else SiteState.RUNNING
        first_due = of_crawl.where(Site.state == state).order_by(col(Site.waiting_until).nulls_first())
        waiting = session.exec(first_due.limit(1)).first()
    too_deep = count(crawl.tally, UrlState.PENDING, Cause.TOO_DEEP)
    return CrawlStatus(
        id=crawl.id,
        state=CrawlState(crawl.state),
        counts=counts,
        queued=counts["pending"] - too_deep + counts["in_progress"] + counts["retrying"],
        reason=crawl.reason,
        limit=crawl.stopped_by or None,
        waiting_for=(waiting.reason or None) if waiting else None,
        waiting_until=as_datetime(waiting.waiting_until) if waiting else None,
        failed_by_cause=commonest_causes(crawl.tally, UrlState.FAILED),
        skipped_by_cause=commonest_causes(crawl.tally, UrlState.SKIPPED),
        seeds=crawl.seeds,
        sites=[_site_status(session, site, settings) for site in sites],
        notes=crawl.notes,
        settings=settings,
        created_at=as_datetime(crawl.created_at),
        updated_at=as_datetime(crawl.updated_at),
        finished_at=as_datetime(crawl.finished_at),
        elapsed=round(limits.elapsed(crawl, time.time() if is_clock_running else 0), 2),
    )


def _site_status(session: Session, site: Site, settings: CrawlSettings) -> SiteStatus:
    pace = current_pace(session, site.key, settings, site.crawl_delay)
    return SiteStatus(
        site=site.key,
        state=SiteState(site.state),
        counts=counts_by_state(site.tally),
        scope=describe_scope(site.key, site.folders, settings.scope),
        delay=pace.delay,
        concurrency=pace.concurrency,
        reason=site.reason,
    )
