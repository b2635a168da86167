"""One site of a crawl: checkpoint, fetch and parse, several batches at a time, until its frontier is empty."""

import asyncio
import contextlib
import dataclasses

from temporalio import workflow
from temporalio.exceptions import ActivityError, CancelledError

from workflows import console, policies
from workflows.rendering import SiteBrowser
from workflows.steps import history_is_full, signal_if_running, wind_down_if_cancelled

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import (
        BatchOutput,
        CheckpointInput,
        CheckpointReply,
        HostRelease,
        LeasedBatch,
        SiteInput,
    )
    from duracrawl.temporal.names import SITE_WORKFLOW, crawl_workflow_id


class Epoch:
    """The batches leased under one claim on the site, and what the next checkpoint has to report of them."""

    def __init__(self, name: str) -> None:
        self.name, self.sequence = name, 0
        self.fetches: dict[int, workflow.ActivityHandle[BatchOutput]] = {}
        self.unfinished = 0
        self.has_pending = True
        self.releases: list[HostRelease] = []
        self.finished: list[BatchOutput] = []

    @property
    def has_news(self) -> bool:
        """With no URL to use the host's free time for, its release can go with the parsed batch."""
        return bool(self.finished) or any(
            self.has_pending or release.refusals or release.slow_until for release in self.releases
        )

    def stop_fetching(self) -> None:
        while self.fetches:
            self.fetches.popitem()[1].cancel()


@workflow.defn(name=SITE_WORKFLOW)
class SiteWorkflow:
    @workflow.init
    def __init__(self, site: SiteInput) -> None:
        self._site = site
        self._epoch = Epoch(workflow.info().run_id)
        self._browser = SiteBrowser(site.browser_queue)
        self._batches: list[asyncio.Task[None]] = []
        self._woken = self._leaving = self._has_ended = False
        self._pause_because = ""

    @workflow.run
    async def run(self, site: SiteInput) -> None:
        await wind_down_if_cancelled(self._run_and_report_back(), self._on_cancel)
        await workflow.wait_condition(workflow.all_handlers_finished)
        if not self._has_ended:
            # The batches are drained, and a new run begins by asking the database.
            workflow.continue_as_new(dataclasses.replace(site, browser_queue=self._browser.queue))

    async def _run_and_report_back(self) -> None:
        is_done = await self._crawl()
        await workflow.wait_condition(workflow.all_handlers_finished)
        while self._pause_because:
            is_done = await self._crawl()
        if is_done or self._leaving:
            self._has_ended = True
            await signal_if_running(crawl_workflow_id(self._site.crawl_id), "site_ended", self._site.site)

    async def _crawl(self) -> bool:
        """Returns True when the site is done, and False when this run has drained its batches for another reason."""
        while True:
            may_lease = not self._leaving and not history_is_full(self._site.history_limit)
            reply = await self._checkpoint(may_lease)
            if reply.stop_fetching or reply.stale or self._leaving:
                self._epoch.stop_fetching()
            if reply.stale and not reply.done:
                self._epoch = Epoch(str(workflow.uuid4()))
                continue
            self._epoch.has_pending = not reply.progress or reply.progress.counts["pending"] > 0
            self._start(reply.batches)
            await self._report(reply)
            if not self._woken and (reply.done or not (may_lease or self._epoch.unfinished or self._epoch.has_news)):
                return reply.done
            await self._wait_for_news(reply.wake_in if may_lease else None)

    async def _checkpoint(self, may_lease: bool) -> CheckpointReply:
        epoch, self._woken = self._epoch, False
        request = CheckpointInput(
            crawl_id=self._site.crawl_id,
            site=self._site.site,
            epoch=epoch.name,
            sequence=epoch.sequence,
            now=workflow.time(),
            releases=epoch.releases,
            finished=epoch.finished,
            lease=may_lease,
            pause_because=self._pause_because,
        )
        epoch.sequence, epoch.releases, epoch.finished = epoch.sequence + 1, [], []
        summary = f"Commit {len(request.finished)} and lease the next" if request.finished else "Lease the next batches"
        reply: CheckpointReply = await workflow.execute_activity(
            "checkpoint", request, result_type=CheckpointReply, summary=summary, **policies.store()
        )
        if request.pause_because and (reply.done or not reply.stale):
            self._pause_because = ""
        return reply

    def _start(self, batches: list[LeasedBatch]) -> None:
        self._epoch.unfinished += len(batches)
        self._batches = [task for task in self._batches if not task.done()]
        self._batches += [asyncio.create_task(self._fetch_and_parse(self._epoch, batch)) for batch in batches]

    async def _fetch_and_parse(self, epoch: Epoch, batch: LeasedBatch) -> None:
        scheduled_at = workflow.now()
        fetch = epoch.fetches[batch.id] = workflow.start_activity(
            "fetch", batch, result_type=BatchOutput, summary=f"Fetch {batch.label}", **policies.fetch(batch.seconds)
        )
        try:
            output = await fetch
            epoch.fetches.pop(batch.id, None)
            if output.release:
                epoch.releases.append(output.release)
            output = await self._parse(batch, output)
            if output.to_render:
                output = await self._parse(batch, await self._browser.render(batch, output))
        except ActivityError as error:  # Cancelled before it began, or its segment is gone. The URLs go back.
            epoch.fetches.pop(batch.id, None)
            # So soon, no attempt can have timed out, and so no worker can still be using the window.
            if isinstance(error.cause, CancelledError) and workflow.now() < scheduled_at + policies.HEARTBEAT_TIMEOUT:
                epoch.releases.append(HostRelease(batch_id=batch.id))
            output = BatchOutput(batch_id=batch.id)
        epoch.finished.append(output)
        epoch.unfinished -= 1

    async def _parse(self, batch: LeasedBatch, output: BatchOutput) -> BatchOutput:
        if output.to_parse:
            output = await workflow.execute_activity(
                "parse", output, result_type=BatchOutput, summary=f"Parse {batch.label}", **policies.parse()
            )
        return output

    async def _report(self, reply: CheckpointReply) -> None:
        if reply.progress:
            console.show(reply.progress, console.CONTROL_SIGNALS + " They apply to the whole crawl.")
        if reply.wake_crawl:
            await self._tell_crawl("wake")
        elif reply.crawl_progress and not reply.done:
            await self._tell_crawl("progress", reply.crawl_progress)

    async def _wait_for_news(self, seconds: float | None) -> None:
        if seconds is None or seconds > 0.001:
            with contextlib.suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._woken or self._epoch.has_news, timeout=seconds, timeout_summary="Until a URL is due"
                )

    async def _tell_crawl(self, signal: str, *args: object) -> None:
        if not await signal_if_running(crawl_workflow_id(self._site.crawl_id), signal, *args) and not self._leaving:
            self._on_cancel()  # Someone terminated the crawl's workflow, and means the crawl to stop.

    def _on_cancel(self) -> None:
        self._pause_because = "one of its workflows was cancelled, terminated or reset in Temporal"
        self.leave()

    @workflow.signal(description="Pause the whole crawl.")
    async def pause(self) -> None:
        await self._tell_crawl("pause")

    @workflow.signal(description="Resume the whole crawl.")
    async def resume(self) -> None:
        await self._tell_crawl("resume")

    @workflow.signal(description="Requeue the whole crawl's dead letters.")
    async def retry(self) -> None:
        await self._tell_crawl("retry")

    @workflow.signal(description="Internal: something changed in the database.")
    def wake(self) -> None:
        self._woken = True

    @workflow.signal(description="Internal: drain the batches and end. The crawl starts the site again.")
    def leave(self) -> None:
        self._leaving = self._woken = True
