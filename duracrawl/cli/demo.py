"""`crawl demo`: serve the built-in site on loopback and crawl it."""

import asyncio
import secrets

from duracrawl.cli import texts
from duracrawl.cli.common import open_quick_client
from duracrawl.cli.console import ExitCode, say
from duracrawl.cli.demo_site import ATTEMPTS, serving_demo_site
from duracrawl.cli.following import Following
from duracrawl.model.settings import CrawlSettings


async def run_demo(following: Following, *, stay: bool) -> ExitCode:
    client, crawl_id = open_quick_client(), f"demo-{secrets.token_hex(3)}"
    # A small delay leaves time to watch, and short retries let the crawl end.
    settings = CrawlSettings(delay=0.1, retry_delays=(0.5,), max_attempts=ATTEMPTS)
    with serving_demo_site() as url:
        say(f"Serving the demo site at {url}. Some of its pages fail on purpose.")
        code = await following.run(client, client.start([url], settings, crawl_id=crawl_id), texts.introduction)
        if stay:
            say(
                f"Still serving, until Ctrl-C. /tides is repaired by now: run `crawl retry` in another "
                f"terminal, or send `retry` to dead-letters/{crawl_id} in the Web UI."
            )
            await client.full.up()
            await asyncio.Event().wait()
    return code
