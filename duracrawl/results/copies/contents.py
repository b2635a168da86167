"""What a copy holds: the chosen pages, all that they need, and the redirects that lead to those."""

import contextlib
import json
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import null
from sqlmodel import col, select

from duracrawl.model.responses import MAX_REDIRECTS
from duracrawl.model.states import STORED_KINDS, Cause, UrlKind, UrlState
from duracrawl.results.exports.scratch import scratch_table
from duracrawl.results.exports.warc import Members
from duracrawl.results.records import RECORDS_AT_ONCE
from duracrawl.results.selection import Selection
from duracrawl.store.database import Database
from duracrawl.store.rows import read_by_url_id
from duracrawl.store.tables import Capture, Crawl, Page, Url


class Stored(NamedTuple):
    """One URL's answer. A redirect has no segment in a crawl without --resources."""

    url_id: int
    url: str
    is_page: bool
    depth: int
    media_type: str | None
    redirects_to: str | None
    request: str  # As JSON; see `urls/requests.py`.
    segment: str | None
    offset: int
    length: int
    rendered_offset: int | None
    rendered_length: int | None
    screenshot_offset: int | None
    screenshot_length: int | None

    def response_in(self, members: Members) -> Iterator[bytes]:
        return members.checked(self.url, self.segment, self.offset, self.length)


_COLUMNS = ", ".join(f'"{name}"' for name in Stored._fields)
_CHOOSE_NEEDED = """
    WITH RECURSIVE wanted (url) AS (
        SELECT url FROM chosen UNION SELECT value FROM wanted JOIN needs USING (url), json_each(needs.urls)
    )
    INSERT OR IGNORE INTO chosen SELECT url FROM wanted
"""
_CHOOSE_REDIRECTS = "INSERT OR IGNORE INTO chosen SELECT url FROM stored WHERE redirects_to IN chosen"


class Contents:
    """Taken from the database once, so that a running crawl cannot give a copy links to files that it lacks."""

    def __init__(self, scratch: sqlite3.Connection, database: Database, crawl: Crawl) -> None:
        self._scratch, self._database, self._crawl = scratch, database, crawl
        scratch.execute("CREATE TABLE needs (url TEXT, urls TEXT)")
        scratch.execute("CREATE INDEX needs_by_url ON needs (url)")
        scratch.execute("CREATE TABLE chosen (url TEXT PRIMARY KEY) WITHOUT ROWID")

    def gather(self, selection: Selection) -> Iterator[None]:
        # A URL that is stored twice keeps its first row here: a page before a resource, and either before a redirect.
        for query in self._queries():
            for rows in read_by_url_id(self._database, query):
                self._add(rows)
                yield
        if selection.is_everything:
            self._scratch.execute("INSERT INTO chosen SELECT url FROM stored")
        else:
            choose = "INSERT OR IGNORE INTO chosen SELECT url FROM stored WHERE url = ?"
            for records in selection.chunks(self._database, self._crawl):
                self._scratch.executemany(choose, [(record.url,) for record in records])
                yield
        self._scratch.execute(_CHOOSE_NEEDED)
        while self._scratch.execute(_CHOOSE_REDIRECTS).rowcount:
            yield

    def chosen(self) -> Iterator[Stored]:
        """In the order of discovery."""
        rows = self._scratch.execute(f"SELECT {_COLUMNS} FROM stored WHERE +url IN chosen ORDER BY url_id")
        return map(Stored._make, rows)

    def bodies(self) -> Iterator[list[Stored]]:
        """All that is no redirect, chosen or not."""
        rows = self._scratch.execute(f"SELECT {_COLUMNS} FROM stored WHERE redirects_to IS NULL")
        while stretch := rows.fetchmany(RECORDS_AT_ONCE):
            yield [*map(Stored._make, stretch)]

    def end_of(self, url: str) -> Stored | None:
        """What the copy holds for this URL, after its redirects."""
        query = f"SELECT {_COLUMNS} FROM stored WHERE url = ?1 AND ?1 IN chosen"
        for _ in range(MAX_REDIRECTS + 1):
            if (row := self._scratch.execute(query, (url,)).fetchone()) is None:
                break
            if (stored := Stored._make(row)).redirects_to is None:
                return stored
            url = stored.redirects_to
        return None

    def lacking(self) -> tuple[int, str | None]:
        """How many of the resources that it needs are not stored, and one of them."""
        query = "SELECT count(*), min(url) FROM chosen WHERE url NOT IN (SELECT url FROM stored)"
        return self._scratch.execute(query).fetchone()  # type: ignore[no-any-return]

    def _queries(self) -> Iterator[Any]:
        def query(table: type[Page | Capture], kind: UrlKind, *conditions: Any) -> Any:
            place = table.segment, table.segment_offset, table.segment_length
            parts = Page.rendered_offset, Page.rendered_length, Page.screenshot_offset, Page.screenshot_length
            columns: Any = (
                *(Url.id, Url.url, Url.kind, Url.depth, Url.content_type, Url.state, Url.redirects_to, Url.request),
                *(table.resources, *place, *(parts if table is Page else [null() for _ in parts])),
            )
            rows = select(*columns).outerjoin(table, col(table.url_id) == Url.id)
            return rows.where(Url.crawl_id == self._crawl.id, Url.kind == kind, *conditions)

        for table, kind in ((Page, UrlKind.PAGE), (Capture, UrlKind.RESOURCE)):
            yield query(table, kind, Url.state == UrlState.COMPLETED, col(table.url_id).is_not(None))
        for kind in STORED_KINDS:
            yield query(Capture, kind, Url.state == UrlState.SKIPPED, Url.cause == Cause.REDIRECT)

    def _add(self, rows: Any) -> None:
        for url_id, url, kind, depth, media_type, state, redirects_to, request, needs, *place in rows:
            target = None if state == UrlState.COMPLETED else redirects_to or url
            is_page = kind == UrlKind.PAGE and not target
            stored = Stored(url_id, url, is_page, depth, media_type, target, json.dumps(request or {}), *place)
            self._scratch.execute(f"INSERT OR IGNORE INTO stored VALUES ({', '.join('?' * len(stored))})", stored)
            # A page that redirects out of the crawl's scope lacks nothing.
            if needs := [target] if target and kind == UrlKind.RESOURCE else needs:
                self._scratch.execute("INSERT INTO needs VALUES (?, ?)", (url, json.dumps(needs)))


@contextlib.contextmanager
def empty_contents(database: Database, crawl: Crawl) -> Iterator[Contents]:
    columns = _COLUMNS.replace('"url_id"', "url_id INTEGER PRIMARY KEY").replace('"url"', "url TEXT UNIQUE")
    with scratch_table(f"stored ({columns})") as scratch:
        yield Contents(scratch, database, crawl)
