"""The order in which a site's pending URLs come out."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from sqlalchemy import BigInteger, bindparam, delete, func, text, tuple_
from sqlmodel import Session, col, select

from duracrawl.store.inserting import insert_rows
from duracrawl.store.queries import Query
from duracrawl.store.rows import site_ids_of
from duracrawl.store.tables import QueueEntry

_DEPTHS = 1 << 32
_ORDER = (col(QueueEntry.rank), col(QueueEntry.url_id))
_HAS_HOST = text("host != ''")  # As its index has it, or SQLite would not use that.
_OF_SITE = (col(QueueEntry.site_id) == bindparam("site"),)
_OF_HOST = (*_OF_SITE, _HAS_HOST, col(QueueEntry.host) == bindparam("host"))
_IS_UP_TO = tuple_(*_ORDER) <= tuple_(bindparam("rank", type_=BigInteger), bindparam("id", type_=BigInteger))
_FIRST = [Query(select(*_ORDER).where(*of).order_by(*_ORDER).limit(bindparam("count"))) for of in (_OF_SITE, _OF_HOST)]
_DELETE_UP_TO = [Query(delete(QueueEntry).where(*of, _IS_UP_TO)) for of in (_OF_SITE, _OF_HOST)]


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
    """A table, changed in the caller's transaction. In a site that is a domain, it also knows each entry's host."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._emptied: set[tuple[int, str]] = set()

    def push(self, site_id: int, entries: Iterable[Queued]) -> None:
        self.push_all({(site_id, ""): entries})

    def push_all(self, by_site_and_host: Mapping[tuple[int, str], Iterable[Queued]]) -> None:
        rows = [
            {"site_id": site_id, "host": host, "rank": rank, "url_id": url_id}
            for (site_id, host), entries in by_site_and_host.items()
            for rank, url_id in entries
        ]
        if rows:
            self._emptied.clear()
        insert_rows(self._session, QueueEntry, rows, unless_present=True)

    def peek(self, site_id: int, count: int, host: str = "") -> list[Queued]:
        return [Queued(*row) for row in _FIRST[bool(host)](self._session, site=site_id, host=host, count=count)]

    def pop(self, site_id: int, count: int, host: str = "") -> list[Queued]:
        entries = [] if (site_id, host) in self._emptied else self.peek(site_id, count, host)
        if len(entries) < count:
            self._emptied.add((site_id, host))
        if entries:
            _DELETE_UP_TO[bool(host)](
                self._session, site=site_id, host=host, rank=entries[-1].rank, id=entries[-1].url_id
            )
        return entries

    def hosts(self, site_id: int, count: int) -> list[str]:
        """Those whose entries come first. It reads all of the site's, so call it outside a write."""
        hosts = select(QueueEntry.host).where(QueueEntry.site_id == site_id, _HAS_HOST).group_by(col(QueueEntry.host))
        return list(self._session.exec(hosts.order_by(*map(func.min, _ORDER)).limit(count)))

    def clear(self, site_id: int) -> None:
        self._session.connection().execute(delete(QueueEntry).where(col(QueueEntry.site_id) == site_id))

    def clear_crawl(self, crawl_id: str) -> None:
        self._session.connection().execute(delete(QueueEntry).where(col(QueueEntry.site_id).in_(site_ids_of(crawl_id))))
