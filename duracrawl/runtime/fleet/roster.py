"""Asking Temporal who is on duty. It is the one service that every worker talks to."""

import asyncio
import contextlib
import json
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from temporalio.api.enums.v1 import PendingActivityState, TaskQueueType
from temporalio.api.enums.v1 import WorkerStatus as HeartbeatStatus
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.worker.v1 import WorkerHeartbeat
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest, DescribeTaskQueueResponse, ListWorkersRequest
from temporalio.service import RPCError

from duracrawl.model.messages import ESSENTIAL_ROLES, ROLES, Role
from duracrawl.runtime.fleet.workers import HeldBatch, Roster, WorkerStatus
from duracrawl.temporal.connection import RPC_TIMEOUT, translating_errors
from duracrawl.temporal.names import role_queue, site_workflow_id
from duracrawl.temporal.workflows import Workflows

HEARTBEAT_INTERVAL = timedelta(seconds=2)
_SILENT_SECONDS = 8
_SILENT_POLLER_SECONDS = 70  # A poll lasts a minute. Without heartbeats, that is all there is to go by.


async def read_roster(
    workflows: Workflows, busy_sites: Sequence[tuple[str, str]] = (), *, needs_browser: bool = False
) -> Roster:
    """Workers are listed with what they hold of `busy_sites`."""
    holds = await _held_batches(workflows, busy_sites)
    queues = dict(zip(ROLES, await asyncio.gather(*(_describe(workflows, role) for role in ROLES)), strict=True))
    heartbeats = await asyncio.gather(*(_heartbeats(workflows, role) for role in ROLES))
    latest = {beat.worker_identity: beat for beats in heartbeats for beat in beats}
    roles: defaultdict[str, list[Role]] = defaultdict(list)
    seen_at: dict[str, float] = {}
    for role, beats in zip(ROLES, heartbeats, strict=True):
        on_duty = {
            poller.identity: poller.last_access_time.seconds
            for poller in queues[role].pollers
            if poller.last_access_time.seconds > time.time() - _SILENT_POLLER_SECONDS
        }
        for beat in beats:
            on_duty.pop(beat.worker_identity, None)
            is_fresh = beat.heartbeat_time.seconds > time.time() - _SILENT_SECONDS
            if is_fresh and beat.status == HeartbeatStatus.WORKER_STATUS_RUNNING:
                on_duty[beat.worker_identity] = beat.heartbeat_time.seconds
        seen_at |= on_duty
        for name in on_duty:
            roles[name].append(role)
    workers = [
        WorkerStatus(
            name=name,
            roles=roles[name],
            started_at=latest[name].start_time.ToDatetime(UTC) if name in latest else None,
            seen_at=datetime.fromtimestamp(seen_at[name], UTC),
            holds=holds[name],
        )
        for name in sorted(roles)
    ]
    needed = ROLES if needs_browser or queues["browser"].stats.approximate_backlog_count else ESSENTIAL_ROLES
    return Roster(
        workers=workers,
        missing=[role for role in needed if not any(role in worker.roles for worker in workers)],
        backlog={role: queue.stats.approximate_backlog_count for role, queue in queues.items()},
        backlog_seconds={
            role: queue.stats.approximate_backlog_age.ToMilliseconds() / 1000 for role, queue in queues.items()
        },
    )


async def _describe(workflows: Workflows, role: Role) -> DescribeTaskQueueResponse:
    is_workflow = role == "workflow"
    request = DescribeTaskQueueRequest(
        namespace=workflows.client.namespace,
        task_queue=TaskQueue(name=role_queue(workflows.task_queue, role)),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
        if is_workflow
        else TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        report_stats=True,
    )
    with translating_errors(missing_is_fine=False):
        return await workflows.client.workflow_service.describe_task_queue(request, retry=True, timeout=RPC_TIMEOUT)


async def _heartbeats(workflows: Workflows, role: Role) -> list[WorkerHeartbeat]:
    """Oldest first. None from a server that keeps none."""
    query = f"TaskQueue = {json.dumps(role_queue(workflows.task_queue, role))}"
    request, beats = ListWorkersRequest(namespace=workflows.client.namespace, query=query), []
    with contextlib.suppress(RPCError):
        while True:
            page = await workflows.client.workflow_service.list_workers(request, timeout=RPC_TIMEOUT)
            beats += [worker.worker_heartbeat for worker in page.workers_info]
            if not page.next_page_token:
                break
            request.next_page_token = page.next_page_token
    return sorted(beats, key=lambda beat: beat.heartbeat_time.seconds)


async def _held_batches(workflows: Workflows, sites: Sequence[tuple[str, str]]) -> defaultdict[str, list[HeldBatch]]:
    holds = defaultdict(list)
    descriptions = await workflows.describe_all([site_workflow_id(crawl, site) for crawl, site in sites])
    for (crawl, site), description in zip(sites, descriptions, strict=True):
        for pending in description.raw_description.pending_activities if description else ():
            if pending.state != PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED:
                details = await workflows.client.data_converter.decode(pending.heartbeat_details.payloads)
                progress = details[0]["progress"] if details else "starting"
                held = HeldBatch(crawl=crawl, site=site, activity=pending.activity_type.name, progress=progress)
                holds[pending.last_worker_identity].append(held)
    return holds
