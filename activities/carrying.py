"""Carrying on: while a site's frontier is thin, one activity takes it through batch after batch.

The steps are the same, and each batch is committed by a checkpoint of its own. Only Temporal is left out in between.
"""

import asyncio
import contextlib
import dataclasses
import io
import time
from collections.abc import Awaitable, Callable

from activities.attempt import ActivityAttempt
from activities.fetch import FetchActivities
from activities.parse import ParseActivities
from duracrawl.model.messages import BatchOutput, CheckpointInput, CheckpointReply
from duracrawl.store.scratch import ScratchInMemory
from duracrawl.store.segments import SegmentStore, new_segment_key

CARRY_SECONDS = 5  # Then the workflow hears how it stands.
_PARSE_SECONDS = 5

Checkpoint = Callable[[SegmentStore, CheckpointInput], Awaitable[CheckpointReply]]


class Carrier:
    """For a worker that has the store, fetch and parse roles."""

    def __init__(self, segments: SegmentStore, fetching: FetchActivities, parsing: ParseActivities) -> None:
        self._segments, self._fetching, self._parsing = segments, fetching, parsing
        self.most_at_once, self._at_once = fetching.budget.size, 0

    async def run(self, checkpoint: Checkpoint, request: CheckpointInput, attempt: ActivityAttempt) -> CheckpointReply:
        if attempt.faults:
            await asyncio.to_thread(self._try_the_store, request.crawl_id)
        if not attempt.is_first or self._at_once >= self.most_at_once or self._fetching.budget.is_spent:
            return await checkpoint(self._segments, dataclasses.replace(request, may_carry=False))
        self._at_once += 1
        try:
            return await attempt.run_until_stopped(lambda stop: self._carry_on(checkpoint, request, stop))
        finally:
            self._at_once -= 1

    async def _carry_on(self, checkpoint: Checkpoint, request: CheckpointInput, stop: asyncio.Event) -> CheckpointReply:
        scratch, ends_at = ScratchInMemory(self._segments), time.monotonic() + CARRY_SECONDS
        reply = await checkpoint(scratch, request)
        crawl_progress = reply.crawl_progress
        while reply.is_carried:
            output = await self._parse(await self._fetching.run(reply.batches[0], scratch, stop), scratch)
            request = request.next_step(output, lease=not stop.is_set() and time.monotonic() < ends_at)
            reply = dataclasses.replace(reply, is_carried=False, fetched=output)  # The workflow can go on from here.
            if not (output.to_parse or output.to_render):
                with contextlib.suppress(Exception):  # Its own checkpoint then meets the error, and reports it.
                    reply = await checkpoint(scratch, request)
            crawl_progress = reply.crawl_progress or crawl_progress
        await asyncio.to_thread(scratch.write_out)
        return dataclasses.replace(reply, crawl_progress=crawl_progress)

    async def _parse(self, fetched: BatchOutput, scratch: SegmentStore) -> BatchOutput:
        """Whatever is slow or goes wrong is left to the parse activity."""
        if fetched.to_parse:
            with contextlib.suppress(Exception):
                async with asyncio.timeout(_PARSE_SECONDS):
                    return dataclasses.replace(await self._parsing.run(fetched, scratch), release=fetched.release)
        return fetched

    def _try_the_store(self, crawl_id: str) -> None:
        """Fails while the segment store does, so that no page is fetched that cannot be kept."""
        self._segments.write(key := new_segment_key(crawl_id, "test"), io.BytesIO(b"."))
        self._segments.delete([key])
