"""What the active crawls have left to do, and how fast their hosts allow it."""

import time
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.frontier import limits, speed
from duracrawl.hosts.leases import BATCHES_IN_FLIGHT
from duracrawl.hosts.pace import current_pace
from duracrawl.model.states import ACTIVE_CRAWL_STATES, BESIDE_PAGES, SiteState, UrlState
from duracrawl.store.database import Database
from duracrawl.store.rows import CHUNK
from duracrawl.store.tables import Crawl, Host, Site
from duracrawl.store.tally import count, counts_by_state, still_to_fetch, unfinished_beside_pages

_UNKNOWN_ANSWER_SECONDS = 0.5
_FASTEST_ANSWER_SECONDS = 0.005


@dataclass(frozen=True, kw_only=True, slots=True)
class SiteBacklog:
    site: str
    urls: float  # Without those that wait for a retry, which no worker can hasten.
    top_speed: float  # URLs a second.
    batches: int  # How many it can have in flight.


@dataclass(frozen=True, kw_only=True)
class Backlog:
    crawl_id: str
    counts: dict[str, int]
    urls: int
    sites: list[SiteBacklog]
    max_sites: int | None
    elapsed: float
    speed: float
    seconds_left: float | None  # None until it has a speed.


def read_backlogs(database: Database) -> list[Backlog]:
    with database.read() as session:
        crawls = session.exec(select(Crawl).where(col(Crawl.state).in_(ACTIVE_CRAWL_STATES))).all()
        return [_backlog(session, crawl) for crawl in crawls]


def _backlog(session: Session, crawl: Crawl) -> Backlog:
    settings, now, known = crawl.crawl_settings, time.time(), still_to_fetch(crawl.tally)
    pages = int(min(known, limits.pages_left_to_lease(crawl, settings) + count(crawl.tally, UrlState.IN_PROGRESS)))
    urls = pages + unfinished_beside_pages(crawl.tally)
    with_work: Any = (
        select(Site.key, Site.tally, Site.crawl_delay, Host)
        .outerjoin(Host, col(Host.key) == Site.key)
        .where(Site.crawl_id == crawl.id, col(Site.state).in_((SiteState.PENDING, SiteState.RUNNING)))
    )
    sites = []
    for key, tally, crawl_delay, host in session.exec(with_work.execution_options(yield_per=CHUNK)):
        pace = current_pace(host, key, settings, crawl_delay)
        answer_seconds = max((host and host.usual_wait) or _UNKNOWN_ANSWER_SECONDS, _FASTEST_ANSWER_SECONDS)
        beside = unfinished_beside_pages(tally) - sum(count(tally, UrlState.RETRYING, kind=k) for k in BESIDE_PAGES)
        if ready := (still_to_fetch(tally) - count(tally, UrlState.RETRYING)) * pages / max(known, 1) + beside:
            top_speed = 1 / max(pace.delay, answer_seconds / pace.concurrency)
            batches = 1 if pace.delay else BATCHES_IN_FLIGHT
            sites.append(SiteBacklog(site=key, urls=ready, top_speed=top_speed, batches=batches))
    recent_speed, seconds_left = speed.urls_per_second(crawl, now), None
    if sites and recent_speed > 0.001:
        slowest_site = max(site.urls / site.top_speed for site in sites)
        seconds_left = max(min(max(urls / recent_speed, slowest_site), limits.seconds_left(crawl, settings, now)), 0)
    return Backlog(
        crawl_id=crawl.id,
        counts=counts_by_state(crawl.tally),
        urls=urls,
        sites=sites,
        max_sites=settings.max_sites,
        elapsed=limits.elapsed(crawl, now),
        speed=recent_speed,
        seconds_left=seconds_left,
    )
