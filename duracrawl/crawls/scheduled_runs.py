"""The runs of a schedule, which are ordinary crawls."""

from datetime import UTC, datetime
from itertools import count

from pydantic import TypeAdapter
from sqlmodel import Session, col, select

from duracrawl.crawls import creation
from duracrawl.crawls.seeding import Seeds
from duracrawl.frontier import matches
from duracrawl.model.identity import Secrets
from duracrawl.model.states import ENDED_CRAWL_STATES, CrawlState
from duracrawl.store.database import Database
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.tables import Crawl, Schedule


def begin(database: Database, name: str, request_key: str = "") -> tuple[Crawl, bool] | None:
    """The run that is now under way, and whether it is this call's. None if the schedule is paused or gone.

    A run that Temporal asks for has a `request_key`. One that a person asks for has none, and goes ahead though paused.
    """
    return matches.write(database, lambda session: _begin(session, name, request_key))


def _begin(session: Session, name: str, request_key: str) -> tuple[Crawl, bool] | None:
    schedule = session.get(Schedule, name, with_for_update=True)
    if schedule is None or (request_key and schedule.is_paused):
        return None
    if repeated := creation.find_by_request_key(session, request_key):
        return repeated, True
    if unfinished := next((run for run in runs_of(session, name) if run.state not in ENDED_CRAWL_STATES), None):
        schedule.skipped += bool(request_key)
        return unfinished, False
    settings = schedule.crawl_settings
    base = creation.latest_base(session, settings, Crawl.schedule == name)
    stem = f"{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    ids = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    run = creation.create(
        session,
        Seeds(schedule.seeds),
        settings,
        crawl_id=next(crawl_id for crawl_id in ids if not session.get(Crawl, crawl_id)),
        secrets=TypeAdapter(Secrets).validate_python(schedule.secrets),
        request_key=request_key,
        since=base.id if base else None,
        labels=schedule.labels,
        webhook=schedule.webhook,
        schedule=name,
    )
    return run, True


def runs_of(session: Session, name: str) -> list[Crawl]:
    """Newest first."""
    return list(session.exec(select(Crawl).where(Crawl.schedule == name).order_by(col(Crawl.created_at).desc())))


def runs_to_prune(database: Database, crawl_id: str) -> list[str]:
    """Now that this run has ended. The latest completed run always stays, for the next to build on."""
    with database.read() as session:
        crawl = session.get(Crawl, crawl_id)
        schedule = session.get(Schedule, crawl.schedule) if crawl and crawl.schedule else None
        if not (crawl and schedule and schedule.keep):
            return []
        runs = [run for run in runs_of(session, schedule.name) if run.created_at <= crawl.created_at]
        base = next((run for run in runs if run.state == CrawlState.COMPLETED), None)
        # A run that has yet to write its webhook still needs the one that it built on.
        needed = {run.since for run in runs_of(session, schedule.name) if not run.closed and run is not crawl}
        old_ids = [run.id for run in runs[schedule.keep :] if run is not base and run.id not in needed]
    return [old_id for old_id in old_ids if _claim_for_deletion(database, old_id)]


def _claim_for_deletion(database: Database, crawl_id: str) -> bool:
    with database.write() as session:
        if (crawl := lock_crawl(session, crawl_id)) and crawl.closed:
            crawl.is_being_deleted = True
        return bool(crawl and crawl.is_being_deleted)
