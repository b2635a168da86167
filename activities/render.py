import dataclasses
from typing import TYPE_CHECKING

from activities.attempt import attempting, log
from activities.parse import CRASHES_TO_HAND_BACK
from duracrawl.model.messages import BatchOutput, RenderInput
from duracrawl.network.budget import ConnectionBudget
from duracrawl.render.find_browser import find_browser
from duracrawl.store.segments import SegmentStore
from duracrawl.temporal import stubs

if TYPE_CHECKING:
    from duracrawl.render.step import Renderer


class RenderActivities:
    def __init__(self, segments: SegmentStore, budget: ConnectionBudget, own_queue: str) -> None:
        self._segments, self._budget, self._own_queue = segments, budget, own_queue
        self._renderer: Renderer | None = None

    @stubs.implements(stubs.render)
    async def render(self, request: RenderInput) -> BatchOutput:
        async with attempting() as attempt:
            if attempt.crashes >= CRASHES_TO_HAND_BACK:
                return BatchOutput(batch_id=request.parsed.batch_id, crashed=True)
            if self._renderer is None:
                await find_browser()  # The embedded worker has this role whether or not it has a browser.
            from duracrawl.render.step import Renderer, render_batch

            self._renderer = self._renderer or Renderer(self._segments, self._budget)
            output = await render_batch(request, self._renderer)
            log("Rendered a batch", batch=output.batch_id, pages=request.parsed.to_render)
            return dataclasses.replace(output, browser_queue=self._own_queue)

    async def close(self) -> None:
        if self._renderer:
            await self._renderer.chromium.close()
