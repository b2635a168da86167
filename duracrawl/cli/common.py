"""What all commands share. Heavy modules are imported only once a command runs, so that `--help` answers at once."""

import functools
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

import typer

from duracrawl.cli.console import ExitCode, run_command, say

if TYPE_CHECKING:
    from duracrawl.cli.quick_client import QuickClient
    from duracrawl.client import Client

Arguments = ParamSpec("Arguments")

LatestId = Annotated[str | None, typer.Argument(metavar="ID", help="Default: the latest crawl.", show_default=False)]
RequiredId = Annotated[str, typer.Argument(metavar="ID", show_default=False)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def asynchronous(command: Callable[Arguments, Coroutine[Any, Any, ExitCode | None]]) -> Callable[Arguments, None]:
    @functools.wraps(command)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        raise typer.Exit(run_command(command(*args, **kwargs)))

    return run


def open_client() -> "Client":
    from duracrawl.client import Client

    return Client(on_message=say)


def open_quick_client() -> "QuickClient":
    from duracrawl.cli.quick_client import QuickClient

    return QuickClient(say)
