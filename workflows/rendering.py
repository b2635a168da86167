"""Keeping a site with one browser worker."""

import asyncio
import contextlib
from collections.abc import Callable

from temporalio import workflow
from temporalio.exceptions import ActivityError

from workflows import policies

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import BatchOutput, LeasedBatch, RenderInput
    from duracrawl.temporal import stubs


class SiteBrowser:
    def __init__(self, queue: str) -> None:
        self.queue = queue  # The own task queue of the worker that rendered last.
        self._one_batch = asyncio.Lock()  # Each batch goes on from the cookies and storage that the last one left.

    async def render(self, batch: LeasedBatch, parsed: BatchOutput, is_given_up: Callable[[], bool]) -> BatchOutput:
        request, summary = RenderInput(manifest=batch.manifest, parsed=parsed), f"Render {batch.label}"
        async with self._one_batch:
            output = None
            if self.queue:
                with contextlib.suppress(ActivityError):  # That worker is gone, or busy. Any other will do.
                    output = await workflow.execute_activity(
                        stubs.render, request, summary=summary, **policies.render_on(self.queue)
                    )
            if output is None and is_given_up():
                return parsed
            output = output or await workflow.execute_activity(
                stubs.render, request, summary=summary, **policies.render()
            )
            self.queue = output.browser_queue
            return output
