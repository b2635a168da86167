"""Webhook messages and alerts on their way. Each is a row until it is delivered or given up, and outlives its crawl."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator
from typing import Any

from sqlalchemy import delete, update
from sqlmodel import col, select

from duracrawl.changes.change import ITEMS_IN_A_MESSAGE, Change
from duracrawl.crawls.webhooks.alerts import alert_for
from duracrawl.frontier import events
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.errors import CrawlNotFound, SecretKeyError
from duracrawl.model.states import CrawlState
from duracrawl.model.wording import printable
from duracrawl.results.diff import compare
from duracrawl.results.json_text import to_json
from duracrawl.results.status import read_status
from duracrawl.results.times import as_datetime
from duracrawl.store.database import Database
from duracrawl.store.encryption import KEY_VARIABLE
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.secret_key import is_locked
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Crawl, Delivery

_CHANGES_LISTED = 100
_NO_KEY = f"it waits for a store worker with the {KEY_VARIABLE} that it is encrypted with"


def prepare(database: Database, segments: SegmentStore, crawl_id: str, *, insist: bool = False) -> list[str]:
    """Write the messages for the crawl's end, once for each end. Returns the ids of all that it has waiting.

    Without the key it writes none, so that the crawl can still be deleted. With `insist` it raises `SecretKeyError`.
    """
    try:
        _write_messages(database, segments, crawl_id)
    except SecretKeyError:
        if insist:
            raise
    return waiting(database, Delivery.crawl_id == crawl_id)


def _write_messages(database: Database, segments: SegmentStore, crawl_id: str) -> None:
    with database.read() as session:
        crawl = session.get(Crawl, crawl_id)
        if crawl is None:
            return
        is_news = crawl.state in (CrawlState.COMPLETED, CrawlState.FAILED) and crawl.notified_end != crawl.finished_at
        # The webhook comes last, since it may need the secret key.
        status = read_status(session, crawl, is_clock_running=False) if is_news and crawl.webhook else None
    if status:
        summary, changes = _changes(database, segments, crawl)
        data: dict[str, Any] = {"crawl": status, "changes": summary}
        found = [data["changes"][name] for name in ("added", "removed", "changed", "pages")] if data["changes"] else []
        digest = hashlib.sha256(to_json(found).encode()).hexdigest()
        has_changed = any(found) and digest != crawl.notified_changes
        with database.write() as session:
            current = lock_crawl(session, crawl_id)
            if current and current.finished_at == crawl.finished_at != current.notified_end:
                current.notified_end, current.notified_changes = current.finished_at, digest
                occasions = [crawl.state, *(["changed"] if has_changed else [])]
                session.add_all(_webhooks(crawl, occasions, data))
                session.add_all(_alerts(crawl, occasions, alert_for(status, summary, changes)))


def waiting(database: Database, *conditions: Any) -> list[str]:
    """Those that this process has the key for."""
    with database.read() as session:
        return list(session.exec(select(Delivery.id).where(~is_locked(Delivery.secrets), *conditions)))


def hold_for_key(database: Database, delivery_id: str | None = None) -> bool:
    """Whether this worker lacks the key for the message, or with None for any. If so, status is told.

    Such a message needs no workflow. A key comes only with a new worker, which revives all that it can open.
    """
    locked = [is_locked(Delivery.secrets), *([col(Delivery.id) == delivery_id] if delivery_id else [])]
    with database.read() as session:
        errors = set(session.exec(select(Delivery.error).where(*locked)))
    if errors - {_NO_KEY}:
        with database.write() as session:
            session.exec(update(Delivery).where(*locked).values(error=_NO_KEY))
    return bool(errors)


def finish(database: Database, delivery_id: str, error: str | None = None) -> None:
    """An empty `error` means delivered, and None given up after its last one."""
    if delivery := find(database, delivery_id):
        error = (delivery.error or "it was not tried") if error is None else error
        with database.write() as session:
            crawl = lock_crawl(session, delivery.crawl_id)
            if session.exec(delete(Delivery).where(col(Delivery.id) == delivery_id)).rowcount and crawl and error:
                Ledger(session, crawl).note(f"The {Delivery.name_of(delivery.type)} was given up: {error}.")
                events.publish(session, crawl)


def _changes(database: Database, segments: SegmentStore, crawl: Crawl) -> tuple[dict[str, Any] | None, list[Change]]:
    """The summary for a webhook, and the first changes."""
    if crawl.since is None or crawl.state != CrawlState.COMPLETED:
        return None, []
    counts, first = Counter(dict.fromkeys(("added", "removed", "changed", "unchecked"), 0)), list[Change]()
    try:
        for changes in compare(database, segments, crawl.since, crawl.id):
            counts.update(change.change for change in changes)
            first += [each for each in changes if each.change != "unchecked"]
            del first[_CHANGES_LISTED:]
    except CrawlNotFound:
        return None, []
    pages = [each.as_json(most_items=ITEMS_IN_A_MESSAGE) for each in first]
    return {"since": crawl.since, **counts, "pages": pages}, first


def _webhooks(crawl: Crawl, occasions: list[str], data: dict[str, Any]) -> Iterator[Delivery]:
    webhook = {name: value for name, value in crawl.webhook.items() if name != "notify"}
    for kind in (f"crawl.{occasion}" for occasion in occasions if occasion in webhook.get("on", ())):
        yield _delivery(crawl, kind, webhook, {"type": kind, "timestamp": as_datetime(crawl.finished_at), "data": data})


def _alerts(crawl: Crawl, occasions: list[str], alert: dict[str, str]) -> Iterator[Delivery]:
    """One for each address, whatever the occasions."""
    if (notify := crawl.webhook.get("notify")) and set(occasions) & set(notify["on"]):
        for url in notify["urls"]:
            yield _delivery(crawl, f"alert by {printable(url.partition(':')[0], 20)}", {"notify": url}, alert)


def _delivery(crawl: Crawl, message_type: str, receiver: dict[str, Any], body: dict[str, Any]) -> Delivery:
    return Delivery(
        id=f"msg_{secrets.token_hex(12)}",
        crawl_id=crawl.id,
        type=message_type,
        webhook=receiver,
        # The way out of this network, but nothing that was meant for the crawled site.
        secrets={name: crawl.secrets[name] for name in ("proxies", "ca_bundle", "allow_private")},
        body=to_json(body),
    )


def find(database: Database, delivery_id: str) -> Delivery | None:
    with database.read() as session:
        return session.get(Delivery, delivery_id)
