"""The runs of a schedule, which are ordinary crawls."""

import dataclasses
from datetime import UTC, datetime
from itertools import count

from sqlmodel import Session, col, select

from duracrawl.crawls import creation
from duracrawl.crawls.seeding import Seeds
from duracrawl.frontier import matches
from duracrawl.frontier.trust import secrets_of
from duracrawl.model.messages import DELETED, ScheduledRun
from duracrawl.model.states import ENDED_CRAWL_STATES, CrawlState
from duracrawl.model.wording import printable
from duracrawl.store.database import Database
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.tables import Crawl, Schedule


def begin(database: Database, name: str) -> tuple[Crawl, bool] | None:
    """For a person. The run that is now under way, and whether it is this call's. None if the schedule is gone."""

    def write(session: Session) -> tuple[Crawl, bool] | None:
        schedule = session.get(Schedule, name, with_for_update=True)
        return _begin(session, schedule, "") if schedule else None

    return matches.write(database, write)


def open_run(database: Database, name: str, request_key: str, started_at: float) -> ScheduledRun:
    """For a workflow that Temporal started then. One that it starts while it is paused is a person's trigger."""

    def write(session: Session) -> ScheduledRun:
        schedule = session.get(Schedule, printable(name), with_for_update=True)
        if own := creation.find_by_request_key(session, request_key):
            return _as_run(own, is_own=True)
        if schedule is None:
            reason = f"The database has no schedule '{printable(name, 100)}'; add it, or delete it in Temporal."
            return ScheduledRun(state=CrawlState.FAILED, reason=reason)
        if schedule.pause_is_due or (schedule.is_paused and started_at < schedule.paused_at):
            return ScheduledRun(state=CrawlState.CANCELLED, reason="Nothing was crawled: the schedule had been paused.")
        run, is_own = _begin(session, schedule, request_key)
        schedule.skipped += not is_own
        return _as_run(run, is_own=is_own)

    return matches.write(database, write)


def check_run(session: Session, run: ScheduledRun) -> ScheduledRun:
    crawl = session.get(Crawl, printable(run.crawl_id))
    return _as_run(crawl, is_own=run.is_own) if crawl else dataclasses.replace(run, state=DELETED, reason="")


def _as_run(crawl: Crawl, *, is_own: bool) -> ScheduledRun:
    return ScheduledRun(crawl_id=crawl.id, is_own=is_own, state=crawl.state, reason=printable(crawl.reason, 500))


def unfinished_run(session: Session, name: str) -> Crawl | None:
    unfinished = select(Crawl).where(Crawl.schedule == name, col(Crawl.state).not_in(ENDED_CRAWL_STATES))
    return session.exec(unfinished.order_by(col(Crawl.created_at).desc()).limit(1)).first()


def _begin(session: Session, schedule: Schedule, request_key: str) -> tuple[Crawl, bool]:
    name = schedule.name
    if unfinished := unfinished_run(session, name):
        return unfinished, False
    settings = schedule.crawl_settings
    base = creation.latest_base(session, settings, name)
    stem = f"{name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    ids = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    run = creation.create(
        session,
        Seeds(schedule.seeds),
        settings,
        crawl_id=next(crawl_id for crawl_id in ids if not session.get(Crawl, crawl_id)),
        secrets=secrets_of(schedule),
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
