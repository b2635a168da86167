"""Whatever someone types into the Web UI, as a signal's payload or a workflow's input, jams no workflow."""

import asyncio
import re
import uuid

import pytest
from temporalio import workflow
from temporalio.api.common.v1 import Payload
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RawValue
from temporalio.worker import UnsandboxedWorkflowRunner

from duracrawl.model.messages import Progress
from duracrawl.parse.pool import ParserPool
from tests.support import servers
from tests.support.home import Home
from tests.support.site import Reply, page, tree
from tests.support.waiting import eventually
from tests.support.web_ui import details_of, details_with, midway
from worker import WORKFLOWS, running_workers
from workflows.crawl import CrawlWorkflow

NOT_JSON = RawValue(Payload(metadata={"encoding": b"json/protobuf", "messageType": b"no.Such"}, data=b"{}"))
ODD_PROGRESS = {
    "state": "\0\ud800" * 2000,
    "counts": {"failed": 10**30},
    "failures": [{"url": "\ud800", "reason": ""}],
    "waiting_for": "x",
    "waiting_until": "\ud800",
    "as_of": 1e300,
}
PAYLOADS = [
    [],
    [None],
    [{}],
    ["text"],
    [7, [8]],
    [b"\xff"],
    [NOT_JSON],
    [{"state": "odd", "counts": {"failed": float("inf")}}],
    [{"state": "odd", "failures": ODD_PROGRESS["failures"]}],
    [ODD_PROGRESS],
    [{"progress": ODD_PROGRESS, "searchable": True}],
]


def signals_of(name):
    [definition] = [each for each in map(workflow._Definition.must_from_class, WORKFLOWS) if each.name == name]
    return list(definition.signals)


async def send_everything(handle, signals):
    for signal in [*signals, "no-such-signal"]:
        for payload in PAYLOADS:
            await handle.signal(signal, args=payload)
    await details_of(handle)  # A query is answered only once the signals before it are handled.


async def has_recorded_its_pauses(crawl):
    """It plans only when no command is waiting."""
    for event in reversed((await crawl.fetch_history()).events):
        if event.activity_task_scheduled_event_attributes.activity_type.name == "plan":
            return True
        if event.workflow_execution_signaled_event_attributes.signal_name == "pause":
            break
    return False


async def failed_tasks(handle):
    """But for those that a signal overtook, or that busy cores held up for 2 s. Their next try succeeds."""
    events = (await handle.fetch_history()).events
    failures = [event.workflow_task_failed_event_attributes.failure.message for event in events]
    return [message for message in failures if message and not re.search("^UnhandledCommand$|TMPRL1101", message)]


async def test_a_crawl_and_its_site_outlast_every_signal(home, site):
    crawl_id, workflows, released = await midway(home, site)
    await send_everything(workflows["site"], [name for name in signals_of("SiteWorkflow") if name != "leave"])
    first_site = (await home.temporal()).get_workflow_handle(
        workflows["site"].id, run_id=(await workflows["site"].describe()).run_id
    )
    await first_site.signal("leave", args=[7, [8]])
    await first_site.result()
    await send_everything(workflows["crawl"], signals_of("CrawlWorkflow"))

    await workflows["crawl"].signal("pause", {"payloads": "are ignored"})
    await eventually(lambda: has_recorded_its_pauses(workflows["crawl"]))  # The details may be of an earlier pause.
    await details_with(workflows["crawl"], "**Paused**")
    released.set()
    await home.client.resume(crawl_id)
    assert (await workflows["crawl"].result())["counts"]["completed"] == 200
    assert await failed_tasks(workflows["crawl"]) == await failed_tasks(first_site) == []


async def test_dead_letters_and_a_reparse_outlast_every_signal(home, site):
    site.serve({"/": page("/gone"), "/gone": Reply(status=404)})
    crawl_id, temporal = (await home.crawl(site.url())).id, await home.temporal()
    await home.assert_only_archives_are_left(crawl_id)
    letters = temporal.get_workflow_handle(f"dead-letters/{crawl_id}")
    await send_everything(letters, ["show"])
    assert signals_of("DeadLettersWorkflow") == ["dismiss", "retry", "show"]
    await letters.signal("dismiss", "text")
    await letters.result()
    assert await failed_tasks(letters) == []

    async def signal_with_start(name, signal, payload):
        options = {"id": str(uuid.uuid4()), "task_queue": "duracrawl", "start_signal": signal}
        await temporal.execute_workflow(name, {"crawl_id": crawl_id}, **options, start_signal_args=payload)

    for signal in signals_of("ReparseWorkflow"):
        await asyncio.gather(*(signal_with_start("ReparseWorkflow", signal, payload) for payload in PAYLOADS))
    await signal_with_start("DeadLettersWorkflow", "retry", [7, [8]])
    await eventually(lambda: site.page_hits["/gone"] == 2)


@pytest.mark.parametrize("name", [each.__name__ for each in WORKFLOWS])
async def test_an_input_that_does_not_fit_fails_the_workflow_with_a_reason(home, name):
    temporal = await home.temporal()
    for given in PAYLOADS:
        with pytest.raises(WorkflowFailureError) as failure:
            await temporal.execute_workflow(name, args=given, id=f"crawl/{uuid.uuid4()}", task_queue="duracrawl")
        assert re.search("The input has to|To crawl, start a CrawlWorkflow", failure.value.cause.message)


@workflow.defn(name="CrawlWorkflow")
class CrawlWorkflowThatNeedsAPayload(CrawlWorkflow):
    """As the first release had it."""

    @workflow.init
    def __init__(self, *given):
        super().__init__(*given)

    @workflow.run
    async def run(self, *given) -> Progress:
        return await super().run(*given)

    @workflow.signal
    def progress(self, progress: Progress) -> None:
        self._show(progress)


async def test_a_workflow_that_a_bare_signal_has_jammed_goes_on_after_an_upgrade(tmp_path, site, monkeypatch):
    site.serve(tree(40))
    released = site.hold_after(10)
    address = servers.shared(servers.Temporal).address
    home = Home(tmp_path, TEMPORAL_ADDRESS=address, DURACRAWL_TASK_QUEUE=str(uuid.uuid4()))
    temporal = await Client.connect(address)

    with monkeypatch.context() as earlier:
        earlier.setattr("worker.WORKFLOWS", [CrawlWorkflowThatNeedsAPayload, *WORKFLOWS[1:]])
        async with running_workers(temporal, home.config, ParserPool(30), UnsandboxedWorkflowRunner()):
            crawl_id = await home.start(site.url(), extract="none", concurrency=1)
            await eventually(lambda: len(site.requests) > 11)
            crawl = temporal.get_workflow_handle(f"crawl/{crawl_id}")
            await crawl.signal("progress")
            assert "missing 1 required positional argument" in (await eventually(lambda: failed_tasks(crawl)))[0]
    released.set()
    async with running_workers(temporal, home.config, ParserPool(30)):
        assert (await crawl.result())["counts"]["completed"] == 40
