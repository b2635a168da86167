"""From a page's stored response to its document, with all that a hook, --click and --scroll bring into it."""

import asyncio
import inspect
import time
from dataclasses import dataclass

from playwright.async_api import BrowserContext

from duracrawl.model import pulse
from duracrawl.model.responses import MAX_BODY_BYTES, FetchError
from duracrawl.model.states import Cause
from duracrawl.plugins.hooks import Hook
from duracrawl.plugins.in_worker import WorkerHooks, failure_of
from duracrawl.render import scripts
from duracrawl.render.tab import LOOK_SECONDS, Tab
from duracrawl.store.batch_files import Manifest
from duracrawl.urls.normal_form import resolve_with_route

_LATE_SECONDS = 2  # How long a page that has brought nothing yet is given, since it may be waiting for a timer.
_TALLEST_PICTURE = 16_384  # Pixels.


@dataclass
class Rendered:
    html: str
    picture: bytes | None
    problem: str  # Why it may not have loaded to its end.


async def visit(
    tab: Tab, context: BrowserContext, manifest: Manifest, hooks: WorkerHooks, *, is_retry: bool
) -> Rendered:
    async with tab.opened(context, manifest.wait_for):
        if manifest.wait:
            await asyncio.sleep(manifest.wait)
            async with tab.one_step():
                await tab.wait_until_quiet()
        for hook in hooks.with_seam("act_on_page"):
            await _act(tab, hook)
        problem = await _load_more(tab, manifest, is_retry=is_retry) if manifest.scroll or manifest.click else ""
        async with tab.one_step():
            html = await tab.page.evaluate(scripts.DOCUMENT, MAX_BODY_BYTES + 1)
            picture = await _picture(tab) if manifest.screenshot else None
        if (shown := resolve_with_route(tab.page.url)) and shown != tab.url:
            tab.navigations.append(shown)
    if len(html) > MAX_BODY_BYTES:
        raise FetchError(Cause.TOO_LARGE, f"larger than {MAX_BODY_BYTES >> 20} MiB once rendered", transient=False)
    return Rendered(html, picture, problem)


async def _act(tab: Tab, hook: Hook) -> None:
    tab.page.set_default_timeout(tab.timeout * 500)  # So that its own error says what it waited for.
    async with tab.one_step():
        try:
            if not inspect.iscoroutinefunction(act := hook.seams["act_on_page"]):
                raise TypeError("act_on_page has to be `async def`")
            await act(tab.page)
        except (Exception, SystemExit) as error:
            raise failure_of(hook, error) from None
    async with tab.one_step():
        await tab.wait_until_quiet()
    pulse.beat()


async def _load_more(tab: Tab, manifest: Manifest, *, is_retry: bool) -> str:
    """Returns the problem, if it did not get to the end."""
    was_in_vain, failure, tab.own_refusal = True, "", ""
    for _ in range(manifest.max_loads):
        await asyncio.sleep(manifest.delay)
        async with tab.one_step():
            before, tab.own_failure = await tab.page.evaluate(scripts.AMOUNT), ""
            has_pressed = await tab.page.evaluate(scripts.CLICK, [manifest.click, was_in_vain])
            tab.has_clicked |= bool(has_pressed)
            is_at_the_end = await tab.page.evaluate(scripts.SCROLL) if manifest.scroll else True
            may_grow = has_pressed or manifest.scroll or not was_in_vain  # A button may be off while it loads.
            was_in_vain = not (may_grow and await _grows(tab, before))
        pulse.beat()
        failure = tab.own_failure or (failure if was_in_vain else "")
        tab.own_refusal = tab.own_refusal if was_in_vain else ""
        if tab.own_refusal and (manifest.has_login or not has_pressed):
            if manifest.has_login:  # The session may have ended.
                raise FetchError(Cause.LOGIN, f"it gets {tab.own_refusal} when it loads more", transient=False)
            if is_at_the_end:
                return f"it gets {tab.own_refusal} when it loads more"
        if was_in_vain and is_at_the_end and not has_pressed:
            if failure and not is_retry:
                raise FetchError(Cause.RENDERING, f"it could not load more without {failure}")
            return failure and f"it could not load more without {failure}"
    return f"it may have more after --max-loads {manifest.max_loads:,}"


async def _grows(tab: Tab, before: int) -> bool:
    """A line such as "Loading" is growth too, and the next round then finds what it stood for."""
    started = time.monotonic()
    await tab.wait_until_quiet()
    while True:
        has_grown = bool(await tab.page.evaluate(scripts.AMOUNT) > before)
        patience = tab.timeout * 0.8 if tab.is_requesting else 0 if has_grown else _LATE_SECONDS
        if time.monotonic() > started + patience:
            return has_grown
        await asyncio.sleep(LOOK_SECONDS)


async def _picture(tab: Tab) -> bytes:
    height = await tab.page.evaluate(scripts.PREPARE_PICTURE)
    await tab.wait_until_quiet()
    width = tab.page.viewport_size["width"] if tab.page.viewport_size else 1280
    await tab.page.evaluate("scrollTo({top: 0, behavior: 'instant'})")
    area = {"x": 0, "y": 0, "width": width, "height": min(max(height, 1), _TALLEST_PICTURE)}
    return await tab.page.screenshot(full_page=True, clip=area, animations="disabled", timeout=0)  # type: ignore[arg-type]
