"""Fetching one batch into a WARC segment and a list of results."""

import asyncio
import contextlib
import dataclasses
import functools
import statistics
import time
from collections import Counter, deque

from duracrawl.fetch.hooks import changed, is_kept
from duracrawl.fetch.login import log_in
from duracrawl.fetch.not_now import says_not_now
from duracrawl.fetch.sizes import limit_for, too_large
from duracrawl.fetch.switches import without_switches
from duracrawl.fetch.unchanged import conditions, if_unchanged
from duracrawl.fetch.warc_writer import Archive
from duracrawl.hosts.robots import MAX_ROBOTS_REDIRECTS, decode_robots, robots_name
from duracrawl.model import pulse
from duracrawl.model.cookies import Cookie
from duracrawl.model.errors import WindowClosed
from duracrawl.model.messages import BatchOutput, HostRelease, LeasedBatch
from duracrawl.model.responses import LONGEST_HOST_PAUSE, MAX_BODY_BYTES, FetchError, Response, is_transient_status
from duracrawl.model.states import BESIDE_PAGES, STORED_KINDS, UrlKind
from duracrawl.model.wording import printable
from duracrawl.network.body import Limit
from duracrawl.network.budget import ConnectionBudget
from duracrawl.network.connection import Connection
from duracrawl.network.sockets import Network
from duracrawl.network.visitor import LoginVisitor, Visitor
from duracrawl.network.window import Window
from duracrawl.plugins.in_worker import WorkerHooks
from duracrawl.plugins.requests import Request, header_bytes, request_of
from duracrawl.store.batch_files import (
    BATCH_BYTES,
    EarlierPage,
    Failure,
    Manifest,
    ManifestEntry,
    Results,
    UrlResult,
    read_batch_file,
    write_batch_file,
)
from duracrawl.store.segments import SegmentStore, sibling_key
from duracrawl.urls.normal_form import resolve

STOP_GRACE_SECONDS = 2  # For requests under way when the fetch is told to stop.
_MOST_BYTES_ARRIVING = 4 * BATCH_BYTES  # In the temporary files of requests that are under way together.
_PATIENCE_MARGIN_SECONDS = 60


async def fetch_batch(
    batch: LeasedBatch,
    segments: SegmentStore,
    budget: ConnectionBudget,
    *,
    stop: asyncio.Event | None = None,
    network: Network | None = None,
) -> BatchOutput:
    """Once `stop` is set it starts no more requests, and soon returns what it has.

    URLs that it does not get to, because its window closed or the host faltered, have no result and lose nothing.
    """
    manifest = await asyncio.to_thread(read_batch_file, segments, batch.manifest, Manifest)
    hooks = await asyncio.to_thread(WorkerHooks, manifest.hooks) if manifest.hooks else WorkerHooks(())
    return await _BatchFetch(batch, manifest, hooks, segments, budget, network).run(stop or asyncio.Event())


def fetch_nothing(batch: LeasedBatch, segments: SegmentStore) -> BatchOutput:
    """Hands the URLs back. Fails while the segment store or a hook does, so that no page is fetched in vain."""
    WorkerHooks(read_batch_file(segments, batch.manifest, Manifest).hooks)
    nothing = write_batch_file(segments, sibling_key(batch.manifest, "fetched.json"), Results())
    release = HostRelease(batch_id=batch.id, last_request_at=time.time())
    return BatchOutput(batch_id=batch.id, results=nothing, release=release)


