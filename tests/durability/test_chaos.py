"""Kill or freeze a random process, again and again. DURACRAWL_TEST_CHAOS=5000,50,1 sets pages, faults and seed."""

import asyncio
import contextlib
import os
import random
import time
from collections import Counter

import psutil
import pytest

from tests.support.site import Raw, Reply, chain, one_by_one, tree
from tests.support.waiting import eventually
from workflows.policies import HEARTBEAT_TIMEOUT

PAGES, FAULTS, SEED = map(int, os.environ.get("DURACRAWL_TEST_CHAOS", "700,5,1").split(","))
QUICK_RETRIES = ["--retry-delays", "0.2s", "--max-attempts", "8"]
SHAPES = {  # So many sites, their pages, and flags.
    "tree": (1, tree(PAGES), []),
    "chain": (1, chain(PAGES // 10), [*QUICK_RETRIES]),
    "small sites": (PAGES // 35, tree(7, fanout=3), ["--max-sites", "3", *QUICK_RETRIES]),
}
ROLES = {
    "supervisor": "duracrawl.runtime.embedded.supervisor",
    "Temporal": "start-dev",
    "worker": "--supervised",
    "parser": "duracrawl.parse.parser_process",
}


@pytest.mark.timeout(1800 + 60 * FAULTS)
@pytest.mark.thorough
@pytest.mark.parametrize("shape", SHAPES)
async def test_every_url_gets_one_outcome_whatever_is_killed_or_frozen(own_home, many_sites, shape):
    chance, (count, pages, flags) = random.Random(SEED), SHAPES[shape]
    sites = many_sites(count)
    for site in sites:
        site.serve(pages)
        for path in (path for path in sorted(pages) if chance.random() < 0.05):
            failures = chance.choices([Reply(status=500), Reply(status=503), Raw([])], k=chance.randint(1, 2))
            site.serve({path: one_by_one(*failures, pages[path])})
    urls = {site.url(path): path for site in sites for path in pages}

    def take(seconds):
        for site in sites:
            site.take(seconds)

    take(0.2)  # Slow enough for every fault to land in mid-crawl.
    follower = own_home.spawn("start", *(site.url() for site in sites), "--id", "c", "--until-done", *flags)

    faults, started = Counter(), time.monotonic()
    for number in range(1, FAULTS + 1):
        await eventually(lambda: sum(len(site.page_hits) for site in sites) >= number * len(urls) * 0.6 / FAULTS)  # noqa: B023
        role, is_freeze = chance.choice(sorted(ROLES)), chance.random() < 0.4
        victim = await eventually(lambda: process_in(own_home, role))  # noqa: B023
        assert follower.poll() is None, f"The crawl ended after {number - 1} faults."
        faults[f"{role} {'frozen' if is_freeze else 'killed'}"] += 1
        # A freeze that the crawl does not feel, such as the supervisor's, must not let it run away.
        take(4 if is_freeze else 0.2)
        with contextlib.suppress(psutil.NoSuchProcess):
            if is_freeze:
                victim.suspend()
                await asyncio.sleep(HEARTBEAT_TIMEOUT.total_seconds() + 2)  # The length of the fault itself.
                victim.resume()
            else:
                victim.kill()
        take(0.2)
    take(0)

    assert follower.wait(200 + PAGES / 10) == 0
    status = await own_home.finish("c")
    records = [record async for record in own_home.client.pages("c", all_urls=True)]
    requests = [(site.url(request.path), request.at) for site in sites for request in site.requests]
    print(f"{dict(faults)}: {len(urls):,} pages, {len(requests):,} requests in {time.monotonic() - started:.0f} s")
    assert (status.state, status.counts["completed"]) == ("completed", len(urls))
    assert sorted(record.url for record in records) == sorted(urls)
    assert all(f"This is page {urls[record.url][1:] or 0}." in record.text for record in records)
    # Once a page's stored response was fetched, only a probe may ask for it again.
    fetched_at = {record.url: record.fetched_at.timestamp() for record in records}
    late = [url for url, at in requests if at > fetched_at.get(url, at)]
    assert len(late) <= FAULTS
    await own_home.assert_only_archives_are_left("c")


def process_in(home, role):
    for process in home.processes():
        with contextlib.suppress(psutil.Error):
            if ROLES[role] in process.cmdline():
                return process
    return None
