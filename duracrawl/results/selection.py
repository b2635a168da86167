"""Which of a crawl's records are wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlmodel import col

from duracrawl.model.states import UrlState
from duracrawl.results import sites
from duracrawl.results.records import RECORDS_AT_ONCE, Record, read_records
from duracrawl.store.database import Database
from duracrawl.store.tables import Crawl, Site, Url
from duracrawl.urls import patterns


@dataclass(frozen=True, kw_only=True)
class Selection:
    state: UrlState | None
    site: Site | None = None
    match: str | None = None
    statuses: Sequence[int] = ()
    duplicates: bool = True

    def chunks(self, database: Database, crawl: Crawl) -> Iterator[list[Record]]:
        """In the order of discovery, each read in a transaction of its own."""
        conditions = [Url.state == self.state] if self.state else []
        for rows in self._of_site(database, crawl, conditions) if self.site else self._all(database, crawl, conditions):
            yield [record for _, record in rows if self._is_wanted(record)]

    def _is_wanted(self, record: Record) -> bool:
        return (
            (self.duplicates or not record.duplicate_of)
            and (not self.statuses or record.status in self.statuses)
            and (self.match is None or _matches(self.match, record.url))
        )

    def _all(self, database: Database, crawl: Crawl, conditions: list[Any]) -> Iterator[list[tuple[int, Record]]]:
        after = 0
        while True:
            with database.read() as session:
                rows = read_records(session, crawl.id, Url.id > after, *conditions)
            if not rows:
                return
            after = rows[-1][0]
            yield rows

    def _of_site(self, database: Database, crawl: Crawl, conditions: list[Any]) -> Iterator[list[tuple[int, Record]]]:
        assert self.site
        with database.read() as session:
            ids = sites.url_ids(session, self.site, *conditions)
        for first in range(0, len(ids), RECORDS_AT_ONCE):
            with database.read() as session:
                rows = read_records(
                    session, crawl.id, col(Url.id).in_(ids[first : first + RECORDS_AT_ONCE]), *conditions
                )
            yield rows


def _matches(pattern: str, url: str) -> bool:
    if (is_found := patterns.search(pattern, url)) is None:
        raise patterns.too_slow("--match", pattern, url)
    return is_found
