"""A schedule's timing as Temporal writes it, and back. Temporal keeps no cron expression, only what it means."""

from collections.abc import Sequence
from datetime import timedelta

from google.protobuf.json_format import ParseDict
from temporalio.api.schedule.v1 import Range, ScheduleSpec, StructuredCalendarSpec

from duracrawl.store.tables import Schedule

_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def spec_of(schedule: Schedule) -> ScheduleSpec:
    spec = ScheduleSpec()
    if schedule.spec is not None:
        ParseDict(schedule.spec, spec, ignore_unknown_fields=True)
    elif schedule.every:
        interval = spec.interval.add()
        interval.interval.FromTimedelta(timedelta(seconds=schedule.every))
        # Temporal counts intervals from 1970. Counting from now spreads schedules over the day.
        interval.phase.FromSeconds(int(schedule.created_at % schedule.every))
    else:
        # The Web UI shows the comment, and fills its form from it.
        spec.cron_string.append(f"{schedule.cron}#{schedule.cron}")
        spec.timezone_name = schedule.time_zone
    return spec


def timing_of(spec: ScheduleSpec) -> tuple[float | None, str | None, str]:
    """The interval, cron expression and zone. Neither of the first two, if it takes more than one of them to say."""
    if len(spec.interval) + len(spec.structured_calendar) != 1 or spec.exclude_structured_calendar:
        return None, None, spec.timezone_name or "UTC"
    if spec.interval:
        return spec.interval[0].interval.ToTimedelta().total_seconds(), None, "UTC"
    return None, _cron(spec.structured_calendar[0]), spec.timezone_name or "UTC"


def _cron(calendar: StructuredCalendarSpec) -> str | None:
    fields = (
        _field(calendar.minute, 0, 59),
        _field(calendar.hour, 0, 23),
        _field(calendar.day_of_month, 1, 31),
        _field(calendar.month, 1, 12),
        _field(calendar.day_of_week, 0, 6, _DAYS),
    )
    return " ".join(fields) if all(fields) and _field(calendar.second, 0, 59) == "0" and not calendar.year else None


def _field(ranges: Sequence[Range], first: int, last: int, names: Sequence[str] = ()) -> str:
    def written(part: Range) -> str:
        start, end = (names[each] if names else str(each) for each in (part.start, part.end))
        if part.end <= part.start:
            return start
        span = "*" if (part.start, part.end) == (first, last) else f"{start}-{end}"
        return f"{span}/{part.step}" if part.step > 1 else span

    return ",".join(map(written, ranges))
