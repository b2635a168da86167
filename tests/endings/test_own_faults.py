"""No fault of our own can hang a crawl: it pauses or fails, and its status has the error."""

import asyncio
import io
import time
from datetime import datetime
from unittest import mock

import pytest
from temporalio.client import WorkflowExecutionStatus
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.exceptions import TimeoutError as ActivityTimeout
from temporalio.testing import ActivityEnvironment

from activities.attempt import attempting
from duracrawl import CrawlSettings, StorageError
from duracrawl.crawls import control, creation
from duracrawl.crawls.reviving import revive_lost
from duracrawl.fetch.warc_writer import Archive
from duracrawl.model import pulse
from duracrawl.model.messages import BatchOutput, LeasedBatch
from duracrawl.temporal.workflows import Workflows
from tests.support.frontier import Frontier
from tests.support.site import Reply, one_by_one, page, robots, tree
from tests.support.waiting import eventually
from workflows.batch import Batch


def broken(*_, **__):
    raise ZeroDivisionError("planted")


async def has_closed(home, workflow_id):
    handle = (await home.temporal()).get_workflow_handle(workflow_id)

    async def is_closed():
        return (await handle.describe()).status != WorkflowExecutionStatus.RUNNING

    return await eventually(is_closed)


async def test_a_host_that_has_never_given_a_page_is_probed_and_given_up(crawl, site):
    site.intercept = lambda path: Reply(status=503)
    crawled = await crawl(
        [site.url(f"/{number}") for number in range(6)], ignore_robots=True, sitemaps=False, retry_delays=[1, 1]
    )
    assert (crawled.status.state, crawled.status.counts["failed"]) == ("failed", 0)
    assert "did not come back: HTTP 503" in crawled.status.reason


@pytest.mark.parametrize(
    ("place", "step"),
    [
        ("duracrawl.checkpoint.step.commit_results", "checkpoint"),
        ("duracrawl.frontier.slots.choose", "plan"),
        ("duracrawl.fetch.warc_writer.Archive.add", "fetch"),
        ("duracrawl.parse.step._parse", "parse"),
        ("workflows.batch.Batch._parse", "workflow"),
    ],
)
async def test_an_error_that_repeats_pauses_the_crawl_which_goes_on_once_it_is_mended(
    inside, site, monkeypatch, place, step
):
    paths = tree(20, fanout=20)
    site.serve(paths)
    with monkeypatch.context() as planted:
        if step == "workflow":
            planted.setattr("duracrawl.checkpoint.batch_sizes.THIN", 0)
        planted.setattr(place, broken)
        planted.setattr("duracrawl.checkpoint.step.FAULTS_TO_PAUSE", 3)
        # So that a checkpoint which lost its batch leaves no long fence on the host.
        planted.setattr("duracrawl.checkpoint.leasing.WINDOW_SLACK_SECONDS", 0)
        crawl_id = await inside.start([site.url(path) for path in paths], extract="none", sitemaps=False)
        status = await inside.until(
            crawl_id, lambda status: status.state == "paused" and not status.counts["in_progress"]
        )
        assert f"({step}: ZeroDivisionError" in status.reason and "planted" in status.reason
        if step in ("checkpoint", "plan"):
            await has_closed(inside, f"crawl/{crawl_id}" + f"/127.0.0.1:{site.port}" * (step == "checkpoint"))
    await eventually(lambda: not inside.query("SELECT id FROM batches"))
    inside.query("UPDATE hosts SET fenced_until = 0")
    await inside.client.resume(crawl_id)
    assert (await inside.finish(crawl_id)).counts["completed"] == 20
    assert {record.attempts for record in (await inside.records(crawl_id)).values()} == {1}


async def test_an_error_that_one_url_causes_costs_only_that_url(inside, site, monkeypatch):
    site.serve(tree(4))
    add = Archive.add
    monkeypatch.setattr(
        Archive,
        "add",
        lambda self, entry, response: broken() if entry.url.endswith("/2") else add(self, entry, response),
    )
    status = await inside.crawl(site.url(), extract="none")
    assert (status.state, status.counts["completed"], status.failed_by_cause) == ("completed", 3, {"poison page": 1})
    assert "ZeroDivisionError" in (await inside.records(status.id, all_urls=True))["/2"].reason


