"""How a piece of work shows that it is getting on. Its activity sends heartbeats only for as long as it does."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

PATIENCE_SECONDS = 600  # Unless the work knows better. One statement on a large database can take minutes.


@dataclass
class Pulse:
    patience: float  # The longest that sound work can go without a beat.
    progress: str = "working"
    beats: int = 0
    beats_ahead: Callable[[], int] = lambda: 0  # Of the work that this waits in line behind.


CURRENT: ContextVar[Pulse | None] = ContextVar("pulse", default=None)


def beat(progress: str = "") -> None:
    """A step is done. Outside an activity, nobody listens."""
    if pulse := CURRENT.get():
        pulse.beats, pulse.progress = pulse.beats + 1, progress or pulse.progress


def expect_beats(*, within: float, behind: Callable[[], int] = lambda: 0) -> None:
    if pulse := CURRENT.get():
        pulse.patience, pulse.beats_ahead = within, behind


def wait_in_line() -> None:
    """For a thread or a connection that other work has. That work has a pulse of its own."""
    expect_beats(within=math.inf)


def leave_the_line(*, within: float) -> None:
    beat()
    expect_beats(within=within)
