"""`Client.schedules`."""

import asyncio
import builtins
import contextlib
import dataclasses
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar

from sqlalchemy import update
from sqlmodel import Session, col, select

from duracrawl.crawls import creation, reach, schedule_copies, schedule_edits, scheduled_runs, seeding
from duracrawl.crawls.inputs.access import Access, capture
from duracrawl.crawls.inputs.labels import Labels, parse_labels
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.webhook import Webhook, stored
from duracrawl.model.durations import format_duration
from duracrawl.model.errors import Conflict, ScheduleNotFound, SecretKeyError, ServiceUnavailable
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.wording import printable
from duracrawl.results.times import as_datetime
from duracrawl.store.database import Database
from duracrawl.store.row_locks import lock
from duracrawl.store.tables import Crawl, Schedule
from duracrawl.urls.logins import check_login, holds_credentials

if TYPE_CHECKING:
    from duracrawl.temporal.schedules import Entry, Timetable
    from duracrawl.temporal.workflows import Workflows

Result = TypeVar("Result")
_LONGEST_NAME = 80  # A run's id adds the time to it.
_OUTLIVES_REPLACING = ("created_at", "is_paused", "note", "pause_is_due", "paused_at", "skipped", "skipped_there")


@dataclass(frozen=True, kw_only=True)
class ScheduleStatus:
    name: str
    state: str  # "active", "paused", or "interrupted" while Temporal does not keep its time.
    note: str = ""  # Why it is paused, if no command did that.
    when: str = ""  # Its timing in words. One that was set in Temporal may be neither `every` nor `cron`.
    every: float | None
    cron: str | None
    time_zone: str
    keep: int | None
    seeds: list[str]  # The first ten. `Schedules.seeds` has them all.
    seed_count: int = 0
    labels: dict[str, str]
    settings: CrawlSettings
    # These three are None without the secret key.
    has_credentials: bool | None = None
    has_webhook: bool | None = None
    has_alerts: bool | None = None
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
        timing = schedule_edits.parse_timing(every, cron, time_zone)
        settings, secrets = self._services.with_own_hooks(settings or CrawlSettings()), capture(access or Access())
        schedule = Schedule(
            name=name,
            **vars(timing),
            keep=schedule_edits.parse_keep(keep),
            spec=None,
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
        # Temporal first, since it owns the timing and is the judge of cron expressions.
        async with self._services.requesting() as workflows:
            timetable = _timetable(workflows)
            await schedule_copies.refresh(self._database, timetable, name)
            await asyncio.to_thread(self._save, schedule, replace, is_trial=True)  # For the pause that it now has.
            await timetable.enter(schedule, replace=True)
            schedule.kept_in = await timetable.identity()
            try:
                await asyncio.to_thread(self._save, schedule, replace, is_trial=False)
            except Conflict:  # Someone else was a moment quicker, and has to get their timing back.
                await timetable.enter(await self._database.reading(_get, name), replace=True)
                raise
        await self._services.warn_of_missing_workers()
        return await self.status(name)

    async def update(
        self,
        name: str,
        *,
        every: float | str | None = None,
        cron: str | None = None,
        time_zone: str | None = None,
        keep: int | str | EllipsisType | None = ...,
        seeds: str | Sequence[str] | None = None,
        labels: Labels = None,
        access: Access | Literal[False] | None = None,
        webhook: Webhook | Literal[False] | None = None,
        notify: Notify | Literal[False] | None = None,
        guard: reach.Guard | None = None,
        **settings: Any,
    ) -> ScheduleStatus:
        """Change only what is given, from the next run on. None restores the default of a setting, and of `keep`.

        `seeds` and `labels` take the place of all the old ones, and the headers, cookies and login fields of `access`
        that of those with their names. False removes the `access`, `webhook` or `notify` that is stored.
        A login that moves to another host needs its fields again. `guard` is for the HTTP API.
        """
        guard = guard or (reach.Guard(allow_private=False) if access and not access.allow_private else None)
        if has_timing := (every, cron, time_zone) != (None, None, None):
            await self.status(name)  # The half that is not given may have changed in Temporal.
        before = await self._database.reading(_get, name)
        timing = schedule_edits.changed_timing(before, every, cron, time_zone) if has_timing else None
        if timing and dataclasses.astuple(timing) == (before.every, before.cron, before.time_zone):
            timing = None  # A form sends it back unchanged, and Temporal's may have more to it, such as jitter.
        urls = None if seeds is None else await asyncio.to_thread(seeding.parse_seeds, seeds)
        wanted = self._services.with_own_hooks(before.crawl_settings.changed(settings))
        settings = settings | {"hook": wanted.hook} if "hook" in settings else settings
        await self._services.check_can_run(wanted)

        def edit(schedule: Schedule) -> None:
            new = schedule.crawl_settings.changed(settings | {"fail_fast": False})
            new_seeds = urls or schedule.seeds
            secrets = schedule_edits.changed_secrets(schedule, new, new_seeds, access, guard)
            if guard and (webhook or notify):
                guard.check_address("schedule", "a new webhook or alert", schedule.secrets)
            schedule.webhook = schedule_edits.changed_receivers(
                schedule.webhook, webhook, notify, is_trusted=secrets.allow_private
            )
            schedule.settings, schedule.secrets = dataclasses.asdict(new), dataclasses.asdict(secrets)
            schedule.seeds = new_seeds
            schedule.labels = schedule.labels if labels is None else parse_labels(labels)
            schedule.keep = schedule.keep if keep is ... else schedule_edits.parse_keep(keep)
            if timing:
                schedule.every, schedule.cron, schedule.time_zone = dataclasses.astuple(timing)
                schedule.spec, schedule.kept_in = None, before.kept_in

        await asyncio.to_thread(edit, before)  # A trial on this copy, so that a refusal changes nothing in Temporal.
        if timing:
            async with self._services.requesting() as workflows:
                await (timetable := _timetable(workflows)).enter(before, replace=True)
                before.kept_in = await timetable.identity()
        await asyncio.to_thread(self._edit, name, edit)
        return await self.status(name)

    async def seeds(self, name: str) -> builtins.list[str]:
        return (await self._database.reading(_get, name)).seeds

    async def status(self, name: str) -> ScheduleStatus:
        entries = await self._refresh([(await self._database.reading(_get, name)).name])
        return await self._database.reading(lambda session: _status(session, _get(session, name), entries.get(name)))

    async def list(self, *, labels: Labels = None) -> builtins.list[ScheduleStatus]:
        """By name; only those that have all of `labels`."""
        wanted = parse_labels(labels).items()
        labelled = await self._database.reading(
            lambda session: session.exec(select(Schedule.name, Schedule.labels)).all()
        )
        names = {name for name, its_labels in labelled if wanted <= its_labels.items()}
        entries = await self._refresh(names)

        def read(session: Session) -> builtins.list[ScheduleStatus]:
            schedules = session.exec(select(Schedule).order_by(col(Schedule.name))).all()
            return [_status(session, each, entries.get(each.name)) for each in schedules if each.name in names]

        return await self._database.reading(read)

    async def pause(self, name: str) -> ScheduleStatus:
        """A run that is under way goes on. A Temporal that is down hears of it before anything is crawled."""
        await asyncio.to_thread(self._set_paused, name, True)
        return await self.status(name)

    async def resume(self, name: str) -> ScheduleStatus:
        """Also gives the schedule back to a Temporal that has lost it, or in which it was deleted."""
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
            await _timetable(workflows).remove(name)  # A worker that was starting may have put it back in between.

    async def _refresh(self, names: Collection[str]) -> "dict[str, Entry]":
        """What Temporal has, if it is up."""
        entries: dict[str, Entry] = {}
        with contextlib.suppress(ServiceUnavailable):
            if names and (workflows := await self._services.workflows_if_up()):
                entries, errors = await schedule_copies.refresh_each(self._database, _timetable(workflows), names)
                for error in errors.values():
                    if not isinstance(error, ServiceUnavailable):
                        raise error
        return entries

    def _save(self, schedule: Schedule, replace: bool, *, is_trial: bool) -> None:
        with self._database.write() as session:
            lock(session, [f"schedule {schedule.name}"])
            if earlier := session.get(Schedule, schedule.name, with_for_update=True):
                if not replace:
                    raise Conflict(f"Schedule {schedule.name} already exists; --replace changes it.")
                for column in _OUTLIVES_REPLACING:
                    setattr(schedule, column, getattr(earlier, column))
                if earlier.is_deleted_there:  # Nobody has paused it.
                    schedule.is_paused, schedule.pause_is_due, schedule.note = False, False, ""
            if not is_trial:
                session.merge(schedule)

    def _edit(self, name: str, edit: Callable[[Schedule], None]) -> None:
        with self._database.write() as session:
            edit(_get(session, name, for_update=True))

    def _set_paused(self, name: str, is_paused: bool) -> Schedule:
        with self._database.write() as session:
            schedule = _get(session, name, for_update=True)
            schedule.is_paused = schedule.pause_is_due = is_paused
            schedule.note = schedule.note if is_paused else ""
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


def _get(session: Session, name: str, *, for_update: bool = False) -> Schedule:
    if schedule := session.get(Schedule, printable(name), with_for_update=for_update):
        return schedule
    raise ScheduleNotFound(
        f"There is no schedule '{printable(name, 100)}'; `crawl schedule list` shows those there are."
    )


def _status(session: Session, schedule: Schedule, entry: "Entry | None") -> ScheduleStatus:
    latest = select(Crawl).where(Crawl.schedule == schedule.name).order_by(col(Crawl.created_at).desc()).limit(1)
    run = session.exec(latest).first()
    return ScheduleStatus(
        **{
            name: getattr(schedule, name)
            for name in ("name", "every", "cron", "time_zone", "keep", "labels", "skipped", "note")
        },
        state="paused" if schedule.is_paused else "active" if entry else "interrupted",
        next_run_at=entry.next_run_at if entry and not schedule.is_paused else None,
        seeds=schedule.seeds[: seeding.SEEDS_SHOWN],
        seed_count=len(schedule.seeds),
        when=_when(schedule),
        settings=schedule.crawl_settings,
        **_which_secrets(schedule),
        created_at=as_datetime(schedule.created_at),
        last_run=run.id if run else None,
        last_run_state=run.state if run else None,
    )


def _when(schedule: Schedule) -> str:
    if schedule.every:
        return f"every {format_duration(schedule.every)}"
    return f"{schedule.cron} in {schedule.time_zone}" if schedule.cron else "as set in Temporal"


def _which_secrets(schedule: Schedule) -> dict[str, Any]:
    try:
        secrets, receivers = schedule.secrets, schedule.webhook
    except SecretKeyError:  # Whoever has lost the key still has to see what to remove.
        return {}
    return {
        "has_credentials": holds_credentials(secrets),
        "has_webhook": "url" in receivers,
        "has_alerts": "notify" in receivers,
    }