class _BatchFetch:
    def __init__(
        self,
        batch: LeasedBatch,
        manifest: Manifest,
        hooks: WorkerHooks,
        segments: SegmentStore,
        budget: ConnectionBudget,
        network: Network | None,
    ) -> None:
        self._batch, self._manifest, self._segments, self._budget = batch, manifest, segments, budget
        self._waiting = deque(manifest.entries)
        self._window = Window(manifest.window_start, manifest.window_end, manifest.delay)
        self._hooks = hooks
        self._visitor = (LoginVisitor if manifest.login else Visitor)(manifest.identity, network)
        self._robots_name = robots_name(manifest.identity.user_agent)
        has_hooks, secrets = bool(hooks.loaded or hooks.unknown), manifest.identity.secrets.telltales()
        self._archive = Archive(self._robots_name, secrets, has_hooks=has_hooks, with_resources=manifest.resources)
        self._results: list[UrlResult] = []
        self._arriving: dict[int, int] = {}  # The bytes so far of each request under way, the oldest first.
        self._bytes = self._failure_streak = 0
        self._slow_until = 0.0
        self._waits: list[float] = []
        self._refusals: list[int] = []

    async def run(self, stop: asyncio.Event) -> BatchOutput:
        started = max(time.time(), self._manifest.window_start)
        self._beat()
        pulse.wait_in_line()
        with contextlib.closing(self._archive):
            await self._run_lanes(stop)
            seconds, cookies = max(time.time() - started, 0), self._visitor.cookies.changes()
            results = await asyncio.to_thread(self._store, cookies)
        return BatchOutput(
            batch_id=self._batch.id,
            results=results,
            to_parse=sum(1 for result in self._results if result.stored and result.stored.needs_parsing),
            to_render=sum(result.needs_rendering for result in self._results),
            seconds=seconds,
            outcomes=dict(Counter(str(each.failure.cause) if each.failure else "ok" for each in self._results)),
            release=HostRelease(
                batch_id=self._batch.id,
                last_request_at=self._window.last_request_at,
                slow_until=self._slow_until,
                answers=len(self._waits),
                refusals=len(self._refusals),
                is_rate_limited=429 in self._refusals,
                median_wait=statistics.median(self._waits or [0]),
                late_by=started - self._manifest.window_start,
                cookies_in=results if cookies else None,
            ),
        )

    async def _run_lanes(self, stop: asyncio.Event) -> None:
        """A lane is one connection, which takes one waiting URL after another."""

        async def stop_when_told() -> None:
            await stop.wait()
            self._window.close()
            await asyncio.sleep(STOP_GRACE_SECONDS)
            for lane in lanes:
                lane.cancel()

        stopping = asyncio.create_task(stop_when_told())
        lanes = [asyncio.create_task(self._run_lane(is_extra=lane > 0)) for lane in range(self._manifest.connections)]
        try:
            await asyncio.wait(lanes)
        finally:
            for task in (stopping, *lanes):
                task.cancel()
        for outcome in await asyncio.gather(*lanes, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def _run_lane(self, *, is_extra: bool) -> None:
        if is_extra and self._budget.is_spent:
            return
        site_and_host = self._batch.manifest.rpartition("/")[0], self._manifest.identity.host_key
        async with self._budget.connection_for(site_and_host, self._visitor, self._manifest.timeout) as connection:
            one_url = (MAX_ROBOTS_REDIRECTS + 1) * self._manifest.timeout + self._manifest.delay
            pulse.leave_the_line(within=min(one_url, self._batch.seconds) + _PATIENCE_MARGIN_SECONDS)
            with contextlib.suppress(WindowClosed):
                while self._waiting and not (is_extra and self._budget.is_contested):
                    work = self._log_in if self._manifest.login else self._fetch
                    self._note(await work(self._waiting.popleft(), connection))

    async def _log_in(self, entry: ManifestEntry, connection: Connection) -> UrlResult:
        async def send(request: Request) -> Response:
            response = await self._send(request, connection, Limit(), result)
            self._visitor.learn(request.url, response)
            self._beat()
            return response

        result = UrlResult(url_id=entry.url_id, url=entry.url, started_at=time.time(), finished_at=0)
        await log_in(self._manifest, self._hooks, send, result)
        result.finished_at = time.time()
        return result

    async def _fetch(self, entry: ManifestEntry, connection: Connection) -> UrlResult:
        context = (entry.request or {}).get("context", {})
        result = UrlResult(url_id=entry.url_id, url=entry.url, started_at=0, finished_at=0, context=context)
        try:
            with contextlib.closing(await self._request(entry, connection, result)) as response:
                await self._read(entry, response, result)
        except FetchError as error:
            result.failure = Failure.of(error)
        finally:
            self._arriving.pop(entry.url_id, None)
        result.finished_at = time.time()
        result.started_at = result.started_at or result.finished_at
        result.has_chosen_links = entry.kind == UrlKind.ROBOTS and bool(self._hooks.with_seam("choose_links"))
        return result

    async def _read(self, entry: ManifestEntry, response: Response, result: UrlResult) -> None:
        result.status = response.status
        self._bytes += response.size + sum(len(name) + len(value) for name, value in response.headers)
        refusal = says_not_now(response, self._manifest.no_guard)
        self._note_load(entry, 503 if refusal and response.status != 429 else response.status, response.wait_seconds)
        result.content_type = printable(response.media_type if response.is_success else response.declared_type, 200)
        if entry.kind in BESIDE_PAGES and response.is_html and (not response.body or b"\0" in response.body[:512]):
            result.content_type = "application/octet-stream"  # A picture under the wrong type, which browsers show.
        if refusal or is_transient_status(response.status):
            result.retry_after = response.retry_after(time.time())
        if entry.kind == UrlKind.PAGE and self._hooks.loaded and response.status != 304:
            result.is_kept = await is_kept(entry, response, self._hooks, self._manifest.timeout)
        if result.is_kept:
            await self._keep(entry, response, result)
        elif refusal:  # For robots.txt too: it hides the rules, and does not say that there are none.
            result.failure = Failure.of(refusal)
        elif entry.kind == UrlKind.ROBOTS and not is_transient_status(response.status):
            # No robots.txt, for any lasting reason, means no rules (RFC 9309, 2.3.1.3).
            result.robots_text = decode_robots(response.body) if response.is_success else ""
        elif unchanged := await if_unchanged(entry.earlier, response):
            result.unchanged = unchanged
        elif response.location is not None:
            result.location = response.location
            if self._manifest.resources and entry.kind in STORED_KINDS:
                result.stored = await self._archive.add(entry, response, is_read=False)
        elif not response.is_success:
            result.failure = _status_failure(response)
        elif entry.kind not in (UrlKind.PROBE, UrlKind.CHECK):
            await self._keep(entry, response, result)

    async def _keep(self, entry: ManifestEntry, response: Response, result: UrlResult) -> None:
        result.failure = too_large(entry, response, self._manifest.max_size)
        result.stored = None if result.failure else await self._archive.add(entry, response)

    async def _request(self, entry: ManifestEntry, connection: Connection, result: UrlResult) -> Response:
        """Only robots.txt's redirects are followed here. A page's go through the frontier and all its rules."""
        is_robots = entry.kind == UrlKind.ROBOTS
        request, limit = request_of(entry.url, entry.request), limit_for(entry, self._manifest.max_size)
        if entry.kind == UrlKind.PAGE and self._hooks.loaded:
            request = await changed(request, self._hooks, self._manifest.timeout)
            limit = dataclasses.replace(limit, error_size=min(limit.size, MAX_BODY_BYTES))  # A hook may keep one.
        for _ in range(MAX_ROBOTS_REDIRECTS + 1):
            url, response = request.url, await self._send(request, connection, limit, result, entry.earlier)
            is_a_gate = entry.was_sent_here and response.location is not None
            may_switch = entry.is_seed or is_a_gate or "languages" in self._manifest.no_guard
            self._visitor.learn(url, response if may_switch else without_switches(url, response))
            if not is_robots or response.location is None or (target := resolve(response.location, url)) is None:
                break
            request.url = result.location = target
        return response

    async def _send(
        self,
        request: Request,
        connection: Connection,
        limit: Limit,
        result: UrlResult,
        earlier: EarlierPage | None = None,
    ) -> Response:
        headers = header_bytes(request.headers) | (conditions(earlier) if request.method == "GET" else {})
        on_bytes = functools.partial(self._note_arrival, result.url_id)
        async with self._window.next_request() as on_sent:
            result.started_at = result.started_at or time.time()
            return await connection.send(
                request.url, on_sent, limit, headers, on_bytes, method=request.method, body=request.body
            )

    def _note_arrival(self, url_id: int, size: int) -> None:
        """Too many large files at once: the later ones are broken off, and go back to the frontier."""
        self._arriving[url_id] = size
        if (
            size > _MOST_BYTES_ARRIVING // self._manifest.connections
            and sum(self._arriving.values()) > _MOST_BYTES_ARRIVING
            and url_id != next(iter(self._arriving))
        ):
            raise WindowClosed

    def _note_load(self, entry: ManifestEntry, status: int, wait_seconds: float) -> None:
        # One page that keeps answering 503 is broken, which says nothing of the load on its host.
        if status == 503 and (entry.is_retry or entry.kind not in STORED_KINDS):
            return
        self._waits.append(wait_seconds)
        if status in (429, 503):
            self._refusals.append(status)

    def _note(self, result: UrlResult) -> None:
        self._results.append(result)
        self._beat()
        self._failure_streak = self._failure_streak + 1 if result.failure and result.failure.transient else 0
        if result.retry_after:
            self._slow_until = max(self._slow_until, result.finished_at + min(result.retry_after, LONGEST_HOST_PAUSE))
        host_falters = (
            result.retry_after or result.status == 429 or self._failure_streak >= self._manifest.failure_streak_limit
        )
        if host_falters or self._bytes > BATCH_BYTES:
            self._window.close()

    def _beat(self) -> None:
        pulse.beat(f"{len(self._results)} of {len(self._manifest.entries)} URLs fetched")

    def _store(self, cookies: list[Cookie]) -> str:
        results = Results(
            urls=self._results,
            warc=self._archive.store(self._segments, sibling_key(self._batch.manifest, "warc.gz")),
            **self._manifest.choices,
            robots_token=self._robots_name,
            fetched_cookies=cookies,
            unknown_hooks=self._hooks.unknown,
            size=self._bytes,
            seed_is_public=self._visitor.guard.seed_is_public,
        )
        return write_batch_file(self._segments, sibling_key(self._batch.manifest, "fetched.json"), results)


def _status_failure(response: Response) -> Failure:
    cause = f"HTTP {response.status}"
    reason = printable(f"{cause} {response.status_text}".strip(), 100)
    return Failure(cause=cause, reason=reason, transient=is_transient_status(response.status))
