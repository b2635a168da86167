import asyncio

from activities.attempt import attempting, log
from duracrawl.fetch.step import fetch_batch, fetch_nothing
from duracrawl.model.messages import BatchOutput, LeasedBatch
from duracrawl.network.budget import ConnectionBudget
from duracrawl.runtime.fleet import metrics
from duracrawl.store.segments import SegmentStore
from duracrawl.temporal import stubs

_HEARTBEAT_TRAVEL_SECONDS = 0.3


class FetchActivities:
    def __init__(self, segments: SegmentStore, budget: ConnectionBudget) -> None:
        self._segments, self.budget = segments, budget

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
            return await attempt.run_until_stopped(lambda stop: self.run(batch, self._segments, stop))

    async def run(self, batch: LeasedBatch, segments: SegmentStore, stop: asyncio.Event) -> BatchOutput:
        output = await fetch_batch(batch, segments, self.budget, stop=stop)
        for outcome, count in output.outcomes.items():
            metrics.REQUESTS.labels(outcome).inc(count)
        urls = sum(output.outcomes.values())
        failed = urls - output.outcomes.get("ok", 0)
        log("Fetched a batch", batch=batch.id, urls=urls, failed=failed, seconds=round(output.seconds, 2))
        return output
