"""Keeping requests inside the time that a lease grants, and apart from each other."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable

from duracrawl.model.errors import WindowClosed


class Window:
    """Times are the wall clock's, because leases are compared between machines."""

    def __init__(self, start: float, end: float, delay: float) -> None:
        self._next_start, self._end, self._delay = start, end, delay
        self._lock = asyncio.Lock()
        self._closed = asyncio.Event()
        self.last_request_at = 0.0

    def close(self) -> None:
        self._closed.set()

    @contextlib.asynccontextmanager
    async def next_request(self) -> AsyncIterator[Callable[[], None]]:
        """Wait until a request may start, and give the function to call as it leaves.

        The delay counts from that call, so the time one request spends connecting brings the next no closer.
        """
        await self._lock.acquire()
        holding = True

        def let_the_next_go() -> None:
            nonlocal holding
            if holding:
                holding = False
                self._lock.release()

        def sent() -> None:
            self.last_request_at = time.time()
            self._next_start = self.last_request_at + self._delay
            let_the_next_go()

        try:
            await self._wait()
            if not self._delay:
                let_the_next_go()
            try:
                yield sent
            finally:
                if holding:  # A failed attempt to connect counts as a request.
                    sent()
        finally:
            let_the_next_go()

    async def _wait(self) -> None:
        while not self._closed.is_set() and max(self._next_start, time.time()) <= self._end:
            if time.time() >= self._next_start:
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), self._next_start - time.time())
        raise WindowClosed
