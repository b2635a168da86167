"""Webhook messages on their way. Each is a row until it has been delivered or given up, and outlives its crawl."""

import asyncio
import hashlib
import secrets
import time
from collections import Counter
from typing import Any

from sqlalchemy import delete, update
from sqlmodel import col, select

from duracrawl.errors import CrawlNotFound, DuracrawlError
from duracrawl.frontier import events
from duracrawl.frontier.ledger import Ledger
from duracrawl.reports.diff import compare
from duracrawl.reports.json_text import to_json
from duracrawl.reports.status import read_status
from duracrawl.reports.times import as_datetime
from duracrawl.states import Cause, CrawlState
from duracrawl.store.database import Database
from duracrawl.store.locking import lock_crawl
from duracrawl.store.tables import Crawl, Delivery
from duracrawl.watching.webhooks import signed_headers
from duracrawl.web.connection import Connection
from duracrawl.web.identity import Identity, Secrets
from duracrawl.web.responses import FetchError
from duracrawl.web.sockets import Network
from duracrawl.web.urls import split
from duracrawl.web.visitor import Visitor
from duracrawl.wording import printable

TIMEOUT_SECONDS = 20
_CHANGES_LISTED = 100


class NotDelivered(DuracrawlError):
    """The receiver did not take the message, but may yet."""


def prepare(database: Database, crawl_id: str) -> list[str]:
    """Write the messages for the crawl's end, once for each end. Returns the ids of all that it has waiting."""
    with database.read() as session:
        crawl = session.get(Crawl, crawl_id)
        if crawl is None or not crawl.webhook:
            return []
        status = read_status(session, crawl, is_clock_running=False)
    if crawl.state in (CrawlState.COMPLETED, CrawlState.FAILED) and crawl.notified_end != crawl.finished_at:
        data: dict[str, Any] = {"crawl": status, "changes": _changes(database, crawl)}
        found = [data["changes"][name] for name in ("added", "removed", "changed", "pages")] if data["changes"] else []
        digest = hashlib.sha256(to_json(found).encode()).hexdigest()
        has_changed = any(found) and digest != crawl.notified_changes
        with database.write() as session:
            now = lock_crawl(session, crawl_id)
            if now and now.finished_at == crawl.finished_at != now.notified_end:
                now.notified_end, now.notified_changes = now.finished_at, digest
                for occasion in (crawl.state, *(["changed"] if has_changed else [])):
                    if occasion in crawl.webhook["on"]:
                        session.add(_delivery(crawl, f"crawl.{occasion}", data))
    return waiting(database, Delivery.crawl_id == crawl_id)


def waiting(database: Database, *conditions: Any) -> list[str]:
    with database.read() as session:
        return list(session.exec(select(Delivery.id).where(*conditions)))


async def deliver(database: Database, delivery_id: str, network: Network | None = None) -> None:
    """Raises `NotDelivered`. A message that can never arrive is given up."""
    if (delivery := await asyncio.to_thread(_find, database, delivery_id)) is None:
        return
    url, body, access = delivery.webhook["url"], delivery.body.encode(), Secrets(**delivery.secrets)
    own_hosts = [split(url).host] if access.allow_private else []
    visitor = Visitor(Identity(host_key=split(url).host_key, secrets=access, private_hosts=own_hosts), network)
    connection = Connection(visitor, TIMEOUT_SECONDS)
    try:
        status = await connection.post(
            url, signed_headers(delivery.webhook["secret"], delivery.id, body, time.time()), body
        )
        error, is_final = ("", True) if 200 <= status < 300 else (f"HTTP {status}", status == 410)
    except FetchError as failure:
        error, is_final = printable(failure.reason, 300), failure.cause == Cause.PRIVATE_ADDRESS
    finally:
        await connection.close()
    if is_final:
        await asyncio.to_thread(finish, database, delivery_id, error)
        return
    if error != delivery.error:
        await asyncio.to_thread(_note_error, database, delivery_id, error)
    raise NotDelivered(error)


def finish(database: Database, delivery_id: str, error: str | None = None) -> None:
    """An empty `error` means delivered, and None given up after its last one."""
    if delivery := _find(database, delivery_id):
        error = (delivery.error or "it was not tried") if error is None else error
        with database.write() as session:
            crawl = lock_crawl(session, delivery.crawl_id)
            if session.exec(delete(Delivery).where(col(Delivery.id) == delivery_id)).rowcount and crawl and error:
                Ledger(session, crawl).note(f"The webhook {delivery.type} was given up: {error}.")
                events.publish(session, crawl)


def _changes(database: Database, crawl: Crawl) -> dict[str, Any] | None:
    if crawl.since is None or crawl.state != CrawlState.COMPLETED:
        return None
    counts, pages = Counter(dict.fromkeys(("added", "removed", "changed", "unchecked"), 0)), []
    try:
        for changes in compare(database, crawl.since, crawl.id):
            counts.update(change.change for change in changes)
            pages += [{"url": each.url, "change": each.change} for each in changes if each.change != "unchecked"]
            del pages[_CHANGES_LISTED:]
    except CrawlNotFound:
        return None
    return {"since": crawl.since, **counts, "pages": pages}


def _delivery(crawl: Crawl, message_type: str, data: dict[str, Any]) -> Delivery:
    return Delivery(
        id=f"msg_{secrets.token_hex(12)}",
        crawl_id=crawl.id,
        type=message_type,
        webhook=crawl.webhook,
        # The way out of this network, but nothing that was meant for the crawled site.
        secrets={name: crawl.secrets[name] for name in ("proxies", "ca_bundle", "allow_private")},
        body=to_json({"type": message_type, "timestamp": as_datetime(crawl.finished_at), "data": data}),
    )


def _find(database: Database, delivery_id: str) -> Delivery | None:
    with database.read() as session:
        return session.get(Delivery, delivery_id)


def _note_error(database: Database, delivery_id: str, error: str) -> None:
    with database.write() as session:
        session.exec(update(Delivery).where(col(Delivery.id) == delivery_id).values(error=error))
