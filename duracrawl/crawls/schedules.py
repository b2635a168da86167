"""`Client.schedules`."""

import asyncio
import builtins
import calendar
import contextlib
import dataclasses
import re
import time
import zoneinfo
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Protocol, TypeVar

from sqlalchemy import update
from sqlmodel import Session, col, select

from duracrawl.crawls import creation, scheduled_runs, seeding
from duracrawl.crawls.inputs.access import Access, capture
from duracrawl.crawls.inputs.labels import Labels, parse_labels
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.webhook import Webhook, stored
from duracrawl.model.durations import parse_duration
from duracrawl.model.errors import Conflict, InvalidInput, ScheduleNotFound, ServiceUnavailable
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.values import parse_whole_number
from duracrawl.model.wording import printable
from duracrawl.results.times import as_datetime
from duracrawl.store.database import Database
from duracrawl.store.row_locks import lock
from duracrawl.store.tables import Crawl, Schedule
from duracrawl.urls.logins import check_login

if TYPE_CHECKING:
    from duracrawl.temporal.schedules import Timetable
    from duracrawl.temporal.workflows import Workflows

Result = TypeVar("Result")
_LONGEST_NAME = 80  # A run's id adds the time to it.


@dataclass(frozen=True, kw_only=True)
class ScheduleStatus:
    name: str
    state: str  # "active", "paused", or "interrupted" while Temporal does not keep its time.
    every: float | None
    cron: str | None
    time_zone: str
    keep: int | None
    seeds: list[str]  # The first ten.
    labels: dict[str, str]
    settings: CrawlSettings
    created_at: datetime
    next_run_at: datetime | None = None
    last_run: str | None
    last_run_state: str | None
    skipped: int  # Runs that did not start because the one before was unfinished.


class Runtime(Protocol):
    """What schedules need of the stack or the fleet that runs them."""

    def with_own_hooks(self, settings: CrawlSettings) -> CrawlSettings: ...
    async def check_can_run(self, settings: CrawlSettings) -> None: ...
    def requesting(self) -> contextlib.AbstractAsyncContextManager["Workflows"]: ...
    async def workflows_if_up(self) -> "Workflows | None": ...
    async def write_crawl(self, write: Callable[[], Result], id_of: Callable[[Result], str | None]) -> Result: ...
    async def warn_of_missing_workers(self) -> None: ...


class Schedules:
    def __init__(self, database: Database, services: Runtime) -> None:
        self._database, self._services = database, services

    async def add(
        self,
        name: str,
        seeds: str | Sequence[str],
        settings: CrawlSettings | None = None,
        *,
        every: float | str | None = None,
        cron: str | None = None,
        time_zone: str | None = None,
        keep: int | str | None = None,
        labels: Labels = None,
        access: Access | None = None,
        webhook: Webhook | None = None,
        notify: Notify | None = None,
        replace: bool = False,
    ) -> ScheduleStatus:
        """With `replace`, a schedule of that name is changed, and keeps its runs."""
        creation.check_name(name, "a schedule's name", _LONGEST_NAME)
        _check_timing(every, cron, time_zone)
        settings, secrets = self._services.with_own_hooks(settings or CrawlSettings()), capture(access or Access())
        schedule = Schedule(
            name=name,
            every=None if every is None else _interval(every),
            cron=cron and " ".join(cron.split()),
            time_zone=time_zone or "UTC",
            keep=None if keep is None else parse_whole_number(keep, "--keep", 1, 100_000),
            created_at=time.time(),
            labels=parse_labels(labels),
            # Nobody is waiting at a terminal for a host that is down.
            settings=dataclasses.asdict(settings.changed({"fail_fast": False})),
            secrets=dataclasses.asdict(secrets),
            webhook=await asyncio.to_thread(stored, webhook, notify, access),
            seeds=seeding.parse_seeds(seeds),
        )
        check_login(settings, secrets, schedule.seeds)
        await self._services.check_can_run(settings)
        await asyncio.to_thread(self._save, schedule, replace, is_trial=True)
        # Temporal first, since it is the judge of cron expressions. Without the row, its runs do nothing.
        async with self._services.requesting() as workflows:
            timetable = _timetable(workflows)
            await timetable.enter(schedule, replace=True)
            try:
                await asyncio.to_thread(self._save, schedule, replace, is_trial=False)
            except Conflict:  # Someone else was a moment quicker, and has to get their timing back.
                await timetable.enter(await self._database.reading(_get, name), replace=True)
                raise
        await self._services.warn_of_missing_workers()
        return await self.status(name)

    async def status(self, name: str) -> ScheduleStatus:
        return await self._complete(await self._database.reading(lambda session: _status(session, _get(session, name))))

    async def list(self, *, labels: Labels = None) -> builtins.list[ScheduleStatus]:
        """By name; only those that have all of `labels`."""
        wanted = parse_labels(labels).items()

        def read(session: Session) -> builtins.list[ScheduleStatus]:
            schedules = session.exec(select(Schedule).order_by(col(Schedule.name))).all()
            return [_status(session, schedule) for schedule in schedules if wanted <= schedule.labels.items()]

        return [*await asyncio.gather(*map(self._complete, await self._database.reading(read)))]

    async def pause(self, name: str) -> ScheduleStatus:
        """A run that is under way goes on."""
        await asyncio.to_thread(self._set_paused, name, True)
        with contextlib.suppress(ServiceUnavailable):  # A run looks in the database first.
            if workflows := await self._services.workflows_if_up():
                await _timetable(workflows).set_paused(name, True)
        return await self.status(name)

    async def resume(self, name: str) -> ScheduleStatus:
        """Also gives the schedule back to a Temporal that has lost it."""
        schedule = await asyncio.to_thread(self._set_paused, name, False)
        async with self._services.requesting() as workflows:
            timetable = _timetable(workflows)
            await timetable.enter(schedule, replace=False)
            await timetable.set_paused(name, False)
        return await self.status(name)

    async def run(self, name: str) -> str:
        """Start a run now, even if the schedule is paused. Returns the crawl's id."""
        await self._database.reading(_get, name)
        async with self._services.requesting() as workflows:
            begun = await self._services.write_crawl(
                lambda: scheduled_runs.begin(self._database, name),
                lambda made: made[0].id if made and made[1] else None,
            )
            if begun is None:
                raise ScheduleNotFound(f"Schedule {name} has just been removed.")
            run, is_new = begun
            if not is_new:
                raise Conflict(f"Run {run.id} is still {run.state}, and runs never overlap; wait for it, or cancel it.")
            await workflows.wake(run.id)
        await self._services.warn_of_missing_workers()
        return run.id

    async def remove(self, name: str) -> None:
        """Its runs stay, as ordinary crawls."""
        await asyncio.to_thread(self._set_paused, name, True)  # Starting the stack would make up a missed run.
        async with self._services.requesting() as workflows:
            await _timetable(workflows).remove(name)
        await asyncio.to_thread(self._delete, name)

    async def _complete(self, status: ScheduleStatus) -> ScheduleStatus:
        found = None
        if status.state == "paused":
            return status
        with contextlib.suppress(ServiceUnavailable):
            if workflows := await self._services.workflows_if_up():
                found = await _timetable(workflows).look_up(status.name)
        if found is None or found[0]:
            return dataclasses.replace(status, state="paused" if found else "interrupted")
        return dataclasses.replace(status, next_run_at=found[1])

    def _save(self, schedule: Schedule, replace: bool, *, is_trial: bool) -> None:
        with self._database.write() as session:
            lock(session, [f"schedule {schedule.name}"])
            if earlier := session.get(Schedule, schedule.name):
                if not replace:
                    raise Conflict(f"Schedule {schedule.name} already exists; --replace changes it.")
                schedule.is_paused, schedule.created_at = earlier.is_paused, earlier.created_at
                schedule.skipped = earlier.skipped
            if not is_trial:
                session.merge(schedule)

    def _set_paused(self, name: str, is_paused: bool) -> Schedule:
        with self._database.write() as session:
            (schedule := _get(session, name)).is_paused = is_paused
            return schedule

    def _delete(self, name: str) -> None:
        with self._database.write() as session:
            session.delete(_get(session, name))
            session.flush()
            # Or a later schedule of the same name would prune them.
            session.exec(update(Crawl).where(col(Crawl.schedule) == name).values(schedule=None))


