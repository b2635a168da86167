"""What the Temporal Web UI can do to a crawl: in a real browser, and through the calls that its buttons make."""

import contextlib
import threading
import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError

from duracrawl import CrawlSettings
from duracrawl.parse.pool import ParserPool
from tests.support import servers
from tests.support.browser import browser_tab, picture
from tests.support.histories import replay_all
from tests.support.home import Home, seeing
from tests.support.site import Reply, one_by_one, page, tree
from tests.support.waiting import eventually
from tests.support.web_ui import details_of, details_with, midway, reset, until_found
from worker import running_workers


@pytest.fixture(scope="module")
def home_on_postgresql(tmp_path_factory):
    with seeing({"DURACRAWL_TEST_DATABASE": "postgresql"}):
        shared = Home(tmp_path_factory.mktemp("home"), is_migrated=True)
    with contextlib.closing(shared):
        shared.run("up")
        yield shared


@pytest.fixture(params=["sqlite", servers.case("postgresql")])
def each_home(request):
    return request.getfixturevalue("home" if request.param == "sqlite" else "home_on_postgresql")


@pytest.fixture
async def tab():
    async with browser_tab() as opened:
        yield opened


@pytest.mark.thorough
async def test_a_finished_crawls_dead_letter_is_found_and_retried_in_a_browser(own_home, tab):
    demo = own_home.spawn("demo", "--stay")
    assert any("Still serving" in line for line in demo.stderr)
    status = await own_home.client.status()
    await own_home.assert_only_archives_are_left(status.id)
    assert "/tides" not in await own_home.records(status.id)

    await tab.goto(status.ui_url)
    await expect(tab.frame_locator("iframe[src*='in%20progress']").locator("body")).to_contain_text("17 completed")
    await picture(tab, "crawl-counts")
    await tab.get_by_role("tab", name="Timeline").click()
    await expect(tab.locator("svg text").filter(has_text=status.sites[0].site)).to_be_visible()
    await tab.goto(f"{status.ui_url.rsplit('/', 2)[0]}%2F{status.sites[0].site}")
    await expect(tab.get_by_text("fetch and parse small ones").first).to_be_visible()
    await picture(tab, "site-timeline")
    await until_found(await own_home.temporal(), "CrawlDeadLetters > 0", [f"dead-letters/{status.id}"])
    await tab.goto(own_home.stack.ui_url)
    waiting = tab.get_by_role("link", name=f"dead-letters/{status.id}")
    await expect(waiting).to_be_visible()
    await picture(tab, "workflows")
    await waiting.click()
    await tab.get_by_role("tab", name="User Metadata").click()
    details = tab.frame_locator("iframe[src*='Dead%20letters']")
    await expect(details.get_by_role("listitem").filter(has_text="/tides")).to_contain_text("HTTP 503")
    await picture(tab, "dead-letters")
    await tab.get_by_role("button", name="More Actions").click()
    await tab.get_by_role("menuitem", name="Send a Signal").click()
    await tab.get_by_role("button", name="Select a signal").click()
    await tab.get_by_role("dialog", name="Send a Signal").get_by_text("retry", exact=True).click()
    await picture(tab, "send-retry")
    await tab.get_by_role("button", name="Submit").click()

    await own_home.until(status.id, lambda now: now.state == "completed" and now.counts["completed"] == 18)
    assert "High water is at 06:12" in (await own_home.records(status.id))["/tides"].text


@pytest.mark.parametrize("target", ["crawl", "site"])
async def test_pause_and_resume_are_signals_without_a_payload(home, site, target):
    crawl_id, workflows, released = await midway(home, site)
    await workflows[target].signal("pause")
    status = await home.client.wait(crawl_id)
    assert (status.state, status.counts["in_progress"]) == ("paused", 0)
    assert status.counts["completed"] == len(await home.records(crawl_id))
    for workflow in workflows.values():
        counts = f"**0** in progress · **0** retrying · **{status.counts['completed']}** completed"
        assert (await details_with(workflow, counts)).startswith("**Paused**")
    await until_found(await home.temporal(), f"CrawlId = '{crawl_id}' AND CrawlState = 'paused'", [f"crawl/{crawl_id}"])

    assert [each.state for each in status.sites] == ["paused"] and status.site_counts["paused"] == 1
    assert [each.state async for each in home.client.sites(crawl_id, state="paused")] == ["paused"]
    assert not [each async for each in home.client.sites(crawl_id, state="running")]
    released.set()
    await workflows[target].signal("resume")
    assert (await home.until(crawl_id, lambda status: status.state == "completed")).counts["completed"] == 200


