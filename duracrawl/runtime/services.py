"""The way from a command to its crawls' workflows: through the embedded stack, or to the server in the settings."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from duracrawl.model.environment import Config
from duracrawl.model.errors import DuracrawlError, InvalidInput, SecretKeyError, ServiceUnavailable, StorageError
from duracrawl.model.settings import CrawlSettings, is_hook_file
from duracrawl.model.states import ACTIVE_CRAWL_STATES
from duracrawl.plugins.hooks import HOOKS_VARIABLE, allow_hook_file, find_hook, hooks_in_settings
from duracrawl.render.find_browser import find_browser
from duracrawl.runtime.embedded.faults import file_fault_in
from duracrawl.runtime.embedded.stack import Stack
from duracrawl.runtime.embedded.state import StackFiles
from duracrawl.runtime.fleet.workers import Roster, describe_missing
from duracrawl.store.database import Database
from duracrawl.store.encryption import KEY_VARIABLE, own_key_id
from duracrawl.store.installation import runner_of
from duracrawl.store.secret_key import check_key
from duracrawl.store.unfinished_work import active_schedules, busy_sites, crawls_to_revive
from duracrawl.temporal.names import crawl_workflow_id

if TYPE_CHECKING:
    from duracrawl.temporal.workflows import Workflows

Result = TypeVar("Result")

_FULL_DISK_BYTES = 1024 * 1024


class Services:
    def __init__(self, config: Config, database: Database, say: Callable[[str], None]) -> None:
        self._config, self._database, self._say = config, database, say
        self.stack = Stack(config, say)
        self._connections: dict[str, Workflows] = {}
        self._last_write: tuple[asyncio.Future[Any], Callable[[Any], str | None]] | None = None

    @property
    def is_up(self) -> bool:
        return self._config.temporal_address is not None or self.stack.running() is not None or bool(self.other_runner)

    @cached_property
    def other_runner(self) -> str:
        """Who runs the crawls of a shared database, if it is not this home's embedded stack."""
        if self._config.temporal_address or not self._config.database_url:
            return ""
        return runner if (runner := runner_of(self._database)) != self._config.runner else ""

    def _refuse_if_run_elsewhere(self) -> None:
        if self.other_runner:
            raise InvalidInput(
                f"The crawls in {self._database.name} are run by {self.other_runner}; set TEMPORAL_ADDRESS to its "
                "Temporal. If that is gone for good, run this in the database: UPDATE installation SET run_by = ''"
            )

    async def write_crawl(self, write: Callable[[], Result], id_of: Callable[[Result], str | None]) -> Result:
        """Cancelling does not stop the thread, so `crawl_written` can still tell what came of it."""
        await asyncio.sleep(0)  # A cancellation that is already due comes first.
        writing = asyncio.ensure_future(asyncio.to_thread(write))
        self._last_write = writing, id_of
        return await asyncio.shield(writing)

    async def crawl_written(self) -> str | None:
        """The crawl that the latest `write_crawl` made or changed, once that has ended."""
        if self._last_write:
            writing, id_of = self._last_write
            with contextlib.suppress(DuracrawlError):
                return id_of(await writing)
        return None

    async def start_stack(self, *, stay: bool = False, for_crawl: str | None = None) -> str:
        """Returns the address of Temporal."""
        if self._config.temporal_address:
            if stay:
                raise InvalidInput("TEMPORAL_ADDRESS is set, so there is no embedded stack to start.")
            return self._config.temporal_address
        self._refuse_if_run_elsewhere()
        return await asyncio.to_thread(self._start_embedded_stack, stay, for_crawl)

    def _start_embedded_stack(self, stay: bool, for_crawl: str | None) -> str:
        """All in one thread, which Ctrl-C does not stop, so that what goes on with the stack is always named."""
        unfinished = crawls_to_revive(self._database)
        state, is_new = self.stack.ensure_running(stay=stay, check_key=self._check_key_of_stack)
        revived = [crawl.id for crawl in unfinished if crawl.state in ACTIVE_CRAWL_STATES and crawl.id != for_crawl]
        if is_new and revived:
            self._say(f"Unfinished crawls go on too: {', '.join(revived)}. `crawl pause ID` stops one.")
        if is_new and (schedules := active_schedules(self._database)):
            self._say(f"Schedules run again, each making up one run if it missed any: {', '.join(schedules)}.")
        return state.address

    def _check_key_of_stack(self, key_id: str) -> None:
        """A stack with no key may run while nothing needs one. That is the way to remove what a lost key has locked."""
        check_key(self._database, key_id, only_for_active_work=not key_id)

    def _check_own_key(self) -> None:
        """Or this command would store secrets in the clear, or under a key that no worker has."""
        check_key(self._database, own_key_id())
        if not (self._config.temporal_address or own_key_id()) and (state := self.stack.running()) and state.key_id:
            raise SecretKeyError(
                f"The embedded stack encrypts secrets; set {KEY_VARIABLE} to its key, or run `crawl down`."
            )

    async def workflows(self, for_crawl: str | None = None) -> "Workflows":
        """Starts the embedded stack if need be. It may be stopped at any time after; `requesting` prevents that."""
        address = await self.start_stack(for_crawl=for_crawl)
        with self._naming_the_cause():
            return await self._connect(address)

    @contextlib.asynccontextmanager
    async def requesting(self, for_crawl: str | None = None) -> AsyncIterator["Workflows"]:
        """For a few requests. Starts the embedded stack if need be, and keeps it from stopping under them."""
        with contextlib.nullcontext() if self._config.temporal_address else self.stack.held():
            workflows = await self.workflows(for_crawl)
            with self._naming_the_cause():
                yield workflows

    async def wake(self, crawl_id: str) -> str:
        """Have a crawl that is in the database go on, and say in which run. Starts the embedded stack if need be."""
        try:
            async with self.requesting(crawl_id) as workflows:
                return await workflows.wake(crawl_id)
        except ServiceUnavailable as error:
            raise ServiceUnavailable(
                f"{error} Crawl {crawl_id} is recorded; `crawl resume {crawl_id}` takes it up."
            ) from error

    async def workflows_if_up(self) -> "Workflows | None":
        """None also while the embedded stack is starting: it then reads every crawl's state from the database."""
        if address := self._ready_address():
            with self._unless_stopped():
                return await self._connect(address)
        return None

    def storage_trouble(self) -> str:
        """What to wait for, if the embedded stack cannot write. Temporal then cannot pass on what activities met."""
        home = self._config.home
        if home.exists() and shutil.disk_usage(home).free < _FULL_DISK_BYTES:
            return f"free space: the disk of {home} is full"
        if fault := file_fault_in(self._recent_fault()):
            return (
                f"Temporal, which cannot use {StackFiles(home).temporal_database}: {fault}; "
                "check the disk, and any quota or limit on file size"
            )
        return ""

    def last_error(self) -> str:
        """A clause to add to the news that the embedded stack does not work; empty if it has not complained."""
        fault = self._recent_fault().rstrip(".")
        return f" (last error: {fault}; see {StackFiles(self._config.home).log})" if fault else ""

    def ui_url(self, crawl_id: str | None = None, run: str = "") -> str | None:
        """The tab with a crawl's counts has an address only with a run's id. Without one, the newest run opens."""
        base, namespace = self._config.ui_url, os.environ.get("TEMPORAL_NAMESPACE") or "default"
        if not self._config.temporal_address:
            base, namespace = state.ui_url if (state := self.stack.running()) else None, "default"
        if not base:
            return None
        workflow = f"/{quote(crawl_workflow_id(crawl_id), safe='')}" if crawl_id else ""
        workflow += f"/{run}/user-metadata" if run else ""
        return f"{base.rstrip('/')}/namespaces/{quote(namespace)}/workflows{workflow}"

    async def roster(self, *, holds: bool) -> Roster:
        self._refuse_if_run_elsewhere()
        if (workflows := await self.workflows_if_up()) is None:
            return Roster()
        from duracrawl.runtime.fleet.roster import read_roster

        sites = []
        try:
            sites = await asyncio.to_thread(busy_sites, self._database) if holds else []
        except StorageError as error:
            self._say(f"{error} So what the workers hold is not shown.")
        with self._unless_stopped():
            return await read_roster(workflows, sites)
        return Roster()

    async def warn_of_missing_workers(self, *, needs_browser: bool = False) -> None:
        if self._config.temporal_address:
            from duracrawl.runtime.fleet.roster import read_roster

            with contextlib.suppress(ServiceUnavailable):
                if missing := (await read_roster(await self.workflows(), needs_browser=needs_browser)).missing:
                    self._say(describe_missing(missing, self._config.task_queue))

    def with_own_hooks(self, settings: CrawlSettings) -> CrawlSettings:
        """Whoever can write to the home is the operator of its stack, and may name a file for it to run."""
        if not (files := [name for name in settings.hook if is_hook_file(name) and name not in hooks_in_settings()]):
            return settings
        if self._config.temporal_address:
            raise InvalidInput(f"A fleet's workers cannot see {files[0]}; give it a name in their {HOOKS_VARIABLE}.")
        self._config.make_home()
        return settings.changed({"hook": [allow_hook_file(name, self._config.home) for name in settings.hook]})

    async def check_can_run(self, settings: CrawlSettings) -> None:
        """The embedded worker is on this machine, so what it would lack can be told before a crawl starts."""
        await asyncio.to_thread(self._check_own_key)
        if not self._config.temporal_address:
            self._refuse_if_run_elsewhere()
            for name in settings.hook:
                find_hook(name, self._config.home)
            if settings.render != "never":
                await find_browser()

    def _recent_fault(self) -> str:
        return "" if self._config.temporal_address else self.stack.recent_fault()

    def _ready_address(self) -> str | None:
        if self._config.temporal_address:
            return self._config.temporal_address
        return state.address if (state := self.stack.running()) and state.ready else None

    @contextlib.contextmanager
    def _unless_stopped(self) -> Iterator[None]:
        """For what asks Temporal only if it is up. A stack that stops meanwhile counts as one that was down."""
        try:
            with self._naming_the_cause():
                yield
        except ServiceUnavailable:
            if self._ready_address():
                raise

    @contextlib.contextmanager
    def _naming_the_cause(self) -> Iterator[None]:
        try:
            yield
        except ServiceUnavailable as error:
            if self._config.temporal_address:
                raise
            if trouble := self.storage_trouble():
                message = f"The embedded stack is waiting for {trouble}."
            elif self._ready_address():
                message = f"{str(error).rstrip('.')}{self.last_error()}."
            else:
                message = f"The embedded stack stopped before it had taken the request{self.last_error()}."
            raise ServiceUnavailable(message) from error

    async def _connect(self, address: str) -> "Workflows":
        from duracrawl.temporal.connection import (  # Half a second, which reading the database does not need.
            connect,
        )
        from duracrawl.temporal.workflows import Workflows

        if address not in self._connections:
            client = await connect(address, is_embedded=not self._config.temporal_address)
            self._connections[address] = Workflows(client, self._config.task_queue)
        return self._connections[address]
