"""Parsing the pages of one fetched batch."""

import asyncio
import contextlib
import dataclasses
import hashlib
import time
from collections import deque

from duracrawl.model.errors import SegmentMissing, ServiceUnavailable
from duracrawl.model.messages import BatchOutput
from duracrawl.model.parsing import CannotParse, NeedsBrowser, ParsedPage, ParseJob, Refused, Sitemap
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.parse.pool import PAGES_AHEAD, ParserPool, PoisonPage
from duracrawl.store.batch_files import Failure, Results, UrlResult, read_batch_file, write_batch_file
from duracrawl.store.segments import SegmentStore, sibling_key
from duracrawl.store.warc import RENDERED_TYPE, read_rendered, read_response


class BatchParse:
    def __init__(self, fetched: BatchOutput, segments: SegmentStore, pool: ParserPool) -> None:
        self._fetched, self._segments, self._pool = fetched, segments, pool
        self._parsed = 0

    @property
    def progress(self) -> str:
        return f"{self._parsed} of {self._fetched.to_parse} pages parsed"

    async def run(self) -> BatchOutput:
        started, source = time.monotonic(), self._fetched.results
        assert source
        results = await asyncio.to_thread(read_batch_file, self._segments, source, Results)
        assert results.warc
        warc = await asyncio.to_thread(self._segments.read, results.warc)
        waiting = deque(result for result in results.urls if _is_unparsed(result))

        async def run_lane() -> None:
            while waiting:
                # A damaged record can be fetched again with its batch. In a reparse, the others have to go on.
                with contextlib.suppress(*([SegmentMissing] if results.is_reparse else [])):
                    await self._parse(waiting.popleft(), warc, results)

        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(min(len(waiting), (self._pool.size + 1) * PAGES_AHEAD)):
                    lanes.create_task(run_lane())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        key = sibling_key(source, "parsed.json")
        parsed = dataclasses.replace(results, replaces=[*results.replaces, source])
        await asyncio.to_thread(write_batch_file, self._segments, key, parsed)
        to_render = sum(result.needs_rendering for result in results.urls)
        seconds = max(self._fetched.seconds, time.monotonic() - started)
        return BatchOutput(batch_id=self._fetched.batch_id, results=key, to_render=to_render, seconds=seconds)

    async def _parse(self, result: UrlResult, warc: bytes, results: Results) -> None:
        assert result.stored
        response = read_response(warc[result.stored.offset : result.stored.offset + result.stored.length])
        if not result.stored.body_hash and response.body:  # In a reparse, there was no fetch to take it.
            result.stored = dataclasses.replace(result.stored, body_hash=hashlib.sha256(response.body).hexdigest())
        body, content_type = response.body, response.header(b"content-type")
        if result.rendered:
            body, content_type = read_rendered(warc[result.rendered[0] : sum(result.rendered)]), RENDERED_TYPE
        job = ParseJob(
            url=result.url,
            body=body,
            content_type=content_type,
            content_language=response.header(b"content-language"),
            refresh=response.header(b"refresh"),
            text_format=results.text_format,
            robots_name=results.robots_token,
            is_html=result.stored.is_html,
            is_document=result.stored.is_document,
            may_be_sitemap=result.stored.may_be_sitemap and not result.rendered,
            render="never" if result.rendered else results.render,
            wait_for=results.wait_for,
            render_trouble=result.render_trouble,
            unrendered=response.body if result.render_trouble else b"",
            fields=results.fields,
            hooks=results.hooks,
            headers={name.decode().lower(): value.decode() for name, value in response.headers}
            if results.hooks
            else {},
        )
        try:
            match await self._pool.parse(job):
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
        self._parsed += 1


def _is_unparsed(result: UrlResult) -> bool:
    """A batch comes here a second time for the pages that were rendered."""
    return bool(result.stored and result.stored.needs_parsing) and not (result.page or result.sitemap or result.failure)
