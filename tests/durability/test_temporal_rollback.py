"""A power cut takes Temporal's file back by some seconds, and leaves the database as it was."""

import asyncio
import contextlib
import sqlite3
from datetime import UTC, datetime, timedelta

from duracrawl import CrawlSettings, Webhook
from tests.durability.test_kills import PAGES, assert_nothing_lost_or_doubled, stored_paths
from tests.support.serving import SECRET
from tests.support.site import Reply, page, tree
from tests.support.waiting import eventually


def remember_temporal(home):
    earlier = sqlite3.connect(":memory:")
    with contextlib.closing(sqlite3.connect(home.files.temporal_database)) as live:
        live.backup(earlier)
    return earlier


def cut_the_power(home, earlier):
    home.kill_stack()
    for file in home.path.glob("temporal.db*"):
        file.unlink()
    with contextlib.closing(earlier), contextlib.closing(sqlite3.connect(home.files.temporal_database)) as restored:
        earlier.backup(restored)
    assert home.files.temporal_unsynced.exists()
    home.files.temporal_unsynced.write_text("an earlier boot")


async def test_a_crawl_that_was_paused_and_resumed_in_the_lost_seconds_goes_on(own_home, site):
    site.serve(tree(PAGES))
    site.take(0.02)
    client = own_home.client
    await client.start(site.url(), CrawlSettings(extract="none", concurrency=2), crawl_id="c")
    await own_home.until("c", lambda status: status.counts["completed"])
    paused = await client.pause("c")
    await asyncio.sleep(1)  # For its workflows to come to rest.
    earlier = remember_temporal(own_home)
    released = site.hold_after(250)
    await client.resume("c")
    await own_home.until("c", lambda status: status.counts["completed"] > paused.counts["completed"])
    cut_the_power(own_home, earlier)
    stored = stored_paths(own_home)
    released.set()

    own_home.run("up")

    await asyncio.wait_for(assert_nothing_lost_or_doubled(own_home, site, stored), 120)


async def test_a_crawl_goes_on_from_the_database_and_not_from_its_earlier_history(own_home, site):
    site.serve(tree(PAGES))
    site.take(0.02)
    released = site.hold_after(250)
    await own_home.client.start(site.url(), CrawlSettings(extract="none", concurrency=2), crawl_id="c")
    first = await own_home.until("c", lambda status: status.counts["completed"] > 20)
    earlier = remember_temporal(own_home)
    await own_home.until("c", lambda status: status.counts["completed"] > first.counts["completed"])
    cut_the_power(own_home, earlier)
    stored = stored_paths(own_home)
    released.set()

    own_home.run("up")

    await asyncio.wait_for(assert_nothing_lost_or_doubled(own_home, site, stored), 120)


async def test_a_crawl_that_temporal_has_forgotten_gets_its_webhook_and_dead_letters(own_home, site, other_site):
    site.serve({"/": page("/gone")})
    other_site.serve({"/": Reply(status=500)})
    own_home.run("up")
    earlier = remember_temporal(own_home)
    await own_home.client.start(site.url(), crawl_id="c", webhook=Webhook(other_site.url(), SECRET))
    await eventually(lambda: other_site.requests and own_home.query("SELECT closed FROM crawls") == [(1,)])
    cut_the_power(own_home, earlier)
    other_site.serve({"/": Reply()})

    own_home.run("up")

    await eventually(lambda: not own_home.query("SELECT id FROM deliveries"))
    assert len({request.headers["Webhook-Id"] for request in other_site.requests}) == 1
    temporal = await own_home.temporal()

    async def has_dead_letters():
        return "dead-letters/c" in [each.id async for each in temporal.list_workflows()]

    await eventually(has_dead_letters)
    assert site.page_hits == {"/": 1, "/gone": 1}


async def test_schedules_are_as_they_were_left(own_home, site):
    site.serve(tree(1))
    schedules = own_home.client.schedules
    for name in ("replaced", "paused", "resumed", "removed", "paused-in-ui"):
        await schedules.add(name, site.url(), every="1d")
    await schedules.pause("resumed")
    temporal = await own_home.temporal()
    await temporal.get_schedule_handle("schedule/paused-in-ui").pause(note="Not this week.")

    async def listed():
        found = [each async for each in await temporal.list_schedules()]
        return {each.id.removeprefix("schedule/"): each.schedule and each.schedule.state.paused for each in found}

    async def has_listed(**expected):
        async def is_so():
            return await listed() == {"paused-in-ui": True, **expected}

        await eventually(is_so)

    await has_listed(replaced=False, paused=False, resumed=True, removed=False)
    earlier = remember_temporal(own_home)
    await schedules.add("added", site.url(), every="1d")
    await schedules.add("replaced", site.url(), every="1h", replace=True)
    await schedules.pause("paused")
    await schedules.resume("resumed")
    await schedules.remove("removed")
    cut_the_power(own_home, earlier)

    own_home.run("up")

    temporal = await own_home.temporal()
    await has_listed(added=False, replaced=False, paused=True, resumed=False)
    assert (await own_home.client.schedules.status("replaced")).next_run_at < datetime.now(UTC) + timedelta(hours=1)
    assert not own_home.query("SELECT id FROM crawls")


async def test_runs_that_fell_due_while_the_power_was_off_are_made_up(own_home, site):
    site.serve(tree(1))
    own_home.run("up")
    began = datetime.now(UTC)
    await own_home.client.schedules.add("trial", site.url(), every="300d")  # The first one is also the slowest.
    await own_home.client.schedules.remove("trial")
    due = datetime.now(UTC) + timedelta(seconds=15) + 2 * (datetime.now(UTC) - began)
    cron = f"@every 24h/{int(due.timestamp()) % 86400}s"
    for name in ("paused", "known"):
        await own_home.client.schedules.add(name, site.url(), cron=cron)
    earlier = remember_temporal(own_home)
    await own_home.client.schedules.pause("paused")
    await own_home.client.schedules.add("forgotten", site.url(), cron=cron)
    cut_the_power(own_home, earlier)
    assert datetime.now(UTC) < due.replace(microsecond=0), "The runs fell due while the power was still on."
    await eventually(lambda: datetime.now(UTC) > due, seconds=600)

    own_home.run("up")

    await eventually(lambda: sorted(own_home.query("SELECT schedule FROM crawls")) == [("forgotten",), ("known",)])
    await eventually(lambda: own_home.query("SELECT count(*) FROM crawls WHERE NOT closed") == [(0,)])
    assert not own_home.query("SELECT id FROM crawls WHERE schedule = 'paused'")


def test_a_stop_leaves_nothing_to_repair(own_home):
    own_home.run("up")
    own_home.run("down")
    assert not own_home.files.temporal_unsynced.exists()
