"""What all commands share. Heavy modules are imported only once a command runs, so that `--help` answers at once."""

import asyncio
import functools
import os
import sys
from collections.abc import Callable, Coroutine
from enum import IntEnum
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer

from duracrawl.model.errors import StorageError
from duracrawl.model.wording import printable

if TYPE_CHECKING:
    from duracrawl.cli.quick_client import QuickClient
    from duracrawl.client import Client

Arguments = ParamSpec("Arguments")

LatestId = Annotated[str | None, typer.Argument(metavar="ID", help="Default: the latest crawl.", show_default=False)]
RequiredId = Annotated[str, typer.Argument(metavar="ID", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    WRONG_USAGE = 2
    NOT_FINISHED = 3
    INTERRUPTED = 130


def asynchronous(command: Callable[Arguments, Coroutine[Any, Any, ExitCode | None]]) -> Callable[Arguments, None]:
    @functools.wraps(command)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            code = asyncio.run(command(*args, **kwargs))
            sys.stdout.flush()
        except KeyboardInterrupt:
            code = ExitCode.INTERRUPTED
        except OSError as error:  # The library translates its own, so this one is from printing.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not isinstance(error, BrokenPipeError):  # As after `crawl export | head`.
                raise StorageError(f"Cannot write the output: {error}.") from error
            code = ExitCode.DONE
        raise typer.Exit(code or ExitCode.DONE)

    return run


def open_client() -> "Client":
    from duracrawl.client import Client

    return Client(on_message=say)


def open_quick_client() -> "QuickClient":
    from duracrawl.cli.quick_client import QuickClient

    return QuickClient(say)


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
