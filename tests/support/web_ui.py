"""The calls that Temporal's Web UI makes."""

import uuid

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest

from tests.support.site import tree
from tests.support.waiting import eventually


async def midway(home, site):
    """A crawl of 200 pages with a batch under way, its workflows, and the event that lets it run to its end."""
    site.serve(tree(200))
    released = site.hold_after(30)
    crawl_id = await home.start(site.url(), extract="none", concurrency=2)
    await eventually(lambda: len(site.requests) > 35)
    ids = {"crawl": f"crawl/{crawl_id}", "site": f"crawl/{crawl_id}/127.0.0.1:{site.port}"}
    temporal = await home.temporal()
    return crawl_id, {name: temporal.get_workflow_handle(workflow_id) for name, workflow_id in ids.items()}, released


async def details_of(workflow):
    return (await workflow.query("__temporal_workflow_metadata", result_type=WorkflowMetadata)).current_details


async def details_with(workflow, words):
    async def details_if_so():
        return words in (details := await details_of(workflow)) and details

    return await eventually(details_if_so)


async def until_found(temporal, query, expected):
    """Until the filter finds just these workflow ids. Temporal's index can be a moment behind."""

    async def is_found():
        return sorted([run.id async for run in temporal.list_workflows(query)]) == expected

    await eventually(is_found)


async def reset(temporal, workflow, point):
    history = await workflow.fetch_history()
    tasks = [event.event_id for event in history.events if event.HasField("workflow_task_completed_event_attributes")]
    await temporal.workflow_service.reset_workflow_execution(
        ResetWorkflowExecutionRequest(
            namespace="default",
            workflow_execution=WorkflowExecution(workflow_id=history.workflow_id),
            workflow_task_finish_event_id=tasks[0 if point == "first" else len(tasks) // 2],
            request_id=str(uuid.uuid4()),
            reason="test",
        )
    )
