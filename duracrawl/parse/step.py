"""Parsing the pages of one fetched batch."""

import asyncio
import contextlib
import dataclasses
import hashlib
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from duracrawl.model import pulse
from duracrawl.model.errors import SegmentMissing, ServiceUnavailable
from duracrawl.model.messages import BatchOutput
from duracrawl.model.parsing import (
    CannotParse,
    NeedsBrowser,
    ParsedPage,
    ParseJob,
    Refused,
    Sitemap,
    StoredAt,
    Unreadable,
    parse_choices,
)
from duracrawl.model.responses import Response
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.parse.loading import read_record
from duracrawl.parse.pool import PAGES_AHEAD, ParserPool, PoisonPage
from duracrawl.store.batch_files import BATCH_BYTES, Failure, Results, UrlResult, read_batch_file, write_batch_file
from duracrawl.store.segment_reading import copy_of_records, local_path
from duracrawl.store.segments import SegmentStore, sibling_key
from duracrawl.store.warc import RENDERED_TYPE, open_response

_PATIENCE_MARGIN_SECONDS = 60


async def parse_batch(fetched: BatchOutput, segments: SegmentStore, pool: ParserPool) -> BatchOutput:
    """Writes the batch's results again, with its pages added."""
    started, source = time.monotonic(), fetched.results
    assert source
    pulse.beat(f"0 of {fetched.to_parse} pages parsed")
    pulse.expect_beats(within=pool.longest_silence + _PATIENCE_MARGIN_SECONDS, behind=lambda: pool.answers)
    with contextlib.ExitStack() as files:
        results, warc = await asyncio.to_thread(_open_batch, segments, source, files)
        size, left_out = await _parse_all(results, warc, pool)
    parsed = dataclasses.replace(
        results,
        urls=[result for result in results.urls if result.url_id not in left_out],
        size=max(results.size, size),
        replaces=[*results.replaces, source],
    )
    key = await asyncio.to_thread(write_batch_file, segments, sibling_key(source, "parsed.json"), parsed)
    to_render = sum(result.needs_rendering for result in parsed.urls)
    seconds = max(fetched.seconds, time.monotonic() - started)
    return BatchOutput(batch_id=fetched.batch_id, results=key, to_render=to_render, seconds=seconds)


def text_of_stored(
    url: str, response: Response, rendered: bytes | None, settings: CrawlSettings
) -> tuple[str | None, str]:
    """Its text and hash, parsed in this process. Only for a response that a parser process has got through before."""
    from duracrawl.parse.page import parse

    choices = parse_choices(dataclasses.replace(settings.without_a_browser(), field=(), item=None, hook=(), watch=()))
    body, content_type = (rendered, RENDERED_TYPE) if rendered else (response.body, response.header(b"content-type"))
    job = ParseJob(url=url, body=body, content_type=content_type, **choices)
    page = parse(dataclasses.replace(job, is_html=response.is_html, is_document=response.is_document))
    page = page if isinstance(page, ParsedPage) else ParsedPage()
    return page.text, page.hash or hashlib.sha256(response.body).hexdigest()


def _open_batch(segments: SegmentStore, key: str, files: contextlib.ExitStack) -> tuple[Results, str]:
    """Its results, and the path at which parsers find its records."""
    results = read_batch_file(segments, key, Results)
    assert results.warc
    if path := local_path(segments, results.warc):
        return results, path
    unparsed = list(filter(_is_unparsed, results.urls))
    spans = [(result.stored.offset, result.stored.length) for result in unparsed if result.stored]
    spans += [result.rendered for result in unparsed if result.rendered]
    return results, files.enter_context(copy_of_records(segments, results.warc, spans)).name


async def _parse_all(results: Results, warc: str, pool: ParserPool) -> tuple[int, set[int]]:
    """Returns the size of the pages, and the ids of the URLs for whose pages the batch had no room."""
    waiting = deque(result for result in results.urls if _is_unparsed(result))
    total, done, size, left_out = len(waiting), 0, 0, set[int]()
    new_job = partial(
        ParseJob, robots_name=results.robots_token, unknown_to_fetch=results.unknown_hooks, **results.choices
    )

    async def run_lane() -> None:
        nonlocal done, size
        while waiting and not left_out:
            result = waiting.popleft()
            try:
                await _parse(result, warc, new_job, pool)
            except SegmentMissing:
                # A damaged record can be fetched again with its batch. In a reparse, the others have to go on.
                if not results.is_reparse:
                    raise
            if size > BATCH_BYTES and not results.is_reparse:
                left_out.add(result.url_id)
                result.page = None
            done, size = done + 1, size + (result.page.size if result.page else 0)
            pulse.beat(f"{done} of {total} pages parsed")

    try:
        async with asyncio.TaskGroup() as lanes:
            for _ in range(min(total, (pool.size + 1) * PAGES_AHEAD)):
                lanes.create_task(run_lane())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return size, left_out | {result.url_id for result in waiting}


async def _parse(result: UrlResult, warc: str, new_job: Callable[..., ParseJob], pool: ParserPool) -> None:
    stored = result.stored
    assert stored
    place = StoredAt(warc, (stored.offset, stored.length), result.rendered)
    if not stored.body_hash:  # In a reparse, there was no fetch to take it.
        result.stored = dataclasses.replace(stored, body_hash=await asyncio.to_thread(_hash_of_body, place))
    job = new_job(
        url=result.url,
        stored_at=place,
        is_html=stored.is_html,
        is_document=stored.is_document,
        may_need_resources=stored.may_need_resources,
        media_type=result.content_type or "",
        may_be_sitemap=stored.may_be_sitemap and not result.rendered,
        render_trouble=result.render_trouble,
        is_rendered=bool(result.rendered),
        context=result.context,
    )
    job = dataclasses.replace(job, hooks=[]) if stored.is_resource else job
    try:
        match await pool.parse(dataclasses.replace(job, render="never") if result.rendered else job):
            case ParsedPage() as page:
                result.page = _with_what_earlier_steps_saw(page, result)
            case Sitemap() as sitemap:
                result.sitemap = sitemap
            case Refused() as refusal:
                result.failure = Failure.of(refusal)
            case NeedsBrowser():
                result.needs_rendering = True
            case CannotParse(reason):
                raise ServiceUnavailable(printable(reason, 300))
            case Unreadable(reason):
                raise SegmentMissing(reason)
    except PoisonPage as error:
        result.failure = Failure(cause=Cause.POISON, reason=printable(str(error), 300), transient=False)


def _with_what_earlier_steps_saw(page: ParsedPage, result: UrlResult) -> ParsedPage:
    if result.navigations:
        page = dataclasses.replace(page, links=list(dict.fromkeys(page.links + result.navigations)))
    if result.asked:
        page = dataclasses.replace(page, resources=list(dict.fromkeys(page.resources + result.asked)))
    if result.left_for and page.follows is not None:  # Like a redirect.
        page = dataclasses.replace(page, follows={result.left_for: {}} | page.follows)
    if result.render_problem:
        page = dataclasses.replace(page, problem=result.render_problem)
    return dataclasses.replace(page, gist=None, is_logged_in=None) if result.is_kept else page


def _hash_of_body(place: StoredAt) -> str | None:
    digest, size = hashlib.sha256(), 0
    for piece in open_response(read_record(place.path, *place.response))[1]:
        digest.update(piece)
        size += len(piece)
    return digest.hexdigest() if size else None


def _is_unparsed(result: UrlResult) -> bool:
    """A batch comes here a second time for the pages that were rendered."""
    return bool(result.stored and result.stored.needs_parsing) and not (result.page or result.sitemap or result.failure)
