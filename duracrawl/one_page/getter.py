"""Getting pages for a program that asks again and again, such as a server."""

import asyncio
import contextlib
import time

from duracrawl.model.identity import Secrets
from duracrawl.model.records import LivePage
from duracrawl.model.settings import CrawlSettings
from duracrawl.one_page.getting import get_page
from duracrawl.one_page.robots_cache import RobotsCache
from duracrawl.one_page.turns import HostTurns
from duracrawl.one_page.workshop import Workshop, open_workshop
from duracrawl.parse.pool import EAGER_PARSER_COMMAND, ParserPool
from duracrawl.store.database import Database

_IDLE_SECONDS = 60


class Getter:
    """Keeps its parsers and browser for a minute after the last page, or until its event loop ends."""

    def __init__(self, database: Database, parse_seconds: float) -> None:
        self._turns, self._robots = HostTurns(database), RobotsCache()
        self._workshop: asyncio.Future[Workshop] = asyncio.get_running_loop().create_future()
        self._at_work, self._idle_at = 0, time.monotonic() + _IDLE_SECONDS
        self.is_open = True
        self.keeper = asyncio.create_task(self._keep(parse_seconds))

    async def get(self, url: str, settings: CrawlSettings, secrets: Secrets) -> LivePage:
        self._at_work += 1
        try:
            workshop = await asyncio.shield(self._workshop)
            return await get_page(url, settings, secrets, workshop, turns=self._turns, robots=self._robots)
        finally:
            self._at_work, self._idle_at = self._at_work - 1, time.monotonic() + _IDLE_SECONDS

    async def _keep(self, parse_seconds: float) -> None:
        async with contextlib.AsyncExitStack() as stack:
            try:
                (pool := ParserPool(parse_seconds, EAGER_PARSER_COMMAND)).warm_up()
                self._workshop.set_result(await stack.enter_async_context(open_workshop(pool)))
                while self._at_work or time.monotonic() < self._idle_at:
                    await asyncio.sleep(_IDLE_SECONDS / 10)
            except OSError as error:
                self._workshop.set_exception(error)
            finally:
                self.is_open = False
