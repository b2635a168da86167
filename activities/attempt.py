"""The edge of every activity: heartbeats, and the one place where errors are translated for Temporal."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable

from temporalio import activity
from temporalio.exceptions import ApplicationError

from duracrawl.model.errors import DuracrawlError, InvalidInput, SegmentMissing
from duracrawl.runtime.fleet import metrics

HEARTBEAT_SECONDS = 0.7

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


def log(message: str, level: int = logging.INFO, **facts: object) -> None:
    info = activity.info()
    crawl, _, site = (info.workflow_id or "").partition("/")[2].partition("/")
    _log.log(level, message, extra={"facts": {"crawl": crawl, **({"site": site} if site else {}), **facts}})


class ActivityAttempt:
    """Earlier attempts that met a known fault of ours said so in a last heartbeat. Any other one crashed."""

    def __init__(self) -> None:
        info = activity.info()
        self.is_first = info.attempt == 1
        self.faults: int = info.heartbeat_details[0]["faults"] if info.heartbeat_details else 0
        self.crashes = info.attempt - 1 - self.faults
        self.was_heard_from = bool(info.heartbeat_details)
        self.progress: Callable[[], str] = lambda: "working"

    def heartbeat(self) -> None:
        activity.heartbeat({"progress": self.progress(), "faults": self.faults})


@contextlib.asynccontextmanager
async def attempting() -> AsyncIterator[ActivityAttempt]:
    attempt = ActivityAttempt()

    async def keep_beating() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            attempt.heartbeat()

    beating = asyncio.create_task(keep_beating())
    name = activity.info().activity_type
    WORKLOAD.change(+1)
    try:
        with metrics.ACTIVITY_SECONDS.labels(name).time():
            yield attempt
    except (InvalidInput, SegmentMissing) as error:
        log("An activity failed", logging.WARNING, activity=name, error=str(error))
        raise ApplicationError(str(error), type=type(error).__name__, non_retryable=True) from None
    except (DuracrawlError, OSError, asyncio.CancelledError) as error:
        attempt.faults += 1
        attempt.heartbeat()
        if isinstance(error, asyncio.CancelledError):
            raise
        metrics.FAULTS.labels(name).inc()
        log("An activity failed and will be retried", logging.WARNING, activity=name, error=str(error))
        raise ApplicationError(str(error), type=type(error).__name__) from None
    finally:
        beating.cancel()
        WORKLOAD.change(-1)
