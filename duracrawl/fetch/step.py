"""Fetching one batch into a WARC segment and a list of results."""

import asyncio
import contextlib
import dataclasses
import hashlib
import statistics
import tempfile
import time
from collections import deque

from duracrawl.hosts.robots import MAX_ROBOTS_BYTES, MAX_ROBOTS_REDIRECTS, decode_robots, page_directives, robots_name
from duracrawl.model.messages import BatchOutput, HostRelease, LeasedBatch
from duracrawl.model.parsing import MAX_SITEMAP_BYTES
from duracrawl.model.responses import MAX_BODY_BYTES, FetchError, Response, is_transient_status, may_be_document
from duracrawl.model.states import Cause, UrlKind
from duracrawl.model.wording import printable
from duracrawl.network.budget import ConnectionBudget
from duracrawl.network.connection import Connection
from duracrawl.network.sockets import Network
from duracrawl.network.visitor import Visitor
from duracrawl.network.window import Window, WindowClosed
from duracrawl.store.batch_files import (
    EarlierPage,
    Failure,
    Manifest,
    ManifestEntry,
    ParseChoices,
    Results,
    StoredResponse,
    UrlResult,
    write_batch_file,
)
from duracrawl.store.segments import SegmentStore, sibling_key
from duracrawl.store.warc import response_record
from duracrawl.urls.normal_form import resolve

STOP_GRACE_SECONDS = 2  # For requests under way when the fetch is told to stop.
_MAX_BATCH_BYTES = 64 * 1024 * 1024
_PARSED_HEADERS = (b"content-type", b"content-language", b"refresh", b"x-robots-tag")
_SPOOL_BYTES = 1024 * 1024
_INLINE_RECORD_BYTES = 256 * 1024


