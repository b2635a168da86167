"""Crawlee at full concurrency from the start, with its Parsel crawler, its storage in memory and no sessions."""

import json
import logging
from pathlib import Path
from urllib.parse import urljoin

import uvloop
from common import CONNECTIONS, OUTPUT, SEEDS, record
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.storage_clients import MemoryStorageClient


async def main() -> None:
    logging.disable(logging.ERROR)
    crawler = ParselCrawler(
        concurrency_settings=ConcurrencySettings(
            min_concurrency=CONNECTIONS, desired_concurrency=CONNECTIONS, max_concurrency=CONNECTIONS
        ),
        storage_client=MemoryStorageClient(),
        use_session_pool=False,
        max_request_retries=0,
    )
    with Path(OUTPUT).open("w") as output:

        @crawler.router.default_handler
        async def parse(context: ParselCrawlingContext) -> None:
            if "html" in context.http_response.headers.get("content-type", ""):
                page = context.request.loaded_url or context.request.url
                print(json.dumps(record(page, await context.http_response.read())), file=output)
                references = {reference.partition("#")[0] for reference in context.selector.xpath("//a/@href").getall()}
                links = (urljoin(page, reference) for reference in references)
                await context.add_requests([url for url in links if url.startswith(SEEDS)])

        await crawler.run([*SEEDS])


uvloop.run(main())
