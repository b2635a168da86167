"""What a user can choose about one crawl. Flags, config keys and API fields all come from `CrawlSettings`."""

import dataclasses
import difflib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, get_args

from duracrawl.model.durations import parse_duration
from duracrawl.model.errors import InvalidInput
from duracrawl.model.field_rules import checked_selector, parse_field_rule
from duracrawl.model.flags import Reader, dashed, flag, flags_of, switch
from duracrawl.model.values import as_list, comma_separated, compile_pattern, parse_statuses, parse_whole_number
from duracrawl.model.wording import printable

ScopeKind = Literal["prefix", "host", "domain", "page"]
TextFormat = Literal["markdown", "text", "none"]
RenderMode = Literal["never", "auto", "always"]

GUARDS = (
    *("session-ids", "tracking", "growing", "calendars", "actions"),  # Of links.
    *("soft-404", "bot-checks", "maintenance", "logins", "shells", "languages", "series"),  # Of answers.
)
ALWAYS_COMPARED = ("title", "text", "price", "availability")  # The last two from JSON-LD.
_FOR_A_BROWSER = ("wait", "wait_for", "scroll", "click", "screenshot")
MAX_PRIORITY = 1000
DEFAULT_MAX_SIZE = 100 * 2**20
_LARGEST_SIZE = 2**30 * 3 // 2  # A record's length is stored in 31 bits.
_MOST_SITES = 1000  # Temporal lets a workflow have 2,000 children or signals pending.
_MOST_FIELDS = 200


def split_priority_rule(rule: str) -> tuple[str, int]:
    pattern, equals, number = rule.rpartition("=")
    if not equals:
        raise InvalidInput(f"--priority takes RE=N, such as /docs/=10, not {rule!r}.")
    compile_pattern(pattern, "--priority")
    return pattern, parse_whole_number(number, "--priority", -MAX_PRIORITY, MAX_PRIORITY)


def _whole_number(least: int, most: int = 10**12) -> Reader:
    return lambda value, option: parse_whole_number(value, option, least, most)


def _positive_duration(most: float = float("inf")) -> Reader:
    def read(value: object, option: str) -> float:
        seconds = parse_duration(value, option)
        if not 0 < seconds <= most:
            raise InvalidInput(f"{option} must be {'more than 0' if not seconds else f'at most {most:g}'} seconds.")
        return seconds

    return read


def _size(value: object, option: str) -> int:
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(?:([kmg])i?)?b?", str(value).strip().lower())
    size = int(float(match[1]) * 1024 ** " kmg".index(match[2] or " ")) if match else 0
    if not 1024 <= size <= _LARGEST_SIZE:
        raise InvalidInput(f"{option} takes a size from 1KB to 1.5GB, such as 500MB, not {value!r}.")
    return size


def _one_of(*choices: str) -> Reader:
    def read(value: object, option: str) -> object:
        if value not in choices:
            raise InvalidInput(f"{option} takes one of {', '.join(choices)}, not {value!r}.")
        return value

    return read


def _selector(value: object, option: str) -> str:
    return checked_selector(str(value), option)


def _selectors(value: object, option: str) -> tuple[str, ...]:
    if len(items := as_list(value)) > _MOST_FIELDS:
        raise InvalidInput(f"There can be at most {_MOST_FIELDS} of {option}.")
    return tuple(dict.fromkeys(_selector(item, option) for item in items))


def _user_agent(value: object, option: str) -> str:
    if not (isinstance(value, str) and re.fullmatch(r"[A-Za-z][ -~]{0,499}", value.strip())):
        raise InvalidInput(f"{option} takes one line of ASCII that starts with a name, such as 'MyBot/1.0'.")
    return value.strip()


def _guards(value: object, option: str) -> tuple[str, ...]:
    names = {_one_of(*GUARDS, "all")(name.strip(), option) for name in comma_separated(value)}
    return tuple(guard for guard in GUARDS if guard in names or "all" in names)


