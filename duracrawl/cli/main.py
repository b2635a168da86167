"""The command's entry point, and the one place where errors become a sentence and an exit code."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from duracrawl.cli import crawling, fleet, reading, scheduling, serving, stack, upkeep, watching
from duracrawl.cli.common import ExitCode, say
from duracrawl.model.errors import DuracrawlError, InvalidInput
from duracrawl.model.version import __version__

app = typer.Typer(
    name="crawl",
    help="A web crawler that cannot lose a crawl. Try `crawl demo`, then `crawl start example.com`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
)
for group in (crawling, reading, watching, upkeep, scheduling, serving, stack, fleet):
    app.add_typer(group.app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"duracrawl {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    run(app, "crawl")


def run(commands: typer.Typer, name: str) -> None:
    # Most of a short command's time goes on imports, whose objects the collector would go through again and again.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        commands(prog_name=name)
    except DuracrawlError as error:
        say(str(error))
        sys.exit(ExitCode.WRONG_USAGE if isinstance(error, InvalidInput) else ExitCode.FAILED)
