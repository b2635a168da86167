"""The commands for workers of your own."""

import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from duracrawl.cli.common import AsJson, asynchronous, open_client
from duracrawl.cli.console import say, show, show_json
from duracrawl.cli.texts import local_time
from duracrawl.model.durations import format_duration, parse_duration
from duracrawl.model.errors import InvalidInput
from duracrawl.model.messages import ESSENTIAL_ROLES, ROLES
from duracrawl.model.values import parse_whole_number
from duracrawl.model.wording import count_of
from duracrawl.runtime.fleet.workers import Roster, WorkerOptions, describe_missing

app = typer.Typer()

_HOLDS_SHOWN = 5

Metrics = Annotated[
    str | None, typer.Option(metavar="[HOST:]PORT", help="Serve Prometheus metrics. Default host: 127.0.0.1.")
]
LogFormat = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="json or text. Default: text on a terminal, and json elsewhere.")
]
LogLevel = Annotated[str, typer.Option(metavar="LEVEL", help="debug, info, warning or error.")]
MaxConnections = Annotated[str, typer.Option(metavar="N", help="Connections of one worker, to all hosts together.")]


def worker_command(serve: Callable[[WorkerOptions], None]) -> Callable[..., None]:
    """`crawl worker` and `python worker.py` take the same flags."""

    def worker(
        role: Annotated[
            list[str] | None,
            typer.Option("--role", metavar="ROLE", help=f"{', '.join(ROLES)}. Repeatable. Default: all."),
        ] = None,
        max_connections: MaxConnections = str(WorkerOptions.max_connections),
        idle_exit: Annotated[
            bool, typer.Option("--idle-exit", help="Leave after DURACRAWL_IDLE_TIME without work, if others stay.")
        ] = False,
        metrics: Metrics = None,
        log_format: LogFormat = None,
        log_level: LogLevel = "info",
    ) -> None:
        """Work for the Temporal server at TEMPORAL_ADDRESS, until SIGTERM or Ctrl-C."""
        named = {name.strip() for names in role or ESSENTIAL_ROLES for name in names.split(",")}
        for unknown in sorted(named - set(ROLES)):
            raise InvalidInput(f"--role takes {', '.join(ROLES)}, not {unknown!r}.")
        if idle_exit and named == {"workflow"}:
            raise InvalidInput("--idle-exit goes by activities, and the workflow role alone runs none.")
        _set_up_logging(log_format, log_level)
        serve(
            WorkerOptions(
                roles=tuple(name for name in ROLES if name in named),
                takes_any_role=not role,
                max_connections=parse_whole_number(max_connections, "--max-connections", 1, 10_000),
                idle_exit=idle_exit,
                metrics=_address(metrics),
            )
        )

    return worker


def _become_worker(_options: WorkerOptions) -> None:
    from duracrawl.runtime.embedded.state import worker_script

    arguments = sys.argv[sys.argv.index("worker") + 1 :]
    os.execve(sys.executable, [sys.executable, str(worker_script()), *arguments], {**os.environ, "PYTHONSAFEPATH": ""})


app.command()(worker_command(_become_worker))


@app.command()
@asynchronous
async def workers(as_json: AsJson = False) -> None:
    """Show who is on duty, in which roles, and what they hold."""
    from duracrawl.model.environment import Config

    roster = await open_client().workers()
    show_json(roster) if as_json else show(*_roster_report(roster))
    if not roster.backlog:
        say("The embedded stack is not running; `crawl up` starts it.")
    elif roster.missing:
        say(describe_missing(roster.missing, Config.from_environment().task_queue))


