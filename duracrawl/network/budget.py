"""A worker's cap on connections, shared by its batches."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Hashable

from duracrawl.network.connection import Connection
from duracrawl.network.idle import IdleConnections
from duracrawl.network.visitor import Visitor


class ConnectionBudget:
    """Every batch needs one connection, and gives up any others as soon as another batch waits for its first."""

    def __init__(self, size: int) -> None:
        self.size, self._free, self._wanted = size, asyncio.Semaphore(size), 0
        self._idle = IdleConnections()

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
                self._idle.keep_at_most(self.size - self._wanted)
                yield
        finally:
            self._wanted -= 1

    @contextlib.asynccontextmanager
    async def connection_for(self, owner: Hashable, visitor: Visitor, timeout: float) -> AsyncIterator[Connection]:
        """One that is kept for a moment afterwards, for the same `owner` alone."""
        connection = self._idle.take(owner) or Connection(visitor, timeout)
        connection.pass_to(visitor, timeout)
        try:
            async with self.connection():
                yield connection
        except BaseException:
            connection.hang_up()
            raise
        self._idle.keep(owner, connection)

    def close(self) -> None:
        self._idle.keep_at_most(0)
