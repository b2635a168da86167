"""A site's batches in flight, and the checkpoints that lease and commit them."""

import asyncio
import contextlib
import dataclasses
import itertools
from dataclasses import dataclass, field

from temporalio import workflow
from temporalio.exceptions import ActivityError

from workflows import policies, temporal_ui
from workflows.batch import Batch
from workflows.crawl_link import CrawlLink
from workflows.rendering import SiteBrowser
from workflows.steps import history_is_full

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import (
        BatchOutput,
        CheckpointInput,
        CheckpointReply,
        HostRelease,
        SiteInput,
    )
    from duracrawl.temporal import stubs


@dataclass
class _Epoch:
    """The batches leased under one claim on the site, and what the next checkpoint has to report of them."""

    name: str
    sequence: int = 0
    unfinished: list[Batch] = field(default_factory=list)
    releases: list[HostRelease] = field(default_factory=list)
    finished: list[BatchOutput] = field(default_factory=list)
    has_pending: bool = True

    @property
    def has_news(self) -> bool:
        """With no URL to use the host's free time for, its release can go with the parsed batch."""
        return bool(self.finished) or any(
            self.has_pending or release.refusals or release.slow_until for release in self.releases
        )


class InFlight:
    def __init__(self, site: SiteInput, link: CrawlLink, browser: SiteBrowser) -> None:
        self._site, self._link, self._browser = site, link, browser
        self._epoch = _Epoch(workflow.info().run_id)
        self._may_lease = True
        self._giving_up: asyncio.Task[None] | None = None

    @property
    def is_drained(self) -> bool:
        """Nothing is left, and this run leases no more."""
        return not (self._may_lease or self._epoch.unfinished or self._epoch.has_news)

    async def checkpoint(self) -> CheckpointReply:
        """Report what has finished, and get the next batches."""
        while (reply := await self._checkpoint_once()).stale and not reply.done:
            self._epoch = _Epoch(str(workflow.uuid4()))  # Claiming the site anew frees the old batches.
        self._epoch.has_pending = not reply.progress or reply.progress.counts["pending"] > 0
        self._set_deadline(reply.give_up_in)
        return reply

    def fetch_and_parse(self, reply: CheckpointReply) -> None:
        for each, fetched in itertools.zip_longest(reply.batches, reply.fetched):
            self._epoch.unfinished.append(batch := Batch(each, self._browser, fetched))
            batch.task = asyncio.create_task(self._see_through(self._epoch, batch))

    async def wait_for_news(self, reply: CheckpointReply) -> None:
        timeout = reply.wake_in if self._may_lease else None
        if timeout is None or timeout > 0.001:
            with contextlib.suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._link.has_news or self._epoch.has_news,
                    timeout=timeout,
                    timeout_summary=temporal_ui.timer_summary(reply.progress) or "Until a URL is due",
                )

    async def _checkpoint_once(self) -> CheckpointReply:
        epoch, link = self._epoch, self._link
        self._may_lease = not link.is_leaving and not history_is_full(self._site.history_limit)
        request = CheckpointInput(
            crawl_id=self._site.crawl_id,
            site=self._site.site,
            epoch=epoch.name,
            sequence=epoch.sequence,
            now=workflow.time(),
            releases=epoch.releases,
            finished=epoch.finished,
            lease=self._may_lease,
            pause_because=link.pause_because,
            may_carry=self._site.may_carry and self._may_lease and not epoch.unfinished,
        )
        epoch.sequence, epoch.releases, epoch.finished = epoch.sequence + 1, [], []
        link.has_news = link.is_interrupted = False
        reply = await self._send(request)
        if request.pause_because and (reply.done or not reply.stale):
            link.pause_because = ""
        if reply.stop_fetching or reply.stale or link.is_leaving:
            for batch in reversed(epoch.unfinished):
                batch.stop_fetching()
        return reply

    async def _send(self, request: CheckpointInput) -> CheckpointReply:
        summary = f"Commit {len(request.finished)} and lease the next" if request.finished else "Lease the next batches"
        summary += "; fetch and parse small ones" * request.may_carry
        running = workflow.start_activity(stubs.checkpoint, request, summary=summary, **policies.store())
        if request.may_carry:
            await workflow.wait_condition(lambda: running.done() or self._link.is_interrupted)
            if running.cancel():  # It commits what it has.
                with contextlib.suppress(ActivityError):
                    return await running
                return await self._send(dataclasses.replace(request, may_carry=False))  # It may not have begun.
        return await running

    @staticmethod
    async def _see_through(epoch: _Epoch, batch: Batch) -> None:
        output = await batch.run(lambda release: epoch.releases.append(release))
        epoch.finished.append(output)
        epoch.unfinished.remove(batch)

    def _set_deadline(self, seconds: float | None) -> None:
        """The first reply that has one sets it, and one without lifts it."""
        if seconds is None and self._giving_up:
            self._giving_up.cancel()
            self._giving_up = None
        elif seconds is not None and not self._giving_up:
            self._giving_up = asyncio.create_task(self._give_up_after(seconds))

    async def _give_up_after(self, seconds: float) -> None:
        await workflow.sleep(seconds, summary="Until unfinished batches are given up")
        for batch in self._epoch.unfinished:
            batch.give_up()
