import dataclasses
import time
from collections import Counter

import pytest

from duracrawl.crawls import control
from duracrawl.crawls.planning import plan
from duracrawl.frontier import slots
from duracrawl.model.messages import PlanInput
from duracrawl.temporal.names import site_workflow_id
from tests.support.frontier import Frontier
from tests.support.ports import unused_port
from tests.support.site import Reply, page, tree


def plan_for(frontier, running=(), later=0):
    return plan(frontier.database, PlanInput(crawl_id="c", running=list(running), now=time.time() + later), 50)


def add_seed(frontier, seed):
    with frontier.changing() as ledger:
        control.update(ledger, {}, [seed])


async def test_a_site_makes_way_at_the_end_of_its_turn_only_if_another_waits(tmp_path, site, each_database):
    site.serve(tree(600, fanout=600))
    frontier = Frontier(tmp_path, site, max_sites=1, concurrency=1, extract="none")
    [batch] = await frontier.past_the_seed()
    frontier.skipped = slots.TURN_SECONDS + 1
    [batch] = frontier.step(await frontier.work(batch)).batches

    add_seed(frontier, "127.0.0.1:1")
    assert plan_for(frontier, [frontier.site]).start == []
    reply = frontier.step(await frontier.work(batch))
    assert (reply.done, reply.batches) == (True, [])
    assert plan_for(frontier).start == ["127.0.0.1:1"]

    with frontier.changing() as ledger:
        control.update(ledger, {"max_sites": 2})
    assert plan_for(frontier, ["127.0.0.1:1"]).start == [frontier.site]


async def test_a_site_asleep_for_retry_after_is_woken_to_make_way_and_started_again_in_time(
    tmp_path, site, each_database
):
    site.serve({"/": page("/a", "/b"), "/a": Reply(status=429, headers={"Retry-After": "600"})})
    frontier = Frontier(tmp_path, site, max_sites=1, concurrency=1)
    [batch] = await frontier.past_the_seed()
    assert not frontier.step(await frontier.work(batch)).done

    add_seed(frontier, "127.0.0.1:1")
    assert plan_for(frontier, [frontier.site]).wake == [frontier.site]
    assert frontier.step().done
    waiting = plan_for(frontier)
    assert (waiting.start, waiting.wake_in) == (["127.0.0.1:1"], pytest.approx(590, abs=30))
    assert plan_for(frontier, later=600).start == ["127.0.0.1:1"]
    frontier.home.query("UPDATE sites SET place = ? WHERE key = '127.0.0.1:1'", time.time() + 599)
    assert plan_for(frontier, later=600).start == [frontier.site]


async def test_a_site_that_loses_its_slot_to_a_lower_max_sites_waits_in_line(tmp_path, site):
    site.serve(tree(100, fanout=100))
    frontier = Frontier(tmp_path, site, max_sites=1)
    await frontier.past_the_seed()
    assert plan_for(frontier, ["other", frontier.site]).dismiss == [frontier.site]
    assert plan_for(frontier, ["other"]).start == []
    assert (await frontier.home.client.site("c", frontier.site)).state == "pending"


def test_a_sites_workflow_id_fits_temporal_on_postgresql():
    ids = {site_workflow_id("c" * 100, "a" * 240 + ending) for ending in (".test", ".example")}
    assert len(ids) == 2 and max(map(len, ids)) <= 255


async def test_a_limit_ends_thousands_of_sites_without_starting_them(tmp_path, site, each_database):
    site.serve(tree(1))
    frontier = Frontier(tmp_path, site, max_pages=1, max_sites=120)
    with frontier.changing() as ledger:
        control.update(ledger, {}, [f"site-{number}.test" for number in range(2500)])
    first = plan_for(frontier)
    assert (len(first.start), first.wake_in) == (slots.STARTS_AT_ONCE, 0)
    assert await frontier.past_the_seed() == []

    plans = [plan_for(frontier) for _ in range(3)]  # Each may have a chunk of the seeds to admit.
    assert plans[-1].ended and not any(each.start for each in plans)
    status = await frontier.home.finish("c")
    assert (status.limit, status.counts["pending"], status.site_counts["completed"]) == ("max-pages", 2500, 2501)
    assert len([site async for site in frontier.home.client.sites("c")]) == 2501


async def test_a_batch_that_waited_long_for_a_worker_lengthens_the_next_windows(tmp_path, site):
    site.serve(tree(100, fanout=100))
    frontier = Frontier(tmp_path, site, concurrency=1)
    [first] = await frontier.past_the_seed()
    release, output = await frontier.work(first)
    [second] = frontier.step((dataclasses.replace(release, late_by=30), output)).batches
    assert second.seconds == pytest.approx(first.seconds + 60, abs=5)


async def test_no_more_than_max_sites_run_and_dead_ones_hold_up_none(home, many_sites, tmp_path):
    sites, dead = many_sites(6), [f"127.0.0.1:{unused_port()}" for _ in range(2)]
    for site in sites:
        site.serve(tree(3) | {"/2": Reply(status=404)})
    (tmp_path / "seeds.txt").write_text("\n".join([*dead, *(site.url() for site in sites)]))
    options = ["--seeds-file", tmp_path / "seeds.txt", "--max-sites", 2, "--retry-delays", "1h", "--delay", 0.1]
    crawl_id = home.json("start", *options, "--detach")["id"]
    status = await home.until(crawl_id, lambda status: status.state == "retrying")

    spans = [(site.requests[0].at, site.requests[-1].at) for site in sites]
    assert max(sum(start <= at <= end for start, end in spans) for at, _ in spans) == 2
    assert +Counter(status.site_counts) == {"completed": 6, "retrying": 2}
    assert [line["site"] for line in home.json_lines("sites", crawl_id, "--state=retrying", "--json")] == dead
    assert "Waiting for a retry of" in home.run("status", crawl_id, "--site", dead[0]).stdout
    assert home.json("status", crawl_id, "--site", sites[3].url("/x"))["failed_by_cause"] == {"HTTP 404": 1}
    one = ["--site", f"127.0.0.1:{sites[3].port}"]
    assert [line["url"] for line in home.json_lines("export", crawl_id, *one)] == [sites[3].url(), sites[3].url("/1")]
    assert [line["url"] for line in home.json_lines("failed", crawl_id, *one, "--json")] == [sites[3].url("/2")]
    assert "has no site" in home.run("export", crawl_id, "--site", "other.test", expect=2).stderr
    await home.client.cancel(crawl_id)


async def test_sites_outlive_the_continue_as_new_of_their_crawl(own_home, site, many_sites):
    site.serve(tree(200))
    released, small = site.hold_after(0), many_sites(12)
    for other in small:
        other.serve(tree(1))
    seeds = [site.url(), *(other.url() for other in small)]
    flags = ["--id=c", "--max-sites=2", "--concurrency=1", "--detach"]
    own_home.run("start", *seeds, *flags, env={"DURACRAWL_HISTORY_EVENTS": "60"})
    await own_home.until("c", lambda status: status.site_counts["completed"] >= 12)
    released.set()
    assert (await own_home.finish("c")).counts["completed"] == 212
    await own_home.assert_only_archives_are_left("c")

    temporal = await own_home.temporal()
    runs = [run async for run in temporal.list_workflows()]
    assert sum(run.id == "crawl/c" for run in runs) >= 3
    assert len({run.parent_run_id for run in runs if run.id.endswith(f":{site.port}")}) == 1
    assert set(site.page_hits.values()) == {1}
