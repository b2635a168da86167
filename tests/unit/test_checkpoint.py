import random
import re
import sys
from pathlib import Path

import pytest

from duracrawl import InvalidInput
from duracrawl.crawls import control, reparsing, temporal_ui
from duracrawl.model.messages import BatchOutput, ControlInput
from duracrawl.parse.pool import ParserPool
from tests.support.frontier import Frontier
from tests.support.site import Reply, page, redirect, tree

pytestmark = pytest.mark.usefixtures("each_database")


def everything(frontier):
    return [frontier.home.query(f"SELECT * FROM {table}") for table in ("crawls", "sites", "urls", "pages", "batches")]


def let_lost_leases_run_out(frontier):
    frontier.home.query("UPDATE hosts SET fenced_until = 0")


async def test_a_repeated_checkpoint_gets_the_same_reply_and_changes_nothing(tmp_path, site):
    site.serve(tree(30))
    frontier = Frontier(tmp_path, site)
    request = frontier.request(await frontier.work((await frontier.past_the_seed())[0]))
    first, stored = frontier.send(request), everything(frontier)
    assert first.batches
    assert frontier.send(request) == first
    assert everything(frontier) == stored


@pytest.mark.parametrize("change", [{"sequence": 1}, {"sequence": 9}, {"epoch": "other"}, {"sequence": 0}])
async def test_a_checkpoint_out_of_order_changes_nothing(tmp_path, site, change):
    site.serve(tree(30))
    frontier = Frontier(tmp_path, site)
    output = await frontier.work((await frontier.past_the_seed())[0])
    stored = everything(frontier)
    assert frontier.send(frontier.request(output, **change)).stale
    assert everything(frontier) == stored


async def test_a_batch_has_as_many_urls_for_each_of_its_connections(tmp_path, site):
    site.serve(tree(200, fanout=199))
    frontier = Frontier(tmp_path, site, concurrency=14)
    manifests = map(frontier.manifest, await frontier.past_the_seed())
    assert [(manifest.connections, len(manifest.entries)) for manifest in manifests] == [(7, 21)] * 2


async def test_a_new_epoch_frees_the_old_batches_and_waits_out_their_window(tmp_path, site):
    site.serve(tree(30))
    frontier = Frontier(tmp_path, site)
    late = frontier.request(await frontier.work((await frontier.past_the_seed())[0]))
    frontier.epoch, frontier.sequence = "second", 0
    frontier.home.query("UPDATE batches SET window_end = window_end + 600")  # However slowly this test runs.

    reply = frontier.step()
    assert (reply.batches, reply.progress.counts["in_progress"]) == ([], 0)
    assert "lost batch" in reply.progress.waiting_for
    assert frontier.send(late).stale

    let_lost_leases_run_out(frontier)
    records = await frontier.finish(frontier.step().batches)
    assert [(record.state, record.attempts) for record in records.values()] == [("completed", 1)] * 30


async def test_a_queue_that_lost_its_entries_is_refilled(tmp_path, site):
    site.serve(tree(200, fanout=100))
    frontier = Frontier(tmp_path, site)
    batches = await frontier.past_the_seed()
    assert frontier.home.query("DELETE FROM queue RETURNING url_id")
    assert {record.state for record in (await frontier.finish(batches)).values()} == {"completed"}
    assert site.page_hits == dict.fromkeys(tree(200), 1)


@pytest.mark.parametrize("seed", range(6))
async def test_max_depth_gives_the_same_pages_whatever_order_batches_finish_in(tmp_path, site, seed):
    shape = random.Random(1)
    links = {f"/{n}": [f"/{shape.randrange(150)}" for _ in range(2)] for n in range(150)} | {
        "/": [f"/{n}" for n in range(7)]
    }
    site.serve({path: page(*targets) for path, targets in links.items()})
    moved = {f"/{n}" for n in range(0, 150, 9)}
    site.serve({path: redirect(path + "/") for path in moved} | {path + "/": page(*links[path]) for path in moved})
    expected, level = {}, {"/"}
    for depth in range(4):
        expected |= dict.fromkeys(level, depth)
        level = {target for path in level for target in links[path]} - expected.keys()

    frontier, order = Frontier(tmp_path, site, max_depth=3, extract="none"), random.Random(seed)
    # Mostly the newest batch, so that an old and shallow one finishes late.
    records = await frontier.finish(
        await frontier.past_the_seed(), lambda batches: order.choice(batches[-2:]) if seed else batches[-1]
    )

    found = {path.rstrip("/") or "/": record.depth for path, record in records.items() if record.state == "completed"}
    assert found == expected


async def test_a_batch_that_keeps_killing_workers_is_split_until_one_url_is_to_blame(tmp_path, site):
    site.serve(tree(60, fanout=60))
    frontier = Frontier(tmp_path, site, extract="none")
    batches, deadly = await frontier.past_the_seed(), []
    while batches:
        # The worker takes every batch that it holds down with it.
        if sizes := [len(frontier.paths(batch)) for batch in batches if "/7" in frontier.paths(batch)]:
            deadly.append((sizes[0], len(batches)))
            frontier.step(*((None, BatchOutput(batch_id=batch.id, crashed=True)) for batch in batches))
            let_lost_leases_run_out(frontier)
            batches = frontier.step().batches
        else:
            batches = frontier.step(*[await frontier.work(batch) for batch in batches]).batches

    records = await frontier.home.records("c", all_urls=True)
    assert [(path, record.cause) for path, record in records.items() if record.state != "completed"] == [
        ("/7", "poison page")
    ]
    assert deadly[-3:] == [(1, 1)] * 3
    assert max(record.attempts for record in records.values()) == 1


