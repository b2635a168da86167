"""`crawl schedule`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from duracrawl.cli import options, texts
from duracrawl.cli.common import AsJson, asynchronous, open_client, open_quick_client
from duracrawl.cli.console import ExitCode, say, show, show_json, uses_embedded_stack
from duracrawl.cli.following import Following
from duracrawl.cli.help import GroupedFlags
from duracrawl.crawls.inputs.access import ACCESS_FLAGS
from duracrawl.model.errors import InvalidInput
from duracrawl.model.flags import dashed
from duracrawl.model.settings import SETTINGS, settings_among

if TYPE_CHECKING:
    from duracrawl.crawls.schedules import ScheduleStatus
    from duracrawl.model.status import CrawlStatus

app = typer.Typer(name="schedule", help="Crawl again and again, each run building on the last.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", show_default=False)]
Every = Annotated[str | None, typer.Option(metavar="T", help="Such as 6h.")]
Cron = Annotated[str | None, typer.Option(metavar="FIELDS", help="Such as '0 3 * * MON-FRI'.")]
TimeZone = Annotated[
    str | None, typer.Option("--time-zone", "--timezone", metavar="ZONE", help="For --cron. Default: UTC.")
]
Keep = Annotated[str | None, typer.Option(metavar="N", help="Delete all but the latest N runs.")]

# What --clear takes besides settings, as the argument of `Schedules.update` that removes it.
_REMOVALS = {"credentials": "access", "webhook": "webhook", "notify": "notify"}


@app.command(cls=GroupedFlags)
@asynchronous
@options.with_flags(options.CRAWL_FLAGS)
async def add(
    name: Name,
    seeds: options.Seeds = None,
    every: Every = None,
    cron: Cron = None,
    time_zone: TimeZone = None,
    keep: Keep = None,
    replace: Annotated[bool, typer.Option("--replace", help="Change a schedule that exists.")] = False,
    json: AsJson = False,
    **flags: Any,
) -> None:
    """Add a schedule. It takes the settings of `crawl start`."""
    from duracrawl.cli.start_request import StartRequest

    timing: dict[str, Any] = {"every": every, "cron": cron, "time_zone": time_zone, "keep": keep}
    request = StartRequest({**flags, **timing, "seeds": seeds})
    timing = {key: request.values.get(key) for key in timing}
    client = open_client()
    schedule = await client.schedules.add(
        name, request.seeds, request.settings, replace=replace, **timing, **request.details
    )
    _report(schedule, json, f"`crawl schedule run {name}` runs it now.")
    if schedule.keep == 1:
        say("With --keep 1, only a webhook can tell you the changes; `crawl diff` needs --keep 2.")
    if uses_embedded_stack():
        say(
            "It runs only while the embedded stack does, which now stays up. After a reboot or `crawl down`, nothing "
            "runs until `crawl up`; one missed run is then made up."
        )


@app.command(cls=GroupedFlags)
@asynchronous
@options.with_flags(each for each in options.CRAWL_FLAGS if each.name != "config")
async def update(
    name: Name,
    every: Every = None,
    cron: Cron = None,
    time_zone: TimeZone = None,
    keep: Keep = None,
    seed: Annotated[list[str] | None, typer.Option(metavar="URL", help="Add a seed. Repeatable.")] = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Restore a setting's default first, or drop keep, seed, label, credentials, webhook or notify. "
            "Repeatable.",
        ),
    ] = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Change a schedule, from its next run on. Seeds, labels and rules are added to those that it has."""
    from duracrawl.cli.start_request import details_in, seeds_in
    from duracrawl.crawls.inputs.labels import parse_labels

    given = options.given({**flags, "seeds": seed})
    changes = options.given({"every": every, "cron": cron, "time_zone": time_zone, "keep": keep})
    cleared = {*options.cleared(clear)}
    if not (given or changes or cleared):
        raise InvalidInput(f"Say what to change, as in `crawl schedule update {name} --every 12h`.")
    schedules, details = open_client().schedules, details_in(given)
    before = await schedules.status(name)
    if (seeds := seeds_in(given)) or cleared & {"seed", "seeds"}:
        changes["seeds"] = seeds if cleared & {"seed", "seeds"} else [*await schedules.seeds(name), *seeds]
    changes["labels"] = ({} if cleared & {"label", "labels"} else before.labels) | parse_labels(details.pop("labels"))
    if not given.keys() & ACCESS_FLAGS:
        details["access"] = None
    elif "credentials" in cleared:
        raise InvalidInput("New credentials replace those with their names; give --clear credentials by itself first.")
    changes |= details | {key: False for word, key in _REMOVALS.items() if word in cleared and not details[key]}
    if "keep" in cleared:
        changes.setdefault("keep", None)
    cleared -= {*_REMOVALS, "keep", "seed", "seeds", "label", "labels"}
    before.settings.changed(dict.fromkeys(cleared - SETTINGS.keys()))  # Refuses them, with a guess.
    settings = options.added_to(before.settings, settings_among(given), SETTINGS.keys() - cleared)
    after = await schedules.update(name, **changes, **(dict.fromkeys(cleared) | settings))
    lines = _differences(before, after) + [f"  new {word}" for word, key in _REMOVALS.items() if details[key]]
    _report(after, as_json, *(["From its next run on, it has:", *lines] if lines else []))


