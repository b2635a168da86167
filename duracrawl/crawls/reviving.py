"""Giving Temporal back whatever the database says should be under way."""

import asyncio
import time
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.crawls import planning
from duracrawl.crawls.webhooks import deliveries
from duracrawl.frontier import slots
from duracrawl.store.database import Database
from duracrawl.store.tables import Schedule, Site
from duracrawl.store.unfinished_work import crawls_being_reparsed, crawls_to_revive
from duracrawl.temporal import names
from duracrawl.temporal.schedules import Timetable
from duracrawl.temporal.workflows import Workflows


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


async def _revive_webhooks_and_schedules(database: Database, workflows: Workflows) -> None:
    """Those that Temporal has are left as they are."""
    await asyncio.to_thread(deliveries.hold_for_key, database)
    for delivery_id in await asyncio.to_thread(deliveries.waiting, database):
        await workflows.send_webhook(delivery_id)
    for schedule in await database.reading(_all, select(Schedule).where(~col(Schedule.is_paused))):
        await Timetable(workflows).enter(schedule, replace=False)


def _all(session: Session, query: Any) -> list[Any]:
    return list(session.exec(query))
