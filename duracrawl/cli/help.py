"""Help in groups, so that its first screen is enough to begin."""

from collections.abc import Mapping, Sequence
from typing import Any

from typer.core import TyperCommand, TyperGroup

from duracrawl.model.settings import SETTINGS

_COMMANDS = {
    "Begin": ("demo", "get", "start", "export", "status", "serve"),
    "Use the results": ("search", "audit", "diff", "failed", "explain", "map"),
    "Steer a crawl": ("list", "sites", "watch", "pause", "resume", "retry", "update", "reparse", "cancel", "delete"),
    "Again and again, and for agents": ("schedule", "mcp"),
    "Run the machinery": ("up", "down", "ui", "check", "backup", "worker", "workers", "autoscale"),
}
_FLAGS = {
    "To begin": (
        *("name", "crawl_id", "seeds", "every", "cron", "output"),
        *("max_pages", "scope", "include", "exclude", "delay", "render"),
    ),
    "Text for a model": ("extract", "content", "remove", "links", "images"),
    "Scraping": ("field", "item", "follow", "hook"),
    "Watching for changes": ("since", "watch", "ignore_changes", "notify", "notify_on"),
    "Auditing and archiving": ("check_links", "resources", "keep_raw"),
    "Logging in": ("login", "login_field", "login_env", "logged_in", "cookie", "cookies_file", "header", "auth"),
    "In the browser": ("wait", "wait_for", "scroll", "click", "max_loads", "screenshot"),
    "More limits and rules": (
        *("seed", "seeds_file", "max_depth", "max_time", "max_urls", "max_size"),
        *("priority", "sitemaps", "ignore_robots", "no_guard"),
    ),
    "Requests and retries": (
        *("concurrency", "max_sites", "timeout", "retry_delays", "max_attempts", "retry_status"),
        *("user_agent", "proxy", "ca_bundle", "insecure"),
    ),
    "Naming and running it": (
        *("id", "label", "config", "clear", "start_at", "time_zone", "keep", "replace"),
        *("detach", "until_done", "json", "as_json", "webhook", "webhook_secret", "webhook_on", "help"),
    ),
}


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        lines = {name: (name, command.get_short_help_str(200)) for name, command in self.commands.items()}
        _write(formatter, lines, _COMMANDS)


class GroupedFlags(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {each.name or "": each.get_help_record(ctx) for each in self.get_params(ctx)}
        names = {each.key: name for name, each in SETTINGS.items()}
        # Typer adds an argument's Python type to its name.
        lines = {names.get(key, key): (line[0].partition(" <")[0], line[1]) for key, line in records.items() if line}
        _write(formatter, lines, _FLAGS)


def _write(formatter: Any, lines: dict[str, tuple[str, str]], groups: Mapping[str, Sequence[str]]) -> None:
    width = max((len(term) for term, _ in lines.values()), default=0)
    grouped = {title: [lines.pop(name) for name in names if name in lines] for title, names in groups.items()}
    for title, rows in (grouped | {"Other": [*lines.values()]}).items():
        if rows:
            with formatter.section(title):
                formatter.write_dl([(term.ljust(width), text) for term, text in rows])
