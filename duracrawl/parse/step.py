"""Parsing the pages of one fetched batch."""

import asyncio
import contextlib
import dataclasses
import hashlib
import time
from collections import deque

from duracrawl.model import pulse
from duracrawl.model.errors import SegmentMissing, ServiceUnavailable
from duracrawl.model.messages import BatchOutput
from duracrawl.model.parsing import (
    TEXT_VERSION,
    CannotParse,
    NeedsBrowser,
    ParsedPage,
    ParseJob,
    Refused,
    Sitemap,
    parse_choices,
)
from duracrawl.model.responses import Response
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.parse.loading import Loaded, load, spans_of
from duracrawl.parse.pool import PAGES_AHEAD, ParserPool, PoisonPage
from duracrawl.store.batch_files import BATCH_BYTES, Failure, Results, UrlResult, read_batch_file, write_batch_file
from duracrawl.store.segment_reading import Records
from duracrawl.store.segments import SegmentStore, sibling_key
from duracrawl.store.warc import RENDERED_TYPE

_PATIENCE_MARGIN_SECONDS = 60
_LARGEST_TO_PARSE = 512 * 1024 * 1024  # A parser holds the whole file, and has 2 GiB.


async def parse_batch(fetched: BatchOutput, segments: SegmentStore, pool: ParserPool) -> BatchOutput:
    """Writes the batch's results again, with its pages added."""
    started, source = time.monotonic(), fetched.results
    assert source
    pulse.beat(f"0 of {fetched.to_parse} pages parsed")
    pulse.expect_beats(within=pool.longest_silence + _PATIENCE_MARGIN_SECONDS, behind=lambda: pool.answers)
    results = await asyncio.to_thread(read_batch_file, segments, source, Results)
    assert results.warc
    spans = [span for result in results.urls if _is_unparsed(result) for span in spans_of(result)]
    size, left_out = await _parse_all(results, await asyncio.to_thread(Records, segments, results.warc, spans), pool)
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

    choices = parse_choices(dataclasses.replace(settings, render="never", wait_for=None, field=(), hook=()))
    body, content_type = (rendered, RENDERED_TYPE) if rendered else (response.body, response.header(b"content-type"))
    job = ParseJob(url=url, body=body, content_type=content_type, **choices)
    page = parse(dataclasses.replace(job, is_html=response.is_html, is_document=response.is_document))
    page = page if isinstance(page, ParsedPage) else ParsedPage()
    return page.text, page.hash or hashlib.sha256(response.body).hexdigest()


async def _parse_all(results: Results, warc: Records, pool: ParserPool) -> tuple[int, set[int]]:
    """Returns the size of the pages, and the ids of the URLs for whose pages the batch had no room."""
    waiting = deque(result for result in results.urls if _is_unparsed(result))
    total, done, size, left_out = len(waiting), 0, 0, set[int]()

    async def run_lane() -> None:
        nonlocal done, size
        while waiting and not left_out:
            result = waiting.popleft()
            # A damaged record can be fetched again with its batch. In a reparse, the others have to go on.
            with contextlib.suppress(*([SegmentMissing] if results.is_reparse else [])):
                async with load(result, warc) as stored:
                    await _parse(result, stored, results, pool)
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


async def _parse(result: UrlResult, loaded: Loaded, results: Results, pool: ParserPool) -> None:
    assert result.stored
    response = loaded.response
    if not result.stored.body_hash and response.body:  # In a reparse, there was no fetch to take it.
        result.stored = dataclasses.replace(result.stored, body_hash=await loaded.body_hash())
    if response.size > _LARGEST_TO_PARSE:
        problem = f"it is larger than {_LARGEST_TO_PARSE >> 20} MiB" if response.is_document else ""
        result.page = ParsedPage(text_version=TEXT_VERSION, problem=problem)
        return
    body, content_type = response.body, response.header(b"content-type")
    if loaded.rendered is not None:
        body, content_type = loaded.rendered, RENDERED_TYPE
    job = ParseJob(
        url=result.url,
        body=body,
        body_file=response.file.name if response.file else None,
        content_type=content_type,
        content_language=response.header(b"content-language"),
        refresh=response.header(b"refresh"),
        robots_name=results.robots_token,
        is_html=result.stored.is_html,
        is_document=result.stored.is_document and response.is_document,
        may_be_sitemap=result.stored.may_be_sitemap and not result.rendered,
        **results.choices,
        render_trouble=result.render_trouble,
        unrendered=response.body if result.render_trouble else b"",
        headers={name.decode().lower(): value.decode() for name, value in response.headers} if results.hooks else {},
    )
    try:
        match await pool.parse(dataclasses.replace(job, render="never") if result.rendered else job):
            case ParsedPage() as page if not result.navigations:
                result.page = page
            case ParsedPage() as page:
                result.page = dataclasses.replace(page, links=list(dict.fromkeys(page.links + result.navigations)))
            case Sitemap() as sitemap:
                result.sitemap = sitemap
            case Refused() as refusal:
                result.failure = Failure.of(refusal)
            case NeedsBrowser():
                result.needs_rendering = True
            case CannotParse(reason):
                raise ServiceUnavailable(printable(reason, 300))
    except PoisonPage as error:
        result.failure = Failure(cause=Cause.POISON, reason=printable(str(error), 300), transient=False)


def _is_unparsed(result: UrlResult) -> bool:
    """A batch comes here a second time for the pages that were rendered."""
    return bool(result.stored and result.stored.needs_parsing) and not (result.page or result.sitemap or result.failure)
