import asyncio
import contextlib
import dataclasses
import time
from collections import Counter

from temporalio import activity

from activities.attempt import attempting, log
from duracrawl.fetch.step import BatchFetch
from duracrawl.model.errors import DuracrawlError
from duracrawl.model.messages import BatchOutput, HostRelease, LeasedBatch
from duracrawl.network.budget import ConnectionBudget
from duracrawl.parse.pool import ParserPool
from duracrawl.parse.step import BatchParse
from duracrawl.runtime.fleet import metrics
from duracrawl.store.batch_files import Manifest, Results, read_batch_file, write_batch_file
from duracrawl.store.segments import SegmentStore, sibling_key

_HEARTBEAT_TRAVEL_SECONDS = 0.3
_LONE_PAGE_SECONDS = 0.5


class FetchActivities:
    def __init__(self, segments: SegmentStore, budget: ConnectionBudget, pool: ParserPool | None = None) -> None:
        """`pool` is for a worker that has the parse role too."""
        self._segments, self._budget, self._pool = segments, budget, pool

    @activity.defn
    async def fetch(self, batch: LeasedBatch) -> BatchOutput:
        """A retry requests nothing. It hands the URLs back for a new window, since the old one may still be in use."""
        async with attempting() as attempt:
            if attempt.crashes:
                # Temporal hands tasks to the open polls of a worker that is cut off, which is no fault of these URLs.
                return BatchOutput(batch_id=batch.id, crashed=attempt.was_heard_from or not batch.is_suspect)
            manifest = await asyncio.to_thread(read_batch_file, self._segments, batch.manifest, Manifest)
            if not attempt.is_first:
                return await asyncio.to_thread(self._hand_back_once_writable, batch)
            if batch.is_suspect:
                attempt.heartbeat()
                await asyncio.sleep(_HEARTBEAT_TRAVEL_SECONDS)
            fetch = BatchFetch(batch, manifest, self._segments, self._budget)
            attempt.progress = lambda: fetch.progress
            output = await _run_until_stopped(fetch)
            outcomes = Counter(result.failure.cause if result.failure else "ok" for result in fetch.results)
            for outcome, count in outcomes.items():
                metrics.REQUESTS.labels(outcome).inc(count)
            failed = outcomes.total() - outcomes["ok"]
            log(
                "Fetched a batch",
                batch=batch.id,
                urls=outcomes.total(),
                failed=failed,
                seconds=round(output.seconds, 2),
            )
            return await self._parse_a_lone_page(output)

    async def _parse_a_lone_page(self, fetched: BatchOutput) -> BatchOutput:
        """An activity costs more than one page's parsing. Whatever is slow or goes wrong is still left to one."""
        if self._pool and fetched.to_parse == 1:
            with contextlib.suppress(DuracrawlError, OSError, asyncio.CancelledError):
                async with asyncio.timeout(_LONE_PAGE_SECONDS):
                    parsed = await BatchParse(fetched, self._segments, self._pool).run()
                metrics.PAGES_PARSED.inc()
                return dataclasses.replace(parsed, release=fetched.release)
        return fetched

    def _hand_back_once_writable(self, batch: LeasedBatch) -> BatchOutput:
        """Fails while the segment store does, so that the site is not asked again for pages we cannot keep."""
        nothing = write_batch_file(self._segments, sibling_key(batch.manifest, "fetched.json"), Results())
        release = HostRelease(batch_id=batch.id, last_request_at=time.time())
        return BatchOutput(batch_id=batch.id, results=nothing, release=release)


async def _run_until_stopped(fetch: BatchFetch) -> BatchOutput:
    """A pause, or the worker's shutdown, makes it return what it has."""
    running, shutdown = asyncio.create_task(fetch.run()), asyncio.create_task(activity.wait_for_worker_shutdown())
    shutdown.add_done_callback(lambda _: None if running.done() else fetch.stop())
    try:
        while True:
            try:
                return await asyncio.shield(running)
            except asyncio.CancelledError:
                if running.cancelled():
                    raise
                fetch.stop()
    finally:
        shutdown.cancel()
