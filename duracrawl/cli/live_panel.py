"""The progress of a crawl, drawn on a terminal."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from duracrawl.cli import texts
from duracrawl.model.durations import format_duration
from duracrawl.model.status import CrawlStatus
from duracrawl.model.wording import printable


@contextlib.contextmanager
def live_panel() -> Iterator[Callable[[CrawlStatus, str, int], None] | None]:
    """Gives what draws a status, a line about it and the pages left; or None, if the terminal cannot be drawn on."""
    console, spinner = Console(stderr=True, highlight=False), Spinner("dots", style="cyan")
    if console.is_dumb_terminal:
        yield None
        return
    with Live(console=console, transient=True, refresh_per_second=8, redirect_stdout=False) as live:
        yield lambda status, line, left: live.update(_panel(status, line, left, spinner))


def _panel(status: CrawlStatus, line: str, left: int, spinner: Spinner) -> RenderableType:
    done = status.counts["completed"]
    bar = Table.grid(padding=(0, 1))
    progress = ProgressBar(total=max(done + left, 1), completed=done, width=40, complete_style="cyan")
    bar.add_row(spinner, progress, Text(format_duration(round(status.elapsed)), style="dim"))
    waiting = [Text(printable(texts.waiting(status)), style="yellow")] if status.waiting_for else []
    return Group(
        bar, Text(line, style="bold"), *waiting, Text("Ctrl-C stops fetching and keeps what is done.", style="dim")
    )
