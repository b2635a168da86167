"""Keeping a site with one browser worker."""

import asyncio

from temporalio import workflow
from temporalio.exceptions import ActivityError, CancelledError

from workflows import policies

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import BatchOutput, LeasedBatch, RenderInput
    from duracrawl.temporal import stubs


class SiteBrowser:
    def __init__(self, queue: str) -> None:
        self.queue = queue  # The own task queue of the worker that rendered last.
        self._one_batch = asyncio.Lock()  # Each batch goes on from the cookies and storage that the last one left.

    async def render(self, batch: LeasedBatch, parsed: BatchOutput) -> BatchOutput:
        request, summary = RenderInput(manifest=batch.manifest, parsed=parsed), f"Render {batch.label}"
        async with self._one_batch:
            output = await self._render_on_own_worker(request, summary) or await workflow.execute_activity(
                stubs.render, request, summary=summary, **policies.render()
            )
            self.queue = output.browser_queue
            return output

    async def _render_on_own_worker(self, request: RenderInput, summary: str) -> BatchOutput | None:
        if self.queue:
            try:
                return await workflow.execute_activity(
                    stubs.render, request, summary=summary, **policies.render_on(self.queue)
                )
            except ActivityError as error:  # That worker is gone, or busy. Any other will do.
                if isinstance(error.cause, CancelledError):
                    raise
        return None
