"""How fast a crawl has been going lately. Time in which it did not run is left out."""

import math

from duracrawl.frontier.limits import elapsed
from duracrawl.store.tables import Crawl

_MEMORY_SECONDS = 60


def note_fetched(crawl: Crawl, urls: int, now: float) -> None:
    crawl.recent_urls, crawl.recent_at = _recent_urls(crawl, now) + urls, elapsed(crawl, now)


def urls_per_second(crawl: Crawl, now: float) -> float:
    remembered_seconds = _MEMORY_SECONDS * -math.expm1(-elapsed(crawl, now) / _MEMORY_SECONDS)
    return _recent_urls(crawl, now) / max(remembered_seconds, 1)


def _recent_urls(crawl: Crawl, now: float) -> float:
    return crawl.recent_urls * math.exp(min(crawl.recent_at - elapsed(crawl, now), 0) / _MEMORY_SECONDS)
