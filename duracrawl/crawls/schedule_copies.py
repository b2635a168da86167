"""The database's copy of what Temporal owns: a schedule's timing, and whether it is paused.

The copy is what a list shows while Temporal is down, and what a Temporal that has lost its state is given. Otherwise
only one thing goes from here to there: a command's pause, which has to work while Temporal is down.
"""

import asyncio
import logging
import time
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from sqlalchemy import update
from sqlmodel import Session, col, select

from duracrawl.crawls import scheduled_runs
from duracrawl.model.errors import ServiceUnavailable, StorageError
from duracrawl.store.database import Database
from duracrawl.store.tables import Schedule

if TYPE_CHECKING:
    from duracrawl.temporal.schedules import Entry, Timetable

_DELETED = "Deleted in Temporal."
_COPIED = (
    *("name", "created_at", "kept_in", "every", "cron", "time_zone", "spec", "skipped_there"),
    *("is_paused", "note", "pause_is_due", "paused_at", "is_deleted_there"),
)
_TRIES = 3
_REQUESTS_AT_ONCE = 20


async def refresh_all(database: Database, timetable: "Timetable") -> None:
    """For workers. Also gives Temporal what it has lost, and tells a run's workflow of an end that it could not see."""
    names = await database.reading(lambda session: session.exec(select(Schedule.name)).all())
    entries, errors = await refresh_each(database, timetable, names, restore=True)
    for name, entry in entries.items():
        if entry.open_runs and not await database.reading(scheduled_runs.unfinished_run, name):
            for workflow_id in entry.open_runs:
                await timetable.wake_run(workflow_id)
    for name, error in errors.items():
        if isinstance(error, ServiceUnavailable | StorageError):
            raise error
        logging.getLogger("duracrawl").warning("Cannot look at the schedule %s: %s", name, error)


async def refresh_each(
    database: Database, timetable: "Timetable", names: Collection[str], *, restore: bool = False
) -> tuple[dict[str, "Entry"], dict[str, Exception]]:
    """Those that Temporal has, and those that could not be looked at. One that is slow or broken holds up no other."""
    entries: dict[str, Entry] = {}
    errors: dict[str, Exception] = {}
    few_at_once = asyncio.Semaphore(_REQUESTS_AT_ONCE)

    async def refresh_one(name: str) -> None:
        async with few_at_once:
            try:
                if entry := await refresh(database, timetable, name, restore=restore):
                    entries[name] = entry
            except Exception as error:  # The Web UI can make anything of a schedule.
                errors[name] = error

    if names:
        await timetable.identity()  # Once for all, and the quick way to learn that Temporal is away.
        await asyncio.gather(*map(refresh_one, names))
    return entries, errors


async def refresh(database: Database, timetable: "Timetable", name: str, *, restore: bool = False) -> "Entry | None":
    """Returns what Temporal has. Only who is sure to be talking to the right Temporal may `restore`."""
    entry, identity = None, await timetable.identity()
    for _ in range(_TRIES):
        if (old := await database.reading(_read, name)) is None:
            return None
        entry = await timetable.look_up(name)
        if entry is None and old["kept_in"] != identity and not old["is_deleted_there"]:
            if not restore:
                return None
            await timetable.enter(Schedule(**old), replace=False)
            if await database.reading(_read, name) is None:  # It was being removed meanwhile.
                await timetable.remove(name)
                return None
            entry = await timetable.look_up(name)
        if entry and old["pause_is_due"] and not entry.is_paused:
            await timetable.set_paused(name, True)
            entry = await timetable.look_up(name)
        new = old | (_copy_of(entry, old, identity) if entry else _as_deleted())
        if old["pause_is_due"] and (entry is None or entry.is_paused):
            new |= {"pause_is_due": False, "paused_at": time.time()}
        if new == old or await asyncio.to_thread(_write, database, old, new):
            break
    return entry


def doubt_pauses(database: Database) -> None:
    """Temporal may have forgotten them, and started runs that would pass for a person's triggers."""
    with database.write() as session:
        session.exec(update(Schedule).where(col(Schedule.is_paused)).values(pause_is_due=True))


def _copy_of(entry: "Entry", old: dict[str, Any], identity: str) -> dict[str, Any]:
    new: dict[str, Any] = {"kept_in": identity, "spec": entry.spec, "skipped_there": entry.skipped}
    new |= {"is_paused": entry.is_paused or old["pause_is_due"], "note": entry.note, "is_deleted_there": False}
    is_just_entered = old["spec"] is None and old["kept_in"]  # So it is the user's own spelling of this spec.
    if entry.spec != old["spec"] and not is_just_entered:
        new["every"], new["cron"], new["time_zone"] = entry.timing
    return new


def _as_deleted() -> dict[str, Any]:
    """Its row stays. A Temporal that went back to a backup looks just the same, and only the row has its secrets."""
    return {"is_deleted_there": True, "is_paused": True, "note": _DELETED, "skipped_there": 0}


def _read(session: Session, name: str, *, for_update: bool = False) -> dict[str, Any] | None:
    query = select(*(getattr(Schedule, column) for column in _COPIED)).where(Schedule.name == name)
    row = session.exec(query.with_for_update() if for_update else query).first()
    return dict(zip(_COPIED, row, strict=True)) if row else None


def _write(database: Database, old: dict[str, Any], new: dict[str, Any]) -> bool:
    """False if someone else has written since, who may know better."""
    skipped = max(new["skipped_there"] - old["skipped_there"], 0) if new["kept_in"] == old["kept_in"] else 0
    with database.write() as session:
        if _read(session, old["name"], for_update=True) != old:
            return False
        its_row = update(Schedule).where(col(Schedule.name) == old["name"])
        session.exec(its_row.values(**new, skipped=Schedule.skipped + skipped))
        return True
