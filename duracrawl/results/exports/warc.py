"""One WARC file, from the records that the crawl stored."""

from collections.abc import Callable, Iterable, Iterator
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


class Members:
    """A crawl's WARC records, each a gzip member."""

    def __init__(self, segments: SegmentStore, crawl_id: str) -> None:
        self._segments, self._crawl_id = segments, crawl_id

    def checked(self, url: str, key: str | None, offset: int, length: int) -> Iterator[bytes]:
        """In pieces, of which the first has its headers. None is given unless the record is whole."""
        start, problem, key = b"", "damaged", key or ""
        try:
            start = self._segments.read(key, offset, min(length, READ_BYTES))
        except SegmentMissing:
            problem = "missing"
        rest = self._segments, key, offset + READ_BYTES, length - READ_BYTES  # Read twice, so as not to be held.
        if not is_record_of(url, chain([start], read_in_pieces(*rest))):
            raise SegmentMissing(
                f"The segment {key}, which has the response of {printable(url, 200)}, is {problem}; "
                f"`crawl check {self._crawl_id}` finds all that is lost."
            )
        return chain([start], read_in_pieces(*rest))


def unpacking(file_name: str) -> Callable[[Iterable[bytes]], Iterator[bytes]]:
    """What a member goes through on its way into a file of this name."""
    return unzipped if file_name.lower().endswith(".warc") else iter


def as_warc(
    chunks: Iterable[list[Record]], database: Database, segments: SegmentStore, crawl_id: str, file_name: str
) -> Iterator[bytes]:
    """Each record is a gzip member already, so it is checked and then copied as it is."""
    unpack, members = unpacking(file_name), Members(segments, crawl_id)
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
            yield from unpack(members.checked(url, key, offset, length))
            if url in pictures:
                yield from unpack([segments.read(*pictures[url])])
