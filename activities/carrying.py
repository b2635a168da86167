"""Carrying on: while a site's frontier is thin, one activity takes it through batch after batch.

The steps are the same, and each batch is committed by a checkpoint of its own. Only Temporal is left out in between.
"""

import asyncio
import contextlib
import dataclasses
import io
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from activities.attempt import ActivityAttempt
from activities.fetch import FetchActivities
from activities.parse import ParseActivities
from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.messages import BatchOutput, CheckpointInput, CheckpointReply, LeasedBatch
from duracrawl.store.scratch import ScratchInMemory
from duracrawl.store.segments import SegmentStore, new_segment_key

CARRY_SECONDS = 5  # Then the workflow hears how it stands.
_PARSE_SECONDS = 5
_GATHER_SECONDS = 0.1  # So that batches which end close together share a checkpoint.

Checkpoint = Callable[[SegmentStore, CheckpointInput], Awaitable[CheckpointReply]]


class _Carried(NamedTuple):
    batch: LeasedBatch
    stop: asyncio.Event
    is_in_time: bool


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
            run = _Run(self._segments, self._fetching, self._parsing)
            attempt.is_listening = run.is_at_work  # Otherwise its next checkpoint finds a pause in the database.
            return await attempt.run_until_stopped(lambda stop: run.carry_on(checkpoint, request, stop))
        finally:
            self._at_once -= 1

    def _try_the_store(self, crawl_id: str) -> None:
        """Fails while the segment store does, so that no page is fetched that cannot be kept."""
        self._segments.write(key := new_segment_key(crawl_id, "test"), io.BytesIO(b"."))
        self._segments.delete([key])


class _Run:
    def __init__(self, segments: SegmentStore, fetching: FetchActivities, parsing: ParseActivities) -> None:
        self._scratch, self._fetching, self._parsing = ScratchInMemory(segments), fetching, parsing
        self._ends_at = time.monotonic() + CARRY_SECONDS
        self._in_hand: dict[asyncio.Task[BatchOutput], _Carried] = {}

    async def carry_on(self, checkpoint: Checkpoint, request: CheckpointInput, stop: asyncio.Event) -> CheckpointReply:
        stopping = asyncio.create_task(stop.wait())
        stopping.add_done_callback(lambda _: self._stop_fetching())
        try:
            reply = await checkpoint(self._scratch, request)
            crawl_progress = reply.crawl_progress
            while reply.is_carried:
                self._begin(reply, is_stopped=stop.is_set())
                done = await self._wait_for_news(reply.wake_in if request.lease else None)
                request = request.next_step([task.result() for task in done], lease=self._may_lease(stop))
                reply = await self._commit(checkpoint, request, done) or await self._hand_over(reply)
                crawl_progress = reply.crawl_progress or crawl_progress
        finally:
            for task in (stopping, *self._in_hand):
                task.cancel()
        await asyncio.to_thread(self._scratch.write_out)
        return dataclasses.replace(reply, crawl_progress=crawl_progress)

    def is_at_work(self) -> bool:
        return not all(task.done() for task in self._in_hand)

    def _begin(self, reply: CheckpointReply, *, is_stopped: bool) -> None:
        if reply.stop_fetching:
            self._stop_fetching()
        for batch in reply.batches:
            carried = _Carried(batch, asyncio.Event(), is_in_time=time.monotonic() < self._ends_at)
            self._in_hand[asyncio.create_task(self._fetch_and_parse(carried))] = carried
        if is_stopped:
            self._stop_fetching()

    def _stop_fetching(self) -> None:
        for carried in self._in_hand.values():
            carried.stop.set()

    def _may_lease(self, stop: asyncio.Event) -> bool:
        """A slow request keeps the activity beyond its time. The site must not stand still meanwhile."""
        is_kept = any(carried.is_in_time and not task.done() for task, carried in self._in_hand.items())
        return not stop.is_set() and (is_kept or time.monotonic() < self._ends_at)

    async def _wait_for_news(self, seconds: float | None) -> set[asyncio.Task[BatchOutput]]:
        done, others = await asyncio.wait(self._in_hand, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        return (await asyncio.wait(self._in_hand, timeout=_GATHER_SECONDS))[0] if done and others else done

    async def _fetch_and_parse(self, carried: _Carried) -> BatchOutput:
        try:
            fetched = await self._fetching.run(carried.batch, self._scratch, carried.stop)
        except ServiceUnavailable as error:  # A hook cannot be loaded. The fetch activity says so, and waits for it.
            return BatchOutput(batch_id=carried.batch.id, fault=str(error))
        if fetched.release and (fetched.release.slow_until or fetched.release.is_rate_limited):
            self._stop_fetching()  # The checkpoint hears of it only once the batch is parsed.
        if fetched.to_parse:
            with contextlib.suppress(Exception):  # Whatever is slow or goes wrong is left to the parse activity.
                async with asyncio.timeout(_PARSE_SECONDS):
                    return dataclasses.replace(await self._parsing.run(fetched, self._scratch), release=fetched.release)
        return fetched

    async def _commit(
        self, checkpoint: Checkpoint, request: CheckpointInput, done: set[asyncio.Task[BatchOutput]]
    ) -> CheckpointReply | None:
        """None if that is left to the workflow, whose own checkpoint then meets the error and reports it."""
        if any(output.to_parse or output.to_render or output.fault for output in request.finished):
            return None
        try:
            reply = await checkpoint(self._scratch, request)
        except Exception:
            if done:  # If they were committed after all, the workflow's checkpoint is stale for them.
                return None
            raise
        self._in_hand = {task: carried for task, carried in self._in_hand.items() if task not in done}
        return reply

    async def _hand_over(self, latest: CheckpointReply) -> CheckpointReply:
        fetched = [output for output in await asyncio.gather(*self._in_hand) if not output.fault]
        waiting = {each.batch.id: each.batch for each in self._in_hand.values()}
        batches = [waiting.pop(output.batch_id) for output in fetched]  # The workflow pairs them by their order.
        return dataclasses.replace(latest, is_carried=False, batches=[*batches, *waiting.values()], fetched=fetched)
