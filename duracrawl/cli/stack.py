"""The commands for the embedded stack."""

import os
import sys
from typing import Annotated

import typer

from duracrawl.cli.common import AsJson, asynchronous, open_client
from duracrawl.cli.console import say, show, show_json
from duracrawl.model.states import CrawlState

app = typer.Typer()


@app.command()
@asynchronous
async def up(as_json: AsJson = False) -> None:
    """Start the embedded Temporal server and worker, and keep them running."""
    _report(await open_client().up(), as_json)


@app.command()
@asynchronous
async def down() -> None:
    """Stop them. Unfinished crawls go on when they next start."""
    client = open_client()
    say("The embedded stack has stopped." if await client.down() else "The embedded stack was not running.")
    if unfinished := [crawl.id for crawl in await client.crawls() if crawl.state == CrawlState.INTERRUPTED]:
        say(f"Unfinished, and going on when it next starts: {', '.join(unfinished)}.")
    if stopped := [schedule.name for schedule in await client.schedules.list() if schedule.state == "interrupted"]:
        say(f"Schedules that do not run until `crawl up`: {', '.join(stopped)}.")


@app.command()
@asynchronous
async def ui(
    crawl_id: Annotated[str | None, typer.Argument(metavar="ID", help="Open this crawl.", show_default=False)] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    as_json: AsJson = False,
) -> None:
    """Open the Temporal Web UI, starting the stack as `up` does."""
    url = await open_client().ui(crawl_id)
    _report(url, as_json)
    has_desktop = sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if has_desktop and sys.stdout.isatty() and not no_browser:
        typer.launch(url)


def _report(ui_url: str, as_json: bool) -> None:
    say("The embedded stack is running until `crawl down`. Its Web UI:")
    show_json({"ui_url": ui_url}) if as_json else show(ui_url)
