"""The parser for `crawl get`. It is started before the flags are read, so that the two processes load side by side."""

import asyncio
import contextlib
from collections.abc import Iterator

from duracrawl.model.environment import Config
from duracrawl.parse.pool import EAGER_PARSER_COMMAND, ParserPool

_STARTED: list[tuple[asyncio.Runner, ParserPool]] = []


@contextlib.contextmanager
def started_parser() -> Iterator[tuple[asyncio.Runner, ParserPool]]:
    """With the event loop that it belongs to. Inside another such block, it gives the same."""
    if _STARTED:
        yield _STARTED[0]
        return
    pool = ParserPool(Config.from_environment().parse_seconds, EAGER_PARSER_COMMAND, size=1)

    async def start() -> None:
        pool.warm_up()

    with asyncio.Runner() as runner:
        runner.run(start())
        _STARTED.append((runner, pool))
        try:
            yield runner, pool
        finally:
            _STARTED.clear()
            runner.run(pool.close())
