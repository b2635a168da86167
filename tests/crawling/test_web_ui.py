"""What the Temporal Web UI can do to a crawl: in a real browser, and through the calls that its buttons make."""

import uuid

import pytest
from playwright.async_api import expect
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import WorkflowFailureError

from tests.support.browser import browser_tab, picture
from tests.support.site import Reply, page, tree
from tests.support.waiting import eventually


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

    await tab.goto(f"{status.ui_url}%2F{status.sites[0].site}")
    await expect(tab.get_by_text("fetch and parse small ones").first).to_be_visible()
    await picture(tab, "site-timeline")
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


async def midway(home, site):
    site.serve(tree(200))
    released = site.hold_after(30)
    crawl_id = await home.start(site.url(), extract="none", concurrency=2)
    await eventually(lambda: len(site.requests) > 35)
    ids = {"crawl": f"crawl/{crawl_id}", "site": f"crawl/{crawl_id}/127.0.0.1:{site.port}"}
    temporal = await home.temporal()
    return crawl_id, {name: temporal.get_workflow_handle(workflow_id) for name, workflow_id in ids.items()}, released


async def details_of(workflow):
    return (await workflow.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)).current_details


@pytest.mark.parametrize("target", ["crawl", "site"])
async def test_pause_and_resume_are_signals_without_a_payload(home, site, target):
    crawl_id, workflows, released = await midway(home, site)
    await workflows[target].signal("pause")
    await home.until(crawl_id, lambda status: status.state == "paused" and not status.counts["in_progress"])
    assert (await details_of(workflows[target])).startswith("**Paused**")
    temporal = await home.temporal()

    async def found_by_search():
        return [run.id async for run in temporal.list_workflows(f"CrawlId = '{crawl_id}' AND CrawlState = 'paused'")]

    assert await eventually(found_by_search) == [f"crawl/{crawl_id}"]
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
async def test_cancel_and_terminate_stop_the_crawl_and_leave_it_resumable(home, site, target, action, state):
    crawl_id, workflows, released = await midway(home, site)
    await getattr(workflows[target], action)()
    await home.until(crawl_id, lambda status: status.state == state and not status.counts["in_progress"])

    released.set()
    await home.client.resume(crawl_id)
    assert (await home.finish(crawl_id)).counts["completed"] == 200
    await home.assert_only_archives_are_left(crawl_id)


@pytest.mark.parametrize("target", ["crawl", "site"])
@pytest.mark.parametrize("point", ["first", "middle"])
async def test_a_reset_replays_old_results_and_harms_nothing(home, site, target, point):
    crawl_id, workflows, released = await midway(home, site)
    stored = await home.records(crawl_id)
    history = await workflows[target].fetch_history()
    tasks = [event.event_id for event in history.events if event.HasField("workflow_task_completed_event_attributes")]
    await (await home.temporal()).workflow_service.reset_workflow_execution(
        ResetWorkflowExecutionRequest(
            namespace="default",
            workflow_execution=WorkflowExecution(workflow_id=history.workflow_id),
            workflow_task_finish_event_id=tasks[0 if point == "first" else len(tasks) // 2],
            request_id=str(uuid.uuid4()),
            reason="test",
        )
    )
    released.set()

    if (await home.client.wait(crawl_id)).state != "completed":
        await home.client.resume(crawl_id)
    assert (await home.finish(crawl_id)).counts["completed"] == 200
    assert {site.page_hits[path] for path in stored} == {1}
    await home.assert_only_archives_are_left(crawl_id)


@pytest.mark.parametrize("prefix", ["crawl/", ""])
async def test_a_crawl_can_be_started_with_seeds_and_settings_as_json(home, site, prefix):
    site.serve(tree(10))
    crawl_id, request = str(uuid.uuid4()), {"seeds": [f"127.0.0.1:{site.port}"], "max_pages": 4}
    temporal = await home.temporal()
    result = await temporal.execute_workflow("CrawlWorkflow", request, id=prefix + crawl_id, task_queue="duracrawl")
    assert (result["state"], result["counts"]["completed"]) == ("completed", 4)
    assert len(await home.records(crawl_id)) == 4


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (None, "has to name the seeds"),
        ({}, "has to name the seeds"),
        ("site.test", "has to name the seeds"),
        ({"seeds": ["not a url"]}, "is not a URL"),
        ({"seeds": ["127.0.0.1:1"], "depth": 2}, "no setting 'depth'"),
    ],
)
async def test_a_bad_start_fails_its_workflow_with_the_reason(home, request_, words):
    temporal = await home.temporal()
    with pytest.raises(WorkflowFailureError) as failure:
        await temporal.execute_workflow("CrawlWorkflow", request_, id=str(uuid.uuid4()), task_queue="duracrawl")
    assert words in str(failure.value.cause)


async def test_a_running_fetch_shows_its_progress_and_details_hold_no_markup_from_the_site(home, site):
    site.serve({"/": page("/[x](y)?`*", "/busy"), "/busy": Reply(status=503)})
    crawl_id = await home.start(site.url(), retry_delays=[3600])
    await home.until(crawl_id, lambda status: status.state == "retrying")
    temporal = await home.temporal()
    workflow = temporal.get_workflow_handle(f"crawl/{crawl_id}/127.0.0.1:{site.port}")

    async def details_with_the_failure():
        return "Dead letters" in (details := await details_of(workflow)) and details

    details = await eventually(details_with_the_failure)
    assert "**1** retrying · **1** completed · **1** failed" in details
    assert details.endswith(f"- `{site.url()}[x](y)?'*`: `HTTP 404 Not Found`")

    site.take(100)
    await workflow.signal("retry")

    async def heartbeats():
        pending = (await workflow.describe()).raw_description.pending_activities
        return any(
            b"0 of 1 URLs fetched" in p.data for activity in pending for p in activity.heartbeat_details.payloads
        )

    await eventually(heartbeats)
    await home.client.cancel(crawl_id)