@app.command()
@asynchronous
async def autoscale(
    finish_within: Annotated[str, typer.Option(metavar="T", help="How long a crawl should take, such as 2h.")],
    most: Annotated[str, typer.Option("--max", metavar="N", help="The most workers.")],
    least: Annotated[str, typer.Option("--min", metavar="N", help="The fewest workers.")] = "1",
    run: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="A shell command, in which {n} is the number of workers.")
    ] = None,
    cool_down: Annotated[str, typer.Option(metavar="T", help="Scale down only after this long.")] = "5m",
    every: Annotated[str, typer.Option(metavar="T", help="How often to look.")] = "15s",
    worker_speed: Annotated[
        str, typer.Option(metavar="N", help="URLs a second for one worker, until that has been measured.")
    ] = "50",
    max_connections: MaxConnections = str(WorkerOptions.max_connections),
    metrics: Metrics = None,
    log_format: LogFormat = None,
    as_json: AsJson = False,
) -> None:
    """Work out how many workers the backlog needs. Without --run or --metrics, print that once."""
    from duracrawl.model.environment import Config
    from duracrawl.runtime.fleet.autoscale import Autoscaler
    from duracrawl.runtime.fleet.scaling import Goal
    from duracrawl.temporal.connection import connect
    from duracrawl.temporal.workflows import Workflows

    config, address, is_once = Config.from_environment(), _address(metrics), run is None and metrics is None
    goal = Goal(
        finish_within=parse_duration(finish_within, "--finish-within"),
        least=parse_whole_number(least, "--min", 0, 10_000),
        most=parse_whole_number(most, "--max", 1, 10_000),
        worker_speed=parse_whole_number(worker_speed, "--worker-speed", 1),
        worker_connections=parse_whole_number(max_connections, "--max-connections", 1, 10_000),
        cool_down=0 if is_once else parse_duration(cool_down, "--cool-down"),
        default_max_sites=config.default_max_sites,
    )
    seconds = parse_duration(every, "--every")
    if not (goal.finish_within and seconds):
        raise InvalidInput(f"{'--every' if goal.finish_within else '--finish-within'} must be more than 0 seconds.")
    if goal.least > goal.most:
        raise InvalidInput("--min cannot be more than --max.")
    if run is not None and "{n}" not in run:
        raise InvalidInput("--run needs {n} where the number of workers goes.")
    if not config.temporal_address:
        raise InvalidInput("Set TEMPORAL_ADDRESS to the fleet's Temporal server; the embedded stack has one worker.")
    if not (config.database_url or config.database_path.exists()):
        raise InvalidInput("Set DURACRAWL_DATABASE_URL to the fleet's database, which has the backlog.")
    _set_up_logging(log_format, "info")
    client = await connect(config.temporal_address, is_embedded=False)
    autoscaler = Autoscaler(config, goal, Workflows(client, config.task_queue))
    if is_once:
        facts = await autoscaler.decide()
        show_json(facts) if as_json else show(str(facts["wanted"]))
    else:
        await autoscaler.run(run, seconds, address)


def _roster_report(roster: Roster) -> list[str]:
    lines = []
    for worker in roster.workers:
        since = f", since {local_time(worker.started_at)}" if worker.started_at else ""
        lines.append(f"{worker.name}: {', '.join(worker.roles)}{since}")
        lines += [
            f"  {held.activity} {held.crawl} {held.site}: {held.progress}" for held in worker.holds[:_HOLDS_SHOWN]
        ]
        if more := worker.holds[_HOLDS_SHOWN:]:
            lines.append(f"  and {len(more):,} more")
    for role, tasks in roster.backlog.items():
        if tasks:
            waited = format_duration(roster.backlog_seconds[role])
            lines.append(f"Waiting for a {role} worker: {count_of(tasks, 'task')}, the oldest for {waited}")
    return lines


def _set_up_logging(log_format: str | None, level: str) -> None:
    from duracrawl.runtime.fleet.logs import set_up_logging

    set_up_logging(log_format or ("text" if sys.stderr.isatty() else "json"), level)


def _address(text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, _, port = text.rpartition(":")
    return host.strip("[]") or "127.0.0.1", parse_whole_number(port, "The port of --metrics", 1, 65535)
