"""The command's entry point. A plain `crawl status` goes around Typer, which would take longer than all the rest."""

import gc
import sys


def main() -> None:
    # Most of a short command's time goes on imports, whose objects the collector would go through again and again.
    gc.set_threshold(20_000)
    name, *words = sys.argv[1:] or [""]
    ids = [word for word in words if word != "--json"]
    if name == "status" and len(ids) <= 1 and not any(word.startswith("-") for word in ids):
        _status(ids[0] if ids else None, as_json="--json" in words)
    elif name == "get":
        _get()
    else:
        _any_command()


def _any_command() -> None:
    from duracrawl.cli import main as commands

    commands.main()


def _get() -> None:
    from duracrawl.cli.console import as_a_program
    from duracrawl.cli.head_start import started_parser

    with as_a_program(), started_parser():
        _any_command()


def _status(crawl_id: str | None, *, as_json: bool) -> None:
    from duracrawl.cli.console import as_a_program, run_command
    from duracrawl.cli.status import show_status

    with as_a_program():
        sys.exit(run_command(show_status(crawl_id, as_json=as_json)))