@pytest.mark.parametrize(
    ("target", "action", "state"),
    [
        ("crawl", "cancel", "cancelled"),
        ("crawl", "terminate", "paused"),
        ("site", "cancel", "paused"),
        ("site", "terminate", "paused"),
    ],
)
async def test_cancel_and_terminate_stop_the_crawl_and_leave_it_resumable(each_home, site, target, action, state):
    crawl_id, workflows, released = await midway(each_home, site)
    await getattr(workflows[target], action)()
    await each_home.until(crawl_id, lambda status: status.state == state and not status.counts["in_progress"])

    released.set()
    await each_home.client.resume(crawl_id)
    assert (await each_home.finish(crawl_id)).counts["completed"] == 200
    await each_home.assert_only_archives_are_left(crawl_id)


@pytest.mark.parametrize("target", ["crawl", "site"])
@pytest.mark.parametrize("point", ["first", "middle"])
async def test_a_reset_replays_old_results_and_harms_nothing(each_home, site, target, point):
    crawl_id, workflows, released = await midway(each_home, site)
    stored = await each_home.records(crawl_id)
    await reset(await each_home.temporal(), workflows[target], point)
    released.set()

    if (await each_home.client.wait(crawl_id)).state != "completed":
        await each_home.client.resume(crawl_id)
    assert (await each_home.finish(crawl_id)).counts["completed"] == 200
    assert {site.page_hits[path] for path in stored} == {1}
    await each_home.assert_only_archives_are_left(crawl_id)


@pytest.mark.parametrize("prefix", ["crawl/", ""])
async def test_a_crawl_can_be_started_with_seeds_and_settings_as_json(home, site, prefix):
    site.serve(tree(10))
    crawl_id, request = str(uuid.uuid4()), {"seeds": [f"127.0.0.1:{site.port}"], "max_pages": 4}
    temporal = await home.temporal()
    result = await temporal.execute_workflow("CrawlWorkflow", request, id=prefix + crawl_id, task_queue="duracrawl")
    assert (result["state"], result["counts"]["completed"]) == ("completed", 4)
    assert len(await home.records(crawl_id)) == 4


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([], "has to name the seeds"),
        ([None], "has to name the seeds"),
        ([{}], "has to name the seeds"),
        (["site.test", 2, 3], "has to name the seeds"),
        ([{"seeds": ["not a url"]}], "is not a URL"),
        ([{"seeds": [7]}], "is not a URL"),
        ([{"seeds": ["127.0.0.1:1"], "depth": 2}], "no setting 'depth'"),
    ],
)
@pytest.mark.parametrize("prefix", ["crawl/", ""])
async def test_a_bad_start_fails_its_workflow_with_the_reason(home, prefix, given, words):
    temporal = await home.temporal()
    start = temporal.execute_workflow("CrawlWorkflow", args=given, id=f"{prefix}{uuid.uuid4()}", task_queue="duracrawl")
    assert words in await failure_of(start)


async def failure_of(result):
    with pytest.raises(WorkflowFailureError) as failure:
        await result
    return failure.value.cause.message


def linked_run(temporal, status):
    *_, run, tab = status.ui_url.split("/")
    assert tab == "user-metadata"
    return temporal.get_workflow_handle(f"crawl/{status.id}", run_id=run)


async def test_starting_an_id_again_fails_and_the_link_stays_with_the_good_run(home, site):
    site.serve(tree(3))
    temporal, started = await home.temporal(), await home.client.start(site.url())
    assert (await linked_run(temporal, started).result())["counts"]["completed"] == 3

    again = {"seeds": [site.url("/1")]}
    start = temporal.execute_workflow("CrawlWorkflow", again, id=f"crawl/{started.id}", task_queue="duracrawl")
    assert f"already exists, and is left as it was; `crawl ui {started.id}`" in await failure_of(start)
    assert (await home.client.status(started.id)).ui_url == await home.client.ui(started.id) == started.ui_url

    # Without input, it is a way to give a crawl a workflow.
    result = await temporal.execute_workflow("CrawlWorkflow", id=f"crawl/{started.id}", task_queue="duracrawl")
    assert (result["state"], set(site.page_hits.values())) == ("completed", {1})


