"""A web crawler that cannot lose a crawl. What `__all__` lists is public; everything else may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from duracrawl.errors import (
    Conflict,
    CrawlIdTaken,
    CrawlNotFound,
    DuracrawlError,
    InvalidInput,
    RetryPage,
    ScheduleNotFound,
    ServiceUnavailable,
    StorageError,
)
from duracrawl.settings import CrawlSettings
from duracrawl.states import CrawlState, SiteState, UrlState
from duracrawl.version import __version__

if TYPE_CHECKING:
    from duracrawl.client import Client
    from duracrawl.content.hooks import FetchedPage
    from duracrawl.fleet.workers import HeldBatch, Roster, WorkerStatus
    from duracrawl.frontier.queue import FrontierQueue, Queued
    from duracrawl.inputs.access import Access
    from duracrawl.inputs.seed_lists import SeedList, read_seeds
    from duracrawl.reports.diff import Change
    from duracrawl.reports.explanation import Attempt, Explanation
    from duracrawl.reports.records import Listing, Record
    from duracrawl.reports.speeds import Speed
    from duracrawl.reports.status import CrawlStatus, SiteStatus
    from duracrawl.watching.feed import Event
    from duracrawl.watching.schedules import Schedules, ScheduleStatus
    from duracrawl.watching.webhooks import Webhook

__all__ = [
    "Access",
    "Attempt",
    "Change",
    "Client",
    "Conflict",
    "CrawlIdTaken",
    "CrawlNotFound",
    "CrawlSettings",
    "CrawlState",
    "CrawlStatus",
    "DuracrawlError",
    "Event",
    "Explanation",
    "FetchedPage",
    "FrontierQueue",
    "HeldBatch",
    "InvalidInput",
    "Listing",
    "Queued",
    "Record",
    "RetryPage",
    "Roster",
    "ScheduleNotFound",
    "ScheduleStatus",
    "Schedules",
    "SeedList",
    "ServiceUnavailable",
    "SiteState",
    "SiteStatus",
    "Speed",
    "StorageError",
    "UrlState",
    "Webhook",
    "WorkerStatus",
    "__version__",
    "read_seeds",
]

# Imported on first use: `crawl --help`, workflows and parser processes all import this package and need none of them.
_HEAVY = {
    "Access": "inputs.access",
    "SeedList": "inputs.seed_lists",
    "read_seeds": "inputs.seed_lists",
    "Attempt": "reports.explanation",
    "Client": "client",
    "FetchedPage": "content.hooks",
    "Change": "reports.diff",
    "Listing": "reports.records",
    "Speed": "reports.speeds",
    "Event": "watching.feed",
    "Schedules": "watching.schedules",
    "ScheduleStatus": "watching.schedules",
    "Webhook": "watching.webhooks",
    "FrontierQueue": "frontier.queue",
    "Queued": "frontier.queue",
    "HeldBatch": "fleet.workers",
    "Roster": "fleet.workers",
    "WorkerStatus": "fleet.workers",
    "CrawlStatus": "reports.status",
    "Explanation": "reports.explanation",
    "Record": "reports.records",
    "SiteStatus": "reports.status",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HEAVY:
            raise AttributeError(f"module 'duracrawl' has no attribute {name!r}")
        return getattr(import_module(f"duracrawl.{_HEAVY[name]}"), name)
