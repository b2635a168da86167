"""Runs duracrawl's workflows and activities, one task queue per role.

The embedded stack starts this for you. With a Temporal server of your own, `python worker.py` is `crawl worker`.
"""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator
from datetime import timedelta
from functools import partial
from typing import Any

# httpx would load its own command line, and with it rich, click and pygments. It does without if this is missing.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from activities.attempt import WORKLOAD
from activities.carrying import Carrier
from activities.fetch import FetchActivities
from activities.parse import ParseActivities
from activities.render import RenderActivities
from activities.store import StoreActivities
from activities.watch import WatchActivities
from duracrawl.crawls import schedule_copies
from duracrawl.crawls.reviving import repair_rollback, revive, revive_lost
from duracrawl.model.environment import Config
from duracrawl.model.errors import DuracrawlError, InvalidInput
from duracrawl.model.messages import ROLES, Role
from duracrawl.network.budget import ConnectionBudget
from duracrawl.parse.pool import ParserPool
from duracrawl.runtime.answering import answer
from duracrawl.runtime.embedded import power_cuts
from duracrawl.runtime.embedded.line import answering
from duracrawl.runtime.embedded.state import SUPERVISED_FLAG, WORKER_READY, StackFiles
from duracrawl.runtime.fleet import joining, metrics
from duracrawl.runtime.fleet.logs import set_up_logging
from duracrawl.runtime.fleet.workers import WorkerOptions
from duracrawl.store.database import Database
from duracrawl.store.encryption import own_key_id
from duracrawl.store.opening import open_database, open_segments
from duracrawl.store.secret_key import seal_the_rest
from duracrawl.store.segments import SegmentStore
from duracrawl.temporal.connection import check_namespace, connect, register_search_attributes
from duracrawl.temporal.names import role_queue
from duracrawl.temporal.schedules import Timetable
from duracrawl.temporal.workflows import Workflows
from workflows import policies
from workflows.crawl import CrawlWorkflow
from workflows.dead_letters import DeadLettersWorkflow
from workflows.reparse import ReparseWorkflow
from workflows.schedule import ScheduledRunWorkflow
from workflows.site import SiteWorkflow
from workflows.webhook import WebhookWorkflow

WORKFLOWS = [CrawlWorkflow, SiteWorkflow, DeadLettersWorkflow, ScheduledRunWorkflow, WebhookWorkflow, ReparseWorkflow]
_STORE_SLOTS = 100
_BROWSER_SLOTS = 8
_LEAVE_SECONDS = 5  # After the drain. Then Temporal is taken to be out of reach.

log = logging.getLogger("duracrawl.worker")


@contextlib.asynccontextmanager
async def running_workers(
    client: Client,
    config: Config,
    pool: ParserPool,
    runner: WorkflowRunner | None = None,
    options: WorkerOptions = WorkerOptions(),  # noqa: B008 (frozen)
) -> AsyncIterator[Database | None]:
    """Gives the database, if a role needs one."""
    storage = await joining.open_storage(config, options.roles)
    settings: dict[Role, dict[str, Any]] = {}
    queues = [(role, role_queue(config.task_queue, role)) for role in options.roles]
    budget = ConnectionBudget(options.max_connections)
    metrics.CONNECTIONS.set_function(lambda: budget.in_use)
    own_queue = f"{role_queue(config.task_queue, 'browser')}-{client.identity}"
    fetching, parsing = FetchActivities(storage.segments, budget), ParseActivities(storage.segments, pool)
    browser = RenderActivities(storage.segments, budget, own_queue)
    if "workflow" in options.roles:
        settings["workflow"] = {
            "workflows": WORKFLOWS,
            "workflow_runner": runner or SandboxedWorkflowRunner(),
            "sticky_queue_schedule_to_start_timeout": policies.STICKY_QUEUE_TIMEOUT,
            "max_cached_workflows": policies.CACHED_WORKFLOWS,
            "max_concurrent_workflow_tasks": policies.WORKFLOW_TASKS_AT_ONCE,
        }
    if storage.database:
        if config.temporal_address:
            searchable = await joining.register_in_turn(client, storage.database)
        else:
            searchable = await register_search_attributes(client)
        carrier = Carrier(storage.segments, fetching, parsing) if {"fetch", "parse"} <= {*options.roles} else None
        store = StoreActivities(
            config, storage.database, storage.segments, storage.queue, searchable=searchable, carrier=carrier
        )
        watch = WatchActivities(storage.database, Workflows(client, config.task_queue))
        slots = _STORE_SLOTS + (carrier.most_at_once if carrier else 0)
        settings["store"] = {"activities": store.all + watch.all, "max_concurrent_activities": slots}
    if "fetch" in options.roles:
        settings["fetch"] = {"activities": [fetching.fetch], "max_concurrent_activities": budget.size}
    if "parse" in options.roles:
        settings["parse"] = {"activities": [parsing.parse], "max_concurrent_activities": 4 * pool.size}
    if "browser" in options.roles:
        settings["browser"] = {"activities": [browser.render], "max_concurrent_activities": _BROWSER_SLOTS}
        queues.append(("browser", own_queue))
    workers = [
        Worker(
            client,
            task_queue=queue,
            max_heartbeat_throttle_interval=policies.HEARTBEAT_THROTTLE,
            graceful_shutdown_timeout=timedelta(seconds=options.drain_seconds),
            **settings[role],
        )
        for role, queue in queues
    ]
    async with contextlib.AsyncExitStack() as stack:
        if storage.database:
            stack.callback(storage.database.close)
        stack.push_async_callback(pool.close)
        stack.push_async_callback(browser.close)
        stack.callback(budget.close)
        for worker in workers:
            await stack.enter_async_context(worker)
        try:
            yield storage.database
        finally:
            await asyncio.gather(*(worker.shutdown() for worker in workers))


