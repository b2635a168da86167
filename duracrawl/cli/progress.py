"""Progress: a live display on a terminal, and an occasional plain line anywhere else."""

import contextlib
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from duracrawl.cli import texts
from duracrawl.cli.common import say
from duracrawl.model.durations import format_duration
from duracrawl.model.states import ACTIVE_CRAWL_STATES
from duracrawl.model.wording import count_of, printable
from duracrawl.results.status import CrawlStatus

_RATE_SAMPLES = 20
_FIRST_LINE_SECONDS = 5
_LONGEST_SILENCE_SECONDS = 60


class Meter:
    """Pages arrive a batch at a time, so the rate is taken between arrivals, not between glances."""

    def __init__(self) -> None:
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=_RATE_SAMPLES)

    def line(self, status: CrawlStatus, now: float) -> str:
        done, failed = status.counts["completed"], status.counts["failed"]
        if not self._arrivals or self._arrivals[-1][1] != done:
            self._arrivals.append((now, done))
        parts = [f"{count_of(done, 'page')} done", f"{status.queued:,} queued", f"{failed:,} failed"]
        (first_at, first), (last_at, last) = self._arrivals[0], self._arrivals[-1]
        if last > first and not status.waiting_for:
            rate = (last - first) / (last_at - first_at)
            seconds_left = pages_left(status) / rate
            if status.settings.max_time:
                seconds_left = min(seconds_left, status.settings.max_time - status.elapsed)
            parts += [f"{rate:,.{0 if rate >= 20 else 1 if rate >= 0.5 else 2}f} pages/s"]
            parts += [f"about {format_duration(max(round(seconds_left), 1))} left"]
        return ", ".join(parts)


def pages_left(status: CrawlStatus) -> int:
    """Of those known so far."""
    limit = status.settings.max_pages
    return status.queued if limit is None else max(min(status.queued, limit - status.counts["completed"]), 0)


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[CrawlStatus], None]]:
    console, meter = Console(stderr=True, highlight=False), Meter()
    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield _PlainLines(meter)
        return
    spinner = Spinner("dots", style="cyan")
    with Live(console=console, transient=True, refresh_per_second=8, redirect_stdout=False) as live:
        yield lambda status: live.update(_panel(status, meter.line(status, time.monotonic()), spinner))


def _panel(status: CrawlStatus, line: str, spinner: Spinner) -> RenderableType:
    done = status.counts["completed"]
    bar = Table.grid(padding=(0, 1))
    progress = ProgressBar(total=max(done + pages_left(status), 1), completed=done, width=40, complete_style="cyan")
    bar.add_row(spinner, progress, Text(format_duration(round(status.elapsed)), style="dim"))
    waiting = [Text(printable(texts.waiting(status)), style="yellow")] if status.waiting_for else []
    return Group(
        bar, Text(line, style="bold"), *waiting, Text("Ctrl-C stops fetching and keeps what is done.", style="dim")
    )


class _PlainLines:
    def __init__(self, meter: Meter) -> None:
        self._meter, self._silence = meter, float(_FIRST_LINE_SECONDS)
        self._due_at = time.monotonic() + self._silence

    def __call__(self, status: CrawlStatus) -> None:
        line = self._meter.line(status, now := time.monotonic())
        if now >= self._due_at and status.state in ACTIVE_CRAWL_STATES:
            say(f"{line}. {texts.waiting(status)}".strip())
            self._silence = min(self._silence * 1.5, _LONGEST_SILENCE_SECONDS)
            self._due_at = now + self._silence
