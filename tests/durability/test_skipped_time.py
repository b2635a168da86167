"""Hours and days of a crawl's life, in seconds."""

import asyncio
import contextlib
import dataclasses
from collections import Counter
from itertools import pairwise

import pytest
from temporalio.service import RPCError

from duracrawl.parse.pool import ParserPool
from tests.support.clocks import running_clock
from tests.support.home import Home
from tests.support.site import Reply, one_by_one, page, tree
from tests.support.waiting import eventually
from worker import running_workers

pytestmark = pytest.mark.skips_time
DAY = 86400


class SkippingHome(Home):
    def now(self):
        """The workflow's time at the last checkpoint, which is when the batch now in flight was leased."""
        return self.query("SELECT clock_at FROM crawls")[0][0]

    def state(self):
        return self.query("SELECT state FROM crawls")[0][0]

    async def skip_to_the_end(self, crawl_id):
        await self.clock.skip_until(lambda: self.state() in ("completed", "failed"))
        return await self.finish(crawl_id)

    def workflow(self, workflow_id):
        return self.clock.environment.client.get_workflow_handle(workflow_id)


@pytest.fixture
async def skipping(tmp_path, monkeypatch, request):
    home = SkippingHome(tmp_path)
    async with running_clock() as home.clock:
        client = home.clock.environment.client
        monkeypatch.setenv("TEMPORAL_ADDRESS", client.service_client.config.target_host)
        config = dataclasses.replace(home.config, **getattr(request, "param", {}))
        async with running_workers(client, config, ParserPool(30), home.clock):
            yield home


async def test_a_url_goes_through_the_whole_retry_schedule_and_is_then_a_dead_letter(skipping, site):
    times = []
    site.serve({"/": page("/busy"), "/busy": lambda: times.append(skipping.now()) or Reply(status=503)})
    status = await skipping.skip_to_the_end(await skipping.start(site.url()))

    assert (status.state, status.failed_by_cause) == ("completed", {"HTTP 503": 1})
    assert (await skipping.records(status.id, all_urls=True))["/busy"].attempts == 7
    for (earlier, later), delay in zip(pairwise(times), [1, 5, 60, 300, 900, 3600], strict=True):
        assert delay <= later - earlier < 1.2 * delay + 30


@pytest.mark.parametrize("max_attempts", [7, 5])
async def test_a_ten_minute_outage_of_the_whole_site_dead_letters_nothing(skipping, site, max_attempts):
    site.serve(tree(120))
    refused = []

    def down_for_ten_minutes(path):
        if len(site.requests) > 30 and (not refused or skipping.now() < refused[0][1] + 600):
            refused.append((path, skipping.now()))
            return Reply(status=502)
        return None

    site.intercept = down_for_ten_minutes
    delays = [1, 5, 60, 300, 900, 3600] if max_attempts == 7 else [200]
    status = await skipping.skip_to_the_end(
        await skipping.start(site.url(), retry_delays=delays, max_attempts=max_attempts)
    )

    assert (status.state, status.counts["completed"], status.counts["failed"]) == ("completed", 120, 0)
    assert {record.attempts for record in (await skipping.records(status.id)).values()} == {1}
    late = [path for path, at in refused if at > refused[0][1] + 60]
    assert len(set(late)) <= 2 and len(late) < max_attempts


async def test_a_site_that_never_returns_fails_with_its_frontier_intact_for_a_retry(skipping, site):
    site.serve(tree(120))
    released = site.hold_after(15)
    crawl_id = await skipping.start(site.url())
    await eventually(lambda: len(site.requests) > 17)
    site.switch_off()
    status = await skipping.skip_to_the_end(crawl_id)
    assert (status.state, status.counts["failed"]) == ("failed", 0)
    assert "did not come back" in status.reason

    released.set()
    site.switch_on()
    assert await skipping.client.retry(crawl_id) == status.queued > 0
    assert (await skipping.skip_to_the_end(crawl_id)).counts["completed"] == 120


