"""Prometheus metrics: what this process has done, and what is left for all."""

from collections.abc import Iterator

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from duracrawl.model.errors import ServiceUnavailable, StorageError
from duracrawl.runtime.fleet.backlog import read_backlogs
from duracrawl.store.database import Database

REQUESTS = Counter("duracrawl_requests", "URLs requested, by outcome: ok, or the cause of the failure.", ["outcome"])
PAGES_PARSED = Counter("duracrawl_pages_parsed", "Pages and sitemaps parsed.")
FAULTS = Counter("duracrawl_faults", "Activities that failed through a fault on our side.", ["activity"])
CONNECTIONS = Gauge("duracrawl_connections", "Connections that fetches hold.")
ACTIVITY_SECONDS = Histogram(
    "duracrawl_activity_seconds", "How long activities took.", ["activity"], buckets=(0.02, 0.1, 0.5, 2, 10, 30, 120)
)


class _BacklogMetrics(Collector):
    """Reads the database when it is scraped, and only then."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def describe(self) -> list[GaugeMetricFamily]:
        return []  # Or registering would collect.

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            backlogs = read_backlogs(self._database)
        except StorageError:
            backlogs = None
        yield GaugeMetricFamily("duracrawl_database_up", "Whether the database answers.", int(backlogs is not None))
        urls = GaugeMetricFamily("duracrawl_urls", "URLs of active crawls, by state.", labels=["crawl", "state"])
        queued = GaugeMetricFamily("duracrawl_backlog_urls", "URLs known and still to fetch.", labels=["crawl"])
        left = GaugeMetricFamily("duracrawl_seconds_left", "Estimated time for the backlog.", labels=["crawl"])
        for backlog in backlogs or ():
            for state, count in backlog.counts.items():
                urls.add_metric([backlog.crawl_id, state], count)
            queued.add_metric([backlog.crawl_id], backlog.urls)
            if backlog.seconds_left is not None:
                left.add_metric([backlog.crawl_id], backlog.seconds_left)
        yield from (urls, queued, left)


def serve_metrics(host: str, port: int, database: Database | None) -> None:
    if database:
        REGISTRY.register(_BacklogMetrics(database))
    disable_created_metrics()  # type: ignore[no-untyped-call]
    try:
        start_http_server(port, host)
    except OSError as error:
        raise ServiceUnavailable(f"Cannot serve metrics on {host}:{port}: {error.strerror}.") from error
