"""How long after its checkpoint an event reaches each of a hundred listeners of one `crawl serve`."""

import asyncio
import contextlib
import json
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

import httpx

from tests.support.home import Home
from tests.support.serving import serving
from tests.support.site import Site, tree


async def listen(client, path, delays):
    async with client.stream("GET", path) as response:
        async for line in response.aiter_lines():
            if '"type": "page"' in line:
                delays.append(time.time() - datetime.fromisoformat(json.loads(line[6:])["at"]).timestamp())


async def main():
    with contextlib.ExitStack() as stack:
        home = stack.enter_context(contextlib.closing(Home(Path(stack.enter_context(tempfile.TemporaryDirectory())))))
        site, api, delays = stack.enter_context(contextlib.closing(Site())), stack.enter_context(serving(home)), []
        site.serve(tree(300))
        site.take(0.3)
        crawl = await home.client.start(site.url(), start_at="+4s")
        async with httpx.AsyncClient(base_url=api.url, trust_env=False, timeout=60) as client:
            await asyncio.gather(*(listen(client, f"/crawls/{crawl.id}/events", delays) for _ in range(100)))
    print(f"{len(delays):,} page events: median {statistics.median(delays):.2f} s, worst {max(delays):.2f} s")


if __name__ == "__main__":
    asyncio.run(main())
