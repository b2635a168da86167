"""Checking what a schedule is given, and changing a part of what it has."""

import calendar
import dataclasses
import re
import zoneinfo
from dataclasses import dataclass
from typing import Any, Literal

from duracrawl.crawls.inputs.access import Access, capture
from duracrawl.crawls.reach import Guard
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.webhook import Webhook, stored
from duracrawl.frontier.trust import secrets_of
from duracrawl.model.durations import parse_duration
from duracrawl.model.errors import InvalidInput
from duracrawl.model.identity import Secrets
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.values import parse_whole_number
from duracrawl.model.wording import printable
from duracrawl.store.tables import Schedule
from duracrawl.urls.logins import check_login, login_url, reach_of_login


@dataclass(frozen=True)
class Timing:
    every: float | None
    cron: str | None
    time_zone: str


def parse_timing(every: float | str | None, cron: str | None, time_zone: str | None) -> Timing:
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
    return Timing(None if every is None else _interval(every), cron and " ".join(cron.split()), time_zone or "UTC")


def changed_timing(schedule: Schedule, every: float | str | None, cron: str | None, time_zone: str | None) -> Timing:
    """A new cron expression stays in the old zone, and a new zone takes the old expression."""
    if every is None:
        cron = schedule.cron if cron is None else cron
        if cron is None:
            raise InvalidInput("--time-zone goes with --cron.")
        time_zone = time_zone or schedule.time_zone
    return parse_timing(every, cron, time_zone)


def _interval(every: float | str) -> int:
    if isinstance(every, str) and re.fullmatch(r"[\d. ]+", every):  # Seconds would crawl a site without pause.
        raise InvalidInput(f"--every needs a unit, as in {every.strip()}h.")
    if (seconds := round(parse_duration(every, "--every"))) < 1:
        raise InvalidInput("--every must be at least a second.")
    return seconds


def parse_keep(keep: int | str | None) -> int | None:
    return None if keep is None else parse_whole_number(keep, "--keep", 1, 100_000)


def changed_secrets(
    schedule: Schedule,
    settings: CrawlSettings,
    seeds: list[str],
    access: Access | Literal[False] | None,
    guard: Guard | None,
) -> Secrets:
    """For these new settings and seeds. What is stored may not follow them to a place that it was not given for."""
    kept, old = secrets_of(schedule), (schedule.crawl_settings, schedule.seeds)
    if has_lost_its_fields := bool(kept.login_fields) and reach_of_login(settings, seeds) != reach_of_login(*old):
        kept = dataclasses.replace(kept, login_fields={})
    if guard:
        guard.check_seeds("schedule", seeds, schedule.seeds, vars(kept))
    if access is False and guard:  # A caller could not give its proxy or its certificates again.
        kept = dataclasses.replace(kept, headers={}, cookies=[], login_fields={})
    elif access is False:
        kept = Secrets(allow_private=kept.allow_private)
    if guard and login_url(settings, seeds) not in (None, login_url(*old)):
        guard.check_new_login(vars(kept))
    secrets = _with_access(kept, access) if access else kept
    check_login(settings, secrets, seeds)
    if has_lost_its_fields and settings.login and not secrets.login_fields:  # A hook lets that pass.
        raise InvalidInput("A login that moves to another host or scope needs the form's values again.")
    return secrets


def _with_access(old: Secrets, access: Access) -> Secrets:
    new = capture(access)
    return dataclasses.replace(
        old.renewed(new),
        proxies=new.proxies if access.proxy else old.proxies,  # Not the variables of whichever shell this is.
        ca_bundle=new.ca_bundle or old.ca_bundle,
        insecure=old.insecure or new.insecure,
    )


def changed_receivers(
    old: dict[str, Any],
    webhook: Webhook | Literal[False] | None,
    notify: Notify | Literal[False] | None,
    *,
    is_trusted: bool,
) -> dict[str, Any]:
    """None keeps what is stored, and False removes it."""
    kept = {key: value for key, value in old.items() if (notify if key == "notify" else webhook) is None}
    return kept | stored(webhook or None, notify or None, Access(allow_private=is_trusted))
