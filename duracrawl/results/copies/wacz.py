"""A WACZ file, version 1.1.1: a ZIP file of a WARC file, its index and a list of its pages, made in one pass."""

import hashlib
import itertools
import json
import re
import sqlite3
import struct
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from sqlmodel import col, select

from duracrawl.model.version import __version__
from duracrawl.results.copies.cdxj import BLOCKS_NAME, Index, empty_index
from duracrawl.results.copies.contents import Stored
from duracrawl.results.copies.replay_records import ReplayRecord
from duracrawl.results.exports.outlet import Outlet
from duracrawl.results.exports.scratch import scratch_table
from duracrawl.results.json_text import iso_time, to_json
from duracrawl.results.records import RECORDS_AT_ONCE
from duracrawl.store.database import Database
from duracrawl.store.tables import Crawl, Page
from duracrawl.store.warc import info_record
from duracrawl.urls.normal_form import without_fragment
from duracrawl.urls.requests import mark_of

_WARC_NAME = "data.warc.gz"
# A replay reads the whole list of pages before it shows one, and the addresses of links can be half of their Markdown.
_MARKDOWN_LINK = re.compile(r"!?\[((?:\\.|[^\\\[\]])*+)\]\(https?://[^\s()]*+\)")
_PART_BYTES = 256 * 1024


def as_wacz(
    records: Iterable[ReplayRecord], chosen: Callable[[], Iterator[Stored]], database: Database, crawl: Crawl
) -> Iterator[bytes]:
    outlet = Outlet()
    with (
        empty_index() as index,
        scratch_table("dates (url TEXT PRIMARY KEY, date TEXT) WITHOUT ROWID") as dates,
        zipfile.ZipFile(outlet, "w") as archive,
    ):
        package, pages = _Package(archive, outlet), _PageList(dates, database)
        yield from package.add(f"archive/{_WARC_NAME}", _warc(records, crawl.id, index, pages))
        yield from package.add(f"indexes/{BLOCKS_NAME}", index.blocks())
        yield from package.add("indexes/index.idx", index.list_of_blocks())
        yield from package.add("pages/pages.jsonl", pages.lines(chosen()))
        manifest = json.dumps(_manifest(crawl, pages.first, package.files), indent=2).encode()
        yield from package.add("datapackage.json", [manifest])
        digest = {"path": "datapackage.json", "hash": package.files[-1]["hash"]}
        yield from package.add("datapackage-digest.json", [json.dumps(digest, indent=2).encode()])
    yield outlet.drain()


class _Package:
    def __init__(self, archive: zipfile.ZipFile, outlet: Outlet) -> None:
        self._archive, self._outlet = archive, outlet
        self.files: list[dict[str, Any]] = []

    def add(self, path: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
        entry, digest, size, drained_at = zipfile.ZipInfo(path, time.localtime()[:6]), hashlib.sha256(), 0, 0
        # A reader asks for stretches of the gzip files by their offsets, so those must lie in the archive as they are.
        entry.compress_type = zipfile.ZIP_STORED if path.endswith(".gz") else zipfile.ZIP_DEFLATED
        entry.external_attr = 0o100644 << 16
        # ReplayWeb.page takes an entry with no extra field in the directory to have none before its data either, and
        # ZIP64 puts one there. So each gets one in both places: its time in UTC.
        entry.extra = struct.pack("<2sHBI", b"UT", 5, 1, int(time.time()))
        with self._archive.open(entry, "w", force_zip64=True) as file:  # Its size is not known yet.
            for piece in pieces:
                digest.update(piece)
                if (size := size + file.write(piece)) >= drained_at + _PART_BYTES:
                    drained_at = size
                    yield self._outlet.drain()
        name = path.rpartition("/")[2]
        self.files.append({"name": name, "path": path, "hash": f"sha256:{digest.hexdigest()}", "bytes": size})


class _PageList:
    """A page has the date of its record, which in a recrawl may be earlier than its row's."""

    def __init__(self, dates: sqlite3.Connection, database: Database) -> None:
        self._dates, self._database = dates, database
        self.first: dict[str, Any] = {}

    def note_date(self, url: str, date: str) -> None:
        self._dates.execute("INSERT OR IGNORE INTO dates VALUES (?, ?)", (url, f"{date[:19]}Z"))

    def lines(self, chosen: Iterator[Stored]) -> Iterator[bytes]:
        yield b'{"format": "json-pages-1.0", "id": "pages", "title": "All Pages", "hasText": true}\n'
        # No link opens the answer to a POST.
        pages = (each for each in chosen if each.is_page and mark_of(each.url)[:4] in ("", "#GET"))
        while stretch := {each.url_id: each.url for each in itertools.islice(pages, RECORDS_AT_ONCE)}:
            query = select(Page.url_id, Page.title, Page.text).where(col(Page.url_id).in_(stretch))
            with self._database.read() as session:
                rows = session.exec(query.order_by(col(Page.url_id))).all()
            for url_id, title, text in rows:
                url = stretch[url_id].removesuffix(mark_of(stretch[url_id]))
                [date] = self._dates.execute("SELECT date FROM dates WHERE url = ?", [without_fragment(url)]).fetchone()
                text = _MARKDOWN_LINK.sub(r"\1", text or "")
                page = {"id": str(url_id), "url": url, "ts": date, "title": title or url, "text": text}
                self.first = self.first or page
                yield f"{to_json(page)}\n".encode()


def _warc(records: Iterable[ReplayRecord], crawl_id: str, index: Index, pages: _PageList) -> Iterator[bytes]:
    end = 0
    for member, answer in itertools.chain([ReplayRecord([info_record(crawl_id, _WARC_NAME)])], records):
        start = end
        for piece in member:
            end += len(piece)
            yield piece
        if answer:
            index.add(answer, _WARC_NAME, start, end - start)
            pages.note_date(answer.url, answer.date)


def _manifest(crawl: Crawl, first_page: dict[str, Any], files: list[dict[str, Any]]) -> dict[str, Any]:
    now = iso_time(datetime.now(UTC))
    return {
        "profile": "data-package",
        "wacz_version": "1.1.1",
        "title": first_page.get("title", crawl.id),
        "description": f"The crawl `{crawl.id}`.",
        "created": now,
        "modified": now,
        "software": f"duracrawl {__version__}",
        **({"mainPageUrl": first_page["url"], "mainPageDate": first_page["ts"]} if first_page else {}),
        "resources": files,
    }