def _field_rules(value: object, option: str) -> tuple[str, ...]:
    """Of two with one name, the later counts."""
    items = [f"{name}={rule}" for name, rule in value.items()] if isinstance(value, dict) else as_list(value)
    if len(items) > _MOST_FIELDS:
        raise InvalidInput(f"There can be at most {_MOST_FIELDS} of {option}.")
    return tuple({rule.name: str(rule) for rule in (parse_field_rule(str(item)) for item in items)}.values())


def _hook_names(value: object, option: str) -> tuple[str, ...]:
    items = [str(item).strip() for item in as_list(value)]
    names = [name.strip() for item in items for name in ([item] if _is_one_file(item) else comma_separated(item))]
    if not all(re.fullmatch(r"[\w.-]{1,64}", name) or is_hook_file(name) for name in names):
        raise InvalidInput(f"{option} takes FILE.py, or a name that DURACRAWL_HOOKS or an entry point gives.")
    return tuple(dict.fromkeys(names))


def _is_one_file(item: str) -> bool:
    """Its folder may have a comma in its name."""
    return item.startswith("/") and item.count(".py") == 1 and is_hook_file(item)


def is_hook_file(name: str) -> bool:
    return re.fullmatch(r"[^\x00-\x1f]{1,1000}\.py(?::\w+)?", name) is not None


def _names(value: object, _option: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in comma_separated(value)))


def _patterns(value: object, option: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(compile_pattern(item, option).pattern for item in as_list(value) if item != ""))


def _priority_rules(value: object, _option: str) -> tuple[str, ...]:
    rules = (split_priority_rule(str(item)) for item in as_list(value) if item != "")
    return tuple(dict.fromkeys("{}={}".format(*rule) for rule in rules))


def _delays(value: object, option: str) -> tuple[float, ...]:
    if not (items := comma_separated(value)):
        raise InvalidInput(f"{option} needs at least one delay; for no retries, use --max-attempts 1.")
    return tuple(parse_duration(item, option) for item in items)


