"""Talking to Temporal from outside a workflow. Workflows are known here by name alone."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.common import Priority
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError

from duracrawl.model.messages import CRAWL_FAILED, DELETED, CrawlRef, DeadLetters, DeliveryRef, SiteCheck, StoppedSites
from duracrawl.model.wording import printable
from duracrawl.temporal import names
from duracrawl.temporal.connection import (
    RPC_TIMEOUT,
    translating_errors,
)

_NO_WORKER_SECONDS = 5
_REQUESTS_AT_ONCE = 10
_OTHER_DATABASE = (
    "a worker did not find it in its database; give commands and workers the same DURACRAWL_DATABASE_URL, "
    "and start it anew"
)
_SUMMARIES = {
    names.CRAWL_WORKFLOW: "A crawl. Each of its sites is a child workflow",
    names.REPARSE_WORKFLOW: "Parsing a crawl's stored responses again",
    names.DEAD_LETTERS_WORKFLOW: "The failures of a crawl that has ended, waiting for a retry signal",
}


@dataclass(frozen=True)
class Diagnosis:
    is_running: bool
    trouble: str = ""


class Workflows:
    def __init__(self, client: Client, task_queue: str) -> None:
        self.client, self.task_queue = client, task_queue

    async def wake(self, crawl_id: str) -> str:
        """Have the crawl's workflow read the database again, starting it if it is not running. Returns its run's id."""
        return await self._signal_with_start(names.CRAWL_WORKFLOW, names.crawl_workflow_id(crawl_id), [], "wake", [])

    async def reparse(self, crawl_id: str) -> None:
        arguments = [CrawlRef(crawl_id=crawl_id)]
        await self._signal_with_start(
            names.REPARSE_WORKFLOW, names.reparse_workflow_id(crawl_id), arguments, "wake", []
        )

    async def show_dead_letters(self, crawl_id: str, dead_letters: DeadLetters) -> None:
        workflow_id = names.dead_letters_workflow_id(crawl_id)
        arguments = [CrawlRef(crawl_id=crawl_id)]
        await self._signal_with_start(names.DEAD_LETTERS_WORKFLOW, workflow_id, arguments, "show", [dead_letters])

    async def dismiss_dead_letters(self, crawl_id: str) -> None:
        with translating_errors():
            handle = self.client.get_workflow_handle(names.dead_letters_workflow_id(crawl_id))
            await handle.signal("dismiss", rpc_timeout=RPC_TIMEOUT)

    async def send_webhook(self, delivery_id: str) -> None:
        with translating_errors(missing_is_fine=False), contextlib.suppress(WorkflowAlreadyStartedError):
            await self.client.start_workflow(
                names.WEBHOOK_WORKFLOW,
                DeliveryRef(id=delivery_id),
                id=f"webhook/{delivery_id}",
                task_queue=self.task_queue,
                task_timeout=names.WORKFLOW_TASK_TIMEOUT,
                priority=Priority(fairness_key="webhook/"),
                rpc_timeout=RPC_TIMEOUT,
            )

    async def running_ids(self) -> list[str]:
        """From Temporal's index, which can be a moment behind."""
        with translating_errors(missing_is_fine=False):
            found = self.client.list_workflows("ExecutionStatus = 'Running'", rpc_timeout=RPC_TIMEOUT)
            return [each.id async for each in found]

    async def cancel(self, workflow_id: str, run: str | None) -> None:
        """If that run is open."""
        with translating_errors():
            await self.client.get_workflow_handle(workflow_id, run_id=run).cancel(rpc_timeout=RPC_TIMEOUT)

    async def terminate(self, workflow_id: str, reason: str) -> None:
        """If it is running."""
        with translating_errors():
            await self.client.get_workflow_handle(workflow_id).terminate(reason=reason, rpc_timeout=RPC_TIMEOUT)

    async def diagnose(self, crawl_id: str, sites: Sequence[str]) -> Diagnosis:
        """Why a crawl that should be running has gone quiet, if the cause is on our side."""
        ids = [names.crawl_workflow_id(crawl_id), *(names.site_workflow_id(crawl_id, site) for site in sites)]
        descriptions = await self.describe_all(ids)
        troubles = (
            _trouble_in(description) for description in descriptions if description and _is_running(description)
        )
        crawl = descriptions[0]
        if crawl and crawl.status == WorkflowExecutionStatus.COMPLETED:
            with translating_errors(missing_is_fine=False):
                result = await self.client.get_workflow_handle(crawl.id, run_id=crawl.run_id).result()
            if result["state"] == DELETED:
                return Diagnosis(is_running=False, trouble=_OTHER_DATABASE)
        if crawl and crawl.status == WorkflowExecutionStatus.FAILED:
            return Diagnosis(is_running=False, trouble=await self._failure_of(crawl))
        if not _is_running(crawl):
            return Diagnosis(is_running=False)
        return Diagnosis(is_running=True, trouble=next(filter(None, troubles), ""))

    async def trouble_of_reparse(self, crawl_id: str) -> str:
        [description] = await self.describe_all([names.reparse_workflow_id(crawl_id)])
        return (
            _trouble_in(description) if description and _is_running(description) else "`crawl reparse` to be run again"
        )

    async def find_stopped_sites(self, call: SiteCheck) -> StoppedSites:
        found = await self.describe_all([names.site_workflow_id(call.crawl_id, site) for site in call.sites])
        stopped = StoppedSites()
        for site, description in zip(call.sites, found, strict=True):
            if description and description.status == WorkflowExecutionStatus.TERMINATED:
                stopped.terminated.append(site)
            elif not _is_running(description):
                stopped.ended.append(site)
        return stopped

    async def is_any_running(self, workflow_ids: Sequence[str]) -> bool:
        first, *others = workflow_ids  # Mostly the first one is.
        return any(map(_is_running, await self.describe_all([first]))) or any(
            map(_is_running, await self.describe_all(others))
        )

    async def describe_all(self, workflow_ids: Sequence[str]) -> list[WorkflowExecutionDescription | None]:
        few_at_once = asyncio.Semaphore(_REQUESTS_AT_ONCE)

        async def describe(workflow_id: str) -> WorkflowExecutionDescription | None:
            async with few_at_once:
                with translating_errors():
                    return await self.client.get_workflow_handle(workflow_id).describe(rpc_timeout=RPC_TIMEOUT)
            return None

        return await asyncio.gather(*map(describe, workflow_ids))

    async def _failure_of(self, failed: WorkflowExecutionDescription) -> str:
        try:
            with translating_errors():
                await self.client.get_workflow_handle(failed.id, run_id=failed.run_id).result()
        except WorkflowFailureError as error:
            if isinstance(error.cause, ApplicationError) and error.cause.type == CRAWL_FAILED:
                return ""  # That was an earlier end of the crawl, which has been taken up since.
            return f"its workflow failed ({printable(str(error.cause.__cause__ or error.cause), 300)})"
        return ""

    async def _signal_with_start(
        self, workflow: str, workflow_id: str, arguments: Sequence[object], signal: str, payload: Sequence[object]
    ) -> str:
        with translating_errors(missing_is_fine=False):
            handle = await self.client.start_workflow(
                workflow,
                args=arguments,
                id=workflow_id,
                task_queue=self.task_queue,
                task_timeout=names.WORKFLOW_TASK_TIMEOUT,
                static_summary=_SUMMARIES[workflow],
                start_signal=signal,
                start_signal_args=payload,
                rpc_timeout=RPC_TIMEOUT,
            )
        return handle.result_run_id or ""


def _is_running(description: WorkflowExecutionDescription | None) -> bool:
    # A workflow is described by its latest run, so one that has continued as new is about to have another.
    statuses = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)
    return description is not None and description.status in statuses


def _trouble_in(description: WorkflowExecutionDescription) -> str:
    raw, long_ago = description.raw_description, time.time() - _NO_WORKER_SECONDS
    for pending in raw.pending_activities:
        name = pending.activity_type.name
        is_waiting = pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
        if pending.paused:
            return f"its {name} activity, which is paused in Temporal"
        if is_waiting and 0 < pending.scheduled_time.seconds < long_ago:
            return f"a worker: none has taken its {name} activity"
        if pending.last_failure.HasField("application_failure_info"):
            return f"a fault to clear: {printable(pending.last_failure.message, 300).rstrip('.')}"
    if raw.HasField("pending_workflow_task"):
        if raw.pending_workflow_task.attempt > 2:
            return f"a worker that can run {description.id}; see its history in the Web UI"
        if raw.pending_workflow_task.original_scheduled_time.seconds < long_ago:
            return "a worker: none has taken its workflow task"
    return ""
