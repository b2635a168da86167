"""The public Python API. A change is written to the database first; then the crawl's workflow is woken to read it."""

import asyncio
import contextlib
import hashlib
import logging
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sqlmodel import Session

from duracrawl.checkpoint.lost_batches import free_all_batches
from duracrawl.crawls import checking, cleaning, control, creation, reparsing, seeding
from duracrawl.crawls.backup import Backup, back_up
from duracrawl.crawls.checking import CheckReport
from duracrawl.crawls.inputs.access import Access, capture
from duracrawl.crawls.inputs.labels import Labels, parse_labels
from duracrawl.crawls.inputs.order import take_order
from duracrawl.crawls.schedules import Schedules
from duracrawl.crawls.webhooks import deliveries
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.webhook import Webhook
from duracrawl.frontier.crawl_state import pause
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.outside_queue import open_queue
from duracrawl.model.environment import Config
from duracrawl.model.errors import DuracrawlError, InvalidInput, ServiceUnavailable
from duracrawl.model.records import LivePage, MappedUrl
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import ACTIVE_CRAWL_STATES, CrawlState, UrlState
from duracrawl.model.status import CrawlStatus
from duracrawl.model.values import compile_pattern, parse_statuses
from duracrawl.results.crawl_list import choose_crawls
from duracrawl.results.explanation import url_in
from duracrawl.results.reader import Reader
from duracrawl.runtime import mapping
from duracrawl.runtime.fleet.workers import Roster
from duracrawl.runtime.runs import STOP_SECONDS, Runs
from duracrawl.runtime.services import Services
from duracrawl.store.installation import check_pairing
from duracrawl.store.opening import open_segments
from duracrawl.store.rows import get_crawl
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Crawl
from duracrawl.store.tally import count

if TYPE_CHECKING:
    from duracrawl.one_page.getter import Getter

Result = TypeVar("Result")