async def test_an_error_that_repeats_ends_a_reparse_with_a_note(inside, site, monkeypatch):
    site.serve(tree(1))
    crawl_id = (await inside.crawl(site.url(), extract="none")).id
    monkeypatch.setattr("duracrawl.crawls.reparsing._pages_after", broken)
    await inside.client.reparse(crawl_id, extract="text")
    [note] = (await inside.client.wait(crawl_id)).notes
    assert note.startswith("Its reparse stopped") and "planted" in note


async def test_results_that_are_never_valid_pause_the_crawl(tmp_path, site):
    site.serve(tree(30, fanout=30))
    frontier = Frontier(tmp_path, site, extract="none")
    batches = await frontier.past_the_seed()
    for _ in range(8):
        outputs = [await frontier.work(batch) for batch in batches]
        for _, output in outputs:
            frontier.segments.write(output.results, io.BytesIO(b'{"urls": 1}'))
        if not (batches := frontier.step(*outputs).batches):
            break
    status = await frontier.home.client.status("c")
    assert (status.state, status.counts["completed"], status.counts["failed"]) == ("paused", 1, 0)
    assert "is damaged" in status.reason


@pytest.mark.parametrize("how", ["command", "crawl's workflow", "site's workflow"])
async def test_a_cancel_ends_a_batch_that_waits_for_a_hook(inside, site, monkeypatch, how):
    monkeypatch.setattr("duracrawl.checkpoint.step.GIVE_UP_SECONDS", 0.2)
    site.serve(tree(2))
    crawl_id = await inside.start(site.url(), hook=["nowhere"], extract="none", sitemaps=False)
    temporal, site_id = await inside.temporal(), f"crawl/{crawl_id}/127.0.0.1:{site.port}"
    await eventually(lambda: "/" in site.paths)

    async def is_parse_failing():
        pending = (await temporal.get_workflow_handle(site_id).describe()).raw_description.pending_activities
        return any("cannot be loaded" in each.last_failure.message for each in pending)

    await eventually(is_parse_failing)
    if how == "command":
        await inside.client.cancel(crawl_id)
    else:
        await temporal.get_workflow_handle(site_id if how == "site's workflow" else f"crawl/{crawl_id}").cancel()
    await has_closed(inside, site_id)
    status = await inside.client.status(crawl_id)
    assert (status.state, status.counts["pending"]) == ("paused" if how == "site's workflow" else "cancelled", 1)
    if status.state == "cancelled":
        await inside.assert_only_archives_are_left(crawl_id)
        await has_closed(inside, f"crawl/{crawl_id}")


@pytest.mark.parametrize("beats", [0, 60])
async def test_heartbeats_go_on_only_while_the_work_does(monkeypatch, beats):
    monkeypatch.setattr("activities.attempt.HEARTBEAT_SECONDS", 0.001)
    environment, heard, heartbeat = ActivityEnvironment(), [], asyncio.Event()
    environment.on_heartbeat = lambda details: (heard.append(details["progress"]), heartbeat.set())

    async def work():
        async with attempting(tries=1):
            pulse.expect_beats(within=0.01)
            for number in range(beats):
                pulse.beat(f"step {number}")
                heartbeat.clear()
                await heartbeat.wait()
            await asyncio.Future()

    with pytest.raises(ApplicationError, match="no progress") as raised:
        await environment.run(work)
    assert raised.value.non_retryable
    assert heard[:beats] == [f"step {number}" for number in range(beats)]
    assert beats + 10 <= len(heard) <= beats + 12


async def test_a_fetch_that_is_stuck_is_ended_and_its_urls_are_fetched_again(inside, site, monkeypatch):
    site.serve({"/": page()})
    add, calls = Archive.add, []

    async def hang_once(self, entry, response):
        calls.append(entry.url)
        if len(calls) == 1:
            pulse.expect_beats(within=0.1)
            await asyncio.Future()
        return await add(self, entry, response)

    monkeypatch.setattr(Archive, "add", hang_once)
    status = await inside.crawl(site.url(), extract="none", sitemaps=False)
    assert (status.counts["completed"], site.page_hits) == (1, {"/": 2})


async def test_a_fleet_revives_a_crawl_whose_workflow_is_gone_but_not_one_that_was_just_started(inside, site):
    site.serve(tree(3))
    crawl_id, workflows = f"lost-{site.port}", Workflows(await inside.temporal(), inside.config.task_queue)
    with inside.database.write() as session:
        creation.create(session, [site.url()], CrawlSettings(extract="none"), crawl_id=crawl_id)
    await revive_lost(inside.database, workflows, quiet_seconds=600)
    assert not await workflows.is_any_running([f"crawl/{crawl_id}"])
    inside.query("UPDATE crawls SET updated_at = ?", time.time() - 601)
    await revive_lost(inside.database, workflows, quiet_seconds=600)
    assert (await inside.until(crawl_id, lambda status: status.state == "completed")).counts["completed"] == 3


