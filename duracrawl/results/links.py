"""The links of stored pages."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from sqlmodel import col, select

from duracrawl.model.records import Record
from duracrawl.model.wording import printable
from duracrawl.store.database import Database
from duracrawl.store.rows import fingerprint
from duracrawl.store.surveys import links_in, survey_in
from duracrawl.store.tables import Page, Url
from duracrawl.urls.normal_form import join, resolve

_ROWS_AT_ONCE = 10_000


def link_rows(chunks: Iterable[list[Record]], database: Database, crawl_id: str) -> Iterator[list[dict[str, Any]]]:
    """A page that an earlier release stored has only the addresses of its links."""
    surveys = select(Url.url, Page.survey).where(Page.url_id == Url.id, Url.crawl_id == crawl_id)
    for records in chunks:
        chosen = col(Url.fingerprint).in_([fingerprint(record.url) for record in records])
        with database.read() as session:
            packed = dict(session.exec(surveys.where(chosen)).all())
        rows = (row for record in records for row in _rows(record, packed.get(record.url)))
        while some := [*islice(rows, _ROWS_AT_ONCE)]:
            yield some


def _rows(record: Record, packed: bytes | None) -> Iterator[dict[str, Any]]:
    base = (packed and survey_in(packed).base) or record.url
    for kind, address, text, nofollow in (
        links_in(packed) if packed else [("link", url, None, False) for url in record.links]
    ):
        if target := resolve(address, base):
            target += "".join(join(address, base).partition("#")[1:]) if "#" in address else ""
            yield {
                "url": record.url,
                "target": target,
                "text": text and printable(text),
                "kind": kind,
                "nofollow": nofollow,
            }
