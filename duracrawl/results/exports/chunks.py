"""The chunks of a crawl's pages, for an index."""

from collections.abc import Iterable, Iterator

from sqlmodel import col, select

from duracrawl.model.records import Record
from duracrawl.results.chunking.chunks import Chunk, chunks_of
from duracrawl.store.database import Database
from duracrawl.store.rows import fingerprint
from duracrawl.store.tables import Crawl, Page, Url


def chunks_by_page(
    stretches: Iterable[list[Record]], database: Database, crawl: Crawl, size: int
) -> Iterator[list[Chunk]]:
    is_plain = crawl.settings["extract"] == "text"
    # The text is read again with its anchors, which go by line, since a reparse may have changed both meanwhile.
    texts = select(Url.url, Page.title, Page.text, Page.anchors).join(Url, col(Url.id) == Page.url_id)
    for records in stretches:
        chosen = col(Url.fingerprint).in_([fingerprint(record.url) for record in records])
        with database.read() as session:
            pages = session.exec(texts.where(Url.crawl_id == crawl.id, chosen).order_by(col(Url.id))).all()
        for url, title, text, anchors in pages:
            yield list(chunks_of(url, title, text or "", anchors or {}, size=size, is_plain=is_plain))
