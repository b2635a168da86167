"""What a Temporal Schedule starts each time. It lasts as long as its crawl, and ends as that does."""

import asyncio
import contextlib
from typing import Any
from urllib.parse import quote

from temporalio import workflow
from temporalio.exceptions import ApplicationError, ChildWorkflowError, WorkflowAlreadyStartedError

from workflows import payloads, policies
from workflows.steps import record_command, wind_down_if_cancelled

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import DELETED, ControlInput, CrawlRef, ScheduledRun, ScheduleRef
    from duracrawl.model.states import ACTIVE_CRAWL_STATES, ENDED_CRAWL_STATES, CrawlState
    from duracrawl.temporal import stubs
    from duracrawl.temporal.names import (
        CRAWL_WORKFLOW,
        SCHEDULED_RUN_WORKFLOW,
        WORKFLOW_TASK_TIMEOUT,
        crawl_workflow_id,
    )


@workflow.defn(name=SCHEDULED_RUN_WORKFLOW)
class ScheduledRunWorkflow:
    def __init__(self) -> None:
        self._woken = self._is_cancelled = False
        self._child: asyncio.Task[None] | None = None

    @workflow.run
    async def run(self, request: Any = None, *_: Any) -> str:
        """`request` names a schedule, or after a continue-as-new the crawl. The Web UI can edit it into anything."""
        given = request if isinstance(request, dict) else {}
        if not isinstance(given.get("name") or given.get("crawl_id"), str):
            raise payloads.refusal('The input has to name a schedule, as in {"name": "shop"}.')
        if not workflow.patched("follow-the-crawl"):
            return await workflow.execute_activity(stubs.begin_run, ScheduleRef(name=given["name"]), **policies.store())
        return await wind_down_if_cancelled(self._story(given), self._on_cancel)

    async def _story(self, given: dict[str, Any]) -> str:
        if given.get("name"):
            summary = "Start a crawl, unless the last is unfinished"
            schedule = ScheduleRef(name=given["name"])
            run = await workflow.execute_activity(stubs.open_run, schedule, summary=summary, **policies.store())
            if run.state in ACTIVE_CRAWL_STATES:  # An earlier one too, in case it has lost its workflow.
                await self._start_crawl(run.crawl_id)
        else:
            run = await self._look_at(ScheduledRun(crawl_id=given["crawl_id"], is_own=given.get("is_own") is True))
        return await self._end_as(await self._follow(run))

    async def _start_crawl(self, crawl_id: str) -> None:
        with contextlib.suppress(WorkflowAlreadyStartedError):
            child = await workflow.start_child_workflow(
                CRAWL_WORKFLOW,
                id=crawl_workflow_id(crawl_id),
                task_timeout=WORKFLOW_TASK_TIMEOUT,
                static_summary=f"The crawl {crawl_id}",
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,
            )
            self._child = asyncio.create_task(self._wake_after(child))

    async def _wake_after(self, child: workflow.ChildWorkflowHandle[Any, Any]) -> None:
        with contextlib.suppress(ChildWorkflowError):  # The database says what became of the crawl, which may go on.
            await child
        self._woken = True

    async def _follow(self, run: ScheduledRun) -> ScheduledRun:
        while run.state not in (*ENDED_CRAWL_STATES, DELETED):
            _show(run, "This run lasts until that has ended." + " Cancelling it cancels the crawl." * run.is_own)
            if self._is_cancelled and not run.is_own:
                return run
            if self._is_cancelled:
                await record_command(ControlInput(crawl_id=run.crawl_id, command="cancel"))
                await _wake_crawl(run)
            elif workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(run)
            elif not await self._wait_for_news() and run.state in ACTIVE_CRAWL_STATES:
                await _wake_crawl(run)  # In case it has lost its workflow.
            run = await self._look_at(run)
        return run

    async def _wait_for_news(self) -> bool:
        with contextlib.suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: self._woken or self._is_cancelled,
                timeout=policies.RUN_CHECK,
                timeout_summary="Until the crawl ends, or the next check on it",
            )
            return True
        return False

    async def _look_at(self, run: ScheduledRun) -> ScheduledRun:
        self._woken = False
        return await workflow.execute_activity(stubs.check_run, run, summary="Check on the crawl", **policies.store())

    async def _end_as(self, run: ScheduledRun) -> str:
        _show(run, f"It is {run.state}." if run.crawl_id else run.reason)
        outcome = f"{crawl_workflow_id(run.crawl_id)} {run.state}" + (f": {run.reason}" if run.reason else ".")
        if run.state == CrawlState.FAILED:
            raise ApplicationError(outcome if run.crawl_id else run.reason, type="RunFailed", non_retryable=True)
        if run.state != CrawlState.COMPLETED and not self._is_cancelled:
            crawl = CrawlRef(crawl_id=run.crawl_id)
            await workflow.execute_activity(
                stubs.cancel_caller, crawl, summary="Close as cancelled", **policies.store()
            )
            await workflow.wait_condition(lambda: self._is_cancelled)
        return outcome

    def _on_cancel(self) -> None:
        self._is_cancelled = True

    @workflow.signal(description="Internal: the crawl may have ended.")
    def wake(self, *_: Any) -> None:
        self._woken = True


async def _wake_crawl(run: ScheduledRun) -> None:
    crawl = CrawlRef(crawl_id=run.crawl_id)
    await workflow.execute_activity(stubs.wake_crawl, crawl, summary="Wake the crawl", **policies.store())


def _show(run: ScheduledRun, more: str) -> None:
    crawl = crawl_workflow_id(run.crawl_id)
    link = f"[{crawl}](/namespaces/{quote(workflow.info().namespace)}/workflows/{quote(crawl, safe='')})"
    lead = f"Its crawl is {link}." if run.is_own else f"It was skipped, because {link} was unfinished."
    workflow.set_current_details(f"{lead} {more}" if run.crawl_id else more)
