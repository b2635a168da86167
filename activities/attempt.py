"""The edge of every activity: heartbeats, and the one place where errors are translated for Temporal."""

import asyncio
import contextlib
import itertools
import logging
import time
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError

from duracrawl.model import pulse
from duracrawl.model.errors import DuracrawlError, InvalidInput, SegmentMissing
from duracrawl.model.wording import printable
from duracrawl.runtime.fleet import metrics

Result = TypeVar("Result")

HEARTBEAT_SECONDS = 0.7
_LOOKS_PER_IDLE_HEARTBEAT = 3
TRIES = 3

_log = logging.getLogger("duracrawl.worker")


class Workload:
    """Whether this process has anything to do."""

    def __init__(self) -> None:
        self.attempts, self.changed_at = 0, time.monotonic()

    @property
    def idle_seconds(self) -> float:
        return 0 if self.attempts else time.monotonic() - self.changed_at

    def change(self, attempts: int) -> None:
        self.attempts, self.changed_at = self.attempts + attempts, time.monotonic()


WORKLOAD = Workload()


def log(message: str, level: int = logging.INFO, trace: Exception | None = None, /, **facts: object) -> None:
    info = activity.info()
    crawl, _, site = (info.workflow_id or "").partition("/")[2].partition("/")
    _log.log(
        level, message, exc_info=trace, extra={"facts": {"crawl": crawl, **({"site": site} if site else {}), **facts}}
    )


class ActivityAttempt:
    """Earlier attempts that met a known fault of ours said so in a last heartbeat. Any other one crashed."""

    def __init__(self) -> None:
        info = activity.info()
        self.is_first = info.attempt == 1
        self.faults: int = info.heartbeat_details[0]["faults"] if info.heartbeat_details else 0
        self.crashes = info.attempt - 1 - self.faults
        self.was_heard_from = bool(info.heartbeat_details)
        self.pulse, self.is_stuck = pulse.Pulse(pulse.PATIENCE_SECONDS), False
        # A cancellation comes only in the reply to a heartbeat. Work that need not hear of one sends fewer.
        self.is_listening: Callable[[], bool] = lambda: True
        self.least_wait = 0.0  # Seconds before the next attempt, if this one fails.

    @property
    def next_retry_delay(self) -> timedelta | None:
        """None leaves it to the retry policy, which any other value would override even where it waits longer."""
        info = activity.info()
        if not (self.least_wait and (policy := info.retry_policy)):
            return timedelta(seconds=self.least_wait) or None
        usual = policy.initial_interval.total_seconds() * policy.backoff_coefficient ** min(info.attempt - 1, 64)
        usual = min(usual, (policy.maximum_interval or 100 * policy.initial_interval).total_seconds())
        return timedelta(seconds=self.least_wait) if self.least_wait > usual else None

    def heartbeat(self) -> None:
        activity.heartbeat({"progress": self.pulse.progress, "faults": self.faults})

    async def run_until_stopped(self, work: Callable[[asyncio.Event], Coroutine[Any, Any, Result]]) -> Result:
        """A pause, or the worker's shutdown, sets the event, and the work then returns what it has."""
        stop = asyncio.Event()
        running = asyncio.create_task(work(stop))
        shutdown = asyncio.create_task(activity.wait_for_worker_shutdown())
        shutdown.add_done_callback(lambda _: stop.set())
        try:
            while True:
                try:
                    return await asyncio.shield(running)
                except asyncio.CancelledError:
                    if running.cancelled() or self.is_stuck:
                        raise
                    stop.set()
        finally:
            shutdown.cancel()
            running.cancel()

    async def beat_until_stuck(self, limit: asyncio.Timeout) -> None:
        """Counts its own looks and not the clock, so a machine that was asleep finds nothing stuck."""
        seen, quiet_seconds, looks = None, 0.0, itertools.count(1)
        while quiet_seconds <= self.pulse.patience:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if next(looks) % _LOOKS_PER_IDLE_HEARTBEAT == 0 or self.is_listening():
                self.heartbeat()
            signs = (self.pulse.beats, self.pulse.beats_ahead())
            seen, quiet_seconds = signs, quiet_seconds + HEARTBEAT_SECONDS if signs == seen else 0
        self.is_stuck = True
        limit.reschedule(0)


@contextlib.asynccontextmanager
async def attempting(*, tries: int = TRIES) -> AsyncIterator[ActivityAttempt]:
    """A fault with a known cause is retried until that is removed. Any other error gets so many `tries`."""
    attempt, name = ActivityAttempt(), activity.info().activity_type
    pulse.CURRENT.set(attempt.pulse)
    WORKLOAD.change(+1)
    try:
        async with asyncio.timeout(None) as limit:
            beating = asyncio.create_task(attempt.beat_until_stuck(limit))
            with metrics.ACTIVITY_SECONDS.labels(name).time():
                yield attempt
    except asyncio.CancelledError:
        attempt.faults += 1
        attempt.heartbeat()
        raise
    except Exception as error:
        message, kind, is_final = str(error), type(error).__name__, isinstance(error, InvalidInput | SegmentMissing)
        is_unforeseen = attempt.is_stuck or not isinstance(error, DuracrawlError | OSError)
        if is_unforeseen:
            message = f"no progress for {attempt.pulse.patience:.0f} s" if attempt.is_stuck else _describe(error)
            is_final = attempt.crashes + 1 >= tries
        elif not is_final:
            attempt.faults += 1
            attempt.heartbeat()
        if is_unforeseen or not is_final:
            metrics.FAULTS.labels(name).inc()
        outcome = "An activity failed" if is_final else "An activity failed and will be retried"
        log(outcome, logging.WARNING, error if is_unforeseen else None, activity=name, error=message)
        raise ApplicationError(
            message, type=kind, non_retryable=is_final, next_retry_delay=attempt.next_retry_delay
        ) from None
    finally:
        beating.cancel()
        WORKLOAD.change(-1)


def _describe(error: Exception) -> str:
    """Its first line only, since a database's errors go on to quote the values, which may be private."""
    place, first_line = traceback.extract_tb(error.__traceback__)[-1], str(error).partition("\n")[0]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {printable(first_line, 200)}"
