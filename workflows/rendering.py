"""Keeping a site with one browser worker."""

import asyncio
import contextlib
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ActivityError

from workflows import policies

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import BatchOutput, LeasedBatch, RenderInput


class SiteBrowser:
    def __init__(self, queue: str) -> None:
        self.queue = queue  # The own task queue of the worker that rendered last.
        self._one_batch = asyncio.Lock()  # Each batch goes on from the cookies and storage that the last one left.

    async def render(self, batch: LeasedBatch, parsed: BatchOutput) -> BatchOutput:
        request = RenderInput(manifest=batch.manifest, parsed=parsed)
        options: dict[str, Any] = {"result_type": BatchOutput, "summary": f"Render {batch.label}"}
        async with self._one_batch:
            output: BatchOutput | None = None
            if self.queue:
                with contextlib.suppress(ActivityError):  # That worker is gone, or busy. Any other will do.
                    output = await workflow.execute_activity(
                        "render", request, **options, **policies.render_on(self.queue)
                    )
            rendered: BatchOutput = output or await workflow.execute_activity(
                "render", request, **options, **policies.render()
            )
            self.queue = rendered.browser_queue
            return rendered
