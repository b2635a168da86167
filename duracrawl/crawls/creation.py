"""Recording a new crawl."""

import dataclasses
import hashlib
import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from secrets import token_hex
from typing import Any

from sqlalchemy import func
from sqlmodel import Session, col, select

from duracrawl.crawls.seeding import SEEDS_SHOWN, parse_seeds, record_seeds
from duracrawl.frontier import events
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.errors import Conflict, CrawlIdTaken, CrawlNotFound, InvalidInput
from duracrawl.model.flags import dashed
from duracrawl.model.identity import Secrets
from duracrawl.model.settings import PAGE_SETTINGS, SETTINGS, CrawlSettings
from duracrawl.model.states import CrawlState
from duracrawl.model.wording import printable
from duracrawl.store.row_locks import lock, lock_crawl
from duracrawl.store.rows import get_crawl
from duracrawl.store.tables import Crawl
from duracrawl.urls.logins import check_login
from duracrawl.urls.normal_form import split

LAST = "last"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


def create(
    session: Session,
    seeds: Sequence[str],
    settings: CrawlSettings,
    *,
    crawl_id: str | None = None,
    secrets: Secrets | None = None,
    request_key: str = "",
    since: str | None = None,
    labels: Mapping[str, str] | None = None,
    webhook: Mapping[str, Any] | None = None,
    start_at: float | None = None,
    schedule: str | None = None,
) -> Crawl:
    """A repeat with the same `request_key` finds the crawl that the first call made."""
    urls, labels, webhook = parse_seeds(seeds), dict(labels or {}), dict(webhook or {})
    check_login(settings, secrets or Secrets(), urls)
    details = [crawl_id, since, labels, webhook.get("url")]

    def digest(setting_names: Iterable[str]) -> str:
        request = [urls, {name: getattr(settings, name) for name in setting_names}, *details]
        return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()

    base_id = None if find_by_request_key(session, request_key) else since
    note = ""
    if base_id == LAST:
        base_id, note = _find_last(session, urls, settings, labels)
    base = None if base_id is None else _hold_base(session, base_id, settings)
    crawl_id = _new_id(urls[0]) if crawl_id is None else crawl_id
    lock(session, [f"id {printable(crawl_id).lower()}", *([f"token {request_key}"] if request_key else [])])
    if earlier := find_by_request_key(session, request_key):
        if earlier.request_digest not in ("", digest(earlier.settings)):  # An older release knew fewer settings.
            raise Conflict(f"That idempotency key was used for another request, which made crawl {earlier.id}.")
        return earlier
    check_id(session, crawl_id)
    crawl = Crawl(
        id=crawl_id,
        state=CrawlState.PENDING,
        seeds=urls[:SEEDS_SHOWN],
        settings=dataclasses.asdict(settings),
        secrets=dataclasses.asdict(secrets or Secrets()),
        token=request_key,
        request_digest=digest(SETTINGS),
        since=base.id if base else None,
        labels=labels,
        webhook=webhook,
        start_at=start_at,
        schedule=schedule,
        created_at=time.time(),
        updated_at=time.time(),
    )
    session.add(crawl)
    ledger = Ledger(session, crawl)
    if note:
        ledger.note(note)
    if base and base.state != CrawlState.COMPLETED:
        ledger.note(f"Crawl {base.id} is {base.state}, so only the pages that it has can be taken over.")
    record_seeds(ledger, urls)
    events.publish(session, crawl)
    return crawl


def find_by_request_key(session: Session, request_key: str) -> Crawl | None:
    return session.exec(select(Crawl).where(Crawl.token == request_key)).first() if request_key else None


def check_name(name: str, what: str, longest: int) -> None:
    if not _NAME.fullmatch(name) or len(name) > longest:
        raise InvalidInput(
            f"'{printable(name, 120)}' cannot be {what}; use up to {longest} letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit."
        )


def check_id(session: Session, crawl_id: str) -> None:
    check_name(crawl_id, "a crawl's id", 100)
    # Ids name folders, and some file systems ignore case.
    if taken := session.exec(select(Crawl.id).where(func.lower(Crawl.id) == crawl_id.lower())).first():
        raise CrawlIdTaken(f"Crawl {taken} already exists; go on with `crawl resume {taken}`, or choose another --id.")


def latest_base(session: Session, settings: CrawlSettings, schedule: str) -> Crawl | None:
    """The schedule's latest run that one with these settings can build on."""
    runs = _completed(session, Crawl.schedule == schedule)
    return next((run for run in runs if not _differing_flag(run, settings)), None)


def _completed(session: Session, *conditions: Any) -> Iterator[Crawl]:
    """The latest first."""
    completed = select(Crawl).where(
        Crawl.state == CrawlState.COMPLETED, ~col(Crawl.is_being_deleted), ~col(Crawl.is_reparsing), *conditions
    )
    return iter(session.exec(completed.order_by(col(Crawl.created_at).desc())))


def _find_last(
    session: Session, urls: list[str], settings: CrawlSettings, labels: dict[str, str]
) -> tuple[str | None, str]:
    """The id that `last` stands for, and a note if that is not what its user would expect."""
    passed_over = ""
    for crawl in _completed(session):
        if (crawl.seeds, crawl.labels) == (urls[:SEEDS_SHOWN], labels):
            if not (flag := _differing_flag(crawl, settings)):
                return crawl.id, passed_over and f"{passed_over}, so this one builds on {crawl.id}."
            passed_over = passed_over or f"Crawl {crawl.id} has another {flag}"
    reason = passed_over or "No earlier crawl has completed with these seeds and labels"
    return None, f"{reason}, so this one fetches everything."


def _hold_base(session: Session, crawl_id: str, settings: CrawlSettings) -> Crawl:
    base = get_crawl(session, crawl_id)
    # Held to the commit, so that a delete either has begun or will see the new crawl.
    if not lock_crawl(session, base.id) or base.is_being_deleted:
        raise CrawlNotFound(f"Crawl {base.id} is being deleted.")
    if base.is_reparsing:
        raise Conflict(f"Crawl {base.id} is being reparsed; wait for that to end.")
    if flag := _differing_flag(base, settings):
        raise InvalidInput(f"Crawl {base.id} has another {flag}, so its pages cannot be taken over; use the same.")
    return base


def _differing_flag(base: Crawl, settings: CrawlSettings) -> str | None:
    earlier = base.crawl_settings
    names = (name for name in PAGE_SETTINGS if getattr(earlier, name) != getattr(settings, name))
    return next((dashed(SETTINGS[name].key) for name in names), None)


def _new_id(seed: str) -> str:
    host = re.sub(r"[^a-z0-9]+", "-", split(seed).host.removeprefix("www.")).strip("-")[:60]
    return f"{host or 'crawl'}-{token_hex(3)}"
