"""Progress: a live display on a terminal, and an occasional plain line anywhere else."""

import contextlib
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator

from duracrawl.cli import texts
from duracrawl.cli.console import say
from duracrawl.model.durations import format_duration
from duracrawl.model.states import ACTIVE_CRAWL_STATES
from duracrawl.model.status import CrawlStatus
from duracrawl.model.wording import count_of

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
        for noun, counts in (("resource", status.resources), ("check", status.checks)):
            parts += [f"{count_of(left, noun)} left"] if (left := texts.unfinished(counts)) else []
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
    meter = Meter()
    if sys.stderr.isatty():
        from duracrawl.cli.live_panel import live_panel  # Only a terminal needs rich.

        with live_panel() as draw:
            if draw:
                yield lambda status: draw(status, meter.line(status, time.monotonic()), pages_left(status))
                return
    yield _PlainLines(meter)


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
