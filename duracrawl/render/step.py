"""Rendering the pages of one batch that need it.

The browser is given the responses that the fetch stored. So it makes no navigation of its own, and the delay,
robots.txt and the scope have already governed every one.
"""

import asyncio
import contextlib
import dataclasses
import functools
import io
import time
from collections import deque

from playwright.async_api import BrowserContext, Error

from duracrawl.model import pulse
from duracrawl.model.cookies import merge_cookies
from duracrawl.model.identity import USER_AGENT
from duracrawl.model.messages import BatchOutput, RenderInput
from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause
from duracrawl.network.budget import ConnectionBudget
from duracrawl.network.sockets import Network
from duracrawl.network.window import Window
from duracrawl.plugins.in_worker import WorkerHooks
from duracrawl.render.chromium import ANSWER_SECONDS, Chromium
from duracrawl.render.keeping import Keeper
from duracrawl.render.login import log_in
from duracrawl.render.requests import PageRequests, ScriptCache
from duracrawl.render.session import Session
from duracrawl.render.tab import Tab
from duracrawl.render.visit import visit
from duracrawl.store.batch_files import (
    BATCH_BYTES,
    Failure,
    Manifest,
    Results,
    UrlResult,
    read_batch_file,
    write_batch_file,
)
from duracrawl.store.segment_reading import local_copy
from duracrawl.store.segments import SegmentStore, sibling_key
from duracrawl.store.warc import read_response, rendered_record, screenshot_record
from duracrawl.urls.normal_form import split

TABS = 4


class Renderer:
    """What a worker keeps between batches."""

    def __init__(self, segments: SegmentStore, budget: ConnectionBudget, network: Network | None = None) -> None:
        self.segments, self.budget, self.network = segments, budget, network
        self.chromium, self.cache, self.tabs = Chromium(), ScriptCache(), asyncio.Semaphore(2 * TABS)
        self.steps = 0  # Of all its tabs.

    def note_step(self) -> None:
        self.steps += 1


async def render_batch(request: RenderInput, renderer: Renderer) -> BatchOutput:
    """Appends the pages' documents to a copy of the batch's WARC file. The batch then goes through parse again."""
    with contextlib.closing(await asyncio.to_thread(_BatchRender, request, renderer)) as batch:
        return await batch.run()


