"""The database's side of `crawl reparse`. A crawl keeps the last URL that is done, and each step moves that on."""

import dataclasses
import secrets
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from sqlalchemy import update
from sqlmodel import Session, col, select

from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.match_counts import count_matches
from duracrawl.frontier.page_content import content_of, note_problem
from duracrawl.model.errors import Conflict, InvalidInput, SegmentMissing
from duracrawl.model.flags import dashed
from duracrawl.model.messages import BatchOutput, ReparseStep
from duracrawl.model.parsing import parse_choices
from duracrawl.model.responses import HTML_TYPES, is_media, may_be_document
from duracrawl.model.settings import REPARSE_SETTINGS, SETTINGS, CrawlSettings
from duracrawl.model.states import ENDED_CRAWL_STATES, UrlKind, UrlState
from duracrawl.store.batch_files import Results, StoredResponse, UrlResult, read_batch_file, write_batch_file
from duracrawl.store.database import Database
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.segments import SegmentStore, new_segment_key
from duracrawl.store.tables import Crawl, Page, Url

_PAGES_AT_ONCE = 400
_FOLDER = "_reparse"  # Apart from the crawl's own files, which its end sweeps up.
REPARSE_NOTE = "In reparsing, "


def begin(ledger: Ledger, changes: Mapping[str, Any]) -> None:
    crawl, settings = ledger.crawl, ledger.settings.changed(changes)
    for name in sorted(changes.keys() - set(REPARSE_SETTINGS)):
        changeable = ", ".join(dashed(SETTINGS[each].key) for each in REPARSE_SETTINGS)
        raise InvalidInput(f"reparse can change {changeable}, but not {dashed(name)}.")
    if not settings.keep_raw:
        raise InvalidInput(f"Crawl {crawl.id} ran with --no-keep-raw, so it has no responses to parse again.")
    unfinished = select(Crawl).where(col(Crawl.state).not_in(ENDED_CRAWL_STATES))
    for other in ledger.session.exec(unfinished.where((col(Crawl.id) == crawl.id) | (col(Crawl.since) == crawl.id))):
        which = "" if other is crawl else f", which builds on {crawl.id},"
        raise Conflict(f"Crawl {other.id}{which} is still {other.state}; wait for its end, or cancel it.")
    crawl.settings, crawl.is_reparsing = dataclasses.asdict(settings), True
    crawl.reparse = {"token": secrets.token_hex(8), "after": 0, "done": 0, "failed": 0}
    crawl.notes = [note for note in crawl.notes if not note.startswith(REPARSE_NOTE)]


def step(database: Database, segments: SegmentStore, request: ReparseStep) -> ReparseStep:
    """Safe to repeat: it stores `request` only if that is the stretch that is due, and then gives the next."""
    folder = f"{_FOLDER}/{request.crawl_id}"
    parsed = _read_all(segments, request.batches)
    with database.write() as session:
        crawl = lock_crawl(session, request.crawl_id)
        rows: list[Any] = []
        if crawl and crawl.is_reparsing and not crawl.is_being_deleted:
            if parsed is not None and (request.token, *request.span[:1]) == (
                crawl.reparse["token"],
                crawl.reparse["after"],
            ):
                _store(Ledger(session, crawl), parsed, request.span)
            rows = _pages_after(session, crawl, crawl.reparse["after"])
            crawl.is_reparsing = bool(rows)
    segments.delete(list(segments.keys(folder)))
    if not (crawl and rows):
        segments.tidy(_FOLDER)
        return ReparseStep(crawl_id=request.crawl_id)
    batches = _write_batches(segments, folder, rows, crawl.crawl_settings)
    span = [crawl.reparse["after"], rows[-1].id, len(rows)]
    return ReparseStep(crawl_id=crawl.id, token=crawl.reparse["token"], span=span, batches=batches)


def _read_all(segments: SegmentStore, batches: list[BatchOutput]) -> list[UrlResult] | None:
    try:
        return [url for batch in batches for url in read_batch_file(segments, batch.results or "", Results).urls]
    except SegmentMissing:
        return None


def _store(ledger: Ledger, results: list[UrlResult], span: list[int]) -> None:
    failed = 0
    for result in results:
        if result.page and result.stored:
            values = content_of(result.page, result.stored)
            stored = select(Page.fields, Page.items).where(Page.url_id == result.url_id)
            count_matches(ledger.crawl, ledger.session.exec(stored).one()._mapping, -1)  # type: ignore[attr-defined]
            count_matches(ledger.crawl, values)
            ledger.session.connection().execute(update(Page).where(col(Page.url_id) == result.url_id).values(values))
            note_problem(ledger, result)
            continue
        failed += 1
        if failed + ledger.crawl.reparse["failed"] <= 3:
            reason = result.failure.reason if result.failure else "its stored response cannot be read"
            ledger.note(f"{REPARSE_NOTE}{result.url} stayed as it was: {reason}.")
    before = ledger.crawl.reparse
    ledger.crawl.reparse = before | {
        "after": span[1],
        "done": before["done"] + span[2],
        "failed": before["failed"] + failed,
    }


def _pages_after(session: Session, crawl: Crawl, after: int) -> list[Any]:
    columns: Any = (Url.id, Url.url, Url.content_type, Page.segment, Page.segment_offset, Page.segment_length)
    columns += (Page.rendered_offset, Page.rendered_length, Page.hash, Url.request)
    query = select(*columns).join(Page, col(Page.url_id) == Url.id)
    stretch = query.where(
        Url.crawl_id == crawl.id, Url.kind == UrlKind.PAGE, Url.id > after, Url.state == UrlState.COMPLETED
    )
    return list(session.exec(stretch.order_by(col(Url.id)).limit(_PAGES_AT_ONCE)))


def _write_batches(segments: SegmentStore, folder: str, rows: list[Any], settings: CrawlSettings) -> list[BatchOutput]:
    """One for each WARC file, in the form that a fetch would have left."""
    by_segment = defaultdict(list)
    for row in rows:
        is_html = row.content_type in HTML_TYPES
        is_document = may_be_document(row.content_type) and row.hash is not None  # Without one, it was too large.
        stored = StoredResponse(
            offset=row.segment_offset,
            length=row.segment_length,
            is_html=is_html,
            is_document=is_document,
            is_for_hooks=bool(settings.hook) and row.hash is not None and not is_media(row.content_type),
        )
        rendered = (row.rendered_offset, row.rendered_length) if row.rendered_length else None
        if stored.needs_parsing:
            result = UrlResult(
                url_id=row.id,
                url=row.url,
                started_at=0,
                finished_at=0,
                stored=stored,
                rendered=rendered,
                context=(row.request or {}).get("context", {}),
            )
            by_segment[row.segment].append(result)
    batches, choices = [], parse_choices(dataclasses.replace(settings.without_a_browser(), login=None, logged_in=None))
    for segment, urls in by_segment.items():
        results = Results(urls=urls, warc=segment, is_reparse=True, **choices)
        key = write_batch_file(segments, new_segment_key(folder, "stored.json"), results)
        batches.append(BatchOutput(batch_id=0, results=key, to_parse=len(urls)))
    return batches
