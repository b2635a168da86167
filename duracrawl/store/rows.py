"""Finding and inserting rows."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import bindparam, union
from sqlmodel import Session, col, select

from duracrawl.model.errors import CrawlNotFound
from duracrawl.model.states import MAP_LABEL, UrlKind
from duracrawl.model.wording import printable
from duracrawl.store.database import Database
from duracrawl.store.queries import Query
from duracrawl.store.tables import Capture, Crawl, Page, SeedChunk, Site, Table, Url

Item = TypeVar("Item")
CHUNK = 1000

_SITE = Query(select(Site).where(Site.crawl_id == bindparam("crawl"), Site.key == bindparam("key")))
_URL = Query(select(Url).where(Url.crawl_id == bindparam("crawl"), Url.fingerprint == bindparam("fingerprint")))
_URLS = Query(select(Url).where(col(Url.id).in_(bindparam("ids", expanding=True))))


def fingerprint(url: str, kind: str = UrlKind.PAGE) -> bytes:
    return hashlib.blake2b(f"{kind} {url}".encode(), digest_size=16).digest()


def in_chunks(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Databases limit the number of values in one statement."""
    return (items[start : start + CHUNK] for start in range(0, len(items), CHUNK))


def read_by_url_id(database: Database, query: Any) -> Iterator[Sequence[Any]]:
    """The rows of a query that selects `Url.id`, a chunk at a time, each read in a transaction of its own."""
    after = 0
    while True:
        with database.read() as session:
            rows = session.exec(query.where(Url.id > after).order_by(col(Url.id)).limit(CHUNK)).all()
        if not rows:
            return
        after = rows[-1].id
        yield rows


def refresh_statistics(session: Session, *tables: type[Table]) -> None:
    """For a transaction that fills tables and reads them. PostgreSQL would go on planning as if they were empty."""
    if session.get_bind().dialect.name == "postgresql":
        session.connection().exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {', '.join(str(t.__tablename__) for t in tables)}")


def get_crawl(session: Session, crawl_id: str | None) -> Crawl:
    """None means the latest crawl."""
    if crawl_id is None:
        is_no_map = col(Crawl.labels)[MAP_LABEL].as_string().is_(None)
        crawl = session.exec(select(Crawl).where(is_no_map).order_by(col(Crawl.created_at).desc()).limit(1)).first()
        problem = "There are no crawls yet; start one with `crawl start example.com`."
    else:
        crawl = session.get(Crawl, printable(crawl_id))
        problem = f"There is no crawl '{printable(crawl_id, 100)}'; `crawl list` shows those there are."
    if crawl is None:
        raise CrawlNotFound(problem)
    return crawl


def site_ids_of(crawl_id: str) -> Any:
    """For `IN`. Going by site lets a query for one state use the index on (site, state)."""
    return select(Site.id).where(Site.crawl_id == crawl_id)


def segments_of(crawl_ids: Any) -> Any:
    """The query for the segments that these crawls' pages and captures lie in. It takes a list, or a query."""
    return union(
        *(
            select(table.segment).where(table.segment != "", col(table.crawl_id).in_(crawl_ids))
            for table in (Page, Capture)
        )
    )


def get_site(session: Session, crawl_id: str, key: str) -> Site | None:
    site: Site | None = _SITE(session, crawl=crawl_id, key=key).first()
    return site


def find_url(session: Session, crawl_id: str, url: str, kind: str = UrlKind.PAGE) -> Url | None:
    row: Url | None = _URL(session, crawl=crawl_id, fingerprint=fingerprint(url, kind)).first()
    return row


def load_urls(session: Session, ids: Iterable[int]) -> Iterator[Url]:
    """In the order given, a chunk in memory at a time."""
    for chunk in in_chunks(list(dict.fromkeys(ids))):
        rows = {row.id: row for row in _URLS(session, ids=chunk)}
        yield from (rows[url_id] for url_id in chunk if url_id in rows)


def urls_where(session: Session, *conditions: Any) -> Iterator[Url]:
    """The rows that match now. They may be changed on the way."""
    return load_urls(session, sorted(session.exec(select(Url.id).where(*conditions))))


def any_url(session: Session, *conditions: Any) -> bool:
    return session.exec(select(Url.id).where(*conditions).limit(1)).first() is not None


def has_waiting_seeds(session: Session, crawl_id: str) -> bool:
    return session.exec(select(SeedChunk.id).where(SeedChunk.crawl_id == crawl_id).limit(1)).first() is not None


def way_back(session: Session, row: Url | None) -> Iterator[Url]:
    """The URL, the one that it was found on, and so on to a seed. It ends even if the rows form a loop."""
    seen = set()
    while row and row.id not in seen:
        seen.add(row.id)
        yield row
        row = session.get(Url, row.found_on_id) if row.found_on_id else None
