"""A whole crawl: it runs a bounded number of sites at once, takes the user's signals, and cleans up at the end."""

import asyncio
import contextlib
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ActivityError, CancelledError, ChildWorkflowError, WorkflowAlreadyStartedError

from workflows import console, policies
from workflows.steps import history_is_full, record_command, signal_if_running, wind_down_if_cancelled

with workflow.unsafe.imports_passed_through():
    from duracrawl.messages import (
        CRAWL_WORKFLOW,
        SITE_WORKFLOW,
        WORKFLOW_TASK_TIMEOUT,
        Command,
        ControlInput,
        CrawlRef,
        CreateInput,
        Plan,
        PlanInput,
        Progress,
        SiteInput,
        crawl_workflow_id,
        site_workflow_id,
    )
    from duracrawl.states import ENDED_CRAWL_STATES


@workflow.defn(name=CRAWL_WORKFLOW)
class CrawlWorkflow:
    def __init__(self) -> None:
        self._crawl_id = workflow.info().workflow_id.removeprefix(crawl_workflow_id(""))
        self._plan = Plan(progress=Progress(state="pending"))
        self._sites: dict[str, asyncio.Task[None]] = {}
        self._commands: list[ControlInput] = []
        self._woken = False

    @workflow.run
    async def run(self, request: Any = None) -> Progress:
        """`request` is for the Web UI: {"seeds": [...]} and any settings. Without it, the crawl is in the database."""
        if workflow.info().workflow_id != crawl_workflow_id(self._crawl_id):
            return await self._run_under_its_own_id(request)
        if not await wind_down_if_cancelled(self._crawl(request), lambda: self._command("cancel")):
            workflow.continue_as_new()
        return self._plan.progress

    async def _crawl(self, request: Any) -> bool:
        """Returns True when the crawl has ended, and False when this run's history is full."""
        if request:
            await self._create(self._crawl_id, request)
        while True:
            await self._record_commands_and_plan()
            if self._plan.ended and not self._sites:
                await workflow.execute_activity(
                    "close", CrawlRef(crawl_id=self._crawl_id), summary="Clean up", **policies.store()
                )
                if not self._has_news():
                    return True
            elif self._history_is_full():
                await self._send_sites_away()
                if not self._commands:
                    return False
            else:
                await asyncio.gather(*map(self._start_site, self._plan.start))
                with contextlib.suppress(TimeoutError):
                    await workflow.wait_condition(
                        lambda: self._has_news() or self._history_is_full(),
                        timeout=self._plan.wake_in,
                        timeout_summary="Until a sleeping site's retry",
                    )

    async def _record_commands_and_plan(self) -> None:
        while self._commands:
            await record_command(self._commands.pop(0))
        self._woken = False
        request = PlanInput(crawl_id=self._crawl_id, running=list(self._sites), now=workflow.time())
        self._plan = await workflow.execute_activity(
            "plan", request, result_type=Plan, summary="Choose the sites to run", **policies.store()
        )
        self.progress(self._plan.progress)
        await self._signal_sites(self._plan.wake, "wake")

    async def _start_site(self, site: str) -> None:
        try:
            child = await workflow.start_child_workflow(
                SITE_WORKFLOW,
                SiteInput(crawl_id=self._crawl_id, site=site, history_limit=self._plan.history_limit),
                id=site_workflow_id(self._crawl_id, site),
                task_timeout=WORKFLOW_TASK_TIMEOUT,
                static_summary="One site of a crawl: checkpoint, fetch and parse, in batches",
                # So terminating this workflow stops the crawl, and its sites still commit what they have.
                parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
                search_attributes=console.site_attributes(self._crawl_id, site) if self._plan.searchable else None,
            )
        except WorkflowAlreadyStartedError:  # Left by a run of this workflow that was terminated or reset.
            await self._signal_sites([site], "leave")
            await workflow.sleep(policies.ORPHAN_WAIT)
            self._woken = True
        else:
            self._sites[site] = asyncio.create_task(self._watch_site(site, child))

    async def _watch_site(self, site: str, child: workflow.ChildWorkflowHandle[Any, Any]) -> None:
        try:
            await child
        except ChildWorkflowError as error:
            if not isinstance(error.cause, CancelledError):  # A cancelled site has paused the crawl itself.
                self._command("pause", f"the workflow of {site} was terminated in Temporal")
        del self._sites[site]
        self._woken = True

    async def _send_sites_away(self) -> None:
        """The next run starts them again. That costs a moment, and lets every run see how each of its sites ends."""
        await self._signal_sites(list(self._sites), "leave")
        await workflow.wait_condition(lambda: not self._sites)

    async def _signal_sites(self, sites: list[str], signal: str) -> None:
        await asyncio.gather(*(signal_if_running(site_workflow_id(self._crawl_id, site), signal) for site in sites))

    async def _create(self, crawl_id: str, request: Any) -> CrawlRef:
        creation = CreateInput(crawl_id=crawl_id, request=request, token=workflow.info().first_execution_run_id)
        try:
            crawl: CrawlRef = await workflow.execute_activity(
                "create", creation, result_type=CrawlRef, summary="Record the seeds", **policies.store()
            )
        except ActivityError as error:  # The Web UI shows only the outermost message.
            raise (error.cause or error) from None
        return crawl

    async def _run_under_its_own_id(self, request: Any) -> Progress:
        """Commands find a crawl at crawl/<id>, so one started under any other workflow id runs there as a child."""
        self._crawl_id = (await self._create(self._crawl_id, request)).crawl_id
        workflow_id = crawl_workflow_id(self._crawl_id)
        workflow.set_current_details(f"The crawl runs as `{workflow_id}`. {console.CONTROL_SIGNALS}")
        child = await workflow.start_child_workflow(
            CRAWL_WORKFLOW,
            id=workflow_id,
            result_type=Progress,
            task_timeout=WORKFLOW_TASK_TIMEOUT,
            parent_close_policy=workflow.ParentClosePolicy.REQUEST_CANCEL,
        )
        while not child.done():
            await workflow.wait_condition(lambda: child.done() or bool(self._commands))
            while self._commands:
                await signal_if_running(workflow_id, self._commands.pop(0).command)
        progress: Progress = await child
        return progress

    def _has_news(self) -> bool:
        return self._woken or bool(self._commands)

    def _history_is_full(self) -> bool:
        return not self._plan.ended and history_is_full(self._plan.history_limit)

    def _command(self, command: Command, reason: str = "") -> None:
        self._commands.append(ControlInput(crawl_id=self._crawl_id, command=command, reason=reason))

    @workflow.signal(description="Stop fetching. What was fetched is kept.")
    def pause(self) -> None:
        self._command("pause")

    @workflow.signal(description="Go on after a pause.")
    def resume(self) -> None:
        self._command("resume")

    @workflow.signal(description="Requeue the dead letters.")
    def retry(self) -> None:
        self._command("retry")

    @workflow.signal(description="Internal: something changed in the database.")
    def wake(self) -> None:
        self._woken = True

    @workflow.signal(description="Internal: new counts to show.")
    def progress(self, progress: Progress) -> None:
        has_ended = progress.state in ENDED_CRAWL_STATES
        console.show(
            progress, console.after_the_end(self._crawl_id, progress) if has_ended else console.CONTROL_SIGNALS
        )
        if self._plan.searchable:
            console.make_searchable(self._crawl_id, progress)
