"""A crawl that someone has asked for."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from duracrawl.crawls.inputs.access import Access, capture
from duracrawl.crawls.inputs.labels import Labels, parse_labels
from duracrawl.crawls.inputs.start_times import parse_start_time
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.webhook import Webhook, stored
from duracrawl.model.identity import Secrets
from duracrawl.model.settings import CrawlSettings


@dataclass(frozen=True, kw_only=True, repr=False)
class Order:
    """Its files, variables and local times have been read, so it means the same in any process."""

    seeds: list[str]
    settings: CrawlSettings
    crawl_id: str | None
    since: str | None
    secrets: Secrets
    labels: dict[str, str]
    start_at: float | None
    webhook: dict[str, Any]
    request_key: str  # Orders with the same key make one crawl.


def take_order(
    seeds: list[str],
    settings: CrawlSettings | None,
    *,
    crawl_id: str | None = None,
    access: Access | None = None,
    since: str | None = None,
    labels: Labels = None,
    start_at: datetime | str | None = None,
    webhook: Webhook | None = None,
    notify: Notify | None = None,
    request_key: str = "",
) -> Order:
    return Order(
        seeds=seeds,
        settings=settings or CrawlSettings(),
        crawl_id=crawl_id,
        since=since,
        secrets=capture(access or Access()),
        labels=parse_labels(labels),
        start_at=None if start_at is None else parse_start_time(start_at),
        webhook=stored(webhook, notify, access),
        request_key=request_key,
    )