@dataclass(frozen=True, kw_only=True)
class CrawlSettings:
    """Named like the flags of `crawl start`. Durations are seconds. Invalid values raise `InvalidInput`."""

    max_pages: int | None = flag(None, "N", "Store at most this many pages.", _whole_number(1))
    max_depth: int | None = flag(
        None, "N", "Follow at most this many links from a seed.", _whole_number(0), affects="admission"
    )
    max_time: float | None = flag(None, "T", "Stop after this much crawling, such as 90s or 2h.", _positive_duration())
    max_urls: int = flag(
        10_000_000,
        "N",
        "The most URLs in one site's frontier. Default: 10,000,000.",
        _whole_number(1),
        affects="admission",
    )
    scope: ScopeKind = flag(
        "prefix",
        "KIND",
        "prefix (the seed's folder; default), host, domain or page.",
        _one_of(*get_args(ScopeKind)),
        fixed="the crawl's sites were formed by it",
    )
    include: Sequence[str] = flag((), "RE", "Follow only URLs that match.", _patterns, affects="admission")
    exclude: Sequence[str] = flag((), "RE", "Skip URLs that match.", _patterns, affects="admission")
    priority: Sequence[str] = flag(
        (), "RE=N", "Fetch matching URLs earlier (N > 0) or later.", _priority_rules, affects="admission"
    )
    delay: float | None = flag(
        None, "SECONDS", "Between requests to a host. Default: 1, or 0 on loopback.", parse_duration
    )
    concurrency: int | None = flag(
        None, "N", "Connections per host. Default: 2, or 8 on loopback.", _whole_number(1, 256)
    )
    max_sites: int | None = flag(
        None, "N", "Sites at once. Default: 50, or 200 with a Temporal of your own.", _whole_number(1, _MOST_SITES)
    )
    timeout: float = flag(30, "SECONDS", "For one whole request. Default: 30.", _positive_duration(3600))
    max_size: int = flag(
        DEFAULT_MAX_SIZE, "SIZE", "The largest file to store, such as 500MB or 1GB. Default: 100MB.", _size
    )
    retry_delays: Sequence[float] = flag(
        (1, 5, 60, 300, 900, 3600), "LIST", "Waits before each retry. Default: 1s,5s,1m,5m,15m,1h.", _delays
    )
    max_attempts: int | None = flag(
        None, "N", "Attempts per URL. Default: one more than the retry delays.", _whole_number(1, 1000)
    )
    retry_status: Sequence[int] = flag((), "LIST", "Retry these statuses too, such as 403,404.", parse_statuses)
    extract: TextFormat = flag(
        "markdown",
        "FORMAT",
        "Main text as markdown (default), text or none.",
        _one_of(*get_args(TextFormat)),
        affects="parsing",
    )
    content: Sequence[str] = flag(
        (), "CSS", "Take the text from exactly these parts; body is the whole page.", _selectors, affects="parsing"
    )
    remove: Sequence[str] = flag((), "CSS", "Leave these parts out of the text.", _selectors, affects="parsing")
    links: bool = switch(True, "Write a link in Markdown as its words alone. It is still followed.", affects="parsing")
    images: bool = switch(True, "Leave images out of Markdown.", affects="parsing")
    field: Sequence[str] = flag(
        (), "NAME=CSS", "Also NAME=CSS@attribute, and NAME[]=CSS for a list.", _field_rules, affects="parsing"
    )
    item: str | None = flag(
        None, "CSS", "Each match is a row, with --field read inside it.", _selector, affects="parsing"
    )
    follow: Sequence[str] = flag((), "CSS", "Follow only the links inside these parts.", _selectors, affects="pages")
    hook: Sequence[str] = flag(
        (), "NAME", "Your own logic: a Python file, or a name that workers know.", _hook_names, affects="parsing"
    )
    login: str | None = flag(
        None,
        "URL",
        "Submit the form on this page first, and again when the session ends.",
        fixed="its pages were fetched under that login",
    )
    logged_in: str | None = flag(None, "CSS", "What every page has while the login works.", _selector)
    watch: Sequence[str] = flag((), "NAME", "Only these fields count as changes.", _names)
    ignore_changes: Sequence[str] = flag((), "RE", "Leave text that matches out of comparisons.", _patterns)
    render: RenderMode = flag(
        "never",
        "WHEN",
        "Use Chromium: never (default), auto (for empty shells) or always.",
        _one_of(*get_args(RenderMode)),
        affects="pages",
    )
    wait: float | None = flag(
        None, "SECONDS", "When rendering, give each page this much longer.", _positive_duration(60), affects="pages"
    )
    wait_for: str | None = flag(
        None, "CSS", "When rendering, wait until this is on the page.", _selector, affects="pages"
    )
    scroll: bool = switch(False, "When rendering, scroll until nothing more loads.", affects="pages")
    click: Sequence[str] = flag((), "CSS", "When rendering, press this until it is gone.", _selectors, affects="pages")
    max_loads: int = flag(
        100, "N", "How often --scroll and --click may load more on a page. Default: 100.", _whole_number(1, 10_000)
    )
    screenshot: bool = switch(False, "When rendering, store a picture of each page.", affects="pages")
    resources: bool = switch(False, "Also store images, style sheets, scripts and frames, for a copy.", affects="pages")
    check_links: bool = switch(False, "Also ask whether outside links and images work, for an audit.", affects="pages")
    keep_raw: bool = switch(True, "Discard responses once they are parsed.", affects="pages")
    fail_fast: bool = switch(True, "Give up early on a host that has never answered.", on_command_line=False)
    sitemaps: bool = switch(
        True, "Read only sitemaps that are given as seeds.", fixed="they are looked for when a site starts"
    )
    ignore_robots: bool = switch(False, "Ignore robots.txt and nofollow, on a site of your own.", affects="admission")
    user_agent: str | None = flag(
        None,
        "TEXT",
        "Its first name is the one that robots.txt rules are looked up under.",
        _user_agent,
        affects="admission",
    )
    no_guard: Sequence[str] = flag((), "NAME", f"Switch off {', '.join(GUARDS)} or all.", _guards, affects="admission")

    def __post_init__(self) -> None:
        # Values also arrive as text from the command line and as JSON from the Web UI, so each is converted here.
        for name, setting in SETTINGS.items():
            object.__setattr__(self, name, setting.checked(getattr(self, name)))
        for name in _FOR_A_BROWSER:
            if getattr(self, name) and self.render == "never":
                raise InvalidInput(f"{dashed(name)} goes with --render auto or --render always.")
        if self.screenshot and not self.keep_raw:
            raise InvalidInput(
                "Pictures are stored with the responses, so --screenshot does not go with --no-keep-raw."
            )
        if self.resources and not self.keep_raw:
            raise InvalidInput("Resources are stored as responses, so --resources does not go with --no-keep-raw.")
        known = list(dict.fromkeys([*self.field_names, *ALWAYS_COMPARED]))
        if not self.hook and (unknown := [name for name in self.watch if name not in known]):
            raise InvalidInput(
                f"--watch: there is no field '{printable(unknown[0], 64)}'; there are {', '.join(known)}."
            )

    @property
    def field_names(self) -> list[str]:
        return [parse_field_rule(rule).name for rule in self.field]

    def without_a_browser(self) -> "CrawlSettings":
        """For parsing what is stored."""
        return self.changed(dict.fromkeys(("render", *_FOR_A_BROWSER)))

    @property
    def attempts_allowed(self) -> int:
        return self.max_attempts or len(self.retry_delays) + 1

    def changed(self, changes: Mapping[str, Any]) -> "CrawlSettings":
        """A copy with these values, which may be written as on the command line. None restores a default."""
        values = {name.replace("-", "_"): value for name, value in changes.items()}
        if unknown := sorted(values.keys() - SETTINGS):
            guesses = difflib.get_close_matches(unknown[0], SETTINGS, 1)
            advice = (
                f"did you mean {guesses[0].replace('_', '-')}?"
                if guesses
                else "they are named like the flags of start."
            )
            raise InvalidInput(f"There is no setting {unknown[0]!r}; {advice}")
        return dataclasses.replace(self, **values)


