"""Today's workflows have to be able to carry on from the histories that earlier ones wrote.

DURACRAWL_TEST_RECORD=tests/histories records them again. After a release, add to them instead, and patch workflows.
"""

import gzip
import os
import signal
from pathlib import Path

import pytest
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from tests.support.histories import replay_all
from tests.support.site import Reply, one_by_one, page, tree
from tests.support.waiting import eventually
from worker import WORKFLOWS

HISTORIES = sorted((Path(__file__).parents[1] / "histories").glob("*.json.gz"))


def test_every_workflow_has_a_recorded_history():
    assert {path.name.partition("-")[0] for path in HISTORIES} == {workflow.__name__ for workflow in WORKFLOWS}


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: path.name)
async def test_a_recorded_history_replays(path):
    workflow_id, _, events = gzip.decompress(path.read_bytes()).decode().partition("\n")
    await Replayer(workflows=WORKFLOWS).replay_workflow(WorkflowHistory.from_json(workflow_id, events))


@pytest.mark.thorough
async def test_the_histories_of_an_eventful_crawl_replay(own_home, site):
    site.serve(tree(200) | {"/3": one_by_one(Reply(status=503), page()), "/4": one_by_one(Reply(status=404), page())})
    released = site.hold_after(20)
    own_home.run(
        "start", site.url(), "--id", "c", "--concurrency=2", "--detach", env={"DURACRAWL_HISTORY_EVENTS": "120"}
    )
    temporal, client = await own_home.temporal(), own_home.client
    crawl = temporal.get_workflow_handle("crawl/c")

    async def once_fetching(action):
        requests = max(len(site.requests), 20)
        await eventually(lambda: len(site.requests) > requests)
        await action()

    async def kill_worker():
        os.kill(own_home.stack.worker_pid, signal.SIGKILL)

    for action in (lambda: crawl.signal("pause"), crawl.terminate, crawl.cancel):
        await once_fetching(action)
        await own_home.until("c", lambda status: status.state != "running" and not status.counts["in_progress"])
        await client.resume("c")
    await once_fetching(kill_worker)
    released.set()
    await own_home.finish("c")
    await own_home.assert_only_archives_are_left("c")
    await temporal.get_workflow_handle("dead-letters/c").signal("retry")
    await own_home.until("c", lambda status: status.state == "completed" and not status.counts["failed"])
    await own_home.assert_only_archives_are_left("c")

    await replay_all(temporal, {"CrawlWorkflow", "SiteWorkflow", "DeadLettersWorkflow"})
