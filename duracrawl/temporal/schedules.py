"""Temporal's side of a schedule. It owns when runs start; the database owns what they crawl.

This speaks Temporal's own messages, so that whatever the Web UI made of a schedule can be kept and given back whole.
"""

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from google.protobuf.json_format import MessageToDict
from temporalio.api.enums.v1 import ScheduleOverlapPolicy
from temporalio.api.schedule.v1 import Schedule as Definition
from temporalio.api.workflowservice.v1 import (
    CreateScheduleRequest,
    DescribeNamespaceRequest,
    DescribeScheduleRequest,
    DescribeScheduleResponse,
    UpdateScheduleRequest,
)
from temporalio.service import RPCError, RPCStatusCode

from duracrawl.model.errors import InvalidInput
from duracrawl.model.messages import ScheduleRef
from duracrawl.model.wording import printable
from duracrawl.store.tables import Schedule
from duracrawl.temporal import names
from duracrawl.temporal.connection import RPC_TIMEOUT, translating_errors
from duracrawl.temporal.schedule_specs import spec_of, timing_of
from duracrawl.temporal.workflows import Workflows

_CATCH_UP = timedelta(days=365)  # Of the runs that were missed, the first starts and the others overlap with it.
_PAUSED_BY_US = "Paused by duracrawl."
_PAUSED_THERE = "Paused in Temporal"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A schedule as Temporal has it."""

    spec: dict[str, Any]
    timing: tuple[float | None, str | None, str]
    is_paused: bool
    note: str  # Empty unless someone paused it there.
    skipped: int
    next_run_at: datetime | None
    open_runs: list[str]  # The ids of their workflows.


class Timetable:
    def __init__(self, workflows: Workflows) -> None:
        self._client, self._task_queue = workflows.client, workflows.task_queue
        self._service, self._identity = self._client.workflow_service, ""

    async def identity(self) -> str:
        """That of the namespace. A Temporal that has lost its state has a new one."""
        if not self._identity:
            request = DescribeNamespaceRequest(namespace=self._client.namespace)
            with translating_errors(missing_is_fine=False):
                found = await self._service.describe_namespace(request, retry=True, timeout=RPC_TIMEOUT)
            self._identity = found.namespace_info.id
        return self._identity

    async def enter(self, schedule: Schedule, *, replace: bool) -> None:
        """To `replace` one that is there gives it this timing, and leaves its pause and its policies."""
        definition = await self._definition(schedule)
        with translating_errors(missing_is_fine=False), _judging_the_cron():
            if not await self._create(schedule.name, definition) and replace:
                found = (await self._describe(schedule.name)).schedule
                definition.state.CopyFrom(found.state)
                definition.policies.CopyFrom(found.policies)
                await self._update(schedule.name, definition)

    async def restore(self, schedule: Schedule, last_run_at: float) -> None:
        """Make it as the database has it, but leave a pause that someone made in the Web UI."""
        definition = await self._definition(schedule)
        with translating_errors(missing_is_fine=False):
            if not await self._create(schedule.name, definition, missed_since=last_run_at + 1):
                found = (await self._describe(schedule.name)).schedule
                definition.policies.CopyFrom(found.policies)
                if found.state.paused and found.state.notes != _PAUSED_BY_US:
                    definition.state.CopyFrom(found.state)
                await self._update(schedule.name, definition)

    async def set_paused(self, name: str, is_paused: bool) -> None:
        with translating_errors():
            handle = self._client.get_schedule_handle(_id(name))
            if is_paused:
                await handle.pause(note=_PAUSED_BY_US, rpc_timeout=RPC_TIMEOUT)
            else:
                await handle.unpause(note="Resumed by duracrawl.", rpc_timeout=RPC_TIMEOUT)

    async def all_names(self) -> list[str]:
        with translating_errors(missing_is_fine=False):
            ids = [each.id async for each in await self._client.list_schedules(rpc_timeout=RPC_TIMEOUT)]
        return [each.removeprefix(_id("")) for each in ids if each.startswith(_id(""))]

    async def remove(self, name: str) -> None:
        with translating_errors():
            await self._client.get_schedule_handle(_id(name)).delete(rpc_timeout=RPC_TIMEOUT)

    async def look_up(self, name: str) -> Entry | None:
        """None if Temporal does not know it."""
        with translating_errors():
            found = await self._describe(name)
            spec, state, info = found.schedule.spec, found.schedule.state, found.info
            said = printable(state.notes, 200).removeprefix(_PAUSED_THERE).strip(":. ")
            note = f"{_PAUSED_THERE}: {said}." if said else f"{_PAUSED_THERE}."
            times = [] if state.paused else info.future_action_times
            return Entry(
                spec=MessageToDict(spec),
                timing=timing_of(spec),
                is_paused=state.paused,
                note=note if state.paused and state.notes != _PAUSED_BY_US else "",
                skipped=info.overlap_skipped,
                next_run_at=times[0].ToDatetime(UTC) if times else None,
                open_runs=[each.workflow_id for each in info.running_workflows],
            )
        return None

    async def wake_run(self, workflow_id: str) -> None:
        with translating_errors():
            await self._client.get_workflow_handle(workflow_id).signal("wake", rpc_timeout=RPC_TIMEOUT)

    async def _describe(self, name: str) -> DescribeScheduleResponse:
        request = DescribeScheduleRequest(namespace=self._client.namespace, schedule_id=_id(name))
        return await self._service.describe_schedule(request, retry=True, timeout=RPC_TIMEOUT)

    async def _create(self, name: str, definition: Definition, missed_since: float | None = None) -> bool:
        """False if it is there already."""
        request, now = CreateScheduleRequest(**self._addressed(name), schedule=definition), datetime.now(UTC)
        if missed_since and missed_since < now.timestamp() and not definition.state.paused:
            missed = request.initial_patch.backfill_request.add()
            missed.start_time.FromDatetime(datetime.fromtimestamp(missed_since, UTC))
            missed.end_time.FromDatetime(now)
        try:
            await self._service.create_schedule(request, retry=True, timeout=RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.ALREADY_EXISTS:
                raise
            return False
        return True

    async def _update(self, name: str, definition: Definition) -> None:
        request = UpdateScheduleRequest(**self._addressed(name), schedule=definition)
        await self._service.update_schedule(request, retry=True, timeout=RPC_TIMEOUT)

    def _addressed(self, name: str) -> dict[str, Any]:
        sender = {"identity": self._client.identity, "request_id": str(uuid.uuid4())}
        return {"namespace": self._client.namespace, "schedule_id": _id(name), **sender}

    async def _definition(self, schedule: Schedule) -> Definition:
        definition = Definition(spec=spec_of(schedule))
        run = definition.action.start_workflow
        run.workflow_id, run.workflow_type.name = f"run/{schedule.name}", names.SCHEDULED_RUN_WORKFLOW
        run.task_queue.name = self._task_queue
        run.workflow_task_timeout.FromTimedelta(names.WORKFLOW_TASK_TIMEOUT)
        run.input.payloads.extend(await self._client.data_converter.encode([ScheduleRef(name=schedule.name)]))
        definition.policies.overlap_policy = ScheduleOverlapPolicy.SCHEDULE_OVERLAP_POLICY_SKIP
        definition.policies.catchup_window.FromTimedelta(_CATCH_UP)
        if schedule.is_paused:
            definition.state.paused = True
            definition.state.notes = schedule.note if schedule.note.startswith(_PAUSED_THERE) else _PAUSED_BY_US
        return definition


@contextlib.contextmanager
def _judging_the_cron() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if error.status != RPCStatusCode.INVALID_ARGUMENT:
            raise
        raise InvalidInput(f"--cron is not valid: {printable(error.message.rpartition(': ')[2], 200)}.") from error


def _id(name: str) -> str:
    return f"schedule/{name}"
