"""Runs duracrawl's workflows and activities, one task queue per role.

The embedded stack starts this for you. For a Temporal server of your own: TEMPORAL_ADDRESS=host:7233 python worker.py
"""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from temporalio.client import Client
from temporalio.worker import Worker, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from activities.fetch import FetchActivities
from activities.parse import ParseActivities
from activities.store import StoreActivities
from duracrawl import temporal
from duracrawl.config import Config
from duracrawl.content.pool import ParserPool
from duracrawl.errors import DuracrawlError, InvalidInput
from duracrawl.frontier import lifecycle
from duracrawl.local.state import SUPERVISED_FLAG, WORKER_READY
from duracrawl.messages import Role, role_queue
from duracrawl.store.database import Database
from duracrawl.store.rows import crawls_to_revive
from duracrawl.store.segments import FolderSegments
from workflows import policies
from workflows.crawl import CrawlWorkflow
from workflows.dead_letters import DeadLettersWorkflow
from workflows.site import SiteWorkflow

WORKFLOWS = [CrawlWorkflow, SiteWorkflow, DeadLettersWorkflow]
_DATABASE_BUSY_SECONDS = 5  # Then the activity fails and is retried, which is how `crawl status` learns the cause.


@contextlib.asynccontextmanager
async def running_workers(
    client: Client, config: Config, pool: ParserPool, runner: WorkflowRunner | None = None
) -> AsyncIterator[Database]:
    config.make_home()
    database = Database(config.database_path, busy_seconds=_DATABASE_BUSY_SECONDS)
    segments = FolderSegments(config.segments_path)
    searchable = await temporal.register_search_attributes(client)
    store = StoreActivities(config, database, segments, searchable=searchable)

    def worker_for(role: Role, activities: Sequence[Callable[..., Any]], at_once: int) -> Worker:
        return Worker(
            client,
            task_queue=role_queue(config.task_queue, role),
            activities=activities,
            max_concurrent_activities=at_once,
            max_heartbeat_throttle_interval=policies.HEARTBEAT_THROTTLE,
        )

    workers = [
        worker_for(
            "store", [store.checkpoint, store.plan, store.create, store.control, store.close, store.wake_crawl], 100
        ),
        worker_for("fetch", [FetchActivities(segments).fetch], 200),
        worker_for("parse", [ParseActivities(segments, pool).parse], 4 * pool.size),
        Worker(
            client,
            task_queue=config.task_queue,
            workflows=WORKFLOWS,
            workflow_runner=runner or SandboxedWorkflowRunner(),
            sticky_queue_schedule_to_start_timeout=policies.STICKY_QUEUE_TIMEOUT,
        ),
    ]
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(database.close)
        stack.push_async_callback(pool.close)
        for worker in workers:
            await stack.enter_async_context(worker)
        try:
            yield database
        finally:
            await asyncio.gather(*(worker.shutdown() for worker in workers))


async def revive_crawls(client: Client, config: Config, database: Database) -> None:
    """Temporal may have lost its file, or a command may have died between the database and its signal."""
    while True:
        try:
            await asyncio.to_thread(lifecycle.stop_clocks, database)
            for crawl in await asyncio.to_thread(crawls_to_revive, database):
                await temporal.Workflows(client, config.task_queue).wake(crawl.id)
            return
        except DuracrawlError as error:
            logging.warning("Cannot revive crawls yet: %s", error)
            await asyncio.sleep(2)


async def main(is_supervised: bool) -> None:
    config, loop, stop = Config.from_environment(), asyncio.get_running_loop(), asyncio.Event()
    pool = ParserPool(config.parse_seconds)
    background = [asyncio.create_task(pool.warm_up())]
    if is_supervised:
        # The supervisor sends the address once the server there is known to be its own, and closes the pipe by dying.
        address = (await asyncio.to_thread(sys.stdin.readline)).strip()
        loop.add_reader(sys.stdin, os._exit, 1)
    elif not (address := config.temporal_address or ""):
        raise InvalidInput(
            "Set TEMPORAL_ADDRESS to the Temporal server to work for; the embedded stack has its own worker."
        )
    client = await temporal.connect(address, is_embedded=is_supervised)
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(signal_number, stop.set)
    async with running_workers(client, config, pool) as database:
        if is_supervised:
            background.append(asyncio.create_task(revive_crawls(client, config, database)))
        print(WORKER_READY, flush=True)
        await stop.wait()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING, format="%(levelname)s %(name)s: %(message)s")
    try:
        asyncio.run(main(SUPERVISED_FLAG in sys.argv))
    except DuracrawlError as error:
        sys.exit(str(error))