class Client(Reader):
    """Starts, controls and reads crawls. Wherever `crawl_id` may be None, that means the latest crawl.

    `home` defaults to DURACRAWL_HOME. `on_message` gets remarks meant for a person, such as what is being downloaded;
    they are logged otherwise. Methods that only read never start the embedded stack.
    """

    def __init__(
        self, home: str | os.PathLike[str] | None = None, *, on_message: Callable[[str], None] | None = None
    ) -> None:
        super().__init__(Config.from_environment(home), on_message or logging.getLogger("duracrawl").info)
        self._services = Services(self._config, self._database, self._say)
        self._getters: dict[asyncio.AbstractEventLoop, Getter] = {}
        self._runs = Runs(self._config, self._database, self._services)
        self.schedules = Schedules(self._database, self._services)

    async def get(self, url: str, settings: CrawlSettings | None = None, *, access: Access | None = None) -> LivePage:
        """One page, fetched by this process at its host's pace. It is not stored. Raises `PageFailed`."""
        from duracrawl.one_page.getter import Getter

        secrets, loop = await asyncio.to_thread(capture, access or Access()), asyncio.get_running_loop()
        self._getters = {its_loop: getter for its_loop, getter in self._getters.items() if getter.is_open}
        if (getter := self._getters.get(loop)) is None:
            getter = self._getters[loop] = Getter(self._database, self._config.parse_seconds)
        return await getter.get(url, settings or CrawlSettings(), secrets)

    async def map(
        self,
        seeds: str | Sequence[str],
        settings: CrawlSettings | None = None,
        *,
        access: Access | None = None,
        on_note: Callable[[str], None] | None = None,
    ) -> AsyncGenerator[MappedUrl, None]:
        """A site's URLs, from its sitemaps and links. `on_note` hears what may be missing. Nothing stays stored."""
        settings, seen = mapping.settings_for_a_map(settings or CrawlSettings()), set[str]()
        starting = asyncio.create_task(self.start(seeds, settings, access=access, labels=mapping.LABELS))

        async def clear_away() -> None:
            with contextlib.suppress(DuracrawlError):
                await self.delete((await starting).id)

        try:
            crawl = await asyncio.shield(starting)
            async with contextlib.aclosing(mapping.mapped_urls(self._database, self._runs, crawl.id)) as urls:
                async for found in urls:
                    if found.url not in seen:
                        seen.add(found.url)
                        yield found
                    if len(seen) == settings.max_pages:
                        break
            for note in mapping.what_a_map_lacks(await self.status(crawl.id), len(seen)):
                (on_note or self._say)(note)
        finally:
            await asyncio.shield(clear_away())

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
        notify: Notify | None = None,
        idempotency_key: str | None = None,
    ) -> CrawlStatus:
        """Returns once the crawl is under way. It goes on when this program ends.

        `since` is the id of a crawl to build on, or "last". A repeat with the same `idempotency_key` gives the crawl
        that the first call made.
        """
        urls = await asyncio.to_thread(seeding.parse_seeds, seeds)
        key = hashlib.sha256(idempotency_key.encode(errors="replace")).hexdigest() if idempotency_key else ""
        is_repeat = bool(key and await self._database.reading(creation.find_by_request_key, key))
        order = await asyncio.to_thread(
            take_order,
            urls,
            self._services.with_own_hooks(settings or CrawlSettings()),
            crawl_id=crawl_id,
            access=access,
            since=since,
            labels=labels,
            start_at=None if is_repeat else start_at,
            webhook=webhook,
            notify=notify,
            request_key=key,
        )
        return await self._runs.start(order)

    async def resume(self, crawl_id: str | None = None) -> CrawlStatus:
        """Go on with a crawl that is paused, interrupted or cancelled, or whose site was given up as down."""
        crawl, _ = await self._change(crawl_id, control.resume)
        return await self._run(crawl)

    async def retry(
        self,
        crawl_id: str | None = None,
        *,
        match: str | None = None,
        status: Sequence[int] = (),
        url: str | None = None,
        cause: str | None = None,
    ) -> int:
        """Requeue the URLs that have failed or wait for a retry, or those that the arguments choose. Returns how many.

        A crawl that is paused or cancelled stays so, and fetches them when it is resumed.
        """
        pattern = None if match is None else compile_pattern(match, "--match").pattern
        statuses = parse_statuses(status, "--status")
        crawl, requeued = await self._change(
            crawl_id, lambda ledger: control.retry(ledger, pattern, statuses, url and url_in(ledger.crawl, url), cause)
        )
        await self._run(crawl)
        return requeued

    async def update(
        self,
        crawl_id: str | None = None,
        *,
        seeds: str | Sequence[str] = (),
        access: Access | None = None,
        **settings: Any,
    ) -> CrawlStatus:
        """Add seeds, or change settings by their names in `CrawlSettings`. A finished crawl that gains work goes on.

        The headers and cookies of `access` take the place of those with their names.
        """
        if access and (access.proxy or access.ca_bundle or access.insecure or not access.allow_private):
            raise InvalidInput(
                "Of a crawl's access, only header, cookie, cookies_file, auth and the login's fields can change."
            )
        secrets = capture(access) if access else None
        urls = await asyncio.to_thread(seeding.parse_seeds, seeds) if seeds else []
        crawl, _ = await self._change(crawl_id, lambda ledger: control.update(ledger, settings, urls, secrets))
        await asyncio.to_thread(seeding.admit_waiting_seeds, self._database, crawl.id)
        return await self._run(crawl)

    async def reparse(self, crawl_id: str | None = None, **settings: Any) -> CrawlStatus:
        """Parse an ended crawl's stored responses again, with new settings for its text, fields or hooks.

        Returns once that is under way; `wait` waits for its end.
        """
        before = await self.status(crawl_id)
        new = self._services.with_own_hooks(before.settings.changed(settings))
        settings = settings | ({"hook": new.hook} if "hook" in settings else {})
        await self._services.check_can_run(new.without_a_browser())
        await self._change(before.id, lambda ledger: reparsing.begin(ledger, settings))
        async with self._services.requesting() as workflows:
            await workflows.reparse(before.id)
        await self._services.warn_of_missing_workers()
        return await self.status(before.id)

    async def pause(self, crawl_id: str | None = None) -> CrawlStatus:
        """Returns once requests have stopped and what they fetched is stored, or after 15 s."""
        crawl, _ = await self._change(crawl_id, pause)
        await self._halt(crawl, lambda current: not count(current.tally, UrlState.IN_PROGRESS))
        return await self.status(crawl.id)

    async def cancel(self, crawl_id: str) -> CrawlStatus:
        """End the crawl. Its pages stay, and `resume` can still take it up."""
        await self._end(_required(crawl_id), control.cancel)
        return await self.status(crawl_id)

    async def delete(self, crawl_id: str) -> None:
        """Cancel the crawl, and remove its rows and files."""
        segments, queue = await self._own_segments(), open_queue(self._config, self._database)
        if (crawl := await self._database.reading(get_crawl, _required(crawl_id))).is_being_deleted:
            await self._halt(crawl, lambda current: current.closed)  # An earlier delete may have died before it.
        else:
            # Its own clean-up may not have got to them yet.
            for delivery_id in await asyncio.to_thread(deliveries.prepare, self._database, segments, crawl_id):
                async with self._services.requesting() as workflows:
                    await workflows.send_webhook(delivery_id)
            await self._end(crawl_id, control.begin_deleting)
        await asyncio.to_thread(cleaning.erase, self._database, segments, queue, crawl_id)
        with contextlib.suppress(ServiceUnavailable):
            if running := await self._services.workflows_if_up():
                await running.dismiss_dead_letters(crawl_id)

    async def check(
        self, crawl_id: str | None = None, *, refetch: bool = False, delete_orphans: bool = False
    ) -> CheckReport:
        """Read every stored response. Here None means all crawls. `refetch` returns once the lost pages are queued."""
        segments = await self._own_segments()
        report, lost = await asyncio.to_thread(
            checking.check, self._database, segments, crawl_id, is_up=self._services.is_up
        )
        if delete_orphans:
            report.deleted = await asyncio.to_thread(checking.delete_orphans, self._database, segments, crawl_id)
        for damaged_id, url_ids in lost.items() if refetch else ():
            crawl, report.refetched[damaged_id] = await self._change(
                damaged_id, partial(control.fetch_again, url_ids=url_ids)
            )
            await self._run(crawl)
        return report

    async def backup(self, folder: str | os.PathLike[str]) -> Backup:
        """Copy all crawls and schedules into a new folder. Crawls go on meanwhile."""
        return await asyncio.to_thread(back_up, self._database, await self._own_segments(), Path(folder))

    async def status(self, crawl_id: str | None = None) -> CrawlStatus:
        return await self._runs.status(crawl_id)

    async def crawls(
        self,
        *,
        labels: Labels = None,
        schedule: str | None = None,
        limit: int | None = None,
        offset: int = 0,
        contains: str | None = None,
        state: CrawlState | str | None = None,
    ) -> list[CrawlStatus]:
        """Newest first; only those that have all of `labels`, and that `schedule` started.

        `contains` is looked for in their ids, first seeds and labels. A crawl that is shown as interrupted has the
        `state` that it had while it ran.
        """
        wanted = parse_labels(labels)

        def read(session: Session) -> list[CrawlStatus]:
            ids = choose_crawls(session, wanted, schedule, contains, state)[offset:][:limit]
            return [self._runs.status_of(session, get_crawl(session, crawl_id)) for crawl_id in ids]

        return list(await asyncio.gather(*map(self._runs.diagnoser.complete, await self._database.reading(read))))

    async def workers(self, *, holds: bool = True) -> Roster:
        """Who is on duty. It never starts the embedded stack."""
        return await self._services.roster(holds=holds)

    async def follow(self, crawl_id: str | None = None, *, until_done: bool = True) -> AsyncIterator[CrawlStatus]:
        """The status, several times a second, until the crawl ends, is paused or is interrupted.

        Without `until_done`, also until only retries more than 30 s away are left. A stack that is killed meanwhile
        is started again, and a database that is restarting is waited for.
        """
        async for status in self._runs.follow(crawl_id, until_done=until_done):
            yield status

    async def wait(self, crawl_id: str | None = None, *, until_done: bool = True) -> CrawlStatus:
        """The last status that `follow` gives."""
        async for status in self.follow(crawl_id, until_done=until_done):
            last = status
        return last

    async def up(self) -> str:
        """Start the embedded stack to stay until `down`. Returns the Web UI's address when all is ready."""
        return await self.ui()

    async def ui(self, crawl_id: str | None = None) -> str:
        """Like `up`, but the address is that of the crawl's workflow if one is named."""
        run = "" if crawl_id is None else (await self._database.reading(get_crawl, crawl_id)).workflow_run
        await self._services.start_stack(stay=True)
        if (url := self._services.ui_url(crawl_id, run)) is None:
            raise ServiceUnavailable("The embedded stack was stopped while it was starting.")
        return url

    async def down(self) -> bool:
        """Stop the embedded stack, and say whether it was running. Unfinished crawls go on when it next starts."""
        return await asyncio.to_thread(self._services.stack.stop)

    async def _own_segments(self) -> SegmentStore:
        segments = open_segments(self._config)
        if self._config.has_outside_storage:  # Or ours would seem lost, and another database's would seem orphans.
            await asyncio.to_thread(check_pairing, self._database, segments)
        return segments

    async def _change(self, crawl_id: str | None, command: Callable[[Ledger], Result]) -> tuple[Crawl, Result]:
        def apply(ledger: Ledger) -> Result:
            if not self._services.is_up:
                ledger.crawl.clock_at = None
            return command(ledger)

        return await self._services.write_crawl(
            lambda: control.change(self._database, crawl_id, apply), lambda changed: changed[0].id
        )

    async def _run(self, crawl: Crawl) -> CrawlStatus:
        run = ""
        if crawl.state in ACTIVE_CRAWL_STATES:
            run = await self._services.wake(crawl.id)
            await self._services.warn_of_missing_workers()
        return await self._runs.status(crawl.id, run)

    async def _end(self, crawl_id: str, command: Callable[[Ledger], bool]) -> None:
        crawl, was_reparsing = await self._change(crawl_id, command)
        with contextlib.suppress(ServiceUnavailable):  # A reparse looks in the database at each step.
            if was_reparsing and (workflows := await self._services.workflows_if_up()):
                await workflows.reparse(crawl.id)
        await self._halt(crawl, lambda current: current.closed)

    async def _halt(self, crawl: Crawl, has_stopped: Callable[[Crawl], bool]) -> None:
        if crawl.state not in (CrawlState.PAUSED, CrawlState.CANCELLED):
            return
        if not (self._services.is_up or crawl.is_being_deleted):
            await self._change(crawl.id, free_all_batches)
        # Without the signal, a site still finds the news in the database at its next checkpoint.
        with contextlib.suppress(ServiceUnavailable, TimeoutError):
            async with asyncio.timeout(STOP_SECONDS):
                if workflows := await self._services.workflows_if_up():
                    await workflows.wake(crawl.id)
                    while not has_stopped(await self._database.reading(get_crawl, crawl.id)):
                        await asyncio.sleep(0.05)


def _required(crawl_id: str) -> str:
    if not crawl_id:
        raise InvalidInput("Name the crawl by its id.")
    return crawl_id
