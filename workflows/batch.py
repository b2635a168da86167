"""One batch, from its lease to its results: fetch, parse, and if need be render and parse again."""

import asyncio
from collections.abc import Callable

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from workflows import policies
from workflows.rendering import SiteBrowser
from workflows.steps import describe_fault

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import BatchOutput, HostRelease, LeasedBatch
    from duracrawl.temporal import stubs


class Batch:
    task: asyncio.Task[None]

    def __init__(self, leased: LeasedBatch, browser: SiteBrowser, fetched: BatchOutput | None = None) -> None:
        self._leased, self._browser, self._fetched = leased, browser, fetched
        self._fetching: workflow.ActivityHandle[BatchOutput] | None = None
        self._is_fetched, self._is_given_up = fetched is not None, False

    async def run(self, on_release: Callable[[HostRelease], None]) -> BatchOutput:
        """Never raises. Without results in the output, the batch's URLs go back to the frontier."""
        batch_id, scheduled_at = self._leased.id, workflow.now()
        try:
            output = self._fetched or await self._fetch()
            if output.release:
                on_release(output.release)
            output = await self._parse(output)
            if output.to_render and not self._is_given_up:
                output = await self._parse(await self._browser.render(self._leased, output, lambda: self._is_given_up))
        except asyncio.CancelledError:
            if not self._is_given_up:
                raise  # The worker is dropping the workflow from its cache.
        except Exception as error:
            # A timeout is no such fault. Its worker may be cut off, and still be using the window.
            if not isinstance(error, ActivityError) or isinstance(error.cause, ApplicationError):
                return BatchOutput(batch_id=batch_id, fault=describe_fault(error))
            # So soon, no attempt can have timed out.
            if (
                isinstance(error.cause, CancelledError)
                and not self._is_fetched
                and workflow.now() < scheduled_at + policies.HEARTBEAT_TIMEOUT
            ):
                on_release(HostRelease(batch_id=batch_id))
        else:
            if not (output.to_parse or output.to_render):
                return output
        return BatchOutput(batch_id=batch_id)

    def stop_fetching(self) -> None:
        """The fetch returns what it has, and that is still parsed."""
        if self._fetching:
            self._fetching.cancel()
            self._fetching = None

    def give_up(self) -> None:
        """For a batch that waits for a parser, a hook or a browser that may never come."""
        self._is_given_up = True
        if self._is_fetched:
            self.task.cancel()

    async def _fetch(self) -> BatchOutput:
        leased = self._leased
        self._fetching = workflow.start_activity(
            stubs.fetch, leased, summary=f"Fetch {leased.label}", **policies.fetch(leased.seconds)
        )
        output = await self._fetching
        self._fetching, self._is_fetched = None, True
        return output

    async def _parse(self, output: BatchOutput) -> BatchOutput:
        if not output.to_parse or self._is_given_up:
            return output
        summary = f"Parse {self._leased.label}"
        return await workflow.execute_activity(stubs.parse, output, summary=summary, **policies.parse())
