"""The few methods of `Client` that have to be quick. They ask the embedded worker, and load `Client` if that fails."""

import asyncio
import contextlib
import dataclasses
import secrets
from collections.abc import AsyncIterator, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from duracrawl.model.environment import Config
from duracrawl.model.errors import DuracrawlError
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.status import CrawlStatus, SiteStatus, crawl_status_from, site_status_from
from duracrawl.runtime.embedded import line

if TYPE_CHECKING:
    from duracrawl.client import Client
    from duracrawl.crawls.inputs.order import Order

_STATUS_SECONDS = 1  # About what it costs to do without the worker.
_PATIENT_SECONDS = 8  # A crawl has to be quiet for as long before its worker is suspected.
_MOST_SEEDS = 1000  # A longer list would take the worker's time from other crawls.


class QuickClient:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._config, self._say = Config.from_environment(), say
        self._handed_over: asyncio.Task[CrawlStatus] | None = None

    @cached_property
    def full(self) -> "Client":
        from duracrawl.client import Client

        return Client(on_message=self._say)

    async def status(self, crawl_id: str | None) -> CrawlStatus:
        with contextlib.suppress(line.NoAnswer):
            return crawl_status_from(await line.ask(self._config, "status", _STATUS_SECONDS, crawl_id=crawl_id))
        return await self.full.status(crawl_id)

    async def site(self, crawl_id: str | None, site: str) -> SiteStatus:
        with contextlib.suppress(line.NoAnswer):
            return site_status_from(await line.ask(self._config, "site", _STATUS_SECONDS, crawl_id=crawl_id, site=site))
        return await self.full.site(crawl_id, site)

    async def follow(self, crawl_id: str, *, until_done: bool = True) -> AsyncIterator[CrawlStatus]:
        with contextlib.suppress(line.NoAnswer):
            answers = line.answers(self._config, "follow", _PATIENT_SECONDS, crawl_id=crawl_id, until_done=until_done)
            async for answer in answers:
                yield crawl_status_from(answer)
            return
        async for status in self.full.follow(crawl_id, until_done=until_done):
            yield status

    async def start(self, seeds: list[str], settings: CrawlSettings, **details: Any) -> CrawlStatus:
        from duracrawl.cli.launching import launch_stack
        from duracrawl.crawls.inputs.order import take_order
        from duracrawl.runtime.embedded.stack import Stack
        from duracrawl.urls.normal_form import parse_seed

        stack = Stack(self._config, self._say)
        # Hooks and a browser have to be found with this command's own variables.
        is_plain = (
            0 < len(seeds) <= _MOST_SEEDS
            and not (settings.hook or details.get("notify"))
            and settings.render == "never"
        )
        if self._config.temporal_address or not is_plain:
            return await self.full.start(seeds, settings, **details)
        order = take_order([*map(parse_seed, seeds)], settings, **details)
        with stack.held():
            is_ready = await asyncio.to_thread(stack.is_ready_as_it_is)
            if not is_ready and (code := await asyncio.to_thread(launch_stack, order.crawl_id)) > 0:
                raise SystemExit(code)
            if not (is_ready or await asyncio.to_thread(stack.is_ready_as_it_is)):
                return await self.full._runs.start(order)
            self._handed_over = asyncio.create_task(self._hand_over(order))
            return await asyncio.shield(self._handed_over)

    async def crawl_written(self) -> str | None:
        """After Ctrl-C: the crawl that was made or changed all the same."""
        if self._handed_over:
            with contextlib.suppress(DuracrawlError):
                return (await self._handed_over).id
        return await self.full._services.crawl_written() if "full" in vars(self) else None

    async def _hand_over(self, order: "Order") -> CrawlStatus:
        """A worker that does not answer may still have made the crawl. With the key, that one is found again."""
        order = dataclasses.replace(order, request_key=f"command {secrets.token_hex(16)}")
        with contextlib.suppress(line.NoAnswer):
            return crawl_status_from(await line.ask(self._config, "start", _PATIENT_SECONDS, **vars(order)))
        return await self.full._runs.start(order)
