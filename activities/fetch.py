import asyncio
import contextlib
import dataclasses

from temporalio import activity

from activities.attempt import ActivityAttempt, attempting, log
from duracrawl.fetch.step import fetch_batch, fetch_nothing
from duracrawl.model.errors import DuracrawlError
from duracrawl.model.messages import BatchOutput, LeasedBatch
from duracrawl.network.budget import ConnectionBudget
from duracrawl.parse.pool import ParserPool
from duracrawl.parse.step import parse_batch
from duracrawl.runtime.fleet import metrics
from duracrawl.store.segments import SegmentStore
from duracrawl.temporal import stubs

_HEARTBEAT_TRAVEL_SECONDS = 0.3
_LONE_PAGE_SECONDS = 0.5


class FetchActivities:
    def __init__(self, segments: SegmentStore, budget: ConnectionBudget, pool: ParserPool | None = None) -> None:
        """`pool` is for a worker that has the parse role too."""
        self._segments, self._budget, self._pool = segments, budget, pool

    @stubs.implements(stubs.fetch)
    async def fetch(self, batch: LeasedBatch) -> BatchOutput:
        """A retry requests nothing. It hands the URLs back for a new window, since the old one may still be in use."""
        async with attempting(tries=1) as attempt:
            if attempt.crashes:
                # Temporal hands tasks to the open polls of a worker that is cut off, which is no fault of these URLs.
                return BatchOutput(batch_id=batch.id, crashed=attempt.was_heard_from or not batch.is_suspect)
            if not attempt.is_first:
                return await asyncio.to_thread(fetch_nothing, batch, self._segments)
            if batch.is_suspect:
                attempt.heartbeat()
                await asyncio.sleep(_HEARTBEAT_TRAVEL_SECONDS)
            output = await self._fetch_until_stopped(batch, attempt)
            for outcome, count in output.outcomes.items():
                metrics.REQUESTS.labels(outcome).inc(count)
            urls = sum(output.outcomes.values())
            failed = urls - output.outcomes.get("ok", 0)
            log("Fetched a batch", batch=batch.id, urls=urls, failed=failed, seconds=round(output.seconds, 2))
            return await self._parse_a_lone_page(output)

    async def _fetch_until_stopped(self, batch: LeasedBatch, attempt: ActivityAttempt) -> BatchOutput:
        """A pause, or the worker's shutdown, makes it return what it has."""
        stop = asyncio.Event()
        running = asyncio.create_task(fetch_batch(batch, self._segments, self._budget, stop=stop))
        shutdown = asyncio.create_task(activity.wait_for_worker_shutdown())
        shutdown.add_done_callback(lambda _: stop.set())
        try:
            while True:
                try:
                    return await asyncio.shield(running)
                except asyncio.CancelledError:
                    if running.cancelled() or attempt.is_stuck:
                        raise
                    stop.set()
        finally:
            shutdown.cancel()
            running.cancel()

    async def _parse_a_lone_page(self, fetched: BatchOutput) -> BatchOutput:
        """An activity costs more than one page's parsing. Whatever is slow or goes wrong is still left to one."""
        if self._pool and fetched.to_parse == 1:
            with contextlib.suppress(DuracrawlError, OSError, asyncio.CancelledError):
                async with asyncio.timeout(_LONE_PAGE_SECONDS):
                    parsed = await parse_batch(fetched, self._segments, self._pool)
                metrics.PAGES_PARSED.inc()
                return dataclasses.replace(parsed, release=fetched.release)
        return fetched
