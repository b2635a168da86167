"""Talking to Temporal from outside a workflow. Workflows are known here by name alone."""

import asyncio
import contextlib
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from temporalio.api.enums.v1 import IndexedValueType, PendingActivityState
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.common import Priority
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from duracrawl import messages
from duracrawl.errors import ServiceUnavailable
from duracrawl.messages import Absentees, CrawlRef, DeadLetters, RollCall
from duracrawl.wording import printable

RPC_TIMEOUT = timedelta(seconds=10)
_NO_WORKER_SECONDS = 5
_REQUESTS_AT_ONCE = 10
_OTHER_DATABASE = (
    "a worker did not find it in its database; give commands and workers the same DURACRAWL_DATABASE_URL, "
    "and start it anew"
)
_SUMMARIES = {
    messages.CRAWL_WORKFLOW: "A crawl. Each of its sites is a child workflow",
    messages.REPARSE_WORKFLOW: "Parsing a crawl's stored responses again",
    messages.DEAD_LETTERS_WORKFLOW: "The failures of a crawl that has ended, waiting for a retry signal",
}
_SEARCH_ATTRIBUTES = {
    messages.SEARCH_CRAWL_ID: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
    messages.SEARCH_CRAWL_STATE: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
    messages.SEARCH_CRAWL_SITE: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
    messages.SEARCH_DEAD_LETTERS: IndexedValueType.INDEXED_VALUE_TYPE_INT,
}


async def connect(address: str, *, is_embedded: bool, identity: str | None = None) -> Client:
    """The SDK's variables for namespace, TLS and API key are meant for an outside server, never the embedded one."""
    try:
        options = {} if is_embedded else ClientConfig.load_client_connect_config()
        options["target_host"] = address
        return await asyncio.wait_for(Client.connect(**options, identity=identity), RPC_TIMEOUT.total_seconds())
    except (RuntimeError, ValueError, OSError) as error:
        remedy = "" if is_embedded else "; check TEMPORAL_ADDRESS"
        raise ServiceUnavailable(f"Cannot reach Temporal at {address} ({_cause_of(error)}){remedy}.") from error


def _cause_of(error: Exception) -> str:
    """The SDK gives a nest of its Rust errors, with the cause innermost."""
    text = str(error)
    innermost = re.findall(r'(?:message: "|error: |InvalidCertificate\()([^"{}]+?)[")]*(?: \}|"|$)', text)
    return printable(innermost[-1] if innermost else text or "no answer", 200)


async def check_namespace(client: Client) -> None:
    request = DescribeNamespaceRequest(namespace=client.namespace)
    with translating_errors(missing_is_fine=False):
        await client.workflow_service.describe_namespace(request, retry=True, timeout=RPC_TIMEOUT)


