"""What is known of a URL, as plain values."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from duracrawl.model.errors import DuracrawlError
from duracrawl.model.states import UrlState


@dataclass(frozen=True, kw_only=True)
class Record:
    """One URL of a crawl. The fields from `title` to `hash` are empty unless it is a stored page."""

    url: str
    status: int | None
    state: UrlState
    content_type: str | None
    depth: int
    found_on: str | None  # The page that links to it, directly or through redirects.
    fetched_at: datetime | None
    title: str | None = None
    text: str | None = None
    language: str | None = None
    published: str | None = None
    links: list[str] = field(default_factory=list)
    hash: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    noindex: bool = False
    canonical: str | None = None
    duplicate_of: str | None = None  # The stored page that stands for this one.
    description: str | None = None
    open_graph: dict[str, str] = field(default_factory=dict)
    json_ld: list[Any] = field(default_factory=list)
    items: list[dict[str, Any]] = field(default_factory=list)
    attempts: int
    linked_as: str | None  # The URL in that page's link, if it is another one that redirects here.
    cause: str | None  # A short name to group by, such as "HTTP 404" or "out of scope".
    reason: str | None
    started_at: datetime | None
    retry_at: datetime | None
    redirects_to: str | None = None


@dataclass(frozen=True)
class Listing:
    records: list[Record]
    next: int | None  # The `after` for the records that follow, or None if there are none so far.


@dataclass(frozen=True, kw_only=True)
class LivePage(Record):
    """A page that was fetched by itself, and is stored nowhere."""

    html: str | None = field(default=None, repr=False)  # As it came, or as its scripts left it.
    screenshot: bytes | None = field(default=None, repr=False)
    notes: list[str] = field(default_factory=list)  # What may be missing from it.


@dataclass(frozen=True)
class MappedUrl:
    url: str
    title: str | None = None
    has_answered: bool = True  # If not, a sitemap or a link names it, and it was not requested.


class PageFailed(DuracrawlError):
    """There is no page at the URL that was asked for by itself. Its record says why."""

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        self.record = record

    def __str__(self) -> str:
        return f"Cannot get {self.record.url}: {(self.record.reason or '').rstrip('.')}."
