"""Kill or freeze a random process, again and again. DURACRAWL_TEST_CHAOS=5000,50,1 sets pages, faults and seed."""

import asyncio
import contextlib
import os
import random
import time
from collections import Counter

import psutil
import pytest

from tests.support.site import Raw, Reply, one_by_one, tree
from tests.support.waiting import eventually
from workflows.policies import HEARTBEAT_TIMEOUT

PAGES, FAULTS, SEED = map(int, os.environ.get("DURACRAWL_TEST_CHAOS", "700,5,1").split(","))
ROLES = {
    "supervisor": "duracrawl.runtime.embedded.supervisor",
    "Temporal": "start-dev",
    "worker": "--supervised",
    "parser": "duracrawl.parse.parser_process",
}


@pytest.mark.timeout(1800 + 60 * FAULTS)
@pytest.mark.thorough
async def test_every_url_gets_one_outcome_whatever_is_killed_or_frozen(own_home, site):
    chance, pages = random.Random(SEED), tree(PAGES)
    site.serve(pages)
    for path in chance.sample(sorted(pages), PAGES // 20):
        failures = chance.choices([Reply(status=500), Reply(status=503), Raw([])], k=chance.randint(1, 2))
        site.serve({path: one_by_one(*failures, pages[path])})
    site.take(0.2)  # Slow enough for every fault to land in mid-crawl.
    follower = own_home.spawn("start", site.url(), "--id", "c", "--until-done")

    faults, started = Counter(), time.monotonic()
    for number in range(1, FAULTS + 1):
        await eventually(lambda: len(site.page_hits) >= number * PAGES * 0.6 / FAULTS)  # noqa: B023
        role, is_freeze = chance.choice(sorted(ROLES)), chance.random() < 0.4
        victim = await eventually(lambda: process_in(own_home, role))  # noqa: B023
        assert follower.poll() is None, f"The crawl ended after {number - 1} faults."
        faults[f"{role} {'frozen' if is_freeze else 'killed'}"] += 1
        # A freeze that the crawl does not feel, such as the supervisor's, must not let it run away.
        site.take(4 if is_freeze else 0.2)
        with contextlib.suppress(psutil.NoSuchProcess):
            if is_freeze:
                victim.suspend()
                await asyncio.sleep(HEARTBEAT_TIMEOUT.total_seconds() + 2)  # The length of the fault itself.
                victim.resume()
            else:
                victim.kill()
        site.take(0.2)
    site.take(0)

    assert follower.wait(200) == 0
    status, records = await own_home.finish("c"), await own_home.records("c", all_urls=True)
    print(f"{dict(faults)}: {len(site.requests):,} requests in {time.monotonic() - started:.0f} s")
    assert (status.state, status.counts["completed"], records.keys()) == ("completed", PAGES, pages.keys())
    assert all(f"This is page {path[1:] or 0}." in record.text for path, record in records.items())
    # Once a page's stored response was fetched, only a probe may ask for it again.
    late = [
        request.path
        for request in site.requests
        if request.path in records and request.at > records[request.path].fetched_at.timestamp()
    ]
    assert len(late) <= FAULTS
    await own_home.assert_only_archives_are_left("c")


def process_in(home, role):
    for process in home.processes():
        with contextlib.suppress(psutil.Error):
            if ROLES[role] in process.cmdline():
                return process
    return None
