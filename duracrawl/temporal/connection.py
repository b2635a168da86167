"""Reaching Temporal, and turning its errors into ours."""

import asyncio
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import cache
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.converter import DataConverter, DefaultPayloadConverter
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.wording import printable
from duracrawl.temporal import names

RPC_TIMEOUT = timedelta(seconds=10)
_SEARCH_ATTRIBUTES = {
    names.SEARCH_CRAWL_ID: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
    names.SEARCH_CRAWL_STATE: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
    names.SEARCH_CRAWL_SITE: IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD,
    names.SEARCH_DEAD_LETTERS: IndexedValueType.INDEXED_VALUE_TYPE_INT,
}


class _PayloadConverter(DefaultPayloadConverter):
    """Fails a workflow whose input cannot be decoded. The SDK would fail its task, again and again.

    Workflows and signals take their payloads without types, and a signal that cannot be decoded is dropped.
    """

    def from_payloads(self, payloads: Sequence[Payload], type_hints: list[type] | None = None) -> list[Any]:
        try:
            return super().from_payloads(payloads, type_hints)
        except Exception:
            if type_hints:
                raise
            raise ApplicationError("The input has to be JSON.", type="InvalidInput", non_retryable=True) from None


_CONVERTER = DataConverter(payload_converter_class=_PayloadConverter)


async def connect(address: str, *, is_embedded: bool, identity: str | None = None) -> Client:
    """The SDK's variables for namespace, TLS and API key are meant for an outside server, never the embedded one.

    Only a worker has an `identity`. It runs on the default runtime, which it has set up to forward the SDK's log.
    """
    try:
        options = {} if is_embedded else ClientConfig.load_client_connect_config()
        options["target_host"] = address
        runtime = None if identity else _silent_runtime(os.getpid())
        connecting = Client.connect(**options, identity=identity, runtime=runtime, data_converter=_CONVERTER)
        return await asyncio.wait_for(connecting, RPC_TIMEOUT.total_seconds())
    except (RuntimeError, ValueError, OSError) as error:
        remedy = "" if is_embedded else "; check TEMPORAL_ADDRESS"
        raise ServiceUnavailable(f"Cannot reach Temporal at {address} ({_cause_of(error)}){remedy}.") from error


@cache
def _silent_runtime(_pid: int) -> Runtime:
    """The SDK's default one logs to standard output, and belongs to the program that imports us.

    What it would log is the retries of a request, whose last error is raised anyway. Its threads do not survive a fork.
    """
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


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


@contextlib.contextmanager
def translating_errors(*, missing_is_fine: bool = True) -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        if not (missing_is_fine and error.status == RPCStatusCode.NOT_FOUND):
            cause = printable(error.message, 200).rstrip(".")
            remedy = "; check TEMPORAL_NAMESPACE" if cause.startswith("Namespace") else ""
            raise ServiceUnavailable(f"Temporal did not take the request: {cause}{remedy}.") from error
