"""A web crawler that cannot lose a crawl. What `__all__` lists is public; everything else may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from duracrawl.model.errors import (
    Conflict,
    CrawlIdTaken,
    CrawlNotFound,
    DuracrawlError,
    InvalidInput,
    LoginFailed,
    RetryPage,
    ScheduleNotFound,
    SecretKeyError,
    ServiceUnavailable,
    StorageError,
)
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import CrawlState, SiteState, UrlState
from duracrawl.model.version import __version__

if TYPE_CHECKING:
    from duracrawl.blocking import BlockingClient
    from duracrawl.changes.change import Change
    from duracrawl.client import Client
    from duracrawl.crawls.backup import Backup
    from duracrawl.crawls.checking import BadSegment, CheckReport
    from duracrawl.crawls.inputs.access import Access
    from duracrawl.crawls.inputs.seed_lists import SeedList, read_seeds
    from duracrawl.crawls.schedules import Schedules, ScheduleStatus
    from duracrawl.crawls.webhooks.notify import Notify
    from duracrawl.crawls.webhooks.webhook import Webhook
    from duracrawl.frontier.queue import FrontierQueue, Queued
    from duracrawl.markup.elements import Element
    from duracrawl.model.records import Listing, LivePage, MappedUrl, PageFailed, Record
    from duracrawl.model.status import CrawlStatus, SiteStatus
    from duracrawl.plugins.pages import FetchedPage
    from duracrawl.plugins.requests import Request
    from duracrawl.plugins.seams import LoginSession, Verdict
    from duracrawl.results.audit.findings import Audit, Finding
    from duracrawl.results.event_feed import Event
    from duracrawl.results.explanation import Attempt, Explanation
    from duracrawl.results.search.hits import Hit
    from duracrawl.results.speeds import Speed
    from duracrawl.runtime.fleet.workers import HeldBatch, Roster, WorkerStatus

__all__ = [
    "Access",
    "Attempt",
    "Audit",
    "Backup",
    "BadSegment",
    "BlockingClient",
    "Change",
    "CheckReport",
    "Client",
    "Conflict",
    "CrawlIdTaken",
    "CrawlNotFound",
    "CrawlSettings",
    "CrawlState",
    "CrawlStatus",
    "DuracrawlError",
    "Element",
    "Event",
    "Explanation",
    "FetchedPage",
    "Finding",
    "FrontierQueue",
    "HeldBatch",
    "Hit",
    "InvalidInput",
    "Listing",
    "LivePage",
    "LoginFailed",
    "LoginSession",
    "MappedUrl",
    "Notify",
    "PageFailed",
    "Queued",
    "Record",
    "Request",
    "RetryPage",
    "Roster",
    "ScheduleNotFound",
    "ScheduleStatus",
    "Schedules",
    "SecretKeyError",
    "SeedList",
    "ServiceUnavailable",
    "SiteState",
    "SiteStatus",
    "Speed",
    "StorageError",
    "UrlState",
    "Verdict",
    "Webhook",
    "WorkerStatus",
    "__version__",
    "read_seeds",
]

# Imported on first use: `crawl --help`, workflows and parser processes all import this package and need none of them.
_HEAVY = {
    "Access": "crawls.inputs.access",
    "SeedList": "crawls.inputs.seed_lists",
    "read_seeds": "crawls.inputs.seed_lists",
    "Attempt": "results.explanation",
    "Backup": "crawls.backup",
    "BadSegment": "crawls.checking",
    "CheckReport": "crawls.checking",
    "Client": "client",
    "FetchedPage": "plugins.pages",
    "Change": "changes.change",
    "Element": "markup.elements",
    "Request": "plugins.requests",
    "LoginSession": "plugins.seams",
    "Verdict": "plugins.seams",
    "Notify": "crawls.webhooks.notify",
    "Listing": "model.records",
    "LivePage": "model.records",
    "MappedUrl": "model.records",
    "PageFailed": "model.records",
    "BlockingClient": "blocking",
    "Audit": "results.audit.findings",
    "Finding": "results.audit.findings",
    "Hit": "results.search.hits",
    "Speed": "results.speeds",
    "Event": "results.event_feed",
    "Schedules": "crawls.schedules",
    "ScheduleStatus": "crawls.schedules",
    "Webhook": "crawls.webhooks.webhook",
    "FrontierQueue": "frontier.queue",
    "Queued": "frontier.queue",
    "HeldBatch": "runtime.fleet.workers",
    "Roster": "runtime.fleet.workers",
    "WorkerStatus": "runtime.fleet.workers",
    "CrawlStatus": "model.status",
    "Explanation": "results.explanation",
    "Record": "model.records",
    "SiteStatus": "model.status",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HEAVY:
            raise AttributeError(f"module 'duracrawl' has no attribute {name!r}")
        return getattr(import_module(f"duracrawl.{_HEAVY[name]}"), name)