def _timetable(workflows: "Workflows") -> "Timetable":
    from duracrawl.temporal.schedules import Timetable  # Temporal's SDK is slow to import.

    return Timetable(workflows)


def _get(session: Session, name: str) -> Schedule:
    if schedule := session.get(Schedule, printable(name)):
        return schedule
    raise ScheduleNotFound(
        f"There is no schedule '{printable(name, 100)}'; `crawl schedule list` shows those there are."
    )


def _status(session: Session, schedule: Schedule) -> ScheduleStatus:
    latest = select(Crawl).where(Crawl.schedule == schedule.name).order_by(col(Crawl.created_at).desc()).limit(1)
    run = session.exec(latest).first()
    return ScheduleStatus(
        **{
            name: getattr(schedule, name)
            for name in ("name", "every", "cron", "time_zone", "keep", "labels", "skipped")
        },
        state="paused" if schedule.is_paused else "active",
        seeds=schedule.seeds[: seeding.SEEDS_SHOWN],
        settings=schedule.crawl_settings,
        created_at=as_datetime(schedule.created_at),
        last_run=run.id if run else None,
        last_run_state=run.state if run else None,
    )


def _interval(every: float | str) -> int:
    if isinstance(every, str) and re.fullmatch(r"[\d. ]+", every):  # Seconds would crawl a site without pause.
        raise InvalidInput(f"--every needs a unit, as in {every.strip()}h.")
    if (seconds := round(parse_duration(every, "--every"))) < 1:
        raise InvalidInput("--every must be at least a second.")
    return seconds


def _check_timing(every: object, cron: str | None, time_zone: str | None) -> None:
    if (every is None) == (cron is None):
        raise InvalidInput("A schedule takes either --every, as in 6h, or --cron, as in '0 3 * * *'.")
    if cron is not None and (cron != printable(cron, 200) or not (len(cron.split()) == 5 or cron.startswith("@"))):
        raise InvalidInput("--cron takes five fields in quotes, as in '0 3 * * MON-FRI', or a word such as @daily.")
    if cron and (date := re.fullmatch(r"\S+\s+\S+\s+(\d\d?)\s+(\d\d?)\s+\S+", cron.strip())):
        day, month = map(int, date.groups())
        if 1 <= month <= 12 and day > calendar.monthrange(2024, month)[1]:  # A leap year.
            raise InvalidInput(f"--cron names day {day} of month {month}, which never comes.")
    if time_zone and not cron:
        raise InvalidInput("--time-zone goes with --cron.")
    if time_zone and time_zone not in zoneinfo.available_timezones():
        raise InvalidInput(f"--time-zone takes a name such as Europe/Paris or UTC, not '{printable(time_zone, 60)}'.")
