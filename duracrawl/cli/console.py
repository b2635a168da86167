"""How a command prints and ends. It needs no Typer."""

import asyncio
import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Callable, Coroutine, Iterator
from enum import IntEnum
from typing import Any

from duracrawl.model.errors import DuracrawlError, InvalidInput, StorageError
from duracrawl.model.wording import printable


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    WRONG_USAGE = 2
    NOT_FINISHED = 3
    INTERRUPTED = 130


@contextlib.contextmanager
def as_a_program() -> Iterator[None]:
    """The one place where errors become a sentence and an exit code."""
    atexit.register(gc.freeze)  # Or the collector would go through all that was imported once more.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        yield
    except DuracrawlError as error:
        say(str(error))
        sys.exit(ExitCode.WRONG_USAGE if isinstance(error, InvalidInput) else ExitCode.FAILED)


def run_command(
    command: Coroutine[Any, Any, ExitCode | None], run: Callable[[Any], ExitCode | None] = asyncio.run
) -> ExitCode:
    try:
        code = run(command)
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = ExitCode.INTERRUPTED
    except OSError as error:  # The library translates its own, so this one is from printing.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # As after `crawl export | head`.
            raise StorageError(f"Cannot write the output: {error}.") from error
        code = ExitCode.DONE
    return code or ExitCode.DONE


def uses_embedded_stack() -> bool:
    from duracrawl.model.environment import Config

    return Config.from_environment().temporal_address is None


def say(*lines: str) -> None:
    """A message for the person, whose hints name the command as it was called. Like `show`, it is safe to print."""
    for line in lines:
        print(printable(with_own_command(line)), file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def show_json(value: object) -> None:
    from duracrawl.results.json_text import to_json

    print(to_json(value))


def command_line(arguments: str) -> str:
    """A command to suggest, written the way this one was started."""
    return f"{os.environ.get('DURACRAWL_COMMAND', 'crawl')} {arguments}"


def with_own_command(message: str) -> str:
    return message.replace("`crawl ", f"`{command_line('')}")
