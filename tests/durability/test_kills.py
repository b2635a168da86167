import json
import os
import signal

import pytest

from tests.support.site import page, tree
from tests.support.waiting import eventually

PAGES = 400


async def start_and_get_midway(home, site, *flags):
    site.serve(tree(PAGES))
    released = site.hold_after(150)
    follower = home.spawn("start", site.url(), "--id", "c", "--extract", "none", *flags)
    await eventually(lambda: len(site.requests) > 160)
    return follower, released


def stored_paths(home):
    return {"/" + url.split("/", 3)[3] for (url,) in home.query("SELECT url FROM urls JOIN pages ON id = url_id")}


async def assert_nothing_lost_or_doubled(home, site, stored_before):
    status = await home.finish("c")
    records = await home.records("c")
    assert (status.state, records.keys()) == ("completed", tree(PAGES).keys())
    assert {record.attempts for record in records.values()} == {1}
    assert stored_before and {site.page_hits[path] for path in stored_before} == {1}
    assert max(site.page_hits.values()) <= 2
    await home.assert_only_archives_are_left("c")


@pytest.mark.parametrize("temporal_file", ["kept", "deleted", "garbled"])
async def test_resume_after_every_process_is_killed(own_home, site, temporal_file):
    follower, released = await start_and_get_midway(own_home, site)
    follower.kill()
    own_home.kill_stack()
    stored = stored_paths(own_home)
    in_flight = {url for (url,) in own_home.query("SELECT url FROM urls WHERE state = 'in_progress'")}
    if temporal_file == "deleted":
        own_home.files.temporal_database.unlink()
    elif temporal_file == "garbled":
        for file in own_home.path.glob("temporal.db*"):
            file.write_text("not a database " * 1000)
    assert own_home.json("status")["state"] == "interrupted"
    assert own_home.processes() == []

    released.set()
    own_home.run("resume")

    await assert_nothing_lost_or_doubled(own_home, site, stored)
    assert {site.url(path) for path, hits in site.page_hits.items() if hits > 1} <= in_flight


@pytest.mark.parametrize("victim", ["worker_pid", "temporal_pid", "pid"])
async def test_a_crawl_goes_on_by_itself_when_one_process_is_killed(own_home, site, victim):
    follower, released = await start_and_get_midway(own_home, site)
    stored = stored_paths(own_home)
    os.kill(getattr(own_home.stack, victim), signal.SIGKILL)
    released.set()
    assert follower.wait(120) == 0
    await assert_nothing_lost_or_doubled(own_home, site, stored)


async def test_down_loses_nothing_and_the_next_start_says_what_it_revives(own_home, site):
    follower, released = await start_and_get_midway(own_home, site, "--concurrency=2")
    assert "next starts: c." in own_home.run("down").stderr
    assert (follower.wait(), own_home.processes()) == (3, [])
    stored = stored_paths(own_home)
    released.set()
    assert "Unfinished crawls go on too: c." in own_home.run("up").stderr
    await assert_nothing_lost_or_doubled(own_home, site, stored)
    assert set(site.page_hits.values()) == {1}


async def test_a_paused_crawl_stays_paused_across_a_restart(own_home, site):
    follower, released = await start_and_get_midway(own_home, site)
    follower.kill()
    own_home.kill_stack()
    assert own_home.json("pause")["counts"]["in_progress"] == 0
    stored, requests = stored_paths(own_home), len(site.requests)
    released.set()

    own_home.run("up")
    await eventually(lambda: own_home.query("SELECT epoch FROM sites") != [("",)])  # Its old workflow is back.
    assert (own_home.json("status", "c")["state"], len(site.requests)) == ("paused", requests)

    own_home.run("resume", "c")
    await assert_nothing_lost_or_doubled(own_home, site, stored)


async def test_a_locked_database_is_named_by_status_and_costs_nothing(own_home, site):
    follower, released = await start_and_get_midway(own_home, site)
    stored = stored_paths(own_home)
    with own_home.sqlite_locked():
        released.set()
        await own_home.until("c", lambda status: "database is locked" in (status.waiting_for or ""))
    assert follower.wait(120) == 0
    await assert_nothing_lost_or_doubled(own_home, site, stored)


async def test_a_segment_folder_that_takes_no_writes_is_named_by_status_and_costs_nothing(own_home, site):
    follower, released = await start_and_get_midway(own_home, site)
    stored, segments = stored_paths(own_home), own_home.path / "segments"
    segments.rename(away := own_home.path / "away")
    segments.touch()
    released.set()
    await own_home.until("c", lambda status: "segment folder" in (status.waiting_for or ""))
    segments.unlink()
    away.rename(segments)
    assert follower.wait(120) == 0
    await assert_nothing_lost_or_doubled(own_home, site, stored)


async def test_a_worker_that_is_not_there_is_named_by_status_and_costs_nothing(own_home, site):
    follower, released = await start_and_get_midway(own_home, site)
    stored = stored_paths(own_home)
    worker = await own_home.freeze_worker()
    released.set()
    await own_home.until("c", lambda status: (status.waiting_for or "").startswith("a worker"))
    worker.resume()
    assert follower.wait(120) == 0
    await assert_nothing_lost_or_doubled(own_home, site, stored)


async def test_counts_stay_exact_through_many_continue_as_new(own_home, site):
    for step in range(15):  # Each fills the frontier, so that it takes activities of its own.
        leaves = {f"/{step}-{number}": page(text=f"Leaf {step} {number}") for number in range(43)}
        site.serve(leaves | {f"/{step or ''}": page(*leaves, *[f"/{step + 1}"] * (step < 14))})
    result = own_home.run("start", site.url(), "--id", "c", "--json", env={"DURACRAWL_HISTORY_EVENTS": "50"})

    assert json.loads(result.stdout)["counts"]["completed"] == 660
    own_home.assert_counters_equal_rows(await own_home.client.status("c"))
    assert set(site.page_hits.values()) == {1}
    temporal = await own_home.temporal()
    runs = [run async for run in temporal.list_workflows("ExecutionStatus = 'ContinuedAsNew'")]
    assert len(runs) >= 4
    assert max(run.history_length for run in runs) < 200


@pytest.mark.parametrize(("delay", "concurrency"), [(0.5, 2), (0, 3)])
async def test_politeness_holds_for_two_crawls_of_one_host_while_a_worker_is_killed(own_home, site, delay, concurrency):
    pages = 12 if delay else 60
    site.serve(tree(pages))
    site.take(0.7 if delay else 0.2)  # Longer than the delay, so that requests overlap.
    crawl_ids = [await own_home.start(site.url(), delay=delay, concurrency=concurrency) for _ in range(2)]
    await eventually(lambda: len(site.requests) > pages * 0.7)
    os.kill(own_home.stack.worker_pid, signal.SIGKILL)

    assert [(await own_home.finish(crawl_id)).counts["completed"] for crawl_id in crawl_ids] == [pages, pages]
    gap = site.smallest_gap
    print(f"smallest gap {gap:.3f} s")
    assert gap >= 0.9 * delay
    assert 2 <= max(request.concurrent for request in site.requests) <= concurrency
