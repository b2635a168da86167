"""`crawl check`: reading every stored response, and finding where the segments and the database disagree."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

from sqlalchemy import null
from sqlmodel import Session, col, select

from duracrawl.crawls.cleaning import borrowed
from duracrawl.model.errors import SegmentMissing
from duracrawl.model.states import CrawlState, UrlKind, UrlState
from duracrawl.store.database import Database
from duracrawl.store.rows import get_crawl, read_by_url_id, segments_of, site_ids_of
from duracrawl.store.segment_reading import Records
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Batch, Capture, Crawl, Page, Url
from duracrawl.store.warc import is_record_of, screenshot_address

Problem = Literal["damaged", "missing", "orphaned"]
_ARCHIVE_KEY = re.compile(r"([A-Za-z0-9][^/]*)/\d+/[0-9a-f]+\.warc\.gz")


@dataclass(frozen=True, kw_only=True)
class BadSegment:
    crawl: str
    segment: str
    problem: Problem
    pages: int = 0  # Whose responses are lost with it.


@dataclass(kw_only=True)
class CheckReport:
    crawls: int = 0
    pages: int = 0  # Whose responses were looked for.
    problems: list[BadSegment] = field(default_factory=list)
    refetched: dict[str, int] = field(default_factory=dict)  # By crawl: the pages that went back into its frontier.
    deleted: int = 0  # Orphaned segments.


def check(
    database: Database, segments: SegmentStore, crawl_id: str | None, *, is_up: bool
) -> tuple[CheckReport, dict[str, list[int]]]:
    """None means every crawl. Also gives the ids of each crawl's URLs whose responses are lost."""
    with database.read() as session:
        every = select(Crawl.id).where(~col(Crawl.is_being_deleted)).order_by(col(Crawl.created_at))
        crawl_ids = [get_crawl(session, crawl_id).id] if crawl_id is not None else list(session.exec(every))
    report, lost = CheckReport(crawls=len(crawl_ids)), defaultdict[str, list[int]](list)
    for each in crawl_ids:
        pages_lost: Counter[tuple[str, Problem]] = Counter()
        for key, pages in _pages_by_segment(database, each):
            report.pages += len(pages)
            problem, url_ids = _read(segments, key, pages)
            if url_ids:
                pages_lost[key, problem] += len(url_ids)
                lost[each] += url_ids
        report.problems += [
            BadSegment(crawl=each, segment=key, problem=problem, pages=pages)
            for (key, problem), pages in pages_lost.items()
        ]
    report.problems += _orphans(database, segments, crawl_id, is_up=is_up)
    return report, dict(lost)


def delete_orphans(database: Database, segments: SegmentStore, crawl_id: str | None) -> int:
    """But for those of an unfinished crawl. A batch may yet refer to them, and its end deletes them anyway."""
    orphans = _orphans(database, segments, crawl_id, is_up=True, only_ended=True)
    segments.delete(orphan.segment for orphan in orphans)
    for folder in {orphan.crawl for orphan in orphans}:
        segments.tidy(folder)
    return len(orphans)


def _pages_by_segment(database: Database, crawl_id: str) -> Iterator[tuple[str, list[Any]]]:
    """A chunk of pages at a time, so a segment may come more than once."""
    columns: Any = (Url.id, Url.url, Page.segment, Page.segment_offset, Page.segment_length)
    columns += (Page.rendered_offset, Page.rendered_length, Page.screenshot_offset, Page.screenshot_length)
    stored = (
        select(*columns)
        .join(Page, col(Page.url_id) == Url.id)
        .where(Url.crawl_id == crawl_id, Url.kind == UrlKind.PAGE, Url.state == UrlState.COMPLETED, Page.segment != "")
    )
    columns = (Url.id, Url.url, Capture.segment, Capture.segment_offset, Capture.segment_length)
    columns += tuple(null().label(f"{part}_{of}") for part in ("rendered", "screenshot") for of in ("offset", "length"))
    captured = select(*columns).where(Capture.url_id == Url.id, Capture.crawl_id == crawl_id)
    for pages in chain(read_by_url_id(database, stored), read_by_url_id(database, captured)):
        by_segment = defaultdict(list)
        for page in pages:
            by_segment[page.segment].append(page)
        yield from by_segment.items()


def _read(segments: SegmentStore, key: str, pages: Sequence[Any]) -> tuple[Problem, list[int]]:
    spans = [
        (page.id, name, offset, length)
        for page in pages
        for name, offset, length in (
            (page.url, page.segment_offset, page.segment_length),
            (page.url, page.rendered_offset, page.rendered_length),
            (screenshot_address(page.url), page.screenshot_offset, page.screenshot_length),
        )
        if length
    ]
    try:
        segments.read(key, 0, 1)  # A large record is only read later, when its absence would pass for damage.
        records = Records(segments, key, [(offset, length) for *_, offset, length in spans])
    except SegmentMissing:
        return "missing", [page.id for page in pages]
    damaged = {url_id for url_id, name, at, length in spans if not is_record_of(name, records.pieces((at, length)))}
    return "damaged", sorted(damaged)


def _orphans(
    database: Database, segments: SegmentStore, crawl_id: str | None, *, is_up: bool, only_ended: bool = False
) -> list[BadSegment]:
    # Listed first. If a crawl is at rest after that, nothing in the list can be a batch's that is yet to commit.
    by_crawl = defaultdict(set)
    for match in filter(None, map(_ARCHIVE_KEY.fullmatch, segments.keys(crawl_id or ""))):
        by_crawl[match[1]].add(match[0])
    orphans = []
    for folder, keys in sorted(by_crawl.items()):
        with database.read() as session:
            crawl = session.get(Crawl, folder)
            if crawl is None or crawl.closed or not (only_ended or (is_up and _may_be_writing(session, crawl))):
                keys.difference_update(session.scalars(segments_of([folder])))
                unused = sorted(keys - borrowed(session, keys))
                if unused:  # The crawl's own clean-up may have deleted them since.
                    unused = sorted({*unused} & {*segments.keys(folder)})
                orphans += [BadSegment(crawl=folder, segment=key, problem="orphaned") for key in unused]
    return orphans


def _may_be_writing(session: Session, crawl: Crawl) -> bool:
    in_flight = select(Batch.id).where(col(Batch.site_id).in_(site_ids_of(crawl.id))).limit(1)
    return crawl.state != CrawlState.PAUSED or session.exec(in_flight).first() is not None
