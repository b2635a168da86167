"""How a worker joins a fleet, and when a spare one leaves it."""

import asyncio
import contextlib
import dataclasses
import gc
import logging
import os
import resource
import secrets
import socket
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from temporalio.client import Client
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter

from duracrawl.frontier.outside_queue import open_queue
from duracrawl.frontier.queue import FrontierQueue
from duracrawl.model.environment import Config
from duracrawl.model.errors import ServiceUnavailable, StorageError
from duracrawl.model.messages import ROLES, Role
from duracrawl.render.find_browser import find_browser
from duracrawl.runtime.fleet.roster import HEARTBEAT_INTERVAL, read_roster
from duracrawl.runtime.fleet.workers import SPARE_SUFFIX, WorkerOptions
from duracrawl.store import installation
from duracrawl.store.database import Database
from duracrawl.store.encryption import own_key_id
from duracrawl.store.opening import open_database, open_segments
from duracrawl.store.row_locks import lock
from duracrawl.store.secret_key import check_key
from duracrawl.store.segments import SegmentStore
from duracrawl.temporal.connection import register_search_attributes
from duracrawl.temporal.workflows import Workflows

_DATABASE_BUSY_SECONDS = 5  # Then the activity fails and is retried, which is how `crawl status` learns the cause.
_OTHER_THREADS = 16
_TRIES_FOR_A_TURN = 12  # Each waits as long as for a busy database.

_log = logging.getLogger("duracrawl.worker")


@dataclass(frozen=True)
class Storage:
    segments: SegmentStore
    database: Database | None = None
    queue: FrontierQueue | None = None


def worker_name(options: WorkerOptions) -> str:
    # A container that restarts has the same host name and process id as before.
    return f"{os.getpid()}@{socket.gethostname()}-{secrets.token_hex(2)}{SPARE_SUFFIX if options.idle_exit else ''}"


def prepare_process(options: WorkerOptions) -> None:
    # A thread for each connection if need be, or look-ups of dead names would hold up all others.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(options.max_connections + _OTHER_THREADS))
    gc.freeze()  # What was imported stays, and every full collection would go through it again.
    gc.set_threshold(20_000)
    # Beside a busy checkpoint's thread, each read from a socket would wait 5 ms for the interpreter.
    sys.setswitchinterval(0.0005)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # A socket and a spool file for each connection.
        wanted = max(soft, 2 * options.max_connections + 1024)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
    core_logs = LoggingConfig(
        filter=TelemetryFilter(core_level="WARN", other_level="ERROR"),
        forwarding=LogForwardingConfig(logger=logging.getLogger("temporalio.core")),
    )
    runtime = Runtime(telemetry=TelemetryConfig(logging=core_logs), worker_heartbeat_interval=HEARTBEAT_INTERVAL)
    Runtime.set_default(runtime)


async def with_browser_if_possible(options: WorkerOptions) -> WorkerOptions:
    """A worker that was asked for the browser role has to have a browser. One that was given no roles may lack it."""
    if "browser" in options.roles:
        await find_browser()
    elif options.takes_any_role:
        with contextlib.suppress(ServiceUnavailable):
            await find_browser()
            return dataclasses.replace(options, roles=ROLES)
    return options


async def open_storage(config: Config, roles: Sequence[Role]) -> Storage:
    """Only the store role touches the database, and the workflow role touches nothing."""
    if "store" in roles:
        return await asyncio.to_thread(_open_all, config)
    segments = open_segments(config)
    if {"fetch", "parse", "browser"} & set(roles) and not await asyncio.to_thread(installation.is_in_use, segments):
        _log.warning(
            "Waiting until a store worker uses %s. If one is running, check DURACRAWL_SEGMENTS_URL", segments.name
        )
        while not await asyncio.to_thread(installation.is_in_use, segments):
            await asyncio.sleep(0.5)
    return Storage(segments)


def _open_all(config: Config) -> Storage:
    if not (config.database_url and config.segments_url):
        config.make_home()
    database, segments = open_database(config, _DATABASE_BUSY_SECONDS), open_segments(config)
    if config.temporal_address:  # The embedded stack's key is checked by the command that starts it.
        check_key(database, own_key_id())
    queue = open_queue(config, database)
    if queue:
        queue.clear(0)  # No site's. It shows now whether the queue can be reached.
    if config.has_outside_storage:
        installation.pair(database, segments)
        if config.database_url:
            installation.set_runner(database, config.runner)
    else:
        with contextlib.suppress(StorageError):  # On a full disk, the worker is needed to say so.
            installation.leave_mark(database, segments)
    return Storage(segments, database, queue)


async def register_in_turn(client: Client, database: Database) -> bool:
    """Whether workflows may set the search attributes.

    One worker at a time, since Temporal gives each of those that ask at once a column of its own, and has only ten.
    """
    loop = asyncio.get_running_loop()

    def register() -> bool:
        with database.write() as session:
            lock(session, ["search attributes"])
            return asyncio.run_coroutine_threadsafe(register_search_attributes(client), loop).result()

    for _ in range(_TRIES_FOR_A_TURN - 1):
        with contextlib.suppress(StorageError):
            return await asyncio.to_thread(register)
    return await asyncio.to_thread(register)


async def wait_until_spare(workflows: Workflows, is_idle: Callable[[], bool]) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_INTERVAL.total_seconds())
        with contextlib.suppress(ServiceUnavailable):
            if is_idle() and (await read_roster(workflows)).can_spare(workflows.client.identity) and is_idle():
                _log.info("Idle, and others have all of its roles")
                return
