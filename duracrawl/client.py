"""The public Python API. A change is written to the database first; then the crawl's workflow is woken to read it."""

import asyncio
import contextlib
import hashlib
import logging
import os
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import IO, Any, TypeVar, Unpack, cast

from sqlmodel import Session, col, select

from duracrawl.backends import open_database, open_queue, open_segments
from duracrawl.config import Config
from duracrawl.errors import CrawlNotFound, InvalidInput, ServiceUnavailable, StorageError
from duracrawl.exports.choices import ExportChoices, ExportFormat, choose_format
from duracrawl.exports.export import Export
from duracrawl.fleet.workers import Roster
from duracrawl.frontier import cleaning, control, creation, events, lifecycle, reparsing
from duracrawl.frontier.ledger import Ledger
from duracrawl.inputs.access import Access, capture
from duracrawl.inputs.labels import Labels, parse_labels
from duracrawl.inputs.start_times import parse_start_time
from duracrawl.reports import sites
from duracrawl.reports.diff import Change, compare, text_diff
from duracrawl.reports.explanation import Explanation, explain, url_in
from duracrawl.reports.records import Listing, Record, read_records
from duracrawl.reports.selection import Selection
from duracrawl.reports.speeds import Speed, read_speeds
from duracrawl.reports.status import CrawlStatus, SiteStatus, read_status
from duracrawl.services import Services
from duracrawl.settings import CrawlSettings, compile_pattern, parse_statuses, parse_whole_number
from duracrawl.states import ACTIVE_CRAWL_STATES, CrawlState, SiteState, UrlState
from duracrawl.store.database import RESTART_SECONDS
from duracrawl.store.installation import check_pairing
from duracrawl.store.locking import lock_crawl
from duracrawl.store.rows import fingerprint, get_crawl, in_chunks
from duracrawl.store.tables import Crawl, Site, Url
from duracrawl.store.tally import count
from duracrawl.watching import deliveries
from duracrawl.watching.feed import Event, EventFeed
from duracrawl.watching.schedules import Schedules
from duracrawl.watching.webhooks import Webhook, stored
from duracrawl.wording import printable

Result = TypeVar("Result")

RETRIES_WORTH_WAITING_FOR = timedelta(seconds=30)
_STOP_SECONDS = 15
_RESTART_AFTER_SECONDS = 2