@pytest.mark.thorough
async def test_a_worker_that_joins_a_fleet_takes_up_the_crawls_that_have_no_workflow(fleet, site):
    site.serve(tree(3))
    crawl_id = await fleet.start(site.url(), extract="none")
    await (await fleet.temporal()).get_workflow_handle(f"crawl/{crawl_id}").terminate()
    await fleet.worker()
    assert (await fleet.until(crawl_id, lambda status: status.state == "completed")).counts["completed"] == 3


async def test_a_list_of_dead_letters_ends_by_itself_and_a_retry_still_works(inside, site, monkeypatch):
    monkeypatch.setattr("workflows.policies.DEAD_LETTERS_SHOWN_FOR", 0.2)
    site.serve({"/": page("/gone")})
    crawl_id = (await inside.crawl(site.url(), extract="none")).id
    await inside.assert_only_archives_are_left(crawl_id)
    await has_closed(inside, f"dead-letters/{crawl_id}")
    site.serve({"/gone": page()})
    assert await inside.client.retry(crawl_id) == 1
    assert (await inside.finish(crawl_id)).counts["completed"] == 2


async def test_a_crawl_cannot_be_taken_up_while_it_is_being_deleted(inside, site, monkeypatch):
    site.serve(tree(30))
    crawl_id = await inside.start(site.url(), delay=0.3, extract="none")
    await inside.until(crawl_id, lambda status: status.counts["completed"])
    deleting, refusals = inside.client, []
    halt = deleting._halt

    async def resume_meanwhile(*arguments):
        for command in (inside.client.resume, inside.client.retry):
            refusals.extend(await asyncio.gather(command(crawl_id), return_exceptions=True))
        await halt(*arguments)

    monkeypatch.setattr(deleting, "_halt", resume_meanwhile)
    await deleting.delete(crawl_id)
    requests = len(site.requests)
    assert ["is being deleted" in str(refusal) for refusal in refusals] == [True, True]
    await has_closed(inside, f"crawl/{crawl_id}")
    assert (len(site.requests), list(inside.segments.keys(crawl_id))) == (requests, [])


async def test_a_probe_never_requests_what_robots_txt_forbids(crawl, site):
    paths = [*(f"/{number}" for number in range(30)), "/private/1", "/private/2"]
    site.serve(
        {"/robots.txt": robots("User-agent: *\nDisallow: /private"), "/": one_by_one(page(*paths), Reply(status=500))}
    )
    site.serve(dict.fromkeys(paths, Reply(status=500)))
    crawled = await crawl(concurrency=1, extract="none", sitemaps=False)
    assert "did not come back" in crawled.status.reason
    assert ("/29" in site.paths, [path for path in site.paths if "private" in path]) == (True, [])


async def test_a_cancel_gets_through_a_segment_store_that_cannot_be_written(tmp_path, site, monkeypatch):
    frontier = Frontier(tmp_path, site)
    monkeypatch.setattr(frontier.segments, "write", mock.Mock(side_effect=StorageError("It is read-only.")))
    with pytest.raises(StorageError):
        frontier.step()
    control.change(frontier.database, "c", control.cancel)
    [batch] = frontier.step().batches
    assert frontier.step((None, BatchOutput(batch_id=batch.id))).done


@pytest.mark.parametrize(
    ("cause", "fault"),
    [(ApplicationError("planted"), "fetch: planted"), (ActivityTimeout("", type=None, last_heartbeat_details=[]), "")],
)
async def test_only_a_worker_that_reported_back_frees_its_host_at_once(monkeypatch, cause, fault):
    """The checkpoint ends the lease of a batch with a fault, and waits out that of any other."""
    facts = {"scheduled_event_id": 1, "started_event_id": 2, "identity": "", "activity_id": "1", "retry_state": None}
    error = ActivityError("", activity_type="fetch", **facts)
    error.__cause__ = cause
    monkeypatch.setattr("temporalio.workflow.now", datetime.now)
    monkeypatch.setattr(Batch, "_fetch", mock.AsyncMock(side_effect=error))
    releases = []
    output = await Batch(LeasedBatch(id=1, manifest="", label="", seconds=1), None).run(releases.append)
    assert (output, releases) == (BatchOutput(batch_id=1, fault=fault), [])
