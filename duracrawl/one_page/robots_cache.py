"""The robots.txt files that were asked for lately. Callers who need the same one share its request."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from duracrawl.store.batch_files import UrlResult

_KEPT = 200
_KEPT_SECONDS = 600
_FAILURE_SECONDS = 1  # For those who were waiting for it.


class RobotsCache:
    def __init__(self) -> None:
        self._answers: OrderedDict[str, tuple[float, UrlResult]] = OrderedDict()
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    async def answer(self, key: str, request: Callable[[], Awaitable[UrlResult]]) -> UrlResult:
        """`key` has to say who asks: one caller's headers may get an error, which lifts all rules."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            until, result = self._answers.pop(key, (0, None))
            if result is None or until < time.monotonic():
                result = await request()
                until = time.monotonic() + (_FAILURE_SECONDS if result.robots_text is None else _KEPT_SECONDS)
            self._answers[key] = until, result
            if len(self._answers) > _KEPT:
                self._answers.popitem(last=False)
            return result