SETTINGS = flags_of(CrawlSettings)
ADMISSION_SETTINGS = frozenset(name for name, each in SETTINGS.items() if each.affects == "admission")
REPARSE_SETTINGS = tuple(name for name, each in SETTINGS.items() if each.affects == "parsing")
ONE_PAGE_SETTINGS = (
    *("extract", "content", "remove", "links", "images", "field", "item", "hook", "login", "logged_in"),
    *("render", "wait", "wait_for", "scroll", "click", "max_loads"),
    *("timeout", "max_size", "ignore_robots", "user_agent", "no_guard"),
)
TEXT_SETTINGS = ("extract", "content", "remove", "links", "images")
# What a stored page depends on, besides its response.
PAGE_SETTINGS = tuple(name for name, each in SETTINGS.items() if each.affects in ("parsing", "pages"))
FIXED_SETTINGS = {
    **dict.fromkeys(PAGE_SETTINGS, "its pages would differ in form"),
    **{name: each.fixed for name, each in SETTINGS.items() if each.fixed},
}


def settings_among(values: Mapping[str, Any]) -> dict[str, Any]:
    """The changes that flags, a config file or a request ask for, with `no_NAME` turned into NAME."""
    turned_off = {name: False for name, each in SETTINGS.items() if each.key != name and values.get(each.key)}
    return turned_off | {name: values[name] for name in SETTINGS if name in values}


def settings_from(stored: dict[str, Any]) -> CrawlSettings:
    return _settings_from(json.dumps(stored))


@lru_cache(maxsize=256)
def _settings_from(stored: str) -> CrawlSettings:
    """Every checkpoint needs them, and checking them costs as much as several statements."""
    return CrawlSettings().changed(json.loads(stored))
