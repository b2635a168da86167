"""One WARC file, from the records that the crawl stored."""

import gzip
from collections.abc import Iterable, Iterator

from sqlmodel import col, select

from duracrawl.results.records import Record
from duracrawl.store.database import Database
from duracrawl.store.rows import fingerprint
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Page, Url
from duracrawl.store.warc import info_record


def as_warc(
    chunks: Iterable[list[Record]], database: Database, segments: SegmentStore, crawl_id: str, *, compressed: bool
) -> Iterator[bytes]:
    """Each record is a gzip member already, so it is copied as it is."""
    unpack = bytes if compressed else gzip.decompress
    yield unpack(info_record(crawl_id))
    places = select(Page.segment, Page.segment_offset, Page.segment_length).join(Url, col(Url.id) == Page.url_id)
    for records in chunks:
        chosen = col(Url.fingerprint).in_([fingerprint(record.url) for record in records])
        with database.read() as session:
            found = session.exec(places.where(Url.crawl_id == crawl_id, chosen).order_by(col(Url.id))).all()
        for place in found:
            yield unpack(segments.read(*place))
