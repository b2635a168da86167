"""One WARC file, from the records that the crawl stored."""

import gzip
from collections.abc import Iterable, Iterator

from sqlmodel import col, select

from duracrawl.model.errors import SegmentMissing
from duracrawl.model.wording import printable
from duracrawl.results.records import Record
from duracrawl.store.database import Database
from duracrawl.store.rows import fingerprint
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Page, Url
from duracrawl.store.warc import info_record, is_record_of


def as_warc(
    chunks: Iterable[list[Record]], database: Database, segments: SegmentStore, crawl_id: str, *, compressed: bool
) -> Iterator[bytes]:
    """Each record is a gzip member already, so it is checked and then copied as it is."""
    unpack = bytes if compressed else gzip.decompress
    yield unpack(info_record(crawl_id))
    places = select(Url.url, Page.segment, Page.segment_offset, Page.segment_length).join(
        Url, col(Url.id) == Page.url_id
    )
    for records in chunks:
        chosen = col(Url.fingerprint).in_([fingerprint(record.url) for record in records])
        with database.read() as session:
            found = session.exec(places.where(Url.crawl_id == crawl_id, chosen).order_by(col(Url.id))).all()
        for url, key, offset, length in found:
            member, problem = b"", "damaged"
            try:
                member = segments.read(key, offset, length)
            except SegmentMissing:
                problem = "missing"
            if not is_record_of(url, member):
                raise SegmentMissing(
                    f"The segment {key}, which has the response of {printable(url, 200)}, is {problem}; "
                    f"`crawl check {crawl_id}` finds all that is lost."
                )
            yield unpack(member)
