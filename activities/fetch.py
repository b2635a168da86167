import asyncio
import time

from temporalio import activity

from activities.attempt import attempting
from duracrawl.batches.fetching import BatchFetch
from duracrawl.messages import BatchOutput, HostRelease, LeasedBatch
from duracrawl.store.batch_files import Manifest, Results, read_batch_file, write_batch_file
from duracrawl.store.segments import SegmentStore, sibling_key


class FetchActivities:
    def __init__(self, segments: SegmentStore) -> None:
        self._segments = segments

    @activity.defn
    async def fetch(self, batch: LeasedBatch) -> BatchOutput:
        """A retry requests nothing. It hands the URLs back for a new window, since the old one may still be in use."""
        async with attempting() as attempt:
            if attempt.crashes:
                return BatchOutput(batch_id=batch.id, crashed=True)
            manifest = await asyncio.to_thread(read_batch_file, self._segments, batch.manifest, Manifest)
            if not attempt.is_first:
                return await asyncio.to_thread(self._hand_back_once_writable, batch)
            fetch = BatchFetch(batch, manifest, self._segments)
            attempt.progress = lambda: fetch.progress
            running = asyncio.create_task(fetch.run())
            while True:
                try:
                    return await asyncio.shield(running)
                except asyncio.CancelledError:  # A pause, or the worker is shutting down.
                    if running.cancelled():
                        raise
                    fetch.stop()

    def _hand_back_once_writable(self, batch: LeasedBatch) -> BatchOutput:
        """Fails while the segment store does, so that the site is not asked again for pages we cannot keep."""
        nothing = write_batch_file(self._segments, sibling_key(batch.manifest, "fetched.json"), Results())
        release = HostRelease(batch_id=batch.id, last_request_at=time.time())
        return BatchOutput(batch_id=batch.id, results=nothing, release=release)
