"""The activities that use the database."""

import asyncio
import contextvars
import dataclasses
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from temporalio import activity
from temporalio.exceptions import ApplicationError

from activities.attempt import ActivityAttempt, attempting, log
from activities.carrying import Carrier
from duracrawl.checkpoint.step import checkpoint
from duracrawl.crawls import cleaning, planning, reparsing, scheduled_runs, temporal_ui
from duracrawl.crawls.webhooks import deliveries
from duracrawl.frontier.queue import FrontierQueue
from duracrawl.model import pulse
from duracrawl.model.environment import Config
from duracrawl.model.messages import (
    CheckpointInput,
    CheckpointReply,
    ControlInput,
    CrawlRef,
    CreateInput,
    DeadLetters,
    Plan,
    PlanInput,
    ReparseStep,
    SiteCheck,
    StoppedSites,
)
from duracrawl.store.database import Database
from duracrawl.store.segments import SegmentStore
from duracrawl.temporal import stubs
from duracrawl.temporal.workflows import Workflows

Result = TypeVar("Result")

_MOST_CRASHES = 10  # During one checkpoint. Then it is taken for the cause.
_THREADS = 12
# A crawl's transactions run one at a time, so more would only wait, holding connections that other crawls need.
_THREADS_PER_CRAWL = 3


class StoreActivities:
    def __init__(
        self,
        config: Config,
        database: Database,
        segments: SegmentStore,
        queue: FrontierQueue | None,
        *,
        searchable: bool,
        carrier: Carrier | None = None,
    ) -> None:
        self._config, self._database, self._segments, self._queue = config, database, segments, queue
        self._searchable, self._carrier = searchable, carrier
        # Threads of its own, so that waiting for a locked database holds up neither name look-ups nor segments.
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="store")
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    @property
    def all(self) -> list[Callable[..., Any]]:
        return [
            self.checkpoint,
            self.plan,
            self.create,
            self.control,
            self.close,
            self.cancel_caller,
            self.wake_crawl,
            self.check_sites,
            self.reparse_step,
        ]

    @stubs.implements(stubs.checkpoint)
    async def checkpoint(self, request: CheckpointInput) -> CheckpointReply:
        if (crashes := ActivityAttempt().crashes) >= _MOST_CRASHES:
            raise ApplicationError(f"its worker died {crashes} times", non_retryable=True)
        request = dataclasses.replace(request, has_crashed=crashes > 0)
        async with attempting() as attempt:
            if request.may_carry and self._carrier:
                reply = await self._carrier.run(self._checkpoint, request, attempt)
            else:
                reply = await self._checkpoint(self._segments, dataclasses.replace(request, may_carry=False))
            if reply.done and reply.progress:
                log("A site has left its slot", state=reply.progress.state, counts=reply.progress.counts)
            return reply

    async def _checkpoint(self, segments: SegmentStore, request: CheckpointInput) -> CheckpointReply:
        pulse.wait_in_line()
        async with self._shares.setdefault(request.crawl_id, asyncio.Semaphore(_THREADS_PER_CRAWL)):
            return await self._run(checkpoint, segments, self._queue, request)

    @stubs.implements(stubs.plan)
    async def plan(self, request: PlanInput) -> Plan:
        async with attempting():
            plan = await self._run(planning.plan, request, self._config.default_max_sites)
            if plan.is_taken_over:  # Those of its last end are out of date. Its next end lists what is left.
                await self._workflows().dismiss_dead_letters(request.crawl_id)
        return dataclasses.replace(plan, history_limit=self._config.history_limit, searchable=self._searchable)

    @stubs.implements(stubs.check_sites)
    async def check_sites(self, call: SiteCheck) -> StoppedSites:
        async with attempting():
            return await self._workflows().find_stopped_sites(call)

    @stubs.implements(stubs.reparse_step)
    async def reparse_step(self, request: ReparseStep) -> ReparseStep:
        async with attempting():
            return await self._run(reparsing.step, self._segments, request)

    @stubs.implements(stubs.create)
    async def create(self, request: CreateInput) -> CrawlRef:
        async with attempting():
            return await self._run(temporal_ui.create, request)

    @stubs.implements(stubs.control)
    async def control(self, request: ControlInput) -> None:
        async with attempting():
            await self._run(temporal_ui.apply_command, request)

    @stubs.implements(stubs.close)
    async def close(self, crawl: CrawlRef) -> None:
        async with attempting():
            if progress := await self._run(temporal_ui.dead_letters, crawl.crawl_id):
                await self._workflows().show_dead_letters(
                    crawl.crawl_id, DeadLetters(progress=progress, searchable=self._searchable)
                )
            else:
                await self._workflows().dismiss_dead_letters(crawl.crawl_id)
            prepare = partial(deliveries.prepare, insist=True)
            for delivery_id in await self._run(prepare, self._segments, crawl.crawl_id):
                await self._workflows().send_webhook(delivery_id)
            for old_run in await self._run(scheduled_runs.runs_to_prune, crawl.crawl_id):
                await self._workflows().dismiss_dead_letters(old_run)
                await self._run(cleaning.erase, self._segments, self._queue, old_run)
            await self._run(cleaning.close, self._segments, self._queue, crawl.crawl_id)
            log("A crawl has ended")

    @stubs.implements(stubs.cancel_caller)
    async def cancel_caller(self, _crawl: CrawlRef) -> None:
        async with attempting():
            caller = activity.info()
            await self._workflows().cancel(caller.workflow_id or "", caller.workflow_run_id)

    @stubs.implements(stubs.wake_crawl)
    async def wake_crawl(self, crawl: CrawlRef) -> None:
        async with attempting():
            await self._workflows().wake(crawl.crawl_id)

    def _workflows(self) -> Workflows:
        return Workflows(activity.client(), self._config.task_queue)

    async def _run(self, work: Callable[..., Result], *args: Any) -> Result:
        def call() -> Result:
            pulse.leave_the_line(within=pulse.PATIENCE_SECONDS)
            return work(self._database, *args)

        pulse.wait_in_line()
        return await asyncio.get_running_loop().run_in_executor(self._threads, contextvars.copy_context().run, call)
