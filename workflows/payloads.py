"""Reading what a workflow is sent. In the Web UI, anyone can start or signal it with any payloads, or with none.

The SDK passes them on as arguments, and a call that does not fit fails the workflow's task on every try. So each
workflow and each signal takes any number of arguments of any type, and reads them here.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.converter import value_to_type
from temporalio.exceptions import ApplicationError

Message = TypeVar("Message")


def read(kind: type[Message], payloads: Sequence[Any]) -> Message | None:
    """None unless there is just one, and of this kind."""
    try:
        (payload,) = payloads
        message: Message = value_to_type(kind, payload)
    except (TypeError, ValueError, OverflowError):
        return None
    return message


def read_input(kind: type[Message], payloads: Sequence[Any]) -> Message:
    """Fails the workflow unless it was started as duracrawl starts it."""
    if (message := read(kind, payloads)) is None:
        raise refusal(f"duracrawl starts each {workflow.info().workflow_type} itself. To crawl, start a CrawlWorkflow.")
    return message


def refusal(reason: str) -> ApplicationError:
    return ApplicationError(reason, type="InvalidInput", non_retryable=True)
