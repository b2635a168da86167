"""The flags that set up a crawl. `CrawlSettings` checks their values, for Python callers and the Web UI alike."""

import inspect
from collections.abc import Callable, Collection, Container, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from duracrawl.crawls.inputs.access import ACCESS_FLAGS, Access
from duracrawl.model.flags import Flag, dashed
from duracrawl.model.settings import SETTINGS, CrawlSettings, settings_among

Command = TypeVar("Command", bound=Callable[..., Any])


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


LabelFilter = Annotated[list[str] | None, _option("NAME=VALUE", "Only those with this label. Repeatable.")]
Seeds = Annotated[
    list[str] | None, typer.Argument(metavar="SEED", help="A host, a URL or a sitemap.", show_default=False)
]

Output = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Export to a .jsonl, .csv, .parquet, .warc.gz, .wacz, .chunks.jsonl, llms.txt or folder/.",
    ),
]
OneSite = Annotated[str | None, _option("HOST", "Only this site of the crawl.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return at once, and print the crawl's id.")]
UntilDone = Annotated[bool, typer.Option("--until-done", help="Wait even for retries that are far away.")]

# What `start` and `schedule add` both take.
CRAWL_FLAGS = (
    Flag("seeds_file", None, "FILE", "A text or CSV list of seeds; - is standard input."),
    Flag("config", None, "FILE", "A TOML file of these flags. The command line overrides it."),
    *SETTINGS.values(),
    *ACCESS_FLAGS.values(),
    Flag("label", (), "NAME=VALUE", "Such as customer=acme."),
    Flag("webhook", None, "URL", "Post here when the crawl ends, and when it finds changes."),
    Flag("webhook_secret", None, "TEXT", "To sign with. Default: DURACRAWL_WEBHOOK_SECRET."),
    Flag("webhook_on", None, "LIST", "Some of completed,failed,changed. Default: all."),
    Flag("notify", (), "URL", "Tell people of changes and failures, at an Apprise address such as mailto://..."),
    Flag("notify_on", None, "LIST", "Some of completed,failed,changed. Default: failed,changed."),
)
CONFIG_KEYS = frozenset(
    {name for each in CRAWL_FLAGS for name in (each.name, each.key)} - {"config"}
    | {"seeds", "id", "output", "detach", "until_done", "since", "start_at", "json"}
    | {"every", "cron", "time_zone", "keep"}
)


def with_flags(flags: Iterable[Flag], hidden: Container[str] = ()) -> Callable[[Command], Command]:
    """Typer reads a command's flags from its signature. These take the place of its `**flags`."""
    added = [_parameter(each, each.name in hidden) for each in flags if each.on_command_line]

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
        return command

    return decorate


def _parameter(flag: Flag, is_hidden: bool) -> inspect.Parameter:
    kind = bool if flag.is_switch else list[str] if flag.is_repeatable else str
    description = flag.help + " Repeatable." * flag.is_repeatable
    option = typer.Option(
        None, dashed(flag.key), metavar=flag.metavar or None, help=description, show_default=False, hidden=is_hidden
    )
    return inspect.Parameter(flag.key, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind)


def given(parameters: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parameters.items() if value not in (None, False, (), [])}


def cleared(names: list[str] | None) -> dict[str, Any]:
    """Those of --clear, as changes that restore their defaults."""
    return {name.lstrip("-").replace("-", "_"): None for name in names or []}


def added_to(old: CrawlSettings, changes: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Of `names`, the repeatable ones keep what they had. The first priority that matches counts, so new ones lead."""
    return changes | {
        name: [*changes[name], *old.priority] if name == "priority" else [*getattr(old, name), *changes[name]]
        for name in names
        if name in changes and SETTINGS[name].is_repeatable
    }


def with_config(parameters: dict[str, Any], keys: Collection[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The flags over those of any --config file, which may have `keys`: all the values, and the settings among them."""
    flags, in_file = given(parameters), {}
    if "config" in flags:
        from duracrawl.crawls.inputs.config_files import read_config

        in_file = read_config(Path(flags["config"]), keys)
    return in_file | flags, settings_among(in_file) | settings_among(flags)


def access_in(values: dict[str, Any]) -> Access:
    return Access(**{name: values[name] for name in ACCESS_FLAGS if name in values})
