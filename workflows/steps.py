"""Steps that several workflows take."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.exceptions import ActivityError, ApplicationError, FailureError

from workflows import policies, temporal_ui

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import CRAWL_FAILED, ControlInput, Progress
    from duracrawl.model.states import CrawlState
    from duracrawl.temporal import stubs

Result = TypeVar("Result")


async def wind_down_if_cancelled(story: Coroutine[Any, Any, Result], on_cancel: Callable[[], None]) -> Result:
    """Turn a cancellation into a request to the story, and honour it once the story has left the database true."""
    task = asyncio.create_task(story)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        on_cancel()
        await task
        raise


async def signal_if_running(workflow_id: str, signal: str, *args: object) -> bool:
    """A workflow that is not running misses nothing: the database has the news, and its next run reads it there."""
    with contextlib.suppress(FailureError):
        await workflow.get_external_workflow_handle(workflow_id).signal(signal, args=args)
        return True
    return False


async def record_command(command: ControlInput) -> None:
    await workflow.execute_activity(stubs.control, command, summary=command.command.capitalize(), **policies.store())


async def record_fault(crawl_id: str, error: ActivityError) -> None:
    """An activity has given up, so the crawl stops until a person has seen why."""
    await record_command(ControlInput(crawl_id=crawl_id, command="fault", reason=describe_fault(error)))


def describe_fault(error: Exception) -> str:
    if isinstance(error, ActivityError) and isinstance(error.cause, FailureError):
        return f"{error.activity_type}: {error.cause.message}"
    return f"workflow: {type(error).__name__}: {error}"


def fail_if_failed(progress: Progress | None) -> None:
    """As the last step, so that a crawl or a site that has failed is not shown as completed."""
    if progress and progress.state == CrawlState.FAILED and workflow.patched(temporal_ui.TRUE_ENDINGS):
        raise ApplicationError(progress.note, progress, type=CRAWL_FAILED, non_retryable=True)


def history_is_full(limit: int) -> bool:
    info = workflow.info()
    return info.get_current_history_length() >= limit or info.is_continue_as_new_suggested()