@pytest.mark.parametrize("prefix", ["crawl/", ""])
async def test_a_failed_crawl_fails_its_workflow_and_can_still_be_retried(home, site, prefix):
    site.serve({"/": one_by_one(Reply(status=404), page())})
    crawl_id, temporal = str(uuid.uuid4()), await home.temporal()
    request = {"seeds": [site.url()]}
    start = temporal.execute_workflow("CrawlWorkflow", request, id=prefix + crawl_id, task_queue="duracrawl")
    reason, failed = await failure_of(start), await home.client.status(crawl_id)
    assert (failed.state, failed.reason) == ("failed", reason) and "HTTP 404" in reason
    assert (await linked_run(temporal, failed).describe()).status == WorkflowExecutionStatus.FAILED
    assert (await details_of(linked_run(temporal, failed))).startswith("**Failed**")
    assert await failure_of(temporal.get_workflow_handle(f"crawl/{crawl_id}/{failed.sites[0].site}").result()) == reason
    query = f"CrawlId = '{crawl_id}' AND CrawlState = 'failed'"
    await until_found(temporal, query, [f"dead-letters/{crawl_id}"])

    await temporal.get_workflow_handle(f"dead-letters/{crawl_id}").signal("retry")
    completed = await home.until(crawl_id, lambda status: status.state == "completed")
    assert (await linked_run(temporal, completed).result())["counts"]["completed"] == 1
    await until_found(temporal, query, [])


@pytest.mark.parametrize("prefix", ["crawl/", ""])
async def test_a_crawl_that_a_command_cancels_is_shown_as_cancelled_and_misses_no_resume(home, site, prefix):
    site.serve({"/": page("/busy"), "/busy": Reply(status=503)})
    crawl_id, temporal = str(uuid.uuid4()), await home.temporal()
    request = {"seeds": [site.url()], "retry_delays": [3600]}
    started = await temporal.start_workflow("CrawlWorkflow", request, id=prefix + crawl_id, task_queue="duracrawl")
    await eventually(lambda: site.page_hits["/busy"])
    # A site at work could end this run before the command's signal comes, which would then start another.
    await home.until(crawl_id, lambda status: status.state == "retrying")
    await home.client.cancel(crawl_id)
    await failure_of(started.result())
    assert (await started.describe()).status == WorkflowExecutionStatus.CANCELED

    for _ in range(3):  # Each resume but the first meets a run that is closing.
        await home.client.resume(crawl_id)
        await home.until(crawl_id, lambda status: status.state == "retrying")
        await home.client.cancel(crawl_id)
    await home.client.delete(crawl_id)
    await until_found(temporal, f"CrawlId = '{crawl_id}' AND ExecutionStatus = 'Running'", [])


async def test_the_search_attributes_find_a_crawl_once_and_as_it_is_now(own_home, site):
    site.serve({"/": page("/gone"), "/gone": one_by_one(Reply(status=404), Reply(status=503))})
    limit = {"DURACRAWL_HISTORY_EVENTS": "60"}
    own_home.run("start", site.url(), "--id=c", "--retry-delays=1h", env=limit)
    own_home.run("up")
    temporal = await own_home.temporal()
    crawl = temporal.get_workflow_handle("crawl/c")
    await crawl.result()
    await until_found(temporal, "CrawlDeadLetters > 0", ["dead-letters/c"])
    last_runs = "CrawlSite IS NOT NULL AND ExecutionStatus != 'ContinuedAsNew'"  # A slow site fills its history too.
    await until_found(temporal, last_runs, [f"crawl/c/127.0.0.1:{site.port}"])

    await own_home.client.retry("c")
    waiting = await own_home.until("c", lambda status: status.state == "retrying")
    await until_found(temporal, "CrawlDeadLetters > 0", [])
    first_run = linked_run(temporal, waiting)

    async def has_continued_as_new():
        await crawl.signal("wake")
        return (await own_home.client.status("c")).ui_url != waiting.ui_url

    await eventually(has_continued_as_new)
    assert "a newer run, which `crawl ui c` opens" in await details_of(first_run)
    for query in ("CrawlState IS NOT NULL", "CrawlState = 'retrying'"):
        await until_found(temporal, query, ["crawl/c"])

    await crawl.cancel()
    await until_found(temporal, "CrawlState IS NOT NULL", [])
    await own_home.client.resume("c")
    await until_found(temporal, "CrawlState = 'retrying'", ["crawl/c"])
    await crawl.terminate()  # Such a run cannot change its attributes any more.
    await until_found(temporal, "CrawlState = 'retrying' AND ExecutionStatus = 'Running'", [])
    await replay_all(temporal, {"CrawlWorkflow", "DeadLettersWorkflow"})