async def test_a_poison_page_is_dead_lettered_and_the_rest_of_its_batch_completes(tmp_path, site):
    # On a busy machine, the wall clock's limit can come before that on CPU time.
    reasons = {"/spins": "took more|hung", "/sleeps": "hung", "/crashes": "crashed", "/raises": "ValueError"}
    if sys.platform == "linux":
        reasons["/hogs"] = "out of memory"
    site.serve({"/": page("/a", *reasons, "/b")} | {path: page() for path in ("/a", "/b", *reasons)})
    frontier = Frontier(tmp_path, site, concurrency=1, extract="none")
    frontier.pool = ParserPool(0.5, [sys.executable, "-P", str(Path(__file__).parents[1] / "support/faulty_parser.py")])
    try:
        [batch] = await frontier.past_the_seed()
        records = await frontier.finish([batch])
    finally:
        await frontier.pool.close()
    assert [path for path, record in records.items() if record.state == "completed"] == ["/", "/a", "/b"]
    for path, reason in reasons.items():
        assert (records[path].state, records[path].cause) == ("failed", "poison page")
        assert re.search(reason, records[path].reason)
    assert set(site.page_hits.values()) == {1}


async def test_results_that_have_gone_missing_cost_a_second_fetch_and_no_attempt(tmp_path, site):
    site.serve(tree(2))
    frontier = Frontier(tmp_path, site)
    [batch] = await frontier.past_the_seed()
    release, output = await frontier.work(batch)
    frontier.segments.delete([output.results])
    records = await frontier.finish(frontier.step((release, output)).batches)
    assert (records["/1"].state, records["/1"].attempts, site.page_hits["/1"]) == ("completed", 1, 2)


async def test_retry_after_stops_the_other_batch_in_flight(tmp_path, site):
    site.serve(tree(30, fanout=30) | {"/1": Reply(status=429, headers={"Retry-After": "60"})})
    frontier = Frontier(tmp_path, site, concurrency=2)
    first, _ = await frontier.past_the_seed()
    reply = frontier.step(await frontier.work(first))
    assert (reply.stop_fetching, reply.batches) == (True, [])


async def test_max_pages_cannot_be_lowered_below_what_is_in_flight(tmp_path, site):
    site.serve(tree(30, fanout=30))
    frontier = Frontier(tmp_path, site)
    await frontier.past_the_seed()
    with pytest.raises(InvalidInput, match="30 pages are already stored or in flight"):
        await frontier.home.client.update("c", max_pages=5)


async def test_suspects_of_two_crawls_never_run_together(tmp_path, site, other_site):
    frontiers = [Frontier(tmp_path, served, f"c{served.port}") for served in (site, other_site)]
    frontiers[0].home.query("UPDATE urls SET crashes = 4")
    robots = [frontier.step().batches[0] for frontier in frontiers]
    replies = [frontier.step(await frontier.work(batch)) for frontier, batch in zip(frontiers, robots, strict=True)]
    assert [len(reply.batches) for reply in replies] == [1, 0]


async def test_a_signal_that_is_refused_changes_nothing(tmp_path, site):
    site.serve({"/": page("/gone")})
    frontier = Frontier(tmp_path, site)
    await frontier.finish(await frontier.past_the_seed())
    with frontier.changing() as ledger:
        reparsing.begin(ledger, {"extract": "text"})
    before = everything(frontier)
    temporal_ui.apply_command(frontier.database, ControlInput(crawl_id="c", command="retry"))
    assert everything(frontier) == before


async def test_a_page_whose_barrier_was_lifted_is_not_found_on_itself(tmp_path, site):
    site.serve({"/": Reply(page("/a").body + '<meta name=robots content="nofollow">'), "/a": page("/a", "/b")})
    frontier = Frontier(tmp_path, site)
    assert await frontier.past_the_seed() == []
    with frontier.changing() as ledger:
        control.update(ledger, {"ignore_robots": True})
    records = await frontier.finish(frontier.step().batches)
    assert (records["/a"].found_on, records["/a"].depth, records["/b"].depth) == (site.url(), 1, 2)


async def test_a_link_on_many_pages_of_a_batch_counts_where_it_may_be_followed(tmp_path, site):
    barred = Reply(page("/x", "/y").body + '<meta name=robots content="nofollow">')
    site.serve({"/": page("/a", "/b", "/c"), "/a": barred, "/b": page("/x"), "/c": page("/x"), "/x": page()})
    frontier = Frontier(tmp_path, site, concurrency=1)
    records = await frontier.finish(await frontier.past_the_seed())
    assert (records["/x"].state, records["/x"].found_on, records["/y"].cause) == (
        "completed",
        site.url("/b"),
        "nofollow",
    )
