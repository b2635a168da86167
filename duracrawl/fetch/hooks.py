"""Letting hooks change a page's request, and judge its response."""

from functools import partial
from typing import get_args

from duracrawl.model.responses import FetchError, Response
from duracrawl.model.states import Cause
from duracrawl.plugins.hooks import Hook
from duracrawl.plugins.in_worker import WorkerHooks, call
from duracrawl.plugins.pages import unparsed_page
from duracrawl.plugins.requests import Request, checked
from duracrawl.plugins.seams import Verdict
from duracrawl.store.batch_files import ManifestEntry
from duracrawl.urls.normal_form import resolve

_FAILURES = {
    "retry": (Cause.REJECTED, "asked for it again"),
    "fail": (Cause.REJECTED, "rejected it"),
    "skip": (Cause.SKIPPED_BY_HOOK, "skipped it"),
    "logged out": (Cause.LOGIN, "says that it is logged out"),
}


async def changed(request: Request, hooks: WorkerHooks, seconds: float) -> Request:
    for hook in hooks.with_seam("change_request"):
        request = await call(hook, partial(_change, hook, request), seconds)
    return request


async def is_kept(entry: ManifestEntry, response: Response, hooks: WorkerHooks, seconds: float) -> bool:
    """Whether a hook takes it for a page, whatever else it looks like. Any other verdict raises `FetchError`."""
    for hook in hooks.with_seam("judge_response"):
        if (verdict := await call(hook, partial(_judge, hook, entry, response), seconds)) == "keep":
            return True
        if verdict:
            cause, deed = _FAILURES[verdict]
            raise FetchError(cause, f"the hook {hook.name.rpartition('/')[2]} {deed}", transient=verdict == "retry")
    return False


def _change(hook: Hook, request: Request) -> Request:
    before = request.url
    request = checked(hook.seams["change_request"](request) or request)
    # The scope and robots.txt have judged that path, and the lease is for that host.
    if (url := resolve(request.url, before)) is None or url.partition("?")[0] != before.partition("?")[0]:
        raise ValueError("of the URL, only the query can be changed; use choose_links for another")
    request.url = url
    return request


def _judge(hook: Hook, entry: ManifestEntry, response: Response) -> Verdict | None:
    page = unparsed_page(entry.url, response, (entry.request or {}).get("context"))
    verdict: Verdict | None = hook.seams["judge_response"](page)
    if verdict not in (None, *get_args(Verdict)):
        raise ValueError(f"it returned {verdict!r:.40}, not None or one of {', '.join(get_args(Verdict))}")
    return verdict
