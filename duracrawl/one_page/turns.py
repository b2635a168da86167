"""A host's lease for a single page, so that its pace holds across callers, servers and crawls."""

import asyncio
import contextlib
import dataclasses
import time
from weakref import WeakValueDictionary

from sqlalchemy import delete
from sqlmodel import col

from duracrawl.hosts import leases
from duracrawl.hosts.leases import Wait
from duracrawl.hosts.pace import NO_SITE, current_pace
from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.messages import BatchOutput, HostRelease
from duracrawl.model.settings import CrawlSettings
from duracrawl.one_page.visitor import Fetch
from duracrawl.store.database import Database
from duracrawl.store.tables import Batch

_LONGEST_WAIT_SECONDS = 90  # At the head of the line. A crawl's batch may hold a host for a minute.
_LOOK_SECONDS = 0.25
_WINDOW_SECONDS = 10
_RUN_SECONDS = 10  # For which single pages keep a host from a crawl that waits for it.
_NEXT_REQUEST_SECONDS = 1


@dataclasses.dataclass
class _Line:
    head: asyncio.Lock = dataclasses.field(default_factory=asyncio.Lock)
    has_news: asyncio.Event = dataclasses.field(default_factory=asyncio.Event)


class HostTurns:
    """Callers queue in this process, and only the first asks the database."""

    def __init__(self, database: Database) -> None:
        self._database, self._lines = database, WeakValueDictionary[str, _Line]()
        self._run_ends: dict[str, float] = {}

    async def __call__(
        self, host: str, settings: CrawlSettings, crawl_delay: float, requests: int, fetch: Fetch
    ) -> BatchOutput:
        line = self._lines.setdefault(host, _Line())
        async with line.head:
            give_up_at = time.time() + _LONGEST_WAIT_SECONDS
            while True:
                line.has_news.clear()
                answer = await self._ask(host, settings, crawl_delay, requests)
                if not isinstance(answer, Wait):
                    break
                if (answer.until or time.time()) > give_up_at:
                    raise ServiceUnavailable(f"It would have to wait too long for {answer.reason or host}; try later.")
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(line.has_news.wait(), _LOOK_SECONDS)
        batch, start = answer
        release = None
        try:
            output = await fetch(start, batch.window_end, batch.delay)
            release = output.release
            return output
        finally:
            release = release or HostRelease(batch_id=batch.id, last_request_at=time.time())
            giving_back = asyncio.get_running_loop().run_in_executor(None, self._give_back, batch, release)
            giving_back.add_done_callback(lambda _: line.has_news.set())
            await asyncio.shield(giving_back)

    async def _ask(
        self, host: str, settings: CrawlSettings, crawl_delay: float, requests: int
    ) -> tuple[Batch, float] | Wait:
        asking = asyncio.get_running_loop().run_in_executor(None, self._lease, host, settings, crawl_delay, requests)
        try:
            return await asyncio.shield(asking)
        except asyncio.CancelledError:
            asking.add_done_callback(self._give_back_unused)
            raise

    def _give_back_unused(self, asking: "asyncio.Future[tuple[Batch, float] | Wait]") -> None:
        if not (asking.cancelled() or asking.exception() or isinstance(answer := asking.result(), Wait)):
            asking.get_loop().run_in_executor(None, self._give_back, answer[0], HostRelease(batch_id=answer[0].id))

    def _lease(
        self, host: str, settings: CrawlSettings, crawl_delay: float, requests: int
    ) -> tuple[Batch, float] | Wait:
        with self._database.write() as session:
            leases.lock_hosts(session, [host])
            pace = current_pace(leases.find_host(session, host), host, settings, crawl_delay)
            if isinstance(grant := leases.request_lease(session, host, NO_SITE, pace), Wait):
                return grant
            run_out = (col(Batch.site_id) == NO_SITE, col(Batch.host) == host, col(Batch.expires_at) < time.time())
            session.exec(delete(Batch).where(*run_out))
            window_end = grant.start + _WINDOW_SECONDS + (requests - 1) * pace.delay
            batch = Batch(
                site_id=NO_SITE,
                host=host,
                url_ids=[],
                manifest="",
                connections=pace.concurrency if pace.delay else 1,
                delay=pace.delay,
                concurrency=pace.concurrency,
                window_end=window_end,
                expires_at=window_end + settings.timeout,
            )
            session.add(batch)
        return batch, grant.start

    def _give_back(self, leased: Batch, release: HostRelease) -> None:
        with self._database.write() as session:
            leases.lock_hosts(session, [leased.host])
            if batch := session.get(Batch, leased.id):
                host = leases.find_host(session, leased.host)
                # How long one page took says more of that page than of the load on its host.
                release = dataclasses.replace(release, median_wait=host.usual_wait if host else 0)
                leases.release_host(session, batch, release)
                leases.end_lease(session, batch)
                if host and host.waiting and self._may_go_on(host.key):
                    leases.keep_first_in_line(session, host.key, time.time() + _NEXT_REQUEST_SECONDS)

    def _may_go_on(self, host: str) -> bool:
        """Or each request would alternate with a whole batch of a crawl that wants the same host."""
        now = time.monotonic()
        self._run_ends = {other: end for other, end in self._run_ends.copy().items() if end > now - _RUN_SECONDS}
        if self._run_ends.setdefault(host, now + _RUN_SECONDS) > now:
            return True
        self._run_ends.pop(host, None)
        return False
