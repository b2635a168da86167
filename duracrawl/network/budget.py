"""A worker's cap on connections, shared by its batches."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class ConnectionBudget:
    """Every batch needs one connection, and gives up any others as soon as another batch waits for its first."""

    def __init__(self, size: int) -> None:
        self.size, self._free, self._wanted = size, asyncio.Semaphore(size), 0

    @property
    def in_use(self) -> int:
        return min(self._wanted, self.size)

    @property
    def is_spent(self) -> bool:
        return self._wanted >= self.size

    @property
    def is_contested(self) -> bool:
        return self._wanted > self.size

    @contextlib.asynccontextmanager
    async def connection(self) -> AsyncIterator[None]:
        self._wanted += 1
        try:
            async with self._free:
                yield
        finally:
            self._wanted -= 1
