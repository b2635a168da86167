"""What the steps work with: parsers, connections, a browser and a temporary folder."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from duracrawl.fetch.step import fetch_batch
from duracrawl.model.messages import BatchOutput, LeasedBatch, RenderInput
from duracrawl.network.budget import ConnectionBudget
from duracrawl.network.sockets import Network
from duracrawl.parse.pool import ParserPool
from duracrawl.parse.step import parse_batch
from duracrawl.store.segments import FolderSegments

if TYPE_CHECKING:
    from duracrawl.render.step import Renderer

_CONNECTIONS = 200


class Workshop:
    def __init__(self, pool: ParserPool, folder: Path, network: Network | None) -> None:

        self.segments, self._budget = FolderSegments(folder), ConnectionBudget(_CONNECTIONS)
        self._pool, self._network = pool, network
        self._renderer: Renderer | None = None

    async def fetch(self, batch: LeasedBatch) -> BatchOutput:

        return await fetch_batch(batch, self.segments, self._budget, network=self._network)

    async def finish(self, batch: LeasedBatch, output: BatchOutput) -> BatchOutput:
        """Parse, and if need be render and parse again."""
        if not (output := await self._parse(output)).to_render:
            return output
        from duracrawl.render.step import Renderer, render_batch

        self._renderer = self._renderer or Renderer(self.segments, self._budget, self._network)
        return await self._parse(
            await render_batch(RenderInput(manifest=batch.manifest, parsed=output), self._renderer)
        )

    async def _parse(self, output: BatchOutput) -> BatchOutput:

        return await parse_batch(output, self.segments, self._pool) if output.to_parse else output

    async def close(self) -> None:
        self._budget.close()
        if self._renderer:
            await self._renderer.chromium.close()


@contextlib.asynccontextmanager
async def open_workshop(pool: ParserPool, network: Network | None = None) -> AsyncIterator[Workshop]:
    """It closes the pool at its end."""
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(pool.close)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="duracrawl-", ignore_cleanup_errors=True))
        stack.push_async_callback((workshop := Workshop(pool, Path(folder), network)).close)
        yield workshop