def _differences(before: "ScheduleStatus", after: "ScheduleStatus") -> list[str]:
    def facts(schedule: "ScheduleStatus") -> dict[str, object]:
        return {dashed(key): getattr(schedule.settings, key) for key in SETTINGS} | {
            "--keep": schedule.keep,
            "seeds": schedule.seed_count if schedule.seed_count > len(schedule.seeds) else tuple(schedule.seeds),
            "labels": texts.labels(schedule.labels) or "none",
        }

    old, new = facts(before), facts(after)
    secrets = {"credentials": "has_credentials", "webhook": "has_webhook", "alerts": "has_alerts"}
    return [f"  {key}: {texts.setting_value(new[key])}" for key in new if new[key] != old[key]] + [
        f"  no {word}" for word, key in secrets.items() if getattr(before, key) and not getattr(after, key)
    ]


@app.command("list")
@asynchronous
async def list_schedules(label: options.LabelFilter = None, as_json: AsJson = False) -> None:
    """List the schedules, with their next and last runs."""
    schedules = await open_client().schedules.list(labels=label)
    if as_json:
        show_json(schedules)
    elif not schedules:
        say("No schedule has these labels." if label else "There are no schedules yet.")
    else:
        show(*texts.table([("NAME", "STATE", "WHEN", "NEXT", "LAST RUN", "LABELS"), *map(_row, schedules)]))
    for schedule in schedules:
        if schedule.note and not as_json:
            say(f"{schedule.name}: {schedule.note} `crawl schedule resume {schedule.name}` starts it again.")
    if any(schedule.state == "interrupted" for schedule in schedules):
        remedy = "up" if uses_embedded_stack() else "schedule resume NAME"
        say(f"An interrupted schedule does not run; `crawl {remedy}` starts it again.")


@app.command()
@asynchronous
async def pause(name: Name, as_json: AsJson = False) -> None:
    """Start no more runs. One that is under way goes on."""
    _report(await open_client().schedules.pause(name), as_json)


@app.command()
@asynchronous
async def resume(name: Name, as_json: AsJson = False) -> None:
    """Go on from the next time that is due."""
    _report(await open_client().schedules.resume(name), as_json)


@app.command()
@asynchronous
async def run(
    name: Name,
    output: options.Output = None,
    detach: options.Detach = False,
    until_done: options.UntilDone = False,
    as_json: AsJson = False,
) -> ExitCode:
    """Start a run now, and follow it."""
    following = Following(output=output, detach=detach, until_done=until_done, as_json=as_json)
    client = open_quick_client()

    async def start_a_run() -> "CrawlStatus":
        return await client.status(await client.full.schedules.run(name))

    return await following.run(client, start_a_run(), texts.introduction)


@app.command()
@asynchronous
async def remove(name: Name) -> None:
    """Remove a schedule, and keep its crawls."""
    await open_client().schedules.remove(name)
    say(f"Removed schedule {name}. Its crawls stay.")


def _report(schedule: "ScheduleStatus", as_json: bool, *more: str) -> None:
    next_run = f" Its next run is at {texts.zoned_time(schedule.next_run_at)}." if schedule.next_run_at else ""
    say(
        f"Schedule {schedule.name} is {schedule.state}: {schedule.when}.{next_run}",
        *filter(None, [schedule.note]),
        *more,
    )
    if as_json:
        show_json(schedule)


def _row(schedule: "ScheduleStatus") -> tuple[str, ...]:
    last = f"{schedule.last_run} ({schedule.last_run_state})" if schedule.last_run else "-"
    last += f", {schedule.skipped:,} skipped" if schedule.skipped else ""
    next_run = texts.zoned_time(schedule.next_run_at) if schedule.next_run_at else "-"
    return schedule.name, schedule.state, schedule.when, next_run, last, texts.labels(schedule.labels)