async def test_a_long_pause_fetches_nothing_and_does_not_count_toward_max_time(skipping, site):
    site.serve(tree(60))
    released = site.hold_after(10)
    crawl_id = await skipping.start(site.url(), max_time=DAY, concurrency=1)
    await eventually(lambda: len(site.requests) > 12)
    await skipping.workflow(f"crawl/{crawl_id}").signal("pause")
    await skipping.until(crawl_id, lambda status: status.state == "paused" and not status.counts["in_progress"])
    requests = len(site.requests)
    released.set()

    await skipping.clock.skip(30 * DAY)
    assert (skipping.state(), len(site.requests)) == ("paused", requests)
    await skipping.workflow(f"crawl/{crawl_id}").signal("resume")
    await eventually(lambda: skipping.state() == "completed")

    status = await skipping.finish(crawl_id)
    assert (status.counts["completed"], status.limit) == (60, None)


async def test_max_time_ends_a_crawl_that_only_waits_for_retries(skipping, site):
    site.serve({"/": page("/busy"), "/busy": Reply(status=503)})
    status = await skipping.skip_to_the_end(await skipping.start(site.url(), max_time=1000))
    assert (status.state, status.limit, status.counts["pending"], site.page_hits["/busy"]) == (
        "completed",
        "max-time",
        1,
        5,
    )
    assert 1000 <= status.elapsed < 1100


async def test_dead_letters_are_retried_days_later_by_a_signal(skipping, site):
    site.serve({"/": page("/gone"), "/gone": one_by_one(Reply(status=404), page("/new")), "/new": page()})
    crawl_id = (await skipping.crawl(site.url())).id
    await skipping.assert_only_archives_are_left(crawl_id)
    await skipping.clock.skip(9 * DAY)

    waiting = skipping.workflow(f"dead-letters/{crawl_id}")
    await waiting.signal("retry")
    status = await skipping.until(crawl_id, lambda status: status.state == "completed" and not status.counts["failed"])
    assert (status.counts["completed"], site.page_hits["/"]) == (3, 1)
    assert status.elapsed < DAY

    async def has_ended():
        return (await waiting.describe()).close_time

    await eventually(has_ended)


@pytest.mark.parametrize("skipping", [{"history_limit": 50}], indirect=True)
@pytest.mark.thorough
async def test_no_signal_is_lost_to_continue_as_new(skipping, site):
    site.serve(tree(150, fanout=2))
    released = site.hold_after(0)
    crawl_id = await skipping.start(site.url(), extract="none", concurrency=1)
    crawl, runs = skipping.workflow(f"crawl/{crawl_id}"), Counter()

    async def send(signal):
        try:
            await crawl.signal(signal)
        except RPCError as refusal:  # The time-skipping server, unlike the real one, refuses a signal between two runs.
            assert refusal.message == "Completed workflow" and skipping.state() != "completed"
            await send(signal)

    for round_number in range(12):
        last, state = ("pause", "paused") if round_number % 2 == 0 else ("resume", "running")
        await asyncio.gather(*map(send, ["wake"] * round_number + [last]))
        await eventually(lambda: skipping.state() == state)  # noqa: B023
        runs[(await crawl.describe()).run_id] += 1
    released.set()

    assert (await skipping.skip_to_the_end(crawl_id)).counts["completed"] == 150
    assert set(site.page_hits.values()) == {1}
    assert len(runs) >= 3


async def test_a_site_that_sleeps_long_gives_its_slot_to_another(skipping, site, other_site):
    site.serve({"/": one_by_one(Reply(status=503), page())})
    other_site.serve(tree(2))
    status = await skipping.skip_to_the_end(
        await skipping.start([site.url(), other_site.url()], retry_delays=[DAY], max_sites=1)
    )
    assert status.counts["completed"] == 3
    assert other_site.requests[0].at < site.requests[-1].at


@pytest.mark.parametrize("skipping", [{"history_limit": 50}], indirect=True)
async def test_a_terminated_site_is_missed_by_a_later_run_of_its_crawl_too(skipping, site):
    site.serve(tree(2))
    crawl_id = await skipping.start(site.url(), delay=100 * DAY)
    crawl = skipping.workflow(f"crawl/{crawl_id}")
    await eventually(lambda: site.requests)
    first_run = (await crawl.describe()).run_id

    async def has_continued_as_new():
        with contextlib.suppress(RPCError):
            await crawl.signal("wake")
        return (await crawl.describe()).run_id != first_run

    await eventually(has_continued_as_new)
    await skipping.workflow(f"crawl/{crawl_id}/127.0.0.1:{site.port}").terminate()
    await skipping.clock.skip_until(lambda: skipping.state() == "paused")
    assert "was terminated" in (await skipping.client.status(crawl_id)).reason
