"""Giving Temporal back whatever the database says should be under way."""

import asyncio

from sqlmodel import col, select

from duracrawl.crawls import planning
from duracrawl.crawls.webhooks import deliveries
from duracrawl.store.database import Database
from duracrawl.store.outstanding import crawls_being_reparsed, crawls_to_revive
from duracrawl.store.tables import Schedule
from duracrawl.temporal.timetable import Timetable
from duracrawl.temporal.workflows import Workflows


async def revive(database: Database, workflows: Workflows) -> None:
    """The embedded Temporal may have lost its file, or a command may have died between the database and its signal."""
    await asyncio.to_thread(planning.stop_clocks, database)
    for crawl in await asyncio.to_thread(crawls_to_revive, database):
        await workflows.wake(crawl.id)
    for crawl_id in await asyncio.to_thread(crawls_being_reparsed, database):
        await workflows.reparse(crawl_id)
    for delivery_id in await asyncio.to_thread(deliveries.waiting, database):
        await workflows.send_webhook(delivery_id)
    active = select(Schedule).where(~col(Schedule.is_paused))
    for schedule in await database.reading(lambda session: session.exec(active).all()):
        await Timetable(workflows).enter(schedule, replace=False)
