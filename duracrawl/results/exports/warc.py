"""One WARC file, from the records that the crawl stored."""

from collections.abc import Iterable, Iterator
from itertools import chain

from sqlmodel import col, select

from duracrawl.model.errors import SegmentMissing
from duracrawl.model.records import Record
from duracrawl.model.wording import printable
from duracrawl.results.screenshots import places_of_screenshots
from duracrawl.store.database import Database
from duracrawl.store.rows import fingerprint
from duracrawl.store.segment_reading import READ_BYTES, read_in_pieces
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Page, Url
from duracrawl.store.warc import info_record, is_record_of, unzipped


def as_warc(
    chunks: Iterable[list[Record]], database: Database, segments: SegmentStore, crawl_id: str, file_name: str
) -> Iterator[bytes]:
    """Each record is a gzip member already, so it is checked and then copied as it is."""
    unpack = unzipped if file_name.lower().endswith(".warc") else iter
    yield from unpack([info_record(crawl_id, file_name)])
    places = select(Url.url, Page.segment, Page.segment_offset, Page.segment_length).join(
        Url, col(Url.id) == Page.url_id
    )
    for records in chunks:
        chosen = col(Url.fingerprint).in_([fingerprint(record.url) for record in records])
        with database.read() as session:
            found = session.exec(places.where(Url.crawl_id == crawl_id, chosen).order_by(col(Url.id))).all()
            pictures = places_of_screenshots(session, crawl_id, [record.url for record in records])
        for url, key, offset, length in found:
            start, problem = b"", "damaged"
            try:
                start = segments.read(key, offset, min(length, READ_BYTES))
            except SegmentMissing:
                problem = "missing"
            rest = segments, key, offset + READ_BYTES, length - READ_BYTES  # Read twice, so as not to be held.
            if not is_record_of(url, chain([start], read_in_pieces(*rest))):
                raise SegmentMissing(
                    f"The segment {key}, which has the response of {printable(url, 200)}, is {problem}; "
                    f"`crawl check {crawl_id}` finds all that is lost."
                )
            yield from unpack(chain([start], read_in_pieces(*rest)))
            if url in pictures:
                yield from unpack([segments.read(*pictures[url])])
