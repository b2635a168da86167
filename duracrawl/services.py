"""The way from a command to its crawls' workflows: through the embedded stack, or to the server in the settings."""

import asyncio
import contextlib
import dataclasses
import os
import shutil
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import quote

from duracrawl.browser.finding import find_browser
from duracrawl.config import Config
from duracrawl.content.hooks import find_hook
from duracrawl.errors import InvalidInput, ServiceUnavailable, StorageError
from duracrawl.fleet.workers import Roster, describe_missing
from duracrawl.local.stack import Stack
from duracrawl.messages import crawl_workflow_id
from duracrawl.reports.status import CrawlStatus
from duracrawl.settings import CrawlSettings
from duracrawl.states import ACTIVE_CRAWL_STATES, OPEN_SITE_STATES, CrawlState
from duracrawl.store.database import Database
from duracrawl.store.installation import runner_of
from duracrawl.store.outstanding import active_schedules, busy_sites, crawls_to_revive

if TYPE_CHECKING:
    from duracrawl.temporal import Diagnosis, Workflows

_QUIET = timedelta(seconds=8)  # Only a crawl that has been quiet for this long is worth asking Temporal about.
_DIAGNOSIS_SECONDS = 2
_FULL_DISK_BYTES = 1024 * 1024


class Services:
    def __init__(self, config: Config, database: Database, say: Callable[[str], None]) -> None:
        self._config, self._database, self._say = config, database, say
        self.stack = Stack(config, say)
        self._connections: dict[str, Workflows] = {}
        self._last_diagnosis: tuple[str, float, Diagnosis] | None = None

    @property
    def is_up(self) -> bool:
        return self._config.temporal_address is not None or self.stack.running() is not None or bool(self._other_runner)

    @cached_property
    def _other_runner(self) -> str:
        if self._config.temporal_address or not self._config.database_url:
            return ""
        return runner if (runner := runner_of(self._database)) != self._config.runner else ""

    def _refuse_if_run_elsewhere(self) -> None:
        if self._other_runner:
            raise InvalidInput(
                f"The crawls in {self._database.name} are run by {self._other_runner}; set TEMPORAL_ADDRESS to its "
                "Temporal. If that is gone for good, run this in the database: UPDATE installation SET run_by = ''"
            )

    async def start_stack(self, *, stay: bool = False, for_crawl: str | None = None) -> str:
        """Returns the address of Temporal."""
        if self._config.temporal_address:
            if stay:
                raise InvalidInput("TEMPORAL_ADDRESS is set, so there is no embedded stack to start.")
            return self._config.temporal_address
        self._refuse_if_run_elsewhere()
        unfinished = await asyncio.to_thread(crawls_to_revive, self._database)
        state, is_new = await asyncio.to_thread(self.stack.ensure_running, stay=stay)
        revived = [crawl.id for crawl in unfinished if crawl.state in ACTIVE_CRAWL_STATES and crawl.id != for_crawl]
        if is_new and revived:
            self._say(f"Unfinished crawls go on too: {', '.join(revived)}. `crawl pause ID` stops one.")
        if is_new and (schedules := await asyncio.to_thread(active_schedules, self._database)):
            self._say(f"Schedules run again, each making up one run if it missed any: {', '.join(schedules)}.")
        return state.address

    async def workflows(self, for_crawl: str | None = None) -> "Workflows":
        """Starts the embedded stack if need be."""
        return await self._connect(await self.start_stack(for_crawl=for_crawl))

    async def workflows_if_up(self) -> "Workflows | None":
        """None also while the embedded stack is starting: it then reads every crawl's state from the database."""
        state = self.stack.running()
        address = self._config.temporal_address or (state.address if state and state.ready else None)
        return await self._connect(address) if address else None

    def ui_url(self, crawl_id: str | None = None) -> str | None:
        base, namespace = self._config.ui_url, os.environ.get("TEMPORAL_NAMESPACE") or "default"
        if not self._config.temporal_address:
            base, namespace = state.ui_url if (state := self.stack.running()) else None, "default"
        if not base:
            return None
        workflow = f"/{quote(crawl_workflow_id(crawl_id), safe='')}" if crawl_id else ""
        return f"{base.rstrip('/')}/namespaces/{quote(namespace)}/workflows{workflow}"

    async def complete(self, status: CrawlStatus) -> CrawlStatus:
        """Add what the database cannot know: whether anything runs the crawl, and whether we are in its way."""
        status = dataclasses.replace(status, ui_url=self.ui_url(status.id))
        if status.reparse and status.reparse["left"] and not self._other_runner:
            status = dataclasses.replace(status, waiting_for=await self._trouble_of_reparse(status.id) or None)
        if status.state not in ACTIVE_CRAWL_STATES or self._other_runner:
            return status
        if not self.is_up:
            return _interrupted(status, "the embedded stack is not running")
        if datetime.now(UTC) < max(status.updated_at, status.waiting_until or status.updated_at) + _QUIET:
            return status
        diagnosis = await self._diagnose(status)
        if not diagnosis.is_running:
            return _interrupted(status, diagnosis.trouble or "its workflow is not running")
        if diagnosis.trouble:
            return dataclasses.replace(status, waiting_for=diagnosis.trouble, waiting_until=None)
        return status

    async def roster(self, *, holds: bool) -> Roster:
        self._refuse_if_run_elsewhere()
        if (workflows := await self.workflows_if_up()) is None:
            return Roster()
        from duracrawl.fleet.roster import read_roster

        sites = []
        try:
            sites = await asyncio.to_thread(busy_sites, self._database) if holds else []
        except StorageError as error:
            self._say(f"{error} So what the workers hold is not shown.")
        return await read_roster(workflows, sites)

    async def warn_of_missing_workers(self, *, needs_browser: bool = False) -> None:
        if self._config.temporal_address:
            from duracrawl.fleet.roster import read_roster

            with contextlib.suppress(ServiceUnavailable):
                if missing := (await read_roster(await self.workflows(), needs_browser=needs_browser)).missing:
                    self._say(describe_missing(missing, self._config.task_queue))

    async def check_can_run(self, settings: CrawlSettings) -> None:
        """The embedded worker is on this machine, so what it would lack can be told before a crawl starts."""
        if not self._config.temporal_address:
            for name in settings.hook:
                find_hook(name)
            if settings.render != "never":
                await find_browser()

    async def _diagnose(self, status: CrawlStatus) -> "Diagnosis":
        from duracrawl.temporal import Diagnosis

        match self._last_diagnosis:
            case (status.id, made_at, Diagnosis(is_running=True) as recent) if (
                time.time() < made_at + _DIAGNOSIS_SECONDS
            ):
                return recent
        sites = [site.site for site in status.sites if site.state in OPEN_SITE_STATES]
        try:
            async with asyncio.timeout(_DIAGNOSIS_SECONDS):
                if workflows := await self.workflows_if_up():
                    diagnosis = await workflows.diagnose(status.id, sites)
                else:
                    diagnosis = Diagnosis(is_running=True, trouble="the embedded stack, which is starting")
        except (ServiceUnavailable, TimeoutError):
            diagnosis = Diagnosis(is_running=True, trouble="Temporal, which does not answer")
        # On a full disk Temporal fails too, and cannot pass on what the activities met.
        if self._config.home.exists() and shutil.disk_usage(self._config.home).free < _FULL_DISK_BYTES:
            diagnosis = Diagnosis(is_running=True, trouble=f"free space: the disk of {self._config.home} is full")
        self._last_diagnosis = (status.id, time.time(), diagnosis)
        return diagnosis

    async def _trouble_of_reparse(self, crawl_id: str) -> str:
        with contextlib.suppress(ServiceUnavailable):
            workflows = await self.workflows_if_up()
            return await workflows.trouble_of_reparse(crawl_id) if workflows else "the embedded stack"
        return "Temporal, which does not answer"

    async def _connect(self, address: str) -> "Workflows":
        from duracrawl import temporal  # Half a second, which reading the database does not need.

        if address not in self._connections:
            client = await temporal.connect(address, is_embedded=not self._config.temporal_address)
            self._connections[address] = temporal.Workflows(client, self._config.task_queue)
        return self._connections[address]


def _interrupted(status: CrawlStatus, reason: str) -> CrawlStatus:
    return dataclasses.replace(
        status, state=CrawlState.INTERRUPTED, reason=reason, waiting_for=None, waiting_until=None
    )
