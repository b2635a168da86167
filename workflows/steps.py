"""Steps that several workflows take."""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.exceptions import FailureError

from workflows import policies

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import ControlInput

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
    await workflow.execute_activity("control", command, summary=command.command.capitalize(), **policies.store())


def history_is_full(limit: int) -> bool:
    info = workflow.info()
    return info.get_current_history_length() >= limit or info.is_continue_as_new_suggested()
