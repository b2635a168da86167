"""Starting a crawl and following it. `Client` does so with this, and the embedded worker on behalf of commands."""

import asyncio
import dataclasses
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta

from sqlmodel import Session

from duracrawl.crawls import creation, seeding
from duracrawl.crawls.inputs.order import Order
from duracrawl.frontier import matches
from duracrawl.model.environment import Config
from duracrawl.model.errors import StorageError
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import ACTIVE_CRAWL_STATES, CrawlState
from duracrawl.model.status import CrawlStatus
from duracrawl.results.status import read_status
from duracrawl.runtime.diagnosing import Diagnoser
from duracrawl.runtime.services import Services
from duracrawl.store.database import RESTART_SECONDS, Database
from duracrawl.store.rows import get_crawl
from duracrawl.store.tables import Crawl
from duracrawl.urls.logins import check_login

RETRIES_WORTH_WAITING_FOR = timedelta(seconds=30)
STOP_SECONDS = 15  # For the batches of a crawl that was paused or cancelled to be committed.
_RESTART_AFTER_SECONDS = 2


class Runs:
    def __init__(self, config: Config, database: Database, services: Services) -> None:
        self._database, self._services = database, services
        self.diagnoser = Diagnoser(config, services)

    async def check(self, new_id: str | None, settings: CrawlSettings) -> None:
        """What can be refused without starting the embedded stack."""
        if new_id is not None:
            await self._database.reading(creation.check_id, new_id)
        await self._services.check_can_run(settings)

    async def start(self, order: Order) -> CrawlStatus:
        check_login(order.settings, order.secrets, order.seeds)
        await self.check(None if order.request_key else order.crawl_id, order.settings)

        def create(session: Session) -> str:
            return creation.create(session, **vars(order)).id

        # What cannot run is refused before there is a crawl, and a stop of the stack waits until there is one.
        async with self._services.requesting():
            created = await self._services.write_crawl(lambda: matches.write(self._database, create), str)
            await asyncio.to_thread(seeding.admit_waiting_seeds, self._database, created)
            run = await self._services.wake(created)
        await self._services.warn_of_missing_workers(needs_browser=order.settings.render != "never")
        return await self.status(created, run)

    async def status(self, crawl_id: str | None, run: str = "") -> CrawlStatus:
        """`run` is one of its workflow that was just woken, and that the database may not know of yet."""
        status = await self._database.reading(
            lambda session: self.status_of(session, get_crawl(session, crawl_id), run)
        )
        return await self.diagnoser.complete(status)

    def status_of(self, session: Session, crawl: Crawl, run: str = "") -> CrawlStatus:
        status = read_status(session, crawl, is_clock_running=self._services.is_up)
        return dataclasses.replace(status, ui_url=self._services.ui_url(crawl.id, run or crawl.workflow_run))

    async def follow(self, crawl_id: str | None, *, until_done: bool) -> AsyncIterator[CrawlStatus]:
        started, answered_at = time.monotonic(), None
        while True:
            asked_at = time.monotonic()
            try:
                status = await self.status(crawl_id)
            except StorageError:
                if answered_at is None or time.monotonic() > answered_at + RESTART_SECONDS:
                    raise
                await asyncio.sleep(1)
                continue
            crawl_id, answered_at = status.id, time.monotonic()
            if status.state == CrawlState.INTERRUPTED and self._services.stack.was_killed():
                await asyncio.sleep(_RESTART_AFTER_SECONDS)  # Whoever killed it may be about to end us too.
                if self._services.stack.was_killed():
                    await self._services.wake(crawl_id)
                continue
            if _is_still_stopping(status) and self._services.is_up:
                await asyncio.sleep(0.1)
                continue
            yield status
            is_reparsing = status.reparse and status.reparse["left"] and self._services.is_up
            is_active = status.state in ACTIVE_CRAWL_STATES or is_reparsing
            if not is_active or (not until_done and _only_far_retries_are_left(status)):
                return
            await asyncio.sleep(_pause(answered_at - started, answered_at - asked_at))


def _pause(age: float, seconds_taken: float) -> float:
    """Short for a young crawl. Longer on a busy machine, or following would take a tenth of its worker's time."""
    return min(max(30 * seconds_taken, 0.25), 1, max(age / 12, 0.05))


def _is_still_stopping(status: CrawlStatus) -> bool:
    """Its counts are not the last ones yet."""
    return (
        status.state in (CrawlState.PAUSED, CrawlState.CANCELLED)
        and any(counts.get("in_progress") for counts in (status.counts, status.resources, status.checks))
        and datetime.now(UTC) < status.updated_at + timedelta(seconds=STOP_SECONDS)
    )


def _only_far_retries_are_left(status: CrawlStatus) -> bool:
    next_retry = status.waiting_until if status.state == CrawlState.RETRYING else None
    return next_retry is not None and next_retry > datetime.now(UTC) + RETRIES_WORTH_WAITING_FOR
