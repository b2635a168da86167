import signal
import socket
from itertools import pairwise

import pytest

from duracrawl import CrawlSettings, InvalidInput
from duracrawl.crawls import creation
from duracrawl.store.opening import open_database
from tests.support.site import page, tree
from tests.support.waiting import eventually


async def midway(home, site):
    site.serve(tree(200))
    released = site.hold_after(20)
    crawl_id = await home.start(site.url(), concurrency=2)
    await eventually(lambda: len(site.requests) > 25)
    return crawl_id, released


async def test_pause_stops_requests_keeps_what_was_fetched_and_is_safe_to_repeat(home, site):
    crawl_id, released = await midway(home, site)
    assert [(await home.client.pause(crawl_id)).state for _ in range(2)] == ["paused"] * 2
    requests = len(site.requests)
    status = await home.client.status(crawl_id)
    assert status.counts["completed"] == len(site.page_hits) < 200
    assert len(site.requests) == requests

    released.set()
    for _ in range(2):
        await home.client.resume(crawl_id)
    assert (await home.finish(crawl_id)).counts["completed"] == 200
    assert set(site.page_hits.values()) == {1}


async def test_ctrl_c_pauses_and_says_how_to_resume_while_a_hang_up_leaves_the_crawl_running(home, site):
    site.serve(tree(200))
    released = site.hold_after(5)
    crawl_id = f"signals-{site.port}"
    follower = home.spawn("start", site.url(), "--id", crawl_id, "--concurrency=1")
    await eventually(lambda: len(site.requests) > 8)
    follower.send_signal(signal.SIGINT)
    assert f"crawl resume {crawl_id}" in follower.communicate()[1]
    assert (follower.returncode, home.json("status", crawl_id)["state"]) == (130, "paused")

    requests, follower = len(site.requests), home.spawn("resume", crawl_id)
    await eventually(lambda: len(site.requests) > requests)
    follower.send_signal(signal.SIGHUP)
    follower.wait()
    released.set()
    assert (await home.finish(crawl_id)).counts["completed"] == 200


async def test_ctrl_c_pauses_a_resumed_crawl_while_the_stack_is_still_starting(own_home, site):
    crawl_id, _ = await midway(own_home, site)
    await own_home.client.pause(crawl_id)
    own_home.run("down")

    follower = own_home.spawn("resume", crawl_id)
    await eventually(lambda: own_home.query("SELECT state FROM crawls") != [("paused",)])
    follower.send_signal(signal.SIGINT)
    messages = follower.communicate()[1]
    assert (follower.returncode, (await own_home.client.status(crawl_id)).state) == (130, "paused")
    assert f"crawl resume {crawl_id}" in messages


async def test_a_start_that_is_interrupted_still_names_the_crawls_that_go_on_with_the_stack(own_home, site):
    crawl_id, _ = await midway(own_home, site)
    own_home.kill_stack()
    follower = own_home.spawn("start", site.url())
    await eventually(lambda: own_home.processes())
    follower.send_signal(signal.SIGINT)
    assert f"Unfinished crawls go on too: {crawl_id}." in follower.communicate()[1]


def interrupt_while_temporal_is_silent(home, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        follower = home.spawn(*arguments, env={"TEMPORAL_ADDRESS": f"127.0.0.1:{silent.getsockname()[1]}"})
        connection, _ = silent.accept()
    with connection:
        follower.send_signal(signal.SIGINT)
        messages = follower.communicate()[1]
    assert follower.returncode == 130, messages
    return messages


def test_ctrl_c_before_there_is_a_crawl_makes_none(own_home, site):
    assert interrupt_while_temporal_is_silent(own_home, "start", site.url()) == ""
    assert own_home.json("list") == []


async def test_ctrl_c_pauses_a_resumed_crawl_although_temporal_cannot_be_reached(own_home, site):
    own_home.path.mkdir()
    with open_database(own_home.config).write() as session:
        creation.create(session, [site.url()], CrawlSettings(), crawl_id="c")
    assert "crawl resume c" in interrupt_while_temporal_is_silent(own_home, "resume", "c")
    assert (await own_home.client.status("c")).state == "paused"


async def test_a_follower_exits_with_3_when_the_crawl_is_cancelled_elsewhere(home, site):
    crawl_id, released = await midway(home, site)
    follower = home.spawn("resume", crawl_id)
    assert "goes on" in follower.stderr.readline()
    assert [home.json("cancel", crawl_id)["state"] for _ in range(2)] == ["cancelled"] * 2
    assert follower.wait() == 3
    assert home.json("status", crawl_id)["counts"]["in_progress"] == 0

    released.set()
    assert home.json("resume", crawl_id)["counts"]["completed"] == 200


async def test_delete_removes_a_running_crawl_and_frees_its_id(home, site):
    crawl_id, released = await midway(home, site)
    assert "--yes" in home.run("delete", crawl_id, expect=2).stderr
    home.run("delete", crawl_id, "--yes")

    assert not (home.path / "segments" / crawl_id).exists()
    assert home.query("SELECT url FROM urls WHERE crawl_id = ?", crawl_id) == []
    assert home.query("SELECT url_id FROM pages EXCEPT SELECT id FROM urls") == []
    released.set()
    assert home.json("start", site.url(), "--id", crawl_id)["counts"]["completed"] == 200


async def test_update_changes_the_pace_of_a_running_crawl(home, site):
    site.serve(tree(300))
    crawl_id = await home.start(site.url(), delay=1)
    await eventually(lambda: len(site.requests) >= 3)
    home.run("update", crawl_id, "--delay", "0", "--concurrency", "4")
    assert (await home.finish(crawl_id)).counts["completed"] == 300
    assert sum(later.at - earlier.at > 0.9 for earlier, later in pairwise(site.requests)) < 50


async def test_update_applies_rules_to_queued_urls_and_adds_seeds(home, site, other_site):
    site.serve({"/": page("/a1", "/a2", "/b", "/c", "/z"), **dict.fromkeys(["/a1", "/a2", "/b", "/c", "/z"], page())})
    other_site.serve(tree(2))
    crawl_id = (await home.crawl(site.url(), max_pages=1, exclude=["/z"], concurrency=1)).id
    assert "has reached --max-pages" in home.run("update", crawl_id, "--exclude", "/y").stderr

    home.run(
        "update", crawl_id, "--exclude", "/a", "--priority", "/c=1", "--clear", "max-pages", "--seed", other_site.url()
    )
    status = await home.finish(crawl_id)
    assert site.paths[2:] == ["/c", "/b"]
    assert (status.counts["completed"], status.skipped_by_cause, status.limit) == (5, {"excluded": 3}, None)

    home.run("update", crawl_id, "--clear", "exclude")
    assert (await home.finish(crawl_id)).counts["completed"] == 8


async def test_raising_max_depth_takes_a_finished_crawl_further(home, site):
    site.serve(tree(15, fanout=2))
    crawl_id = (await home.crawl(site.url(), max_depth=1)).id
    await home.client.update(crawl_id, max_depth=2)
    assert (await home.finish(crawl_id)).counts["completed"] == 7


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"max_pages": 2}, "3 pages are already stored"),
        ({"scope": "host"}, "cannot change"),
        ({"exclude": ["("]}, "not a valid regular expression"),
        ({"delay": 5, "seeds": ["not a url"]}, "is not a URL"),
    ],
)
async def test_a_bad_update_is_refused_and_changes_nothing(home, site, change, reason):
    site.serve(tree(3))
    before = await home.crawl(site.url())
    with pytest.raises(InvalidInput, match=reason):
        await home.client.update(before.id, **change)
    assert await home.client.status(before.id) == before
