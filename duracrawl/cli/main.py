"""All the commands, as one program."""

from typing import Annotated

import typer

from duracrawl.cli import (
    asking,
    auditing,
    crawling,
    failures,
    fleet,
    reading,
    scheduling,
    serving,
    stack,
    upkeep,
    watching,
)
from duracrawl.cli.console import as_a_program
from duracrawl.cli.help import GroupedCommands
from duracrawl.model.version import __version__

app = typer.Typer(
    name="crawl",
    cls=GroupedCommands,
    help="A web crawler that cannot lose a crawl. Try `crawl demo`, then `crawl start example.com`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
)
for group in (asking, crawling, reading, failures, auditing, watching, upkeep, scheduling, serving, stack, fleet):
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
    with as_a_program():
        commands(prog_name=name)
