"""One activity that takes a thin frontier through batch after batch."""

import asyncio
import contextlib
import dataclasses
import threading

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.testing import ActivityEnvironment

from activities.carrying import Carrier
from activities.fetch import FetchActivities
from activities.parse import ParseActivities
from activities.store import StoreActivities
from duracrawl.checkpoint.batch_sizes import THIN
from duracrawl.model.errors import ServiceUnavailable, StorageError
from duracrawl.model.messages import BatchOutput
from duracrawl.network.budget import ConnectionBudget
from duracrawl.parse.step import parse_batch
from tests.support.frontier import Frontier, InlineParser
from tests.support.site import Reply, chain, page, tree
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def no_hurry(monkeypatch):
    monkeypatch.setattr("activities.carrying.CARRY_SECONDS", 1000)
    monkeypatch.setattr("activities.carrying._PARSE_SECONDS", 1000)


async def carry(frontier, environment=None, parser=None, attempt=1, details=()):
    environment = environment or ActivityEnvironment()
    environment.info = dataclasses.replace(environment.info, attempt=attempt, heartbeat_details=details)
    with contextlib.closing(ConnectionBudget(8)) as budget:
        segments = frontier.segments
        carrier = Carrier(
            segments, FetchActivities(segments, budget), ParseActivities(segments, parser or InlineParser())
        )
        store = StoreActivities(
            frontier.home.config, frontier.database, segments, None, searchable=False, carrier=carrier
        )
        return await environment.run(store.checkpoint, frontier.request(may_carry=True))


async def test_a_chain_takes_one_activity_and_one_connection_and_leaves_only_archives(tmp_path, site):
    site.serve(chain(20))
    frontier = Frontier(tmp_path, site)
    assert (await carry(frontier)).done
    assert (await frontier.home.records("c")).keys() == site.page_hits.keys() == chain(20).keys()
    assert (set(site.page_hits.values()), site.connections_opened) == ({1}, 1)
    assert {key.split(".", 1)[1] for key in frontier.segments.keys("c")} == {"warc.gz"}


async def test_a_frontier_that_fills_gets_its_own_activities(tmp_path, site):
    site.serve(tree(THIN + 2, fanout=THIN + 1))
    frontier = Frontier(tmp_path, site)
    reply = await carry(frontier)
    assert (len(reply.batches), reply.is_carried, reply.fetched, [*site.page_hits]) == (2, False, [], ["/"])
    frontier.sequence += 1
    assert len(await frontier.finish(reply.batches)) == THIN + 2


async def test_it_ends_when_its_time_is_up_with_nothing_in_flight(tmp_path, site, monkeypatch):
    monkeypatch.setattr("activities.carrying.CARRY_SECONDS", 0)
    site.serve(chain(3))
    reply = await carry(Frontier(tmp_path, site))
    assert (site.paths, reply.batches, reply.done, reply.wake_in) == (["/robots.txt"], [], False, 0)


async def test_a_retry_that_is_far_off_does_not_put_the_rest_to_sleep(tmp_path, site, monkeypatch):
    site.serve(chain(3) | {"/": page("/broken", "/1"), "/broken": Reply(status=500)})
    monkeypatch.setattr("activities.carrying._Run._may_lease", lambda *_: "/1" not in site.paths)
    reply = await carry(Frontier(tmp_path, site, retry_delays=[600]))
    assert (reply.progress.counts["retrying"], reply.progress.counts["pending"], reply.wake_in) == (1, 1, 0)


async def test_retry_after_stops_the_other_batch_before_any_page_is_parsed(tmp_path, site, monkeypatch):
    monkeypatch.setattr("duracrawl.fetch.step.STOP_GRACE_SECONDS", 1000)
    others = [f"/{number}" for number in range(4, 12)]
    refusal = Reply(status=429, headers={"Retry-After": "120"})
    site.serve(
        {"/": page("/1", "/2", "/3", *others), "/1": page(text="One"), "/2": lambda: both_run.wait(60) and refusal}
    )
    both_run, has_begun_to_parse = threading.Event(), threading.Event()
    frontier = Frontier(tmp_path, site, concurrency=2)

    def answer_late():
        both_run.set()
        return has_begun_to_parse.wait(60) and page(text=site.current.path)

    site.serve(dict.fromkeys(others, answer_late))

    class Parser(InlineParser):
        async def parse(self, job):
            if job.url.endswith("/1"):
                has_begun_to_parse.set()
                await other_is_fetched.wait()
            elif has_begun_to_parse.is_set():
                other_is_fetched.set()
            return await super().parse(job)

    other_is_fetched = asyncio.Event()
    await carry(frontier, parser=Parser())
    assert len(site.page_hits.keys() & others) == 1


