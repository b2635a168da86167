"""What holds for callers of every protocol."""

import asyncio
import contextlib
from collections.abc import Iterable, Sequence

from duracrawl.client import Client
from duracrawl.crawls.seeding import parse_seeds
from duracrawl.model.errors import Forbidden, ServiceUnavailable
from duracrawl.model.records import Record
from duracrawl.model.responses import MAX_REDIRECTS
from duracrawl.model.settings import RenderMode
from duracrawl.model.states import CrawlState
from duracrawl.model.status import CrawlStatus
from duracrawl.network.addresses import is_plainly_private
from duracrawl.render.find_browser import find_browser
from duracrawl.urls.normal_form import parse_seed, split

# A program that polls for the end of its job would not sit out the usual hour of retries.
QUICK_RETRIES = (1, 5, 20)


def refuse_private(urls: Iterable[str], *, allow_private: bool, command: str = "serve") -> None:
    """A name that resolves to a private address is refused when it is connected to."""
    if allow_private:
        return
    for host in (split(parse_seed(url)).host for url in urls):
        if is_plainly_private(host):
            raise Forbidden(f"{host} is a private address, which needs `crawl {command} --allow-private`.")


async def checked_seeds(seeds: Sequence[str], *, allow_private: bool) -> Sequence[str]:
    """In their normal form. A long list takes a while."""

    def check() -> Sequence[str]:
        refuse_private(seeds, allow_private=allow_private)
        return parse_seeds(seeds) if seeds else []

    return await asyncio.to_thread(check)


async def usual_rendering(for_crawls_of: Client | None = None) -> RenderMode:
    """For callers who expect a page's scripts to be run if need be. A fleet's crawls need its workers' browser."""
    if for_crawls_of and for_crawls_of._config.temporal_address:
        workers = (await for_crawls_of.workers(holds=False)).workers
        return "auto" if any("browser" in worker.roles for worker in workers) else "never"
    with contextlib.suppress(ServiceUnavailable):
        await find_browser()
        return "auto"
    return "never"


async def status_kept_going(client: Client, crawl_id: str | None) -> CrawlStatus:
    """These callers have no `crawl resume`, so asking after a crawl starts a stack that has died."""
    status = await client.status(crawl_id)
    if status.state != CrawlState.INTERRUPTED:
        return status
    await client._services.wake(status.id)  # Unlike a resume, this cannot undo a cancel that has just come.
    return await client.status(status.id)


async def after_redirects(client: Client, crawl_id: str, record: Record) -> Record:
    for _ in range(MAX_REDIRECTS):
        if record.redirects_to:
            record = await client.page(crawl_id, record.redirects_to) or record
    return record
