"""How fast a host is crawled: the delay between requests and the number of connections, with their defaults."""

import math
import time
from dataclasses import dataclass, replace

from duracrawl.hosts import throttle
from duracrawl.model.settings import CrawlSettings
from duracrawl.store.tables import Host
from duracrawl.urls.normal_form import is_loopback, split

NO_SITE = 0  # Holds the leases, and the place in line, of pages that are fetched by themselves.


@dataclass(frozen=True)
class Pace:
    delay: float
    concurrency: int
    is_one_batch: bool = False  # For a site with cookies, which each batch has to get from the one before.
    is_wanted: bool = False  # Someone is waiting for a single page of the host.

    @property
    def share(self) -> int:
        """Connections for one batch. Without a delay, two batches share the host so that it is never idle."""
        return self.concurrency if self.delay or self.is_one_batch else math.ceil(self.concurrency / 2)


def pace_for(host_key: str, settings: CrawlSettings, least_delay: float = 0) -> Pace:
    is_own = is_loopback(split(f"http://{host_key}/").host)
    delay = settings.delay if settings.delay is not None else (0 if is_own else 1)
    return Pace(max(delay, least_delay), settings.concurrency or (8 if is_own else 2))


def current_pace(host: Host | None, host_key: str, settings: CrawlSettings, crawl_delay: float) -> Pace:
    strain = throttle.strain_delay(host, time.time())
    pace = pace_for(host_key, settings, max(0 if settings.ignore_robots else crawl_delay, strain))
    is_wanted = host and any(waiter == NO_SITE and until > time.time() for waiter, until in host.waiting)
    return replace(pace, is_wanted=True) if is_wanted else pace