class Client:
    """Starts, controls and reads crawls. Wherever `crawl_id` may be None, that means the latest crawl.

    `home` defaults to DURACRAWL_HOME. `on_message` gets remarks meant for a person, such as what is being downloaded;
    they are logged otherwise. Methods that only read never start the embedded stack.
    """

    def __init__(
        self, home: str | os.PathLike[str] | None = None, *, on_message: Callable[[str], None] | None = None
    ) -> None:
        self._config = Config.from_environment(home)
        if not (self._config.database_url or os.access(self._config.database_path, os.R_OK)):
            self._config.make_home()
        self._database = open_database(self._config)
        self._services = Services(self._config, self._database, on_message or logging.getLogger("duracrawl").info)
        self._feed = EventFeed(self._database)
        self.schedules = Schedules(self._database, self._services)

    async def start(
        self,
        seeds: str | Sequence[str],
        settings: CrawlSettings | None = None,
        *,
        crawl_id: str | None = None,
        access: Access | None = None,
        since: str | None = None,
        labels: Labels = None,
        start_at: datetime | str | None = None,
        webhook: Webhook | None = None,
        idempotency_key: str | None = None,
    ) -> CrawlStatus:
        """Returns once the crawl is under way. It goes on when this program ends.

        `since` is the id of a crawl to build on, or "last". A repeat with the same `idempotency_key` gives the crawl
        that the first call made.
        """
        urls = await asyncio.to_thread(creation.parse_seeds, _as_list(seeds))
        key = hashlib.sha256(idempotency_key.encode(errors="replace")).hexdigest() if idempotency_key else ""
        is_repeat = bool(key and await self._database.reading(creation.find_by_token, key))
        details: dict[str, Any] = {
            "secrets": capture(access or Access()),
            "labels": parse_labels(labels),
            "start_at": None if start_at is None or is_repeat else parse_start_time(start_at),
            "webhook": stored(webhook),
        }
        if crawl_id is not None and not key:
            await self._database.reading(creation.check_id, crawl_id)
        chosen = settings or CrawlSettings()
        await self._services.check_can_run(chosen)
        workflows = await self._services.workflows()

        def create() -> str:
            with self._database.write() as session:
                return creation.create(session, urls, chosen, crawl_id=crawl_id, since=since, token=key, **details).id

        created = await asyncio.to_thread(create)
        await workflows.wake(created)
        await self._services.warn_of_missing_workers(needs_browser=chosen.render != "never")
        return await self.status(created)

    async def resume(self, crawl_id: str | None = None) -> CrawlStatus:
        """Go on with a crawl that is paused, interrupted or cancelled, or whose site was given up as down."""
        crawl, _ = await self._change(crawl_id, control.resume)
        return await self._run(crawl)

    async def retry(self, crawl_id: str | None = None, *, match: str | None = None, status: Sequence[int] = ()) -> int:
        """Requeue the dead letters, or those that have `match` in their URL and a listed status. Returns how many."""
        pattern = None if match is None else compile_pattern(match, "--match")
        statuses = parse_statuses(status, "--status")
        crawl, requeued = await self._change(crawl_id, lambda ledger: control.retry(ledger, pattern, statuses))
        await self._run(crawl)
        return requeued

    async def update(
        self, crawl_id: str | None = None, *, seeds: str | Sequence[str] = (), **settings: Any
    ) -> CrawlStatus:
        """Add seeds, or change settings by their names in `CrawlSettings`. A finished crawl that gains work goes on."""
        crawl, _ = await self._change(crawl_id, lambda ledger: control.update(ledger, settings, _as_list(seeds)))
        return await self._run(crawl)

    async def reparse(self, crawl_id: str | None = None, **settings: Any) -> CrawlStatus:
        """Parse an ended crawl's stored responses again, with new values of `extract`, `field` or `hook`.

        Returns once that is under way; `wait` waits for its end.
        """
        before = await self.status(crawl_id)
        await self._services.check_can_run(before.settings.changed({**settings, "render": None, "wait_for": None}))
        await self._change(before.id, lambda ledger: reparsing.begin(ledger, settings))
        await (await self._services.workflows()).reparse(before.id)
        await self._services.warn_of_missing_workers()
        return await self.status(before.id)

    async def pause(self, crawl_id: str | None = None) -> CrawlStatus:
        """Returns once requests have stopped and what they fetched is stored, or after 15 s."""
        crawl, _ = await self._change(crawl_id, control.pause)
        return await self._halt(crawl, lambda now: not count(now.tally, UrlState.IN_PROGRESS))

    async def cancel(self, crawl_id: str) -> CrawlStatus:
        """End the crawl. Its pages stay, and `resume` can still take it up."""
        crawl, _ = await self._change(_required(crawl_id), control.cancel)
        return await self._halt(crawl, lambda now: now.closed)

    async def delete(self, crawl_id: str) -> None:
        """Cancel the crawl, and remove its rows and files."""
        segments, queue = open_segments(self._config), open_queue(self._config, self._database)
        if self._config.has_outside_storage:  # Or the files would stay behind, or another database's would go.
            await asyncio.to_thread(check_pairing, self._database, segments)
        if not (await self._database.reading(get_crawl, _required(crawl_id))).is_being_deleted:
            await self.cancel(crawl_id)
            # Its own clean-up may not have got to them yet.
            for delivery_id in await asyncio.to_thread(deliveries.prepare, self._database, crawl_id):
                await (await self._services.workflows()).send_webhook(delivery_id)
        await asyncio.to_thread(cleaning.erase, self._database, segments, queue, crawl_id)
        with contextlib.suppress(ServiceUnavailable):
            if workflows := await self._services.workflows_if_up():
                await workflows.dismiss_dead_letters(crawl_id)

    async def status(self, crawl_id: str | None = None) -> CrawlStatus:
        status = await self._database.reading(lambda session: self._status_of(session, get_crawl(session, crawl_id)))
        return await self._services.complete(status)

    async def crawls(
        self, *, labels: Labels = None, schedule: str | None = None, limit: int | None = None, offset: int = 0
    ) -> list[CrawlStatus]:
        """Newest first; only those that have all of `labels`, and that `schedule` started."""
        wanted = parse_labels(labels).items()
        query = select(Crawl.id, Crawl.labels).where(*([Crawl.schedule == printable(schedule)] if schedule else []))

        def read(session: Session) -> list[CrawlStatus]:
            rows = session.exec(query.order_by(col(Crawl.created_at).desc())).all()
            ids = [crawl_id for crawl_id, its_labels in rows if wanted <= its_labels.items()][offset:][:limit]
            return [self._status_of(session, get_crawl(session, crawl_id)) for crawl_id in ids]

        return list(await asyncio.gather(*map(self._services.complete, await self._database.reading(read))))

    async def site(self, crawl_id: str | None, site: str) -> SiteStatus:
        """`site` is a host, with its port if it has one, or any URL on it."""

        def read(session: Session) -> SiteStatus:
            crawl = get_crawl(session, crawl_id)
            return sites.read_sites(session, crawl, [sites.find_site(session, crawl, site).id])[0]

        return await self._database.reading(read)

    async def sites(
        self, crawl_id: str | None = None, *, state: SiteState | str | None = None
    ) -> AsyncIterator[SiteStatus]:
        """All of the crawl's sites, in the order of their seeds."""
        crawl = await self._database.reading(get_crawl, crawl_id)
        for ids in in_chunks(await self._database.reading(sites.site_ids, crawl, state)):
            for site in await self._database.reading(sites.read_sites, crawl, ids):
                yield site

    async def workers(self, *, holds: bool = True) -> Roster:
        """Who is on duty. It never starts the embedded stack."""
        return await self._services.roster(holds=holds)

    async def follow(self, crawl_id: str | None = None, *, until_done: bool = True) -> AsyncIterator[CrawlStatus]:
        """The status, several times a second, until the crawl ends, is paused or is interrupted.

        Without `until_done`, also until only retries more than 30 s away are left. A stack that is killed meanwhile
        is started again, and a database that is restarting is waited for.
        """
        started, answered_at = time.monotonic(), None
        while True:
            try:
                status = await self.status(crawl_id)
            except StorageError:
                if answered_at is None or time.monotonic() > answered_at + RESTART_SECONDS:
                    raise
                await asyncio.sleep(1)
                continue
            crawl_id, answered_at = status.id, time.monotonic()
            if status.state == CrawlState.INTERRUPTED and self._services.stack.was_killed():
                await asyncio.sleep(_RESTART_AFTER_SECONDS)  # Whoever killed it may be about to end us too.
                if self._services.stack.was_killed():
                    await (await self._services.workflows(crawl_id)).wake(crawl_id)
                continue
            yield status
            is_reparsing = status.reparse and status.reparse["left"] and self._services.is_up
            is_active = status.state in ACTIVE_CRAWL_STATES or is_reparsing
            if not is_active or (not until_done and _only_far_retries_are_left(status)):
                return
            await asyncio.sleep(0.05 if time.monotonic() < started + 3 else 0.25)

    async def wait(self, crawl_id: str | None = None, *, until_done: bool = True) -> CrawlStatus:
        """The last status that `follow` gives."""
        async for status in self.follow(crawl_id, until_done=until_done):
            last = status
        return last

    def pages(
        self, crawl_id: str | None = None, *, all_urls: bool = False, site: str | None = None
    ) -> AsyncIterator[Record]:
        """The stored pages in the order of discovery, in constant memory. `all_urls` adds every other URL."""
        return self._records(crawl_id, None if all_urls else UrlState.COMPLETED, site)

    def failed(self, crawl_id: str | None = None, *, site: str | None = None) -> AsyncIterator[Record]:
        """The dead letters."""
        return self._records(crawl_id, UrlState.FAILED, site)

    async def listing(
        self,
        crawl_id: str | None = None,
        *,
        state: UrlState | None = UrlState.COMPLETED,
        after: int = 0,
        limit: int = 100,
    ) -> Listing:
        """One stretch of the URLs in a state, or of all of them, in the order of discovery."""
        crawl, conditions = await self._database.reading(get_crawl, crawl_id), [Url.state == state] if state else []
        limit = parse_whole_number(limit, "limit", 1, 1000)
        rows = await self._database.reading(
            partial(read_records, limit=limit + 1), crawl.id, Url.id > after, *conditions
        )
        return Listing([record for _, record in rows[:limit]], rows[limit - 1][0] if rows[limit:] else None)

    async def page(self, crawl_id: str | None, url: str) -> Record | None:
        """The record of one URL, in whatever state. `url` may also be a path on the first seed's host."""
        crawl = await self._database.reading(get_crawl, crawl_id)
        rows = await self._database.reading(read_records, crawl.id, Url.fingerprint == fingerprint(url_in(crawl, url)))
        return rows[0][1] if rows else None

    async def events(self, crawl_id: str | None = None, *, after: int = 0) -> AsyncIterator[Event]:
        """The crawl's events from number `after` + 1 on, until it has ended. A client's listeners share its reads."""
        async for group in self.event_groups(crawl_id, after=after):
            for event in group:
                yield event

    def event_groups(self, crawl_id: str | None = None, *, after: int = 0) -> AsyncIterator[list[Event]]:
        """The same, as they were committed together, with an empty list whenever there is no news."""
        return self._feed.listen(crawl_id, after)

    async def speeds(self, crawl_id: str | None = None) -> list[Speed]:
        """Its pages per second, in up to about fifty spans from its start."""
        return await self._database.reading(lambda session: read_speeds(session, get_crawl(session, crawl_id)))

    async def diff(self, old: str | None, new: str | None, *, unchecked: bool = False) -> AsyncIterator[Change]:
        """An `old` of None is the crawl that `new` built on. `unchecked` adds the pages that could not be compared."""
        async for changes in _off_the_loop(compare(self._database, old, new)):
            for change in changes:
                if unchecked or change.change != "unchecked":
                    yield change

    async def text_diff(self, old: str | None, new: str | None, url: str) -> str:
        """A unified diff of one page's main text; empty if that is the same."""
        return await self._database.reading(text_diff, old, new, url)

    async def explain(self, crawl_id: str | None, url: str) -> Explanation:
        """`url` may also be a path on the first seed's host."""
        return await self._database.reading(lambda session: explain(session, get_crawl(session, crawl_id), url))

    async def export(
        self,
        crawl_id: str | None,
        output: str | os.PathLike[str] | IO[Any],
        *,
        format: ExportFormat | None = None,
        **choices: Unpack[ExportChoices],
    ) -> int:
        """Write to a path, whose extension sets the format, or to an open file. Returns the number of records."""
        path = output if isinstance(output, str | os.PathLike) else None
        export = await self._export(crawl_id, choose_format(format, path), **choices)
        async for _ in _off_the_loop(export.write(output)):
            pass
        return export.records

    async def export_bytes(
        self, crawl_id: str | None, *, format: ExportFormat = "jsonl", **choices: Unpack[ExportChoices]
    ) -> AsyncIterator[bytes]:
        """The file that `export` would write, part by part."""
        export = await self._export(crawl_id, choose_format(format, None), **choices)
        async for part in _off_the_loop(export.parts()):
            yield part

    async def up(self) -> str:
        """Start the embedded stack to stay until `down`. Returns the Web UI's address when all is ready."""
        return await self.ui()

    async def ui(self, crawl_id: str | None = None) -> str:
        """Like `up`, but the address is that of the crawl's workflow if one is named."""
        if crawl_id is not None:
            await self._database.reading(get_crawl, crawl_id)
        await self._services.start_stack(stay=True)
        if (url := self._services.ui_url(crawl_id)) is None:
            raise ServiceUnavailable("The embedded stack was stopped while it was starting.")
        return url

    async def down(self) -> bool:
        """Stop the embedded stack, and say whether it was running. Unfinished crawls go on when it next starts."""
        return await asyncio.to_thread(self._services.stack.stop)

    def _status_of(self, session: Session, crawl: Crawl) -> CrawlStatus:
        return read_status(session, crawl, is_clock_running=self._services.is_up)

    async def _change(self, crawl_id: str | None, change: Callable[[Ledger], Result]) -> tuple[Crawl, Result]:
        def run() -> tuple[Crawl, Result]:
            with self._database.write() as session:
                crawl = get_crawl(session, crawl_id)
                if not lock_crawl(session, crawl.id) or crawl.is_being_deleted:
                    raise CrawlNotFound(f"Crawl {crawl.id} is being deleted; `crawl delete {crawl.id}` finishes that.")
                if not self._services.is_up:
                    crawl.clock_at = None
                result = change(Ledger(session, crawl))
                events.publish(session, crawl)
                return crawl, result

        return await asyncio.to_thread(run)

    async def _run(self, crawl: Crawl) -> CrawlStatus:
        if crawl.state in ACTIVE_CRAWL_STATES:
            await (await self._services.workflows(crawl.id)).wake(crawl.id)
            await self._services.warn_of_missing_workers()
        return await self.status(crawl.id)

    async def _halt(self, crawl: Crawl, has_stopped: Callable[[Crawl], bool]) -> CrawlStatus:
        if crawl.state in (CrawlState.PAUSED, CrawlState.CANCELLED):
            if not self._services.is_up:
                await self._change(crawl.id, lifecycle.free_all_batches)
            # Without the signal, a site still finds the news in the database at its next checkpoint.
            with contextlib.suppress(ServiceUnavailable, TimeoutError):
                async with asyncio.timeout(_STOP_SECONDS):
                    if workflows := await self._services.workflows_if_up():
                        await workflows.wake(crawl.id)
                        while not has_stopped(await self._database.reading(get_crawl, crawl.id)):
                            await asyncio.sleep(0.05)
        return await self.status(crawl.id)

    async def _records(self, crawl_id: str | None, state: UrlState | None, site: str | None) -> AsyncIterator[Record]:
        crawl = await self._database.reading(get_crawl, crawl_id)
        selection = Selection(state=state, site=await self._find_site(crawl, site))
        async for chunk in _off_the_loop(selection.chunks(self._database, crawl)):
            for record in chunk:
                yield record

    async def _find_site(self, crawl: Crawl, site: str | None) -> Site | None:
        return None if site is None else await self._database.reading(sites.find_site, crawl, site)

    async def _export(
        self,
        crawl_id: str | None,
        export_format: ExportFormat,
        *,
        all_urls: bool = False,
        duplicates: bool = True,
        site: str | None = None,
        match: str | None = None,
        status: Sequence[int | str] = (),
        columns: str | Sequence[str] | None = None,
    ) -> Export:
        crawl = await self._database.reading(get_crawl, crawl_id)
        statuses = parse_statuses(status, "--status", 100)
        # A status that no page has asks for other URLs.
        wants_all = all_urls or any(not 200 <= each < 300 for each in statuses)
        selection = Selection(
            state=None if wants_all else UrlState.COMPLETED,
            site=await self._find_site(crawl, site),
            match=None if match is None else compile_pattern(match, "--match"),
            statuses=statuses,
            duplicates=duplicates,
        )
        segments = open_segments(self._config) if export_format == "warc" else None
        return Export(self._database, segments, crawl, selection, export_format, columns)


async def _off_the_loop(steps: Iterator[Result]) -> AsyncIterator[Result]:
    """Each step runs in a thread. If the caller is cancelled, the step under way ends, and then the generator."""
    end = object()
    try:
        while True:
            step = asyncio.ensure_future(asyncio.to_thread(next, steps, end))
            if (value := await asyncio.shield(step)) is end:
                return
            yield cast(Result, value)
    finally:
        await asyncio.wait([step])
        if isinstance(steps, Generator):
            steps.close()


def _as_list(seeds: str | Sequence[str]) -> list[str]:
    return [seeds] if isinstance(seeds, str) else list(seeds)


def _required(crawl_id: str) -> str:
    if not crawl_id:
        raise InvalidInput("Name the crawl by its id.")
    return crawl_id


def _only_far_retries_are_left(status: CrawlStatus) -> bool:
    next_retry = status.waiting_until if status.state == CrawlState.RETRYING else None
    return next_retry is not None and next_retry > datetime.now(UTC) + RETRIES_WORTH_WAITING_FOR
