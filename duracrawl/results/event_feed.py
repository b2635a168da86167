"""Reading a crawl's events as they come. All listeners of one feed share its reads."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.model.errors import CrawlNotFound, InvalidInput, StorageError
from duracrawl.model.states import ENDED_CRAWL_STATES
from duracrawl.results.times import as_datetime
from duracrawl.store.database import RESTART_SECONDS, Database
from duracrawl.store.rows import get_crawl
from duracrawl.store.tables import Crawl, EventGroup

POLL_SECONDS = 0.25
_GROUPS_AT_ONCE = 20
_GROUPS_KEPT = 200

# A crawl's id, and the time of its creation, since a deleted crawl's id can be used again.
_Identity = tuple[str, float]


@dataclass(frozen=True, kw_only=True)
class Event:
    number: int  # From 1 in each crawl, without gaps.
    type: str
    crawl: str
    at: datetime
    data: dict[str, Any]


@dataclass(frozen=True)
class _Head:
    identity: _Identity
    last_event: int
    has_ended: bool


class EventFeed:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._groups: OrderedDict[tuple[_Identity, int], list[Event]] = OrderedDict()  # By the number before the first.
        self._reads: dict[object, tuple[asyncio.Future[Any], float]] = {}

    async def listen(self, crawl_id: str | None, after: int) -> AsyncIterator[list[Event]]:
        """Gives a group at a time, and an empty one first and whenever it has looked in vain."""
        head = await self._head(crawl_id)
        if head.has_ended or after > head.last_event:
            await asyncio.sleep(POLL_SECONDS / 2)  # A shared read may be from just before a retry.
            head = await self._head(crawl_id)
        if not 0 <= after <= head.last_event:
            raise InvalidInput(f"Crawl {head.identity[0]} has no event {after}; its last is {head.last_event}.")
        yield []
        identity, answered_at = head.identity, time.monotonic()
        while head.identity == identity and (after < head.last_event or not head.has_ended):
            try:
                if after < head.last_event:
                    if not (group := await self._group_after(identity, after)):
                        return  # It is being deleted.
                    after = group[-1].number
                    yield group
                else:
                    await asyncio.sleep(POLL_SECONDS - time.monotonic() % POLL_SECONDS)  # All at the same moments.
                    head = await self._head(identity[0])
                    yield []
                answered_at = time.monotonic()
            except CrawlNotFound:
                return
            except StorageError:
                if time.monotonic() > answered_at + RESTART_SECONDS:
                    raise
                await asyncio.sleep(1)

    async def _head(self, crawl_id: str | None) -> _Head:
        head: _Head = await self._shared(self._read_head, crawl_id)
        return head

    async def _group_after(self, identity: _Identity, after: int) -> list[Event]:
        if (identity, after) in self._groups:
            return self._groups[identity, after]
        groups: list[list[Event]] = await self._shared(self._read_groups, identity, after)
        self._groups |= {(identity, group[0].number - 1): group for group in groups}
        while len(self._groups) > _GROUPS_KEPT:
            self._groups.popitem(last=False)
        return groups[0] if groups else []

    async def _shared(self, read: Any, *arguments: Any) -> Any:
        """Joins the same read if it is under way, or began a moment ago."""
        loop, now = asyncio.get_running_loop(), time.monotonic()
        for key, (future, began_at) in list(self._reads.items()):
            if now >= began_at + POLL_SECONDS / 2 and (future.done() or future.get_loop().is_closed()):
                del self._reads[key]
        if (key := (loop, read, arguments)) not in self._reads:
            self._reads[key] = (loop.run_in_executor(None, read, *arguments), now)
        return await asyncio.shield(self._reads[key][0])

    def _read_head(self, crawl_id: str | None) -> _Head:
        with self._database.read() as session:
            crawl: Crawl = get_crawl(session, crawl_id)
            return _Head((crawl.id, crawl.created_at), crawl.last_event, crawl.state in ENDED_CRAWL_STATES)

    def _read_groups(self, identity: _Identity, after: int) -> list[list[Event]]:
        with self._database.read() as session:
            return read_groups(session, identity[0], after)


def read_groups(session: Session, crawl_id: str, after: int) -> list[list[Event]]:
    """The next few."""
    query = select(EventGroup).where(EventGroup.crawl_id == crawl_id, EventGroup.last_number > after)
    rows = session.exec(query.order_by(col(EventGroup.last_number)).limit(_GROUPS_AT_ONCE)).all()
    return [
        [
            Event(number=number, type=event_type, crawl=row.crawl_id, at=as_datetime(row.at), data=data)
            for number, (event_type, data) in enumerate(row.events, row.last_number - len(row.events) + 1)
            if number > after
        ]
        for row in rows
    ]
