"""The order in which a site's pending URLs come out."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from sqlalchemy import delete, tuple_
from sqlmodel import Session, col, select

from duracrawl.store.rows import insert_rows, site_ids_of
from duracrawl.store.tables import QueueEntry

_DEPTHS = 1 << 32


class Queued(NamedTuple):
    rank: int
    url_id: int


def rank_of(priority: int, depth: int) -> int:
    """Lower ranks come out first: by priority, and then by depth."""
    return -priority * _DEPTHS + depth


class FrontierQueue(Protocol):
    """A queue is disposable. The database confirms whatever it pops, and refills it if it runs dry too early.

    So an empty queue does not mean that a site is done, and a queue may lose entries or hold outdated ones.
    Methods are called from several threads. Ranks and ids lie within ±2**53.
    """

    def push(self, site_id: int, entries: Iterable[Queued]) -> None:
        """An entry that is already there is not added again. Of two with one `url_id`, the lower is enough."""

    def pop(self, site_id: int, count: int) -> list[Queued]:
        """Remove and return up to `count` entries, lowest first."""

    def clear(self, site_id: int) -> None: ...


class SqlQueue:
    """A table, changed in the caller's transaction."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def push(self, site_id: int, entries: Iterable[Queued]) -> None:
        self.push_to_sites({site_id: entries})

    def push_to_sites(self, entries: Mapping[int, Iterable[Queued]]) -> None:
        rows = [{"site_id": site, "rank": rank, "url_id": url} for site in entries for rank, url in entries[site]]
        insert_rows(self._session, QueueEntry, rows, unless_present=True)

    def pop(self, site_id: int, count: int) -> list[Queued]:
        order, of_site = (col(QueueEntry.rank), col(QueueEntry.url_id)), col(QueueEntry.site_id) == site_id
        connection = self._session.connection()
        entries = [
            Queued(*row) for row in connection.execute(select(*order).where(of_site).order_by(*order).limit(count))
        ]
        if entries:
            connection.execute(delete(QueueEntry).where(of_site, tuple_(*order) <= tuple(entries[-1])))
        return entries

    def clear(self, site_id: int) -> None:
        self._session.connection().execute(delete(QueueEntry).where(col(QueueEntry.site_id) == site_id))

    def clear_crawl(self, crawl_id: str) -> None:
        self._session.connection().execute(delete(QueueEntry).where(col(QueueEntry.site_id).in_(site_ids_of(crawl_id))))
