"""The line to the embedded worker: a socket in the home, for one question and its answers, each a line of JSON.

The worker has loaded all that a command would spend most of its time on loading. It is only ever a short cut. Errors
do not cross it: whoever gets no answer does the work alone, and so meets the error or finds what ails the worker.
"""

import asyncio
import contextlib
import json
import socket
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from pathlib import Path
from typing import Any

from duracrawl.model.environment import Config
from duracrawl.model.errors import DuracrawlError
from duracrawl.results.json_text import to_json
from duracrawl.runtime.embedded.state import StackFiles, code_version, storage_digest

Answerer = Callable[[str, dict[str, Any]], AsyncGenerator[object, None]]

_LONGEST_LINE = 64 * 1024 * 1024
_MORE, _END = b"more\n", b"end\n"


class NoAnswer(Exception):
    """The worker is not there, is slow, has other code or settings, or has met an error."""


async def ask(config: Config, question: str, seconds: float, **details: object) -> Any:
    """The first answer."""
    async with contextlib.aclosing(answers(config, question, seconds, **details)) as all_answers:
        return await anext(all_answers)


async def answers(config: Config, question: str, seconds: float, **details: object) -> AsyncGenerator[Any, None]:
    """Each has to come within `seconds`. None is made before it is wanted, so none is stale."""
    if config.temporal_address:
        raise NoAnswer
    try:
        reader, writer = await asyncio.open_unix_connection(StackFiles(config.home).line, limit=_LONGEST_LINE)
        with contextlib.closing(writer):
            request = {"question": question, "details": details, "terms": _terms(config)}
            writer.write(_encoded(request | {"until": time.time() + seconds}))
            while (line := await asyncio.wait_for(reader.readline(), seconds)) != _END:
                yield json.loads(line)
                writer.write(_MORE)
    except (OSError, ValueError) as error:
        raise NoAnswer from error


@contextlib.asynccontextmanager
async def answering(config: Config, answer: Answerer) -> AsyncIterator[None]:
    path, terms = StackFiles(config.home).line, _terms(config)
    calls: set[asyncio.Task[None]] = set()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(DuracrawlError, OSError, ValueError):
            request = json.loads(await reader.readline())
            # A worker that was frozen must not act on what the asker has long since done alone.
            if request["terms"] != terms or time.time() > request["until"]:
                return
            async with contextlib.aclosing(answer(request["question"], request["details"])) as values:
                async for value in values:
                    writer.write(_encoded(value))
                    if await reader.readline() != _MORE:
                        return
            writer.write(_END)

    def take_call(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        calls.add(call := asyncio.create_task(converse(reader, writer)))
        call.add_done_callback(calls.discard)

    with socket.socket(socket.AF_UNIX) as listener:
        if not _bind(listener, path):
            yield
            return
        server = await asyncio.start_unix_server(take_call, sock=listener, limit=_LONGEST_LINE)
        try:
            yield
        finally:
            server.close()
            for call in calls:
                call.cancel()
            with contextlib.suppress(OSError):
                path.unlink()


def _bind(listener: socket.socket, path: Path) -> bool:
    """It fails if the path is over about 100 bytes long, or on a file system that has no sockets."""
    with contextlib.suppress(OSError):
        path.unlink(missing_ok=True)
        listener.bind(str(path))
        path.chmod(0o600)  # Nobody can connect yet.
        return True
    return False


def _terms(config: Config) -> list[str]:
    """What both ends must share, for the answer to be the one that the asker would have found."""
    return [code_version(), storage_digest(config), config.task_queue]


def _encoded(value: object) -> bytes:
    return to_json(value).encode(errors="surrogatepass") + b"\n"
