"""The activities of schedules and webhooks. They belong to the store role, since the database has their secrets."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from temporalio import activity

from activities.attempt import attempting, log
from duracrawl.crawls import scheduled_runs
from duracrawl.crawls.webhooks import deliveries, sending
from duracrawl.model.messages import DeliveryRef, ScheduledRun, ScheduleRef
from duracrawl.model.states import ACTIVE_CRAWL_STATES
from duracrawl.store.database import Database
from duracrawl.temporal import stubs
from duracrawl.temporal.connection import RPC_TIMEOUT, translating_errors
from duracrawl.temporal.workflows import Workflows


class WatchActivities:
    def __init__(self, database: Database, workflows: Workflows) -> None:
        self._database, self._workflows = database, workflows

    @property
    def all(self) -> list[Callable[..., Any]]:
        return [self.begin_run, self.open_run, self.check_run, self.deliver, self.give_up_delivery]

    @stubs.implements(stubs.begin_run)
    async def begin_run(self, schedule: ScheduleRef) -> str:
        async with attempting():
            if (run := await self._open(schedule)).state in ACTIVE_CRAWL_STATES:
                await self._workflows.wake(run.crawl_id)
            return f"crawl/{run.crawl_id} is {run.state}." if run.crawl_id else run.reason

    @stubs.implements(stubs.open_run)
    async def open_run(self, schedule: ScheduleRef) -> ScheduledRun:
        async with attempting():
            return await self._open(schedule)

    async def _open(self, schedule: ScheduleRef) -> ScheduledRun:
        info = activity.info()
        request_key = f"schedule {info.workflow_id}"
        caller = self._workflows.client.get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
        with translating_errors(missing_is_fine=False):
            started_at = (await caller.describe(rpc_timeout=RPC_TIMEOUT)).start_time.timestamp()
        return await asyncio.to_thread(scheduled_runs.open_run, self._database, schedule.name, request_key, started_at)

    @stubs.implements(stubs.check_run)
    async def check_run(self, run: ScheduledRun) -> ScheduledRun:
        async with attempting():
            return await self._database.reading(scheduled_runs.check_run, run)

    @stubs.implements(stubs.deliver)
    async def deliver(self, delivery: DeliveryRef) -> None:
        async with attempting() as attempt:
            if await self._is_held_for_key(delivery):
                return
            try:
                await sending.deliver(self._database, delivery.id)
            except sending.NotDelivered as error:
                attempt.least_wait = error.retry_after
                raise

    @stubs.implements(stubs.give_up_delivery)
    async def give_up_delivery(self, delivery: DeliveryRef) -> None:
        async with attempting():
            if not await self._is_held_for_key(delivery):
                await asyncio.to_thread(deliveries.finish, self._database, delivery.id)

    async def _is_held_for_key(self, delivery: DeliveryRef) -> bool:
        if is_held := await asyncio.to_thread(deliveries.hold_for_key, self._database, delivery.id):
            log("A webhook message waits for a worker with its secret key", logging.WARNING)
        return is_held
