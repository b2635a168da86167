"""How a crawl stands. Nothing here counts URLs, so it takes no longer for a large crawl."""

import time
from collections.abc import Sequence

from sqlalchemy import func, true
from sqlmodel import Session, col, select

from duracrawl.frontier import limits, speed
from duracrawl.frontier.crawl_state import waiting_of
from duracrawl.frontier.match_counts import never_matched
from duracrawl.hosts.pace import current_pace
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import Cause, CrawlState, SiteState, UrlKind, UrlState, shown_site_state
from duracrawl.model.status import CrawlStatus, SiteStatus
from duracrawl.results.times import as_datetime
from duracrawl.store.tables import Crawl, Delivery, Host, Page, Site
from duracrawl.store.tally import commonest_causes, counts_by_state, still_to_fetch
from duracrawl.urls.scope import describe_scope

__all__ = ["HAS_PAGES", "SITES_LISTED", "CrawlStatus", "SiteStatus", "read_status", "site_statuses"]

SITES_LISTED = 20
HAS_PAGES = ~col(Site.is_outside)
_LISTING_ORDER = (SiteState.FAILED, SiteState.RUNNING, SiteState.RETRYING, SiteState.PENDING, SiteState.COMPLETED)


def read_status(session: Session, crawl: Crawl, *, is_clock_running: bool) -> CrawlStatus:
    settings, counts = crawl.crawl_settings, counts_by_state(crawl.tally)
    of_crawl = select(Site).where(Site.crawl_id == crawl.id)
    by_state = select(Site.state, func.count()).where(Site.crawl_id == crawl.id, HAS_PAGES).group_by(Site.state)
    stored_counts, site_counts = dict(session.exec(by_state).all()), {state.value: 0 for state in SiteState}
    for stored, number in stored_counts.items():
        site_counts[shown_site_state(stored, crawl.state)] += number
    sites: list[Site] = []
    for state in _LISTING_ORDER:
        if state in stored_counts and len(sites) < SITES_LISTED:
            in_state = of_crawl.where(Site.state == state, HAS_PAGES).order_by(col(Site.place), col(Site.id))
            sites += session.exec(in_state.limit(SITES_LISTED - len(sites)))
    sites.sort(key=lambda site: (site.state != SiteState.FAILED, site.id))
    waiting_for, waiting_until = waiting_of(session, crawl)
    now = time.time() if is_clock_running else 0
    return CrawlStatus(
        id=crawl.id,
        state=CrawlState(crawl.state),
        counts=counts,
        queued=still_to_fetch(crawl.tally),
        reason=crawl.reason,
        limit=crawl.stopped_by or None,
        waiting_for=waiting_for or None,
        waiting_until=as_datetime(waiting_until),
        **{name: getattr(crawl, name) for name in ("labels", "since", "unchanged", "schedule", "last_event")},
        unmatched=_unmatched(session, crawl) if settings.content else 0,
        items=crawl.matches.get("items", 0),
        resources=counts_by_state(crawl.tally, UrlKind.RESOURCE) if settings.resources else {},
        missing_resources=_missing_resources(crawl),
        checks=counts_by_state(crawl.tally, UrlKind.CHECK) if settings.check_links else {},
        never_matched=never_matched(crawl) if counts["completed"] and not crawl.is_reparsing else [],
        failed_by_cause=commonest_causes(crawl.tally, UrlState.FAILED),
        skipped_by_cause=commonest_causes(crawl.tally, UrlState.SKIPPED),
        retrying_by_cause=commonest_causes(crawl.tally, UrlState.RETRYING),
        seeds=crawl.seeds,
        sites=site_statuses(session, crawl, sites),
        site_counts=site_counts,
        reparse=_reparse(crawl, counts["completed"]),
        notes=crawl.notes + (_webhook_notes(session, crawl) if crawl.notified_end else []),
        settings=settings,
        created_at=as_datetime(crawl.created_at),
        updated_at=as_datetime(crawl.updated_at),
        finished_at=as_datetime(crawl.finished_at),
        elapsed=round(limits.elapsed(crawl, now), 2),
        urls_per_second=round(speed.urls_per_second(crawl, now), 2) if crawl.state == CrawlState.RUNNING else 0,
    )


def _missing_resources(crawl: Crawl) -> dict[str, int]:
    failed, skipped = (
        commonest_causes(crawl.tally, each, UrlKind.RESOURCE) for each in (UrlState.FAILED, UrlState.SKIPPED)
    )
    return failed | {
        cause: number for cause, number in skipped.items() if cause not in (Cause.REDIRECT, Cause.IS_A_PAGE)
    }


def _unmatched(session: Session, crawl: Crawl) -> int:
    return session.exec(select(func.count()).where(Page.crawl_id == crawl.id, col(Page.is_unmatched) == true())).one()


def _reparse(crawl: Crawl, pages: int) -> dict[str, int] | None:
    if not crawl.reparse:
        return None
    left = max(pages - crawl.reparse["done"], 1) if crawl.is_reparsing else 0
    return {"done": crawl.reparse["done"], "failed": crawl.reparse["failed"], "left": left}


def _webhook_notes(session: Session, crawl: Crawl) -> list[str]:
    late = select(Delivery.type, Delivery.error).where(Delivery.crawl_id == crawl.id, Delivery.error != "")
    return [f"The {Delivery.name_of(kind)} is still being retried: {error}." for kind, error in session.exec(late)]


def site_statuses(session: Session, crawl: Crawl, sites: Sequence[Site]) -> list[SiteStatus]:
    hosts = session.exec(select(Host).where(col(Host.key).in_([site.key for site in sites])))
    by_key = {host.key: host for host in hosts}
    settings = crawl.crawl_settings
    return [_site_status(site, crawl, by_key.get(site.key), settings) for site in sites]


def _site_status(site: Site, crawl: Crawl, host: Host | None, settings: CrawlSettings) -> SiteStatus:
    pace = current_pace(host, site.key, settings, site.crawl_delay)
    return SiteStatus(
        site=site.key,
        state=shown_site_state(site.state, crawl.state),
        counts=counts_by_state(site.tally),
        queued=still_to_fetch(site.tally),
        scope=describe_scope(site.key, site.folders, settings.scope),
        delay=pace.delay,
        concurrency=pace.concurrency,
        reason=site.reason,
        waiting_until=as_datetime(site.waiting_until),
        failed_by_cause=commonest_causes(site.tally, UrlState.FAILED),
        skipped_by_cause=commonest_causes(site.tally, UrlState.SKIPPED),
    )
