"""What a user can choose about one crawl."""

import dataclasses
import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from duracrawl.model.durations import parse_duration
from duracrawl.model.errors import InvalidInput
from duracrawl.model.field_rules import checked_selector, parse_field_rule
from duracrawl.model.values import (
    as_list,
    comma_separated,
    compile_pattern,
    parse_statuses,
    parse_switch,
    parse_whole_number,
)

ScopeKind = Literal["prefix", "host", "domain", "page"]
TextFormat = Literal["markdown", "text", "none"]
RenderMode = Literal["never", "auto", "always"]

# What a stored page depends on, besides its response.
REPARSE_SETTINGS = ("extract", "field", "hook")
PAGE_SETTINGS = (*REPARSE_SETTINGS, "render", "wait_for", "keep_raw")
GUARDS = ("session-ids", "tracking", "growing", "calendars")
MAX_CONCURRENCY = 256
MAX_PRIORITY = 1000
MAX_SITES = 1000  # Temporal lets a workflow have 2,000 children or signals pending.
MAX_REQUEST_SECONDS = 3600
_MOST_FIELDS = 200


@dataclass(frozen=True, kw_only=True)
class CrawlSettings:
    """Named like the flags of `crawl start`. Durations are seconds. Invalid values raise `InvalidInput`."""

    max_pages: int | None = None
    max_depth: int | None = None
    max_time: float | None = None
    max_urls: int = 10_000_000
    scope: ScopeKind = "prefix"
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    priority: Sequence[str] = ()
    delay: float | None = None
    concurrency: int | None = None
    max_sites: int | None = None
    timeout: float = 30
    retry_delays: Sequence[float] = (1, 5, 60, 300, 900, 3600)
    max_attempts: int | None = None
    retry_status: Sequence[int] = ()
    extract: TextFormat = "markdown"
    field: Sequence[str] = ()
    hook: Sequence[str] = ()
    render: RenderMode = "never"
    wait_for: str | None = None
    keep_raw: bool = True
    fail_fast: bool = True
    sitemaps: bool = True
    ignore_robots: bool = False
    user_agent: str | None = None
    no_guard: Sequence[str] = ()

    def __post_init__(self) -> None:
        # Values also arrive as text from the command line and as JSON from the Web UI, so each is converted here.
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is None:
                value = field.default
            else:
                value = _CONVERTERS[field.name](value, "--" + field.name.replace("_", "-"))
            object.__setattr__(self, field.name, value)
        if self.wait_for and self.render == "never":
            raise InvalidInput("--wait-for goes with --render auto or --render always.")

    @property
    def attempts_allowed(self) -> int:
        return self.max_attempts or len(self.retry_delays) + 1

    def changed(self, changes: Mapping[str, Any]) -> "CrawlSettings":
        """A copy with these values, which may be written as on the command line. None restores a default."""
        values = {name.replace("-", "_"): value for name, value in changes.items()}
        if unknown := sorted(values.keys() - _CONVERTERS.keys()):
            guesses = difflib.get_close_matches(unknown[0], _CONVERTERS, 1)
            advice = (
                f"did you mean {guesses[0].replace('_', '-')}?"
                if guesses
                else "they are named like the flags of start."
            )
            raise InvalidInput(f"There is no setting {unknown[0]!r}; {advice}")
        return dataclasses.replace(self, **values)


def split_priority_rule(rule: str) -> tuple[str, int]:
    pattern, equals, number = rule.rpartition("=")
    if not equals:
        raise InvalidInput(f"--priority takes RE=N, such as /docs/=10, not {rule!r}.")
    compile_pattern(pattern, "--priority")
    return pattern, parse_whole_number(number, "--priority", -MAX_PRIORITY, MAX_PRIORITY)


def _positive_duration(value: object, option: str, most: float = float("inf")) -> float:
    seconds = parse_duration(value, option)
    if not 0 < seconds <= most:
        raise InvalidInput(f"{option} must be {'more than 0' if not seconds else f'at most {most:g}'} seconds.")
    return seconds


def _one_of(value: object, option: str, choices: tuple[object, ...]) -> object:
    if value not in choices:
        raise InvalidInput(f"{option} takes one of {', '.join(map(str, choices))}, not {value!r}.")
    return value


def _user_agent(value: object, option: str) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[A-Za-z][ -~]{0,499}", value.strip())):
        raise InvalidInput(f"{option} takes one line of ASCII that starts with a name, such as 'MyBot/1.0'.")
    return value.strip()


def _guards(value: object, option: str) -> tuple[str, ...]:
    names = {_one_of(name.strip(), option, (*GUARDS, "all")) for name in comma_separated(value)}
    return tuple(guard for guard in GUARDS if guard in names or "all" in names)


def _field_rules(value: object, option: str) -> tuple[str, ...]:
    """Of two with one name, the later counts."""
    items = [f"{name}={rule}" for name, rule in value.items()] if isinstance(value, dict) else as_list(value)
    if len(items) > _MOST_FIELDS:
        raise InvalidInput(f"There can be at most {_MOST_FIELDS} of {option}.")
    return tuple({rule.name: str(rule) for rule in (parse_field_rule(str(item)) for item in items)}.values())


def _hook_names(value: object, option: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name.strip() for name in comma_separated(value)))
    if not all(re.fullmatch(r"[\w.-]{1,64}", name) for name in names):
        raise InvalidInput(f"{option} takes a name that DURACRAWL_HOOKS or an entry point gives, not a path or code.")
    return names


def _patterns(value: object, option: str) -> tuple[str, ...]:
    return tuple(compile_pattern(item, option).pattern for item in as_list(value) if item != "")


def _priority_rules(value: object, _option: str) -> tuple[str, ...]:
    return tuple("{}={}".format(*split_priority_rule(str(item))) for item in as_list(value) if item != "")


def _delays(value: object, option: str) -> tuple[float, ...]:
    if not (items := comma_separated(value)):
        raise InvalidInput(f"{option} needs at least one delay; for no retries, use --max-attempts 1.")
    return tuple(parse_duration(item, option) for item in items)


_CONVERTERS: dict[str, Any] = {
    "max_pages": lambda value, option: parse_whole_number(value, option, 1),
    "max_depth": lambda value, option: parse_whole_number(value, option, 0),
    "max_time": _positive_duration,
    "max_urls": lambda value, option: parse_whole_number(value, option, 1),
    "scope": lambda value, option: _one_of(value, option, get_args(ScopeKind)),
    "include": _patterns,
    "exclude": _patterns,
    "priority": _priority_rules,
    "delay": parse_duration,
    "concurrency": lambda value, option: parse_whole_number(value, option, 1, MAX_CONCURRENCY),
    "max_sites": lambda value, option: parse_whole_number(value, option, 1, MAX_SITES),
    "timeout": lambda value, option: _positive_duration(value, option, MAX_REQUEST_SECONDS),
    "retry_delays": _delays,
    "max_attempts": lambda value, option: parse_whole_number(value, option, 1, 1000),
    "retry_status": parse_statuses,
    "extract": lambda value, option: _one_of(value, option, get_args(TextFormat)),
    "field": _field_rules,
    "hook": _hook_names,
    "render": lambda value, option: _one_of(value, option, get_args(RenderMode)),
    "wait_for": lambda value, option: checked_selector(str(value), option),
    "keep_raw": parse_switch,
    "fail_fast": parse_switch,
    "sitemaps": parse_switch,
    "ignore_robots": parse_switch,
    "user_agent": _user_agent,
    "no_guard": _guards,
}

SETTING_NAMES = frozenset(_CONVERTERS)
