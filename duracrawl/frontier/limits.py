"""--max-pages and --max-time, which hold over a whole crawl."""

import math
import time

from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import ACTIVE_CRAWL_STATES, UrlKind, UrlState
from duracrawl.store.tables import Crawl, Site
from duracrawl.store.tally import count, unfinished_beside_pages

HELD_BY_MAX_PAGES = (UrlKind.PAGE, UrlKind.SITEMAP)


def elapsed(crawl: Crawl, now: float) -> float:
    """Time spent crawling: not the time paused, nor the time that the embedded stack was down."""
    return crawl.active_seconds + (max(now - crawl.clock_at, 0) if crawl.clock_at else 0)


def tick(crawl: Crawl, now: float) -> None:
    """Only a checkpoint starts the clock, so time that passes before a crawl gets going is not counted."""
    crawl.active_seconds = elapsed(crawl, now)
    crawl.clock_at = now if crawl.state in ACTIVE_CRAWL_STATES else None
    crawl.updated_at = time.time()


def stop_clock(crawl: Crawl, now: float) -> None:
    tick(crawl, now)
    crawl.clock_at = None


def seconds_left(crawl: Crawl, settings: CrawlSettings, now: float) -> float:
    return math.inf if settings.max_time is None else settings.max_time - elapsed(crawl, now)


def pages_left_to_lease(crawl: Crawl, settings: CrawlSettings) -> float:
    """Each URL in flight reserves a page, and refunds it by any other outcome. So the limit is never overshot."""
    if settings.max_pages is None:
        return math.inf
    return settings.max_pages - count(crawl.tally, UrlState.COMPLETED) - count(crawl.tally, UrlState.IN_PROGRESS)


def must_stop(crawl: Crawl, settings: CrawlSettings, now: float, site: Site | None = None) -> bool:
    """For one site, or for all. The last pages of --max-pages still get their resources and checks."""
    if not limit_reached(crawl, settings, now):
        return False
    return not unfinished_beside_pages((site or crawl).tally) or seconds_left(crawl, settings, now) <= 0


def limit_reached(crawl: Crawl, settings: CrawlSettings, now: float) -> str:
    if settings.max_pages is not None and count(crawl.tally, UrlState.COMPLETED) >= settings.max_pages:
        return "max-pages"
    return "max-time" if seconds_left(crawl, settings, now) <= 0 else ""
