"""The edge of every activity: heartbeats, and the one place where errors are translated for Temporal."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from temporalio import activity
from temporalio.exceptions import ApplicationError

from duracrawl.errors import DuracrawlError, InvalidInput, SegmentMissing

HEARTBEAT_SECONDS = 0.7


class Attempt:
    """Earlier attempts that met a known fault of ours said so in a last heartbeat. Any other one crashed."""

    def __init__(self) -> None:
        info = activity.info()
        self.is_first = info.attempt == 1
        self.faults: int = info.heartbeat_details[0]["faults"] if info.heartbeat_details else 0
        self.crashes = info.attempt - 1 - self.faults
        self.progress: Callable[[], str] = lambda: "working"

    def heartbeat(self) -> None:
        activity.heartbeat({"progress": self.progress(), "faults": self.faults})


@contextlib.asynccontextmanager
async def attempting() -> AsyncIterator[Attempt]:
    attempt = Attempt()

    async def keep_beating() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            attempt.heartbeat()

    beating = asyncio.create_task(keep_beating())
    try:
        yield attempt
    except (InvalidInput, SegmentMissing) as error:
        raise ApplicationError(str(error), type=type(error).__name__, non_retryable=True) from None
    except (DuracrawlError, OSError, asyncio.CancelledError) as error:
        attempt.faults += 1
        attempt.heartbeat()
        if isinstance(error, asyncio.CancelledError):
            raise
        raise ApplicationError(str(error), type=type(error).__name__) from None
    finally:
        beating.cancel()