async def test_a_retry_during_the_clean_up_ends_the_list_of_dead_letters(own_home, site, monkeypatch):
    site.serve({"/": page("/gone"), "/gone": one_by_one(Reply(status=404), Reply(status=503))})
    is_cleaning, may_finish = threading.Event(), threading.Event()
    monkeypatch.setattr("duracrawl.crawls.cleaning.close", lambda *_: is_cleaning.set() or may_finish.wait(60))
    with servers.Temporal() as server:
        monkeypatch.setenv("TEMPORAL_ADDRESS", server.address)
        temporal = await Client.connect(server.address)
        async with running_workers(temporal, own_home.config, ParserPool(30)):
            crawl_id = await own_home.start(site.url(), retry_delays=[3600])
            await eventually(is_cleaning.is_set)
            letters = temporal.get_workflow_handle(f"dead-letters/{crawl_id}")
            assert (await letters.describe()).status == WorkflowExecutionStatus.RUNNING
            await own_home.client.retry(crawl_id)
            may_finish.set()
            await own_home.until(crawl_id, lambda status: status.state == "retrying")
            await until_found(temporal, "WorkflowType = 'DeadLettersWorkflow' AND CloseTime IS NOT NULL", [letters.id])


@pytest.mark.parametrize(
    ("settings", "start_in", "words"),
    [
        ({"retry_delays": [3600]}, None, "the retry of 1 URL"),
        ({"delay": 3600}, None, "127.0.0.1"),
        ({}, timedelta(hours=1), "its start time"),
    ],
)
async def test_a_waiting_crawl_says_for_what_and_until_when(home, site, settings, start_in, words):
    site.serve({"/": page("/busy"), "/busy": Reply(status=503)})
    start_at = start_in and datetime.now(UTC) + start_in
    crawl_id = (await home.client.start(site.url(), CrawlSettings(**settings), start_at=start_at)).id
    status = await home.until(
        crawl_id, lambda now: now.waiting_until and now.waiting_until.timestamp() > time.time() + 600
    )
    assert words in status.waiting_for
    until, temporal = f"{status.waiting_until.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC", await home.temporal()

    for workflow_id in [f"crawl/{crawl_id}", f"crawl/{crawl_id}/127.0.0.1:{site.port}"][: 1 if start_in else 2]:
        waiting = temporal.get_workflow_handle(workflow_id)
        await details_with(waiting, f"Waiting for `{status.waiting_for}`, until **{until}**.")
    await eventually(lambda: has_timer(waiting, f"Until {until}"))
    await home.client.cancel(crawl_id)


async def has_timer(workflow, words):
    return any(words.encode() in event.user_metadata.summary.data for event in (await workflow.fetch_history()).events)


async def test_a_running_fetch_shows_its_progress_and_details_hold_no_markup_from_the_site(home, site):
    site.serve({"/": page("/[x](y)?`*", "/busy"), "/busy": Reply(status=503)})
    crawl_id = await home.start(site.url(), retry_delays=[3600])
    await home.until(crawl_id, lambda status: status.state == "retrying")
    temporal = await home.temporal()
    workflow = temporal.get_workflow_handle(f"crawl/{crawl_id}/127.0.0.1:{site.port}")
    details = await details_with(workflow, "**1** retrying · **1** completed · **1** failed")
    assert "Dead letters" in details
    assert details.endswith(f"- `{site.url()}[x](y)?'*`: `HTTP 404 Not Found`")

    site.take(100)
    await workflow.signal("retry")

    async def heartbeats():
        pending = (await workflow.describe()).raw_description.pending_activities
        return any(
            b"0 of 2 URLs fetched" in p.data for activity in pending for p in activity.heartbeat_details.payloads
        )

    await eventually(heartbeats)
    await home.client.cancel(crawl_id)
