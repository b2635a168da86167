"""A whole crawl: it runs a bounded number of sites at once, takes the user's signals, and cleans up at the end."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Collection
from typing import Any

from temporalio import workflow
from temporalio.common import Priority
from temporalio.exceptions import (
    ActivityError,
    ApplicationError,
    CancelledError,
    ChildWorkflowError,
    WorkflowAlreadyStartedError,
)

from workflows import payloads, policies, temporal_ui
from workflows.steps import (
    fail_if_failed,
    history_is_full,
    record_command,
    record_fault,
    signal_if_running,
    wind_down_if_cancelled,
)

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import (
        CRAWL_FAILED,
        DELETED,
        NO_SEEDS,
        Command,
        ControlInput,
        CrawlRef,
        CreateInput,
        Handover,
        Plan,
        PlanInput,
        Progress,
        SiteCheck,
        SiteInput,
    )
    from duracrawl.model.states import ENDED_CRAWL_STATES, CrawlState
    from duracrawl.temporal import stubs
    from duracrawl.temporal.names import (
        CRAWL_WORKFLOW,
        SITE_WORKFLOW,
        WORKFLOW_TASK_TIMEOUT,
        crawl_workflow_id,
        site_workflow_id,
    )


@workflow.defn(name=CRAWL_WORKFLOW)
class CrawlWorkflow:
    @workflow.init
    def __init__(self, *given: Any) -> None:
        self._request, handover = next(iter(given), None), payloads.read(Handover, given[1:])
        self._crawl_id = workflow.info().workflow_id.removeprefix(crawl_workflow_id(""))
        self._plan = Plan(progress=Progress(state="pending"))
        # Each running site with the task that watches it, or None if an earlier run started it.
        self._sites: dict[str, asyncio.Task[None] | None] = dict.fromkeys(handover.running if handover else ())
        self._commands: list[ControlInput] = list(handover.commands) if handover else []
        self._woken = self._is_cancelled = False
        # Whether its crawl is known to have been in the database. If not, a person has started it without seeds.
        self._is_expected = bool(handover or workflow.info().parent)
        self._shown = self._plan.progress
        self._shown_as_of = 0.0
        self._checked_sites_at = handover.roll_call_at if handover else 0.0

    @workflow.run
    async def run(self, *given: Any) -> Progress:
        """The Web UI gives {"seeds": [...]} and any settings. Without that, the crawl is in the database.

        A second argument is the `Handover` from the run before.
        """
        if workflow.info().workflow_id != crawl_workflow_id(self._crawl_id):
            return await self._run_under_its_own_id()
        with temporal_ui.searchable_while_open():
            try:
                has_ended = await wind_down_if_cancelled(self._crawl(), self._on_cancel)
            except ActivityError as error:
                await record_fault(self._crawl_id, error)
                raise
        if has_ended and self._plan.progress.state == CrawlState.CANCELLED:
            has_ended = not await self._close_as_cancelled_unless(self._has_news)
        if not has_ended:
            temporal_ui.show(self._shown, temporal_ui.after_a_full_history(self._crawl_id))
            handover = Handover(running=list(self._sites), roll_call_at=self._checked_sites_at, commands=self._commands)
            workflow.continue_as_new(args=[None, handover])
        return self._outcome()

    async def _crawl(self) -> bool:
        """Returns True when the crawl has ended, and False when this run's history is full."""
        if self._request:
            await self._create()
            self._is_expected = True
        while True:
            await self._record_commands_and_plan()
            if self._plan.ended and not self._sites:
                await workflow.execute_activity(
                    stubs.close, CrawlRef(crawl_id=self._crawl_id), summary="Clean up", **policies.store()
                )
                if not self._has_news():
                    return True
                continue
            await asyncio.gather(*map(self._start_site, self._plan.start))
            await self._wait_for_news()
            if self._history_is_full():
                return False

    async def _record_commands_and_plan(self) -> None:
        while self._commands:
            await record_command(self._commands.pop(0))
        self._woken, self._shown_as_of = False, 0  # Only a report that comes after this can be newer than the plan.
        request = PlanInput(
            crawl_id=self._crawl_id,
            running=list(self._sites),
            now=workflow.time(),
            run=workflow.info().run_id,
            had_ended=self._plan.ended,
        )
        self._plan = await workflow.execute_activity(
            stubs.plan, request, summary="Choose the sites to run", **policies.store()
        )
        self._is_expected |= self._plan.progress.state != DELETED
        self._show(self._plan.progress)
        await self._signal_sites(self._plan.dismiss, "leave")
        await self._signal_sites(self._plan.wake, "wake", urgent=self._plan.interrupt)

    async def _wait_for_news(self) -> None:
        plan_at = math.inf if self._plan.wake_in is None else workflow.time() + self._plan.wake_in
        while True:
            check_at = self._next_site_check()
            if (seconds := min(plan_at, check_at) - workflow.time()) > 0:
                with contextlib.suppress(TimeoutError):
                    await workflow.wait_condition(
                        lambda: self._has_news() or self._history_is_full(),
                        timeout=None if seconds == math.inf else seconds,
                        timeout_summary=temporal_ui.timer_summary(self._plan.progress) or "Until a site is due"
                        if plan_at < check_at
                        else "Until the next check on the sites",
                    )
                    break
            if plan_at < check_at:
                return
            await self._check_sites()
        if len(self._sites) >= policies.MANY_SITES and not self._commands:
            await workflow.sleep(policies.GATHER_NEWS, summary="Gather more news")

    def _next_site_check(self) -> float:
        if None not in self._sites.values():
            return math.inf
        is_busy = self._plan.progress.state not in (CrawlState.PAUSED, CrawlState.RETRYING)
        self._checked_sites_at = self._checked_sites_at or workflow.time()
        return self._checked_sites_at + (
            policies.SITE_CHECK_SECONDS if is_busy else policies.SITE_CHECK_SECONDS_AT_REST
        )

    async def _check_sites(self) -> None:
        call = SiteCheck(crawl_id=self._crawl_id, sites=[site for site, watch in self._sites.items() if watch is None])
        stopped = await workflow.execute_activity(
            stubs.check_sites,
            call,
            summary="Check on the sites of earlier runs",
            **policies.store(),
        )
        self._checked_sites_at = workflow.time()
        for site in stopped.terminated:
            self._site_was_terminated(site)
        for site in stopped.ended:
            self._site_ended(site)

    async def _start_site(self, site: str) -> None:
        try:
            child = await workflow.start_child_workflow(
                SITE_WORKFLOW,
                SiteInput(crawl_id=self._crawl_id, site=site, history_limit=self._plan.history_limit, may_carry=True),
                id=site_workflow_id(self._crawl_id, site),
                task_timeout=WORKFLOW_TASK_TIMEOUT,
                static_summary=site,  # It labels the site's bar in the timeline.
                static_details="One site of a crawl: checkpoint, fetch and parse, in batches.",
                parent_close_policy=workflow.ParentClosePolicy.ABANDON,  # So it outlives our continue-as-new.
                search_attributes=temporal_ui.site_attributes(self._crawl_id, site) if self._plan.searchable else None,
                priority=Priority(fairness_key=self._crawl_id[:64]),  # Crawls share the workers evenly.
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
            has_failed = isinstance(error.cause, ApplicationError) and error.cause.type == CRAWL_FAILED
            # A cancelled site has paused the crawl itself.
            if not (has_failed or isinstance(error.cause, CancelledError)):
                self._site_was_terminated(site)
        if self._sites.get(site) is asyncio.current_task():
            self._site_ended(site)

    def _site_was_terminated(self, site: str) -> None:
        self._command("pause", f"the workflow of {site} was terminated in Temporal")
        self._site_ended(site)

    async def _signal_sites(self, sites: list[str], signal: str, urgent: Collection[str] = ()) -> None:
        async def signal_one(site: str) -> None:
            name = "interrupt" if site in urgent else signal
            is_running = await signal_if_running(site_workflow_id(self._crawl_id, site), name)
            if not is_running and site in self._sites:
                self._site_ended(site)

        for first in range(0, len(sites), policies.SIGNALS_AT_ONCE):
            await asyncio.gather(*map(signal_one, sites[first : first + policies.SIGNALS_AT_ONCE]))

    async def _create(self) -> CrawlRef:
        request = self._request if isinstance(self._request, dict) else None  # Anything else may not be JSON.
        creation = CreateInput(crawl_id=self._crawl_id, request=request, token=workflow.info().first_execution_run_id)
        try:
            crawl = await workflow.execute_activity(
                stubs.create, creation, summary="Record the seeds", **policies.store()
            )
        except ActivityError as error:  # The Web UI shows only the outermost message.
            raise (error.cause or error) from None
        return crawl

    async def _run_under_its_own_id(self) -> Progress:
        """Commands find a crawl at crawl/<id>, so one started under any other workflow id runs there as a child."""
        self._crawl_id = (await self._create()).crawl_id
        workflow_id = crawl_workflow_id(self._crawl_id)
        workflow.set_current_details(f"The crawl runs as `{workflow_id}`. {temporal_ui.CONTROL_SIGNALS}")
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
        try:
            progress: Progress = await child
        except ChildWorkflowError as error:
            if isinstance(error.cause, CancelledError) and workflow.cancellation_reason() is None:
                await self._close_as_cancelled_unless(lambda: False)
            # The Web UI shows only the outermost message.
            raise (error.cause if isinstance(error.cause, ApplicationError) else error) from None
        return progress

    async def _close_as_cancelled_unless(self, has_news: Callable[[], bool]) -> bool:
        """Returns True if there is news, such as a resume. Only a new run can take that, since a cancel stays."""
        if not workflow.patched(temporal_ui.TRUE_ENDINGS):
            return False
        crawl = CrawlRef(crawl_id=self._crawl_id)
        asking = workflow.start_activity(stubs.cancel_caller, crawl, summary="Close as cancelled", **policies.store())
        try:
            await workflow.wait_condition(has_news)
        except asyncio.CancelledError:
            await asking
            if not has_news():
                raise
        return True

    def _outcome(self) -> Progress:
        fail_if_failed(self._plan.progress)
        if not self._is_expected and workflow.patched(temporal_ui.TRUE_ENDINGS):
            workflow.set_current_details(NO_SEEDS)
            raise payloads.refusal(NO_SEEDS)
        return self._plan.progress

    def _show(self, progress: Progress) -> None:
        if progress.as_of < self._shown_as_of and workflow.patched("newest-report"):
            return
        self._shown, self._shown_as_of = progress, progress.as_of
        has_ended = progress.state in (*ENDED_CRAWL_STATES, DELETED)
        temporal_ui.show(
            progress, temporal_ui.after_the_end(self._crawl_id, progress) if has_ended else temporal_ui.CONTROL_SIGNALS
        )
        if self._plan.searchable:
            temporal_ui.make_searchable(self._crawl_id, progress)

    def _site_ended(self, site: str) -> None:
        self._sites.pop(site, None)
        self._woken = True

    def _has_news(self) -> bool:
        return self._woken or bool(self._commands)

    def _history_is_full(self) -> bool:
        return not self._is_cancelled and history_is_full(self._plan.history_limit)

    def _on_cancel(self) -> None:
        self._is_cancelled = True
        self._command("cancel")

    def _command(self, command: Command, reason: str = "") -> None:
        self._commands.append(ControlInput(crawl_id=self._crawl_id, command=command, reason=reason))

    @workflow.signal(description="Stop fetching. What was fetched is kept.")
    def pause(self, *_: Any) -> None:
        self._command("pause")

    @workflow.signal(description="Go on after a pause.")
    def resume(self, *_: Any) -> None:
        self._command("resume")

    @workflow.signal(description="Requeue the dead letters.")
    def retry(self, *_: Any) -> None:
        self._command("retry")

    @workflow.signal(description="Internal: something changed in the database.")
    def wake(self, *_: Any) -> None:
        self._woken = self._is_expected = True

    @workflow.signal(description="Internal: a site has given up its slot.")
    def site_ended(self, *given: Any) -> None:
        if (site := payloads.read(str, given)) is not None:
            self._site_ended(site)

    @workflow.signal(description="Internal: new counts to show.")
    def progress(self, *given: Any) -> None:
        if progress := payloads.read(Progress, given):
            self._show(progress)
