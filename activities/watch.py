"""The activities of schedules and webhooks. They belong to the store role, since the database has their secrets."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from temporalio import activity

from activities.attempt import attempting, log
from duracrawl.crawls import scheduled_runs
from duracrawl.crawls.webhooks import deliveries, sending
from duracrawl.model.messages import DeliveryRef, ScheduleRef
from duracrawl.model.states import ACTIVE_CRAWL_STATES
from duracrawl.store.database import Database
from duracrawl.temporal import stubs
from duracrawl.temporal.workflows import Workflows


class WatchActivities:
    def __init__(self, database: Database, workflows: Workflows) -> None:
        self._database, self._workflows = database, workflows

    @property
    def all(self) -> list[Callable[..., Any]]:
        return [self.begin_run, self.deliver, self.give_up_delivery]

    @stubs.implements(stubs.begin_run)
    async def begin_run(self, schedule: ScheduleRef) -> str:
        async with attempting():
            request_key = f"schedule {activity.info().workflow_id}"
            if (
                begun := await asyncio.to_thread(scheduled_runs.begin, self._database, schedule.name, request_key)
            ) is None:
                return "Nothing: the schedule is paused or has been removed."
            run, is_new = begun
            if run.state in ACTIVE_CRAWL_STATES:  # An earlier run too, in case it has lost its workflow.
                await self._workflows.wake(run.id)
            return f"Started crawl/{run.id}." if is_new else f"Skipped: crawl/{run.id} is still {run.state}."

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
