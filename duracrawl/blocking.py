"""The Python API for scripts and notebooks, which have no event loop or one that is busy."""

import asyncio
import atexit
import functools
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

from duracrawl.client import Client
from duracrawl.model.status import CrawlStatus

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_CLEARING_SECONDS = 30


@functools.cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    """In a thread of its own, until the program ends. A forked process gets another."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()

    def run() -> None:
        with runner:
            loop.run_forever()

    def stop() -> None:
        if os.getpid() == _process:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()

    (thread := threading.Thread(target=run, name="duracrawl", daemon=True)).start()
    atexit.register(stop)
    return loop


def _wait(work: Awaitable[Result]) -> Result:
    has_ended = threading.Event()

    async def run() -> Result:
        try:
            return await work
        finally:
            has_ended.set()

    future = asyncio.run_coroutine_threadsafe(run(), _loop_of(os.getpid()))
    try:
        return future.result()
    finally:
        if future.cancel():  # After Ctrl-C. A map still has its crawl to delete.
            has_ended.wait(_CLEARING_SECONDS)


def _waiting(
    method: Callable[Concatenate[Client, Arguments], Awaitable[Result]],
) -> Callable[Concatenate["BlockingClient", Arguments], Result]:
    def call(self: "BlockingClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return _wait(method(self._client, *args, **kwargs))

    return functools.wraps(method)(call)


def _iterating(
    method: Callable[Concatenate[Client, Arguments], AsyncIterator[Result]],
) -> Callable[Concatenate["BlockingClient", Arguments], Iterator[Result]]:
    def call(self: "BlockingClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Result]:
        values: Any = method(self._client, *args, **kwargs)
        try:
            while (value := _wait(anext(values, None))) is not None:
                yield value
        finally:
            is_open = isinstance(values, AsyncGenerator) and not getattr(values, "ag_running", False)
            if is_open and _loop_of(os.getpid()).is_running():
                _wait(values.aclose())

    return functools.wraps(method)(call)


class BlockingClient:
    """Has the everyday methods of `Client`, without `await`."""

    def __init__(
        self, home: str | os.PathLike[str] | None = None, *, on_message: Callable[[str], None] | None = None
    ) -> None:
        self._client = Client(home, on_message=on_message)
        _loop_of(os.getpid())

    get = _waiting(Client.get)
    map = _iterating(Client.map)
    search = _waiting(Client.search)
    start = _waiting(Client.start)
    wait = _waiting(Client.wait)
    status = _waiting(Client.status)
    crawls = _waiting(Client.crawls)
    pause = _waiting(Client.pause)
    resume = _waiting(Client.resume)
    retry = _waiting(Client.retry)
    update: Callable[..., CrawlStatus] = _waiting(Client.update)  # type: ignore[arg-type]
    cancel = _waiting(Client.cancel)
    delete = _waiting(Client.delete)
    page = _waiting(Client.page)
    screenshot = _waiting(Client.screenshot)
    pages = _iterating(Client.pages)
    failed = _iterating(Client.failed)
    failed_resources = _iterating(Client.failed_resources)
    diff = _iterating(Client.diff)
    audit = _waiting(Client.audit)
    export = _waiting(Client.export)
