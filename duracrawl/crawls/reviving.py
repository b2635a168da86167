"""Giving Temporal back whatever the database says should be under way."""

import asyncio
import time
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.crawls import planning, schedule_copies
from duracrawl.crawls.webhooks import deliveries
from duracrawl.frontier import slots
from duracrawl.store.database import Database
from duracrawl.store.tables import Crawl, Schedule, Site
from duracrawl.store.unfinished_work import crawls_being_reparsed, crawls_to_revive
from duracrawl.temporal import names
from duracrawl.temporal.schedules import Timetable
from duracrawl.temporal.workflows import Workflows

_LONGEST_LOSS_SECONDS = 120  # Systems write out within half a minute what is not synced.
_ROLLED_BACK = "The machine went down while Temporal was running. A new run goes on from the database."


async def revive(database: Database, workflows: Workflows) -> None:
    """When the embedded stack starts. Its Temporal may have lost its file, and nothing ran while it was down."""
    await asyncio.to_thread(planning.stop_clocks, database)
    for crawl in await asyncio.to_thread(crawls_to_revive, database):
        await workflows.wake(crawl.id)
    for crawl_id in await asyncio.to_thread(crawls_being_reparsed, database):
        await workflows.reparse(crawl_id)
    await _revive_webhooks_and_schedules(database, workflows)


async def revive_lost(database: Database, workflows: Workflows, quiet_seconds: float) -> None:
    """On a fleet, now and then. Temporal may have lost a workflow, or a command have died before its signal."""
    for crawl in await asyncio.to_thread(crawls_to_revive, database):
        if crawl.updated_at <= time.time() - quiet_seconds:
            # A site that outlives its crawl's workflow takes that for a person's wish, and pauses the crawl.
            sites = select(Site.key).where(Site.crawl_id == crawl.id, slots.HAS_TURN)
            ids = [names.site_workflow_id(crawl.id, site) for site in await database.reading(_all, sites)]
            if not await workflows.is_any_running([names.crawl_workflow_id(crawl.id), *ids]):
                await workflows.wake(crawl.id)
    for crawl_id in await asyncio.to_thread(crawls_being_reparsed, database):
        if not await workflows.is_any_running([names.reparse_workflow_id(crawl_id)]):
            await workflows.reparse(crawl_id)
    await _revive_webhooks_and_schedules(database, workflows)


async def repair_rollback(database: Database, workflows: Workflows) -> None:
    """When Temporal may have lost its last commits, before any worker polls. `revive` then does the rest."""
    await _restart_crawls(database, workflows)
    await asyncio.to_thread(schedule_copies.doubt_pauses, database)
    timetable = Timetable(workflows)
    schedules = await database.reading(_all, select(Schedule).where(~col(Schedule.is_deleted_there)))
    for name in {*await timetable.all_names()} - {schedule.name for schedule in schedules}:
        await timetable.remove(name)
    for schedule in schedules:
        runs = await database.reading(_all, select(Crawl.created_at).where(Crawl.schedule == schedule.name))
        await timetable.restore(schedule, max([schedule.created_at, *runs]))


async def _restart_crawls(database: Database, workflows: Workflows) -> None:
    """Their workflows cannot go on. One may wait for a signal that it has had, or send a checkpoint's number again
    with other batches. New ones begin by asking the database.
    """
    running = await workflows.running_ids()
    crawls = await database.reading(_all, select(Crawl.id, Crawl.closed, Crawl.updated_at, Crawl.is_reparsing))
    # One that ended just before may lack the workflow that shows its dead letters.
    lately = max((crawl.updated_at for crawl in crawls), default=0) - _LONGEST_LOSS_SECONDS
    for crawl in crawls:
        own_id = names.crawl_workflow_id(crawl.id)
        listed = [each for each in running if each == own_id or each.startswith(f"{own_id}/")]
        if crawl.is_reparsing:
            await workflows.terminate(names.reparse_workflow_id(crawl.id), _ROLLED_BACK)
        if listed or not crawl.closed or crawl.updated_at > lately:
            sites = await database.reading(_all, select(Site.key).where(Site.crawl_id == crawl.id, slots.HAS_TURN))
            # The crawl's own first, or it would take the end of its sites for a person's wish to pause.
            for each in dict.fromkeys([own_id, *listed, *(names.site_workflow_id(crawl.id, site) for site in sites)]):
                await workflows.terminate(each, _ROLLED_BACK)
            await workflows.wake(crawl.id)


async def _revive_webhooks_and_schedules(database: Database, workflows: Workflows) -> None:
    """Those that Temporal has are left as they are."""
    await asyncio.to_thread(deliveries.hold_for_key, database)
    for delivery_id in await asyncio.to_thread(deliveries.waiting, database):
        await workflows.send_webhook(delivery_id)
    await schedule_copies.refresh_all(database, Timetable(workflows))


def _all(session: Session, query: Any) -> list[Any]:
    return list(session.exec(query))