async def test_a_slow_request_holds_back_no_other_batch(tmp_path, site):
    def last_of_all():
        while "/9" not in site.paths and not site.closing.wait(0.02):
            pass
        return page(text="Slow")

    site.serve(chain(10) | {"/": page("/slow", "/1"), "/slow": last_of_all})
    frontier = Frontier(tmp_path, site, concurrency=2, timeout=120)
    assert (await carry(frontier)).done
    assert (len(await frontier.home.records("c")), set(site.page_hits.values())) == (11, {1})


async def test_a_cancellation_makes_it_commit_what_it_has(tmp_path, site):
    site.serve(chain(20))
    frontier, environment, loop = Frontier(tmp_path, site), ActivityEnvironment(), asyncio.get_running_loop()

    class Parser(InlineParser):
        async def parse(self, job):
            if job.url.endswith("/5"):
                environment.cancel()
                await loop.run_in_executor(None, int)
            return await super().parse(job)

    reply = await carry(frontier, environment, Parser())
    assert (reply.batches, reply.progress.counts["completed"], len(site.page_hits)) == ([], 6, 6)


@pytest.mark.parametrize("fate", ["slow parser", "broken parser", "broken commit"])
async def test_what_is_slow_or_goes_wrong_is_left_to_the_workflow_and_not_fetched_again(
    tmp_path, site, monkeypatch, fate
):
    site.serve(chain(3))
    frontier = Frontier(tmp_path, site)

    def refuse(*_):
        raise StorageError("The database is locked.")

    class Parser(InlineParser):
        async def parse(self, job):
            if fate == "broken parser":
                raise ServiceUnavailable("No parser.")
            if fate == "slow parser":
                await asyncio.Future()
            planted.setattr("activities.store.checkpoint", refuse)
            return await super().parse(job)

    with monkeypatch.context() as planted:
        planted.setattr("activities.carrying._PARSE_SECONDS", 0.01 if fate == "slow parser" else 1000)
        reply = await carry(frontier, parser=Parser())
    [output] = reply.fetched
    assert (output.batch_id, output.to_parse) == (reply.batches[0].id, fate != "broken commit")
    if output.to_parse:
        output = await parse_batch(output, frontier.segments, InlineParser())
    frontier.sequence += 1
    records = await frontier.finish(frontier.step((reply.fetched[0].release, output)).batches)
    assert (records.keys(), set(site.page_hits.values())) == (chain(3).keys(), {1})


async def test_a_retry_takes_the_batch_back_and_the_first_attempt_can_commit_nothing(tmp_path, site):
    site.serve(chain(3))
    frontier = Frontier(tmp_path, site)
    first = frontier.request(may_carry=True)
    [batch] = frontier.send(first).batches
    _, late = await frontier.work(batch)

    reply = await carry(frontier, attempt=2)
    assert (reply.batches, reply.is_carried) == ([], False)
    assert "lost batch" in reply.progress.waiting_for  # Its window may still be in use.
    assert frontier.send(first.next_step([late])) == reply
    assert frontier.home.query("SELECT state, crashes FROM urls WHERE kind = 'robots'") == [("pending", 1)]


def test_a_step_out_of_order_changes_nothing(tmp_path, site):
    frontier = Frontier(tmp_path, site)
    first = frontier.request(may_carry=True)
    [batch] = frontier.send(first).batches
    lost = BatchOutput(batch_id=batch.id)
    assert frontier.send(first.next_step([lost]).next_step([lost])).stale
    assert frontier.home.query("SELECT id FROM batches") == [(batch.id,)]


async def test_no_page_is_fetched_again_while_none_can_be_kept(tmp_path, site):
    site.serve({"/": page()})
    frontier = Frontier(tmp_path, site)
    (tmp_path / "segments").touch()
    for attempt in (1, 2, 3):
        with pytest.raises(ApplicationError, match="segment folder"):
            await carry(frontier, attempt=attempt, details=[{"faults": attempt - 1}])
    assert site.page_hits == {"/": 1}


@pytest.mark.parametrize("command", ["pause", "cancel"])
async def test_a_command_reaches_a_carried_request_that_would_never_end(home, site, command):
    site.serve(chain(5) | {"/2": lambda: site.closing.wait() and page()})
    crawl_id = await home.start(site.url(), timeout=120)
    await eventually(lambda: "/2" in site.paths)
    await getattr(home.client, command)(crawl_id)
    status = await home.until(crawl_id, lambda status: not status.counts["in_progress"])
    assert (status.counts["completed"], status.counts["pending"]) == (2, 1)
    await home.client.cancel(crawl_id)
