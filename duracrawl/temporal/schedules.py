"""Temporal's side of a schedule. It keeps the time; the database has what to crawl."""

import contextlib
import dataclasses
from datetime import UTC, datetime, timedelta

from temporalio import client as sdk
from temporalio.service import RPCError, RPCStatusCode

from duracrawl.model.errors import InvalidInput
from duracrawl.model.messages import ScheduleRef
from duracrawl.model.wording import printable
from duracrawl.store.tables import Schedule
from duracrawl.temporal import names
from duracrawl.temporal.connection import RPC_TIMEOUT, translating_errors
from duracrawl.temporal.workflows import Workflows

_CATCH_UP = timedelta(days=365)  # Of the runs that were missed, the first starts and the others overlap with it.
_PAUSED_BY_US = "Paused by duracrawl."


class Timetable:
    def __init__(self, workflows: Workflows) -> None:
        self._client, self._task_queue = workflows.client, workflows.task_queue

    async def enter(self, schedule: Schedule, *, replace: bool) -> None:
        definition = self._definition(schedule)
        with translating_errors(missing_is_fine=False):
            try:
                with contextlib.suppress(sdk.ScheduleAlreadyRunningError):
                    await self._client.create_schedule(_id(schedule.name), definition, rpc_timeout=RPC_TIMEOUT)
                    return
                if replace:
                    await self._handle(schedule.name).update(lambda _: sdk.ScheduleUpdate(definition))
            except RPCError as error:
                if error.status != RPCStatusCode.INVALID_ARGUMENT:
                    raise
                raise InvalidInput(
                    f"--cron is not valid: {printable(error.message.rpartition(': ')[2], 200)}."
                ) from error

    async def set_paused(self, name: str, is_paused: bool) -> None:
        with translating_errors():
            handle = self._handle(name)
            if is_paused:
                await handle.pause(note=_PAUSED_BY_US, rpc_timeout=RPC_TIMEOUT)
            else:
                await handle.unpause(rpc_timeout=RPC_TIMEOUT)

    async def restore(self, schedule: Schedule, last_run_at: float) -> None:
        """Make it as the database has it, but leave a pause that someone made in the Web UI."""
        definition = self._definition(schedule)

        def update(found: sdk.ScheduleUpdateInput) -> sdk.ScheduleUpdate:
            state = found.description.schedule.state
            is_paused_there = state.paused and state.note != _PAUSED_BY_US
            return sdk.ScheduleUpdate(dataclasses.replace(definition, state=state) if is_paused_there else definition)

        since, now = datetime.fromtimestamp(last_run_at + 1, UTC), datetime.now(UTC)
        missed = [] if schedule.is_paused or since >= now else [sdk.ScheduleBackfill(since, now)]
        with translating_errors(missing_is_fine=False):
            try:
                await self._client.create_schedule(
                    _id(schedule.name), definition, backfill=missed, rpc_timeout=RPC_TIMEOUT
                )
            except sdk.ScheduleAlreadyRunningError:
                await self._handle(schedule.name).update(update, rpc_timeout=RPC_TIMEOUT)

    async def all_names(self) -> list[str]:
        with translating_errors(missing_is_fine=False):
            ids = [each.id async for each in await self._client.list_schedules(rpc_timeout=RPC_TIMEOUT)]
        return [each.removeprefix(_id("")) for each in ids if each.startswith(_id(""))]

    async def remove(self, name: str) -> None:
        with translating_errors():
            await self._handle(name).delete(rpc_timeout=RPC_TIMEOUT)

    async def look_up(self, name: str) -> tuple[bool, datetime | None] | None:
        """Whether it is paused there, and its next time. None if Temporal does not know it."""
        with translating_errors():
            found = await self._handle(name).describe(rpc_timeout=RPC_TIMEOUT)
            return found.schedule.state.paused, next(iter(found.info.next_action_times), None)
        return None

    def _handle(self, name: str) -> sdk.ScheduleHandle:
        return self._client.get_schedule_handle(_id(name))

    def _definition(self, schedule: Schedule) -> sdk.Schedule:
        if schedule.every:
            # Temporal counts intervals from 1970. Counting from now spreads schedules over the day.
            every, offset = timedelta(seconds=schedule.every), int(schedule.created_at % schedule.every)
            spec = sdk.ScheduleSpec(intervals=[sdk.ScheduleIntervalSpec(every, timedelta(seconds=offset))])
        else:
            spec = sdk.ScheduleSpec(cron_expressions=[schedule.cron or ""], time_zone_name=schedule.time_zone)
        return sdk.Schedule(
            action=sdk.ScheduleActionStartWorkflow(
                names.SCHEDULED_RUN_WORKFLOW,
                ScheduleRef(name=schedule.name),
                id=f"run/{schedule.name}",
                task_queue=self._task_queue,
                task_timeout=names.WORKFLOW_TASK_TIMEOUT,
            ),
            spec=spec,
            policy=sdk.SchedulePolicy(overlap=sdk.ScheduleOverlapPolicy.SKIP, catchup_window=_CATCH_UP),
            state=sdk.ScheduleState(paused=schedule.is_paused, note=_PAUSED_BY_US if schedule.is_paused else None),
        )


def _id(name: str) -> str:
    return f"schedule/{name}"
