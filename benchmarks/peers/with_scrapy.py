"""Scrapy, set up as its Optimization page advises: little logging, one query per page, uvloop, nothing unused."""

from collections.abc import AsyncIterator, Iterator

import scrapy
from common import CONNECTIONS, OUTPUT, SEEDS, record
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse, Response


class Spider(scrapy.Spider):
    name = "benchmark"

    async def start(self) -> AsyncIterator[scrapy.Request]:
        for seed in SEEDS:  # One from start_urls would be fetched again when a page links to it.
            yield scrapy.Request(seed)

    def parse(self, response: Response) -> Iterator[object]:
        if isinstance(response, HtmlResponse):
            yield record(response.url, response.body)
            references = {reference.partition("#")[0] for reference in response.xpath("//a/@href").getall()}
            yield from (scrapy.Request(url) for url in map(response.urljoin, references) if url.startswith(SEEDS))


process = AsyncCrawlerProcess(
    {
        "CONCURRENT_REQUESTS": CONNECTIONS,
        "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS,
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "WARNING",
        "COOKIES_ENABLED": False,
        "RETRY_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
        "FEEDS": {OUTPUT: {"format": "jsonlines", "overwrite": True}},
    }
)
process.crawl(Spider)
process.start()