async def register_search_attributes(client: Client) -> bool:
    """Whether workflows may set them. Some servers leave that to an administrator, and crawls work without."""
    for name, value_type in _SEARCH_ATTRIBUTES.items():
        request = AddSearchAttributesRequest(namespace=client.namespace, search_attributes={name: value_type})
        try:
            await client.operator_service.add_search_attributes(request, retry=True, timeout=RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.ALREADY_EXISTS:
                return False
    return True


@dataclass(frozen=True)
class Diagnosis:
    is_running: bool
    trouble: str = ""


class Workflows:
    def __init__(self, client: Client, task_queue: str) -> None:
        self.client, self.task_queue = client, task_queue

    async def wake(self, crawl_id: str) -> None:
        """Have the crawl's workflow read the database again, starting it if it is not running."""
        await self._signal_with_start(messages.CRAWL_WORKFLOW, messages.crawl_workflow_id(crawl_id), [], "wake", [])

    async def reparse(self, crawl_id: str) -> None:
        arguments = [CrawlRef(crawl_id=crawl_id)]
        await self._signal_with_start(
            messages.REPARSE_WORKFLOW, messages.reparse_workflow_id(crawl_id), arguments, "wake", []
        )

    async def show_dead_letters(self, crawl_id: str, dead_letters: DeadLetters) -> None:
        workflow_id = messages.dead_letters_workflow_id(crawl_id)
        arguments = [CrawlRef(crawl_id=crawl_id)]
        await self._signal_with_start(messages.DEAD_LETTERS_WORKFLOW, workflow_id, arguments, "show", [dead_letters])

    async def dismiss_dead_letters(self, crawl_id: str) -> None:
        with translating_errors():
            handle = self.client.get_workflow_handle(messages.dead_letters_workflow_id(crawl_id))
            await handle.signal("dismiss", rpc_timeout=RPC_TIMEOUT)

    async def send_webhook(self, delivery_id: str) -> None:
        with translating_errors(missing_is_fine=False), contextlib.suppress(WorkflowAlreadyStartedError):
            await self.client.start_workflow(
                messages.WEBHOOK_WORKFLOW,
                messages.DeliveryRef(id=delivery_id),
                id=f"webhook/{delivery_id}",
                task_queue=self.task_queue,
                task_timeout=messages.WORKFLOW_TASK_TIMEOUT,
                priority=Priority(fairness_key="webhook/"),
                rpc_timeout=RPC_TIMEOUT,
            )

    async def diagnose(self, crawl_id: str, sites: Sequence[str]) -> Diagnosis:
        """Why a crawl that should be running has gone quiet, if the cause is on our side."""
        ids = [messages.crawl_workflow_id(crawl_id), *(messages.site_workflow_id(crawl_id, site) for site in sites)]
        descriptions = await self.describe_all(ids)
        troubles = (
            _trouble_in(description) for description in descriptions if description and _is_running(description)
        )
        crawl = descriptions[0]
        if crawl and crawl.status == WorkflowExecutionStatus.COMPLETED:
            with translating_errors(missing_is_fine=False):
                result = await self.client.get_workflow_handle(crawl.id, run_id=crawl.run_id).result()
            if result["state"] == messages.DELETED:
                return Diagnosis(is_running=False, trouble=_OTHER_DATABASE)
        if not _is_running(crawl):
            return Diagnosis(is_running=False)
        return Diagnosis(is_running=True, trouble=next(filter(None, troubles), ""))

    async def trouble_of_reparse(self, crawl_id: str) -> str:
        [description] = await self.describe_all([messages.reparse_workflow_id(crawl_id)])
        return (
            _trouble_in(description) if description and _is_running(description) else "`crawl reparse` to be run again"
        )

    async def call_the_roll(self, call: RollCall) -> Absentees:
        found = await self.describe_all([messages.site_workflow_id(call.crawl_id, site) for site in call.sites])
        absent = Absentees()
        for site, description in zip(call.sites, found, strict=True):
            if description and description.status == WorkflowExecutionStatus.TERMINATED:
                absent.terminated.append(site)
            elif not _is_running(description):
                absent.ended.append(site)
        return absent

    async def describe_all(self, workflow_ids: Sequence[str]) -> list[WorkflowExecutionDescription | None]:
        turns = asyncio.Semaphore(_REQUESTS_AT_ONCE)

        async def describe(workflow_id: str) -> WorkflowExecutionDescription | None:
            async with turns:
                with translating_errors():
                    return await self.client.get_workflow_handle(workflow_id).describe(rpc_timeout=RPC_TIMEOUT)
            return None

        return await asyncio.gather(*map(describe, workflow_ids))

    async def _signal_with_start(
        self, workflow: str, workflow_id: str, arguments: Sequence[object], signal: str, payload: Sequence[object]
    ) -> None:
        with translating_errors(missing_is_fine=False):
            await self.client.start_workflow(
                workflow,
                args=arguments,
                id=workflow_id,
                task_queue=self.task_queue,
                task_timeout=messages.WORKFLOW_TASK_TIMEOUT,
                static_summary=_SUMMARIES[workflow],
                start_signal=signal,
                start_signal_args=payload,
                rpc_timeout=RPC_TIMEOUT,
            )


def _is_running(description: WorkflowExecutionDescription | None) -> bool:
    # A workflow is described by its latest run, so one that has continued as new is about to have another.
    statuses = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)
    return description is not None and description.status in statuses


def _trouble_in(description: WorkflowExecutionDescription) -> str:
    raw, long_ago = description.raw_description, time.time() - _NO_WORKER_SECONDS
    for pending in raw.pending_activities:
        name = pending.activity_type.name
        is_waiting = pending.state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
        if pending.paused:
            return f"its {name} activity, which is paused in Temporal"
        if is_waiting and 0 < pending.scheduled_time.seconds < long_ago:
            return f"a worker: none has taken its {name} activity"
        if pending.last_failure.HasField("application_failure_info"):
            return f"a fault on our side to clear: {printable(pending.last_failure.message, 300).rstrip('.')}"
    if raw.HasField("pending_workflow_task"):
        if raw.pending_workflow_task.attempt > 2:
            return f"a worker that can run {description.id}; see its history in the Web UI"
        if raw.pending_workflow_task.original_scheduled_time.seconds < long_ago:
            return "a worker: none has taken its workflow task"
    return ""


@contextlib.contextmanager
def translating_errors(*, missing_is_fine: bool = True) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if not (missing_is_fine and error.status == RPCStatusCode.NOT_FOUND):
            cause = printable(error.message, 200).rstrip(".")
            remedy = "; check TEMPORAL_NAMESPACE" if cause.startswith("Namespace") else ""
            raise ServiceUnavailable(f"Temporal did not take the request: {cause}{remedy}.") from error
