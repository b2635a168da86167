"""`crawl schedule`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from duracrawl.cli import options, texts
from duracrawl.cli.common import AsJson, asynchronous, open_client, open_quick_client
from duracrawl.cli.console import ExitCode, say, show, show_json, uses_embedded_stack
from duracrawl.cli.following import Following
from duracrawl.model.durations import format_duration

if TYPE_CHECKING:
    from duracrawl.crawls.schedules import ScheduleStatus
    from duracrawl.model.status import CrawlStatus

app = typer.Typer(name="schedule", help="Crawl again and again, each time only what has changed.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", show_default=False)]


@app.command()
@asynchronous
@options.with_flags(options.CRAWL_FLAGS)
async def add(
    name: Name,
    seeds: options.Seeds = None,
    every: Annotated[str | None, typer.Option(metavar="T", help="Such as 6h.")] = None,
    cron: Annotated[str | None, typer.Option(metavar="FIELDS", help="Such as '0 3 * * MON-FRI'.")] = None,
    time_zone: Annotated[
        str | None, typer.Option("--time-zone", "--timezone", metavar="ZONE", help="For --cron. Default: UTC.")
    ] = None,
    keep: Annotated[str | None, typer.Option(metavar="N", help="Delete all but the latest N runs.")] = None,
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
    say(f"Schedule {schedule.name} is {schedule.state}: {_when(schedule)}.{next_run}", *more)
    if as_json:
        show_json(schedule)


def _when(schedule: "ScheduleStatus") -> str:
    return f"every {format_duration(schedule.every)}" if schedule.every else f"{schedule.cron} in {schedule.time_zone}"


def _row(schedule: "ScheduleStatus") -> tuple[str, ...]:
    last = f"{schedule.last_run} ({schedule.last_run_state})" if schedule.last_run else "-"
    last += f", {schedule.skipped:,} skipped" if schedule.skipped else ""
    next_run = texts.zoned_time(schedule.next_run_at) if schedule.next_run_at else "-"
    return schedule.name, schedule.state, _when(schedule), next_run, last, texts.labels(schedule.labels)
