"""Which of a crawl's records are wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.model.records import Record
from duracrawl.model.states import UrlKind, UrlState
from duracrawl.results import sites
from duracrawl.results.records import RECORDS_AT_ONCE, read_records
from duracrawl.store.database import Database
from duracrawl.store.rows import fingerprint, read_by_url_id
from duracrawl.store.tables import Crawl, Site, Url
from duracrawl.urls import patterns


@dataclass(frozen=True, kw_only=True)
class Selection:
    state: UrlState | None
    kind: UrlKind = UrlKind.PAGE
    site: Site | None = None
    match: str | None = None
    statuses: Sequence[int] = ()
    duplicates: bool = True
    url_ids: Sequence[int] | None = None  # Only these, in their order.

    def chunks(self, database: Database, crawl: Crawl) -> Iterator[list[Record]]:
        """In the order of discovery, each read in a transaction of its own."""
        conditions = [Url.state == self.state] if self.state else []
        is_few = self.site or self.url_ids is not None
        for rows in self._by_id(database, crawl, conditions) if is_few else self._all(database, crawl, conditions):
            yield [record for _, record in rows if self._is_wanted(record)]

    @property
    def is_everything(self) -> bool:
        return self.duplicates and not (self.site or self.statuses) and self.match is None and self.url_ids is None

    def matches(self, url: str) -> bool:
        return self.match is None or _matches(self.match, url)

    def _is_wanted(self, record: Record) -> bool:
        return (
            (self.duplicates or not record.duplicate_of)
            and (not self.statuses or record.status in self.statuses)
            and self.matches(record.url)
        )

    def _all(self, database: Database, crawl: Crawl, conditions: list[Any]) -> Iterator[list[tuple[int, Record]]]:
        after = 0
        while True:
            with database.read() as session:
                rows = read_records(session, crawl.id, Url.id > after, *conditions, kind=self.kind)
            if not rows:
                return
            after = rows[-1][0]
            yield rows

    def _by_id(self, database: Database, crawl: Crawl, conditions: list[Any]) -> Iterator[list[tuple[int, Record]]]:
        ids = self.url_ids or ()
        if self.site and self.url_ids is None:
            with database.read() as session:
                ids = sites.url_ids(session, self.site, *conditions)
        elif self.site:
            conditions = [*conditions, Url.site_id == self.site.id]
        for first in range(0, len(ids), RECORDS_AT_ONCE):
            chosen = col(Url.id).in_(ids[first : first + RECORDS_AT_ONCE])
            with database.read() as session:
                rows = read_records(session, crawl.id, chosen, *conditions, kind=self.kind)
            yield rows


def page_urls(database: Database, crawl: Crawl) -> Iterator[list[str]]:
    """Of all its stored pages."""
    query = select(Url.id, Url.url).where(
        Url.crawl_id == crawl.id, Url.kind == UrlKind.PAGE, Url.state == UrlState.COMPLETED
    )
    for rows in read_by_url_id(database, query):
        yield [url for _, url in rows]


def ids_of_pages(session: Session, crawl_id: str, urls: Sequence[str]) -> Sequence[int]:
    """Of those of the URLs that are stored pages, in the order of discovery."""
    chosen = col(Url.fingerprint).in_([fingerprint(url) for url in urls])
    query = select(Url.id).where(chosen, Url.crawl_id == crawl_id, Url.state == UrlState.COMPLETED)
    return session.exec(query.order_by(col(Url.id))).all()


def _matches(pattern: str, url: str) -> bool:
    if (is_found := patterns.search_url(pattern, url)) is None:
        raise patterns.too_slow("--match", pattern, url)
    return is_found