class _BatchRender:
    def __init__(self, request: RenderInput, renderer: Renderer) -> None:
        """Reads segments, so call it off the event loop."""
        self._parsed, self._renderer, segments = request.parsed, renderer, renderer.segments
        assert request.parsed.results
        self._manifest = read_batch_file(segments, request.manifest, Manifest)
        self._results = read_batch_file(segments, request.parsed.results, Results)
        self._warc = (
            local_copy(segments, self._results.warc) if self._results.warc else io.BytesIO()
        )  # A login has none.
        self._hooks = WorkerHooks(self._manifest.hooks)
        self._retries = {entry.url_id for entry in self._manifest.entries if entry.is_retry}
        self._pages = [result for result in self._results.urls if result.needs_rendering]
        site_folder = request.manifest.rpartition("/")[0]
        self._session = Session(
            segments, site_folder, split(self._pages[0].url).host, is_new=bool(self._manifest.login)
        )
        self._requests = PageRequests(site_folder, self._manifest, renderer.cache, renderer.budget, renderer.network)
        self._cookies = merge_cookies(
            self._manifest.identity.secrets.cookies, self._results.fetched_cookies + self._results.cookies
        )
        # What pages request is no navigation, but it comes no faster than they would have.
        self._pace = Window(time.time() + self._manifest.delay, float("inf"), self._manifest.delay)
        self._done = self._bytes = 0
        self._keeper = Keeper(self._manifest.identity.secrets, self._append_answer)

    async def run(self) -> BatchOutput:
        started, cookies_before = time.monotonic(), self._session.cookies()
        # A tab may have to wait for those of all the worker's other batches.
        pulse.expect_beats(
            within=10 * (self._manifest.timeout + ANSWER_SECONDS) + self._manifest.delay,
            behind=lambda: self._renderer.steps,
        )
        pulse.beat(f"0 of {len(self._pages)} pages rendered")
        try:
            if not await self._survives(self._pages):
                # One at a time, so that if a page was to blame, it alone pays.
                for page in self._pages:
                    if not await self._survives([page]):
                        page.needs_rendering = False
                        page.failure = Failure(cause=Cause.RENDERING, reason="the browser died twice", transient=True)
        finally:
            self._requests.close()
        known = {*cookies_before, *self._cookies}
        changes = [cookie for cookie in self._session.cookies() if cookie not in known]
        results = dataclasses.replace(
            self._results,
            urls=[result for result in self._results.urls if not result.needs_rendering],
            cookies=self._results.cookies + changes,
            unknown_hooks=self._results.unknown_hooks + self._hooks.unknown,
            size=max(self._results.size, self._bytes),
        )
        key = await asyncio.to_thread(self._store, results)
        to_parse = sum(bool(page.rendered) and not page.failure for page in self._pages)
        seconds = time.monotonic() - started
        return BatchOutput(
            batch_id=self._parsed.batch_id, results=key, to_parse=to_parse, seconds=max(seconds, self._parsed.seconds)
        )

    def close(self) -> None:
        self._warc.close()

    async def _survives(self, pages: list[UrlResult]) -> bool:
        waiting, identity, self._done = deque(pages), self._manifest.identity, 0
        options = {"storage_state": self._session.storage, "user_agent": identity.user_agent or USER_AGENT}

        async def run_lane(context: BrowserContext) -> None:
            while waiting and self._bytes <= BATCH_BYTES:
                page = waiting.popleft()
                page.needs_rendering, page.failure = False, None
                if self._manifest.login:
                    await log_in(context, self._manifest, self._requests, page)
                else:
                    await self._render(page, context)

        has_survived = False
        try:
            async with self._renderer.chromium.context(
                len(pages), service_workers="block", accept_downloads=False, **options
            ) as context:
                async with asyncio.timeout(ANSWER_SECONDS):
                    await context.route("**/*", lambda route: route.abort())  # Of windows that a page opens.
                    await self._session.give(context, self._cookies)
                async with asyncio.TaskGroup() as lanes:
                    for _ in range(min(TABS, self._manifest.connections)):
                        lanes.create_task(run_lane(context))
                await asyncio.wait_for(self._session.keep(context, self._cookies), ANSWER_SECONDS)
                has_survived = True
        except* (Error, TimeoutError):
            pass
        return has_survived

    async def _render(self, page: UrlResult, context: BrowserContext) -> None:
        assert page.stored
        self._warc.seek(page.stored.offset)
        manifest, document = self._manifest, read_response(self._warc.read(page.stored.length))
        tab = Tab(
            page.url,
            document,
            self._requests,
            manifest.timeout,
            self._renderer.note_step,
            with_pictures=manifest.screenshot,
            keep=functools.partial(self._keeper.keep, page) if manifest.resources else None,
        )
        try:
            async with self._pace.next_request():
                pass
            async with self._renderer.tabs:
                rendered = await visit(tab, context, manifest, self._hooks, is_retry=page.url_id in self._retries)
        except FetchError as error:
            page.failure = Failure.of(error)
        else:
            # A page that only sends its visitor elsewhere has done its job by that.
            is_excused = tab.left_for and not (tab.trouble and tab.trouble.is_own)
            page.render_trouble, page.render_problem = None if is_excused else tab.trouble, rendered.problem
            page.navigations, page.left_for, page.has_clicked = tab.navigations, tab.left_for, tab.has_clicked
            page.asked += tab.asked
            page.rendered = self._append(await asyncio.to_thread(rendered_record, page.url, rendered.html))
            if rendered.picture:
                page.screenshot = self._append(await asyncio.to_thread(screenshot_record, page.url, rendered.picture))
            self._bytes += len(rendered.html) + len(rendered.picture or b"")
        self._done += 1
        pulse.beat(f"{self._done} of {len(self._pages)} pages rendered")

    def _append(self, record: bytes) -> tuple[int, int]:
        return self._warc.seek(0, io.SEEK_END), self._warc.write(record)

    def _append_answer(self, record: bytes) -> tuple[int, int]:
        self._bytes += len(record)
        return self._append(record)

    def _store(self, results: Results) -> str:
        assert self._parsed.results
        segments, replaces = self._renderer.segments, [*results.replaces, self._parsed.results]
        self._session.save()
        if results.warc:
            replaces.append(results.warc)
            results = dataclasses.replace(results, warc=sibling_key(results.warc, "warc.gz"))
            self._warc.seek(0)
            segments.write(results.warc, self._warc)  # type: ignore[arg-type]
        results = dataclasses.replace(results, replaces=replaces)
        return write_batch_file(segments, sibling_key(self._parsed.results, "rendered.json"), results)