class BatchFetch:
    """URLs that it does not get to, because its window closed or the host faltered, have no result and lose nothing."""

    def __init__(
        self,
        batch: LeasedBatch,
        manifest: Manifest,
        segments: SegmentStore,
        budget: ConnectionBudget,
        network: Network | None = None,
    ) -> None:
        self._batch, self._manifest, self._segments, self._budget = batch, manifest, segments, budget
        self._waiting = deque(manifest.entries)
        self._window = Window(manifest.window_start, manifest.window_end, manifest.delay)
        self._warc = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 (`run` closes it)
        self._lanes: list[asyncio.Task[None]] = []
        self.results: list[UrlResult] = []
        self._body_bytes = self._failure_streak = 0
        self._slow_until = 0.0
        self._visitor = Visitor(manifest.identity, network)
        self._robots_name = robots_name(manifest.identity.user_agent)
        self._waits: list[float] = []
        self._refusals: list[int] = []

    @property
    def progress(self) -> str:
        return f"{len(self.results)} of {len(self._manifest.entries)} URLs fetched"

    def stop(self) -> None:
        """Start no more requests. `run` soon returns what it has."""
        self._window.close()
        for lane in self._lanes:
            asyncio.get_running_loop().call_later(STOP_GRACE_SECONDS, lane.cancel)

    async def run(self) -> BatchOutput:
        started = max(time.time(), self._manifest.window_start)
        lanes = self._lanes = [
            asyncio.create_task(self._run_lane(is_extra=lane > 0)) for lane in range(self._manifest.connections)
        ]
        with self._warc:
            try:
                await asyncio.wait(lanes)
            finally:
                for lane in lanes:
                    lane.cancel()
            for outcome in await asyncio.gather(*lanes, return_exceptions=True):
                if isinstance(outcome, Exception):
                    raise outcome
            seconds = max(time.time() - started, 0)
            results = await asyncio.to_thread(self._store)
        return BatchOutput(
            batch_id=self._batch.id,
            results=results,
            to_parse=sum(1 for result in self.results if result.stored and result.stored.needs_parsing),
            seconds=seconds,
            release=HostRelease(
                batch_id=self._batch.id,
                last_request_at=self._window.last_request_at,
                slow_until=self._slow_until,
                answers=len(self._waits),
                refusals=len(self._refusals),
                is_rate_limited=429 in self._refusals,
                median_wait=statistics.median(self._waits or [0]),
                late_by=started - self._manifest.window_start,
            ),
        )

    async def _run_lane(self, *, is_extra: bool) -> None:
        if is_extra and self._budget.is_spent:
            return
        async with self._budget.connection():
            connection = Connection(self._visitor, self._manifest.timeout)
            try:
                with contextlib.suppress(WindowClosed):
                    while self._waiting and not (is_extra and self._budget.is_contested):
                        self._note(await self._fetch(self._waiting.popleft(), connection))
            finally:
                await connection.close()

    async def _fetch(self, entry: ManifestEntry, connection: Connection) -> UrlResult:
        result = UrlResult(url_id=entry.url_id, url=entry.url, started_at=0, finished_at=0)
        try:
            response = await self._request(entry, connection, result)
            result.status = response.status
            self._note_load(entry, response)
            result.content_type = printable(response.media_type if response.is_success else response.declared_type, 200)
            if entry.kind == UrlKind.ROBOTS and not is_transient_status(response.status):
                # No robots.txt, for any lasting reason, means no rules (RFC 9309, 2.3.1.3).
                result.robots_text = decode_robots(response.body) if response.is_success else ""
            elif unchanged := _if_unchanged(entry.earlier, response):
                result.unchanged = unchanged
            elif response.location is not None:
                result.location = response.location
            elif not response.is_success:
                result.failure = _status_failure(response)
                result.retry_after = response.retry_after(time.time()) if result.failure.transient else 0
            elif entry.kind != UrlKind.PROBE:
                result.stored = await self._archive(entry, response)
        except FetchError as error:
            result.failure = Failure.of(error)
        result.finished_at = time.time()
        return result

    async def _request(self, entry: ManifestEntry, connection: Connection, result: UrlResult) -> Response:
        """Only robots.txt's redirects are followed here. A page's go through the frontier and all its rules."""
        is_robots = entry.kind == UrlKind.ROBOTS
        url = entry.url
        limit = MAX_ROBOTS_BYTES if is_robots else MAX_SITEMAP_BYTES if entry.may_be_sitemap else MAX_BODY_BYTES
        for _ in range(MAX_ROBOTS_REDIRECTS + 1):
            async with self._window.next_request() as on_sent:
                result.started_at = result.started_at or time.time()
                response = await connection.get(url, on_sent, limit, _conditions(entry.earlier))
            if not is_robots or response.location is None or (target := resolve(response.location, url)) is None:
                break
            url = target
        return response

    async def _archive(self, entry: ManifestEntry, response: Response) -> StoredResponse:
        url, is_page = entry.url, entry.kind == UrlKind.PAGE
        if is_page and response.is_html and (response.truncated or len(response.body) > MAX_BODY_BYTES):
            raise FetchError(Cause.TOO_LARGE, f"larger than {MAX_BODY_BYTES >> 20} MiB", transient=False)
        if response.truncated:
            if not is_page:
                raise FetchError(Cause.TOO_LARGE, f"larger than {MAX_SITEMAP_BYTES >> 20} MiB", transient=False)
            response.body = b""
        if len(response.body) <= _INLINE_RECORD_BYTES:
            record = response_record(url, response)
        else:
            record = await asyncio.to_thread(response_record, url, response)
        offset = self._warc.tell()
        self._warc.write(record)
        self._body_bytes += len(response.body)
        return StoredResponse(
            offset=offset,
            length=len(record),
            is_html=is_page and response.is_html,
            is_document=is_page and may_be_document(response.media_type) and not response.truncated,
            may_be_sitemap=entry.may_be_sitemap,
            directives=sorted(page_directives(response.header_lines(b"x-robots-tag"), self._robots_name)),
            canonical=response.canonical and resolve(response.canonical, url),
            body_hash=None if response.truncated else hashlib.sha256(response.body).hexdigest(),
            signature=_signature(response),
            etag=response.header(b"etag"),
            last_modified=response.header(b"last-modified"),
        )

    def _note_load(self, entry: ManifestEntry, response: Response) -> None:
        # One page that keeps answering 503 is broken, which says nothing of the load on its host.
        if response.status == 503 and (entry.is_retry or entry.kind != UrlKind.PAGE):
            return
        self._waits.append(response.wait_seconds)
        if response.status in (429, 503):
            self._refusals.append(response.status)

    def _note(self, result: UrlResult) -> None:
        self.results.append(result)
        self._failure_streak = self._failure_streak + 1 if result.failure and result.failure.transient else 0
        if result.retry_after:
            self._slow_until = max(self._slow_until, result.finished_at + result.retry_after)
        host_falters = (
            result.retry_after or result.status == 429 or self._failure_streak >= self._manifest.failure_streak_limit
        )
        if host_falters or self._body_bytes > _MAX_BATCH_BYTES:
            self._window.close()

    def _store(self) -> str:
        warc = None
        if self._warc.tell():
            self._warc.seek(0)
            self._segments.write(warc := sibling_key(self._batch.manifest, "warc.gz"), self._warc)
        results = Results(
            urls=self.results,
            warc=warc,
            **{choice.name: getattr(self._manifest, choice.name) for choice in dataclasses.fields(ParseChoices)},
            robots_token=self._robots_name,
            cookies=self._visitor.cookies.changes(),
            seed_is_public=self._visitor.guard.seed_is_public,
        )
        return write_batch_file(self._segments, sibling_key(self._batch.manifest, "fetched.json"), results)


def _conditions(earlier: EarlierPage | None) -> dict[bytes, bytes]:
    values = {b"if-none-match": earlier.etag, b"if-modified-since": earlier.last_modified} if earlier else {}
    return {name: value.encode("latin-1", "replace") for name, value in values.items() if value and value.isprintable()}


def _if_unchanged(earlier: EarlierPage | None, response: Response) -> EarlierPage | None:
    etag, last_modified = response.header(b"etag"), response.header(b"last-modified")
    if earlier and response.status == 304 and _conditions(earlier):
        return dataclasses.replace(earlier, etag=etag or earlier.etag)
    if earlier and response.is_success and earlier.signature and earlier.signature == _signature(response):
        return dataclasses.replace(earlier, etag=etag, last_modified=last_modified)
    return None


def _signature(response: Response) -> str | None:
    if response.truncated:
        return None
    facts = [response.status, response.canonical, *map(response.header_lines, _PARSED_HEADERS)]
    return hashlib.sha256(repr(facts).encode() + response.body).hexdigest()[:32]


def _status_failure(response: Response) -> Failure:
    cause = f"HTTP {response.status}"
    reason = printable(f"{cause} {response.status_text}".strip(), 100)
    return Failure(cause=cause, reason=reason, transient=is_transient_status(response.status))
