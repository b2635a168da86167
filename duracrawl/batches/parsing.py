"""Parsing the HTML pages of one fetched batch."""

import asyncio
import dataclasses
import time
from collections import deque

from duracrawl.content.jobs import ParsedPage, ParseJob, PastLimit, Sitemap
from duracrawl.content.pool import ParserPool, PoisonPage
from duracrawl.messages import BatchOutput
from duracrawl.states import Cause
from duracrawl.store.batch_files import Failure, Results, UrlResult, read_batch_file, write_batch_file
from duracrawl.store.segments import SegmentStore, sibling_key
from duracrawl.store.warc import read_response
from duracrawl.wording import printable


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
        waiting = deque(result for result in results.urls if result.stored and result.stored.needs_parsing)

        async def parse_in_turn() -> None:
            while waiting:
                await self._parse(waiting.popleft(), warc, results)

        try:
            async with asyncio.TaskGroup() as lanes:
                # One more than the pool can serve, so that a page is ready whenever a process is free.
                for _ in range(self._pool.size + 1):
                    lanes.create_task(parse_in_turn())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        key = sibling_key(source, "parsed.json")
        await asyncio.to_thread(write_batch_file, self._segments, key, dataclasses.replace(results, source=source))
        seconds = max(self._fetched.seconds, time.monotonic() - started)
        return BatchOutput(batch_id=self._fetched.batch_id, results=key, seconds=seconds)

    async def _parse(self, result: UrlResult, warc: bytes, results: Results) -> None:
        assert result.stored
        response = read_response(warc[result.stored.offset : result.stored.offset + result.stored.length])
        job = ParseJob(
            url=result.url,
            body=response.body,
            content_type=response.header(b"content-type"),
            content_language=response.header(b"content-language"),
            refresh=response.header(b"refresh"),
            text_format=results.text_format,
            robots_token=results.robots_token,
            is_html=result.stored.is_html,
            may_be_sitemap=result.stored.may_be_sitemap,
        )
        try:
            match await self._pool.parse(job):
                case ParsedPage() as page:
                    result.page = page
                case Sitemap() as sitemap:
                    result.sitemap = sitemap
                case PastLimit(reason):
                    result.failure = Failure(cause=Cause.TOO_LARGE, reason=reason, transient=False)
        except PoisonPage as error:
            result.failure = Failure(cause=Cause.POISON, reason=printable(str(error), 300), transient=False)
        self._parsed += 1
