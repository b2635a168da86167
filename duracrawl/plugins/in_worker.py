"""Calling the functions of a hook that have to run where the requests are made."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from duracrawl.model.errors import InvalidInput, LoginFailed, ServiceUnavailable, WindowClosed
from duracrawl.model.responses import FetchError
from duracrawl.model.settings import is_hook_file
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.plugins.hooks import Hook, is_one_function, load_hook

Result = TypeVar("Result")


class WorkerHooks:
    """Loads them, so make it off the event loop. Raises `ServiceUnavailable` for one that is broken."""

    def __init__(self, names: Sequence[str]) -> None:
        self.loaded: list[Hook] = []
        # A hook that only parses need not be on this worker. The parser can tell whether it should have been.
        self.unknown: list[str] = []
        for name in names:
            try:
                if not is_hook_file(name) and not _is_known(name):
                    self.unknown.append(name)
                elif not is_one_function(name):
                    self.loaded.append(load_hook(name))
            except (Exception, SystemExit) as error:
                raise ServiceUnavailable(printable(f"The hook {name} cannot be loaded: {error}", 300)) from None

    def with_seam(self, seam: str) -> list[Hook]:
        return [hook for hook in self.loaded if seam in hook.seams]


async def call(hook: Hook, work: Callable[[], Result], seconds: float) -> Result:
    """Raises `FetchError`. In a thread of its own, since one that hangs must take no other work's."""
    outcome = concurrent.futures.Future[Any]()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except LoginFailed as error:
            outcome.set_exception(FetchError(Cause.LOGIN, str(error) or "the login was refused", transient=False))
        except (FetchError, WindowClosed) as error:
            outcome.set_exception(error)
        except BaseException as error:
            outcome.set_exception(failure_of(hook, error))

    threading.Thread(target=run, daemon=True).start()
    try:
        result: Result = await asyncio.wait_for(asyncio.wrap_future(outcome), seconds)
    except TimeoutError:
        raise FetchError(Cause.HOOK, f"the hook {hook.name} took more than {seconds:g} s", transient=False) from None
    return result


def failure_of(hook: Hook, error: BaseException) -> FetchError:
    cause, reason, is_transient = hook.blame(error)
    return FetchError(cause, reason, transient=is_transient)


def _is_known(name: str) -> bool:
    try:
        is_one_function(name)
    except InvalidInput:
        return False
    return True
