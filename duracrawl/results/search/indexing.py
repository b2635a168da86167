"""Bringing a crawl's index up to date. Each step is kept, so one that is cut short goes on where it was."""

import json
import re
from array import array
from collections.abc import Callable, Iterator
from typing import Any

from sqlmodel import col, select

from duracrawl.model.errors import CrawlNotFound
from duracrawl.model.states import UrlState
from duracrawl.model.wording import count_of
from duracrawl.results.chunking.chunks import chunks_of
from duracrawl.results.search.current import state_for
from duracrawl.results.search.words import without_addresses, words_of
from duracrawl.store.database import Database
from duracrawl.store.search_index import SearchIndex, Section
from duracrawl.store.tables import Crawl, Page, Url

_SECTION_CHARACTERS = 2000
_PAGES_AT_ONCE = 200
_ONLY_A_HEADING = re.compile(r"#+ .*+(?:\s++\[?!\[.*+)*+\s*+")  # With any pictures, such as an arrow to the top.
_DEFINED_TERM = re.compile(r"(?m)^(.{1,200})\n: ")
_PAGES_WORTH_A_WORD = 2000


def update_index(database: Database, crawl: Crawl, say: Callable[[str], None]) -> Iterator[None]:
    """A text that several pages have is indexed once."""
    version, progress = state_for(crawl.created_at, crawl.reparse, crawl.last_event)
    with database.search_index(crawl.id) as index:
        if index.state() == (version, progress):
            return
        index.begin(version)
        if (url_ids := _pages_to_add(database, crawl, index)) is None:
            index.begin("")
            index.begin(version)
            url_ids = _pages_to_add(database, crawl, index) or array("q")
        if len(url_ids) >= _PAGES_WORTH_A_WORD:
            say(f"Indexing {count_of(len(url_ids), 'page')}. That happens once.")
        columns: Any = (Page.hash, Url.url, Page.title, Page.text, Page.anchors)
        pages = select(*columns).join(Url, col(Url.id) == Page.url_id).where(Url.state == UrlState.COMPLETED)
        for first in range(0, len(url_ids), _PAGES_AT_ONCE):
            with database.read() as session:
                current = session.get(Crawl, crawl.id)
                chosen = col(Page.url_id).in_(url_ids[first : first + _PAGES_AT_ONCE])
                rows = session.exec(pages.where(chosen).order_by(col(Page.url_id))).all()
            if current is None or current.is_being_deleted:
                index.drop()
                raise CrawlNotFound(f"Crawl {crawl.id} is being deleted.")
            index.add(
                version, {row.hash: [*_sections(row, is_plain=crawl.settings["extract"] == "text")] for row in rows}
            )
            yield
        index.note_progress(version, progress)


def _pages_to_add(database: Database, crawl: Crawl, index: SearchIndex) -> "array[int] | None":
    """None if the index has a text that the crawl no longer has."""
    unseen, url_ids, previous = {hash(each) for each in index.hashes()}, array("q"), None
    query = select(Page.hash, Page.url_id).where(Page.crawl_id == crawl.id, col(Page.hash).is_not(None))
    in_order = query.order_by(col(Page.hash), col(Page.is_alias), col(Page.url_id))
    with database.read() as session:
        for text_hash, url_id in session.connection().execute(in_order.execution_options(yield_per=10_000)):
            if text_hash != previous and hash(text_hash) not in unseen:
                url_ids.append(url_id)
            unseen.discard(hash(previous := text_hash))
    return None if unseen else array("q", sorted(url_ids))


def _sections(page: Any, *, is_plain: bool) -> Iterator[Section]:
    start, text, previous = 0, page.text or "", None
    for chunk in chunks_of(page.url, page.title, text, page.anchors, size=_SECTION_CHARACTERS, is_plain=is_plain):
        start = max(text.find(chunk.text[:100], start), start)  # A part of a table begins with a copy of its head.
        if _ONLY_A_HEADING.fullmatch(chunk.text) and len(chunk.text) < len(text):  # Those under it have its words.
            continue
        # A heading counts most for the start of its section, and a term for the part that defines it.
        path, is_first = chunk.headings or (page.title or "",), previous != (previous := (chunk.url, chunk.headings))
        heading = " ".join([*path[-1:] * is_first, *_DEFINED_TERM.findall(chunk.text)])
        above = " ".join([page.title or "", *(path[:-1] if is_first else path)])
        facts = {"url": chunk.url, "title": page.title, "headings": chunk.headings, "text": chunk.text, "start": start}
        words = (" ".join(words_of(without_addresses(part))) for part in (heading, above, chunk.text))
        yield Section(json.dumps(facts, ensure_ascii=False), *words)