async def recover_from_a_power_cut(config: Config, workflows: Workflows) -> None:
    files = StackFiles(config.home)
    if power_cuts.may_have_lost_commits(files):
        log.warning("The machine went down while the stack was running, so crawls get new workflows")
        with contextlib.closing(open_database(config)) as database:
            await repair_rollback(database, workflows)
    power_cuts.note_unsynced(files)


async def keep_trying_to_revive(database: Database, workflows: Workflows) -> None:
    while True:
        try:
            return await revive(database, workflows)
        except DuracrawlError as error:
            log.warning("Cannot revive crawls yet: %s", error)
            await asyncio.sleep(2)


async def keep_reviving_the_lost(database: Database, workflows: Workflows) -> None:
    quiet_seconds = 0.0
    while True:
        try:
            await revive_lost(database, workflows, quiet_seconds)
        except DuracrawlError as error:
            log.warning("Cannot look for crawls without a workflow: %s", error)
        await asyncio.sleep(quiet_seconds := policies.REVIVE_SECONDS)


async def keep_copying_schedules(database: Database, workflows: Workflows) -> None:
    while True:
        await asyncio.sleep(policies.SCHEDULE_COPY_SECONDS)
        await copy_schedules(database, workflows)


async def copy_schedules(database: Database, workflows: Workflows) -> None:
    try:
        await schedule_copies.refresh_all(database, Timetable(workflows))
    except DuracrawlError as error:
        log.warning("Cannot look for changes to schedules: %s", error)


async def keep_sealing(database: Database, segments: SegmentStore) -> None:
    """For secrets from before the key, and from a fleet's command that did not know of it."""
    while True:
        try:
            await asyncio.to_thread(seal_the_rest, database, segments)
        except DuracrawlError as error:
            log.warning("Cannot encrypt the secrets that are in the clear yet: %s", error)
        await asyncio.sleep(policies.REVIVE_SECONDS)


async def serve(options: WorkerOptions, *, is_supervised: bool = False) -> None:
    config, loop, stop = Config.from_environment(), asyncio.get_running_loop(), asyncio.Event()
    if not (is_supervised or config.temporal_address):
        raise InvalidInput("Set TEMPORAL_ADDRESS to the server to work for; the embedded stack has its own worker.")
    joining.prepare_process(options)
    if not is_supervised:
        options = await joining.with_browser_if_possible(options)
    pool = ParserPool(config.parse_seconds)
    background: list[asyncio.Task[None]] = []
    address = config.temporal_address or ""
    if is_supervised:
        pool.warm_up()  # While its Temporal starts.
        # The supervisor sends the address once the server there is known to be its own, and closes the pipe by dying.
        address = (await asyncio.to_thread(sys.stdin.readline)).strip()
        loop.add_reader(sys.stdin, os._exit, 1)

    def drain() -> None:
        if stop.is_set():
            os._exit(1)
        log.info("Draining; a second signal ends the worker at once")
        stop.set()
        loop.call_later(options.drain_seconds + _LEAVE_SECONDS, os._exit, 1)

    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(pool.close)
        stack.push_async_callback(_cancel, background)
        client = await connect(address, is_embedded=is_supervised, identity=joining.worker_name(options))
        if not is_supervised:
            await check_namespace(client)
        workflows = Workflows(client, config.task_queue)
        if is_supervised:
            await recover_from_a_power_cut(config, workflows)
        # The sandbox imports the workflows again for every site. The tests replay their histories in it.
        async with running_workers(client, config, pool, UnsandboxedWorkflowRunner(), options) as database:
            for signal_number in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(signal_number, drain)
            if options.metrics:
                metrics.serve_metrics(*options.metrics, database)
            if is_supervised and database:
                background.append(asyncio.create_task(keep_trying_to_revive(database, workflows)))
                background.append(asyncio.create_task(keep_copying_schedules(database, workflows)))
                await stack.enter_async_context(answering(config, partial(answer, config, database, workflows)))
                print(WORKER_READY, flush=True)
            elif database:
                background.append(asyncio.create_task(keep_reviving_the_lost(database, workflows)))
            if database and own_key_id():
                background.append(asyncio.create_task(keep_sealing(database, open_segments(config))))
            if options.idle_exit:
                leaving = joining.wait_until_spare(workflows, lambda: WORKLOAD.idle_seconds >= config.idle_seconds)
                background.append(asyncio.create_task(leaving))
                background[-1].add_done_callback(lambda task: None if task.cancelled() or stop.is_set() else drain())
            log.info(WORKER_READY, extra={"facts": {"worker": client.identity, "roles": ",".join(options.roles)}})
            await stop.wait()
            if is_supervised and database:  # Its Temporal stops next, and lists then have only the copy.
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(copy_schedules(database, workflows), _LEAVE_SECONDS - 1)
    log.info("Drained")


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def main() -> None:
    if SUPERVISED_FLAG in sys.argv:
        set_up_logging("text", "warning")
        try:
            asyncio.run(serve(WorkerOptions(roles=ROLES, drain_seconds=5), is_supervised=True))
        except DuracrawlError as error:
            sys.exit(str(error))
    else:
        import typer

        from duracrawl.cli.fleet import worker_command
        from duracrawl.cli.main import run

        app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
        app.command()(worker_command(lambda options: asyncio.run(serve(options))))
        run(app, "worker.py")


if __name__ == "__main__":
    main()
