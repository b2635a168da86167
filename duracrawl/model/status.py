"""How a crawl and its sites stand, as plain values."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from duracrawl.model.settings import CrawlSettings, settings_from
from duracrawl.model.states import Cause, CrawlState, SiteState


@dataclass(frozen=True, kw_only=True)
class SiteStatus:
    site: str
    state: SiteState
    counts: dict[str, int]
    scope: str
    delay: float
    concurrency: int
    reason: str  # What it waits for, or why it failed.
    waiting_until: datetime | None = None
    failed_by_cause: dict[str, int] = field(default_factory=dict)
    skipped_by_cause: dict[str, int] = field(default_factory=dict)
    queued: int = 0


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
    sites: list[SiteStatus]  # Up to twenty: failed ones, and then those at work.
    site_counts: dict[str, int] = field(default_factory=dict)  # One key per site state.
    notes: list[str]
    settings: CrawlSettings
    created_at: datetime
    updated_at: datetime
    finished_at: datetime | None
    elapsed: float  # Seconds spent crawling.
    urls_per_second: float = 0  # Over about the last minute.
    labels: dict[str, str] = field(default_factory=dict)
    since: str | None = None  # The crawl that it builds on.
    unchanged: int = 0  # Pages taken over from that.
    unmatched: int = 0  # Pages on which --content matched nothing.
    items: int = 0
    retrying_by_cause: dict[str, int] = field(default_factory=dict)
    resources: dict[str, int] = field(default_factory=dict)  # With --resources: one key per URL state.
    missing_resources: dict[str, int] = field(default_factory=dict)  # Those that failed or were refused, by cause.
    checks: dict[str, int] = field(default_factory=dict)  # With --check-links: one key per URL state.
    never_matched: list[str] = field(default_factory=list)  # Such as "--field price".
    schedule: str | None = None
    last_event: int = 0
    reparse: dict[str, int] | None = None  # Of the latest: pages `done`, `failed` among them, and `left`.
    ui_url: str | None = None


def crawl_status_from(values: dict[str, Any]) -> CrawlStatus:
    """From its JSON form."""
    restored = {
        "state": CrawlState(values["state"]),
        "sites": [site_status_from(site) for site in values["sites"]],
        "settings": settings_from(values["settings"]),
        **_times(values, "waiting_until", "created_at", "updated_at", "finished_at"),
    }
    return CrawlStatus(**values | restored)


def site_status_from(values: dict[str, Any]) -> SiteStatus:
    restored: dict[str, Any] = {"state": SiteState(values["state"]), **_times(values, "waiting_until")}
    return SiteStatus(**values | restored)


def _times(values: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: datetime.fromisoformat(values[name]) for name in names if values[name]}


def narrow_sites(status: CrawlStatus) -> list[SiteStatus]:
    """Those that kept to their seeds' folders, and have links that lead out of them."""
    in_folders = [site for site in status.sites if f"{site.site}/" not in site.scope.split(", ")]
    return [
        site for site in in_folders if status.settings.scope == "prefix" and Cause.OUT_OF_SCOPE in site.skipped_by_cause
    ]
