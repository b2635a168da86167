"""The commands that start and steer crawls."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from duracrawl.cli import options, texts
from duracrawl.cli.common import (
    AsJson,
    ExitCode,
    LatestId,
    RequiredId,
    asynchronous,
    open_client,
    say,
    show_json,
)
from duracrawl.cli.following import Following
from duracrawl.model.errors import InvalidInput
from duracrawl.model.settings import SETTING_NAMES
from duracrawl.model.states import CrawlState
from duracrawl.model.values import parse_statuses
from duracrawl.model.wording import count_of

if TYPE_CHECKING:
    from duracrawl.results.status import CrawlStatus

app = typer.Typer()


@app.command()
@asynchronous
@options.with_crawl_flags
async def start(
    seeds: options.Seeds = None,
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="A name for the crawl.")] = None,
    output: options.Output = None,
    detach: options.Detach = False,
    until_done: options.UntilDone = False,
    since: Annotated[
        str | None, typer.Option(metavar="ID", help="Fetch only what has changed since this crawl, or `last`.")
    ] = None,
    start_at: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 02:00, +90m or ISO 8601.")] = None,
    json: AsJson = False,
    **flags: Any,
) -> ExitCode:
    """Crawl a site. Ctrl-C pauses the crawl; closing the terminal leaves it running."""
    from duracrawl.cli.start_request import StartRequest

    manner = {"output": output, "detach": detach, "until_done": until_done, "json": json}
    request = StartRequest({**flags, **manner, "seeds": seeds, "id": id, "since": since, "start_at": start_at})
    following, client, values = request.following(), open_client(), request.values
    details = request.details | {"since": values.get("since"), "start_at": values.get("start_at")}
    starting = client.start(request.seeds, request.settings, crawl_id=values.get("id"), **details)
    return await following.run(client, starting, texts.introduction)


@app.command()
@asynchronous
async def resume(
    crawl_id: LatestId = None,
    output: options.Output = None,
    detach: options.Detach = False,
    until_done: options.UntilDone = False,
    as_json: AsJson = False,
) -> ExitCode:
    """Go on with a crawl, or follow one that is running."""
    following = Following(output=output, detach=detach, until_done=until_done, as_json=as_json)
    client = open_client()
    return await following.run(client, client.resume(crawl_id), texts.continuation)


@app.command()
@asynchronous
async def retry(
    crawl_id: LatestId = None,
    match: Annotated[str | None, typer.Option(metavar="RE", help="Only URLs that match.")] = None,
    status: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Only these statuses, such as 500,503.")
    ] = None,
    output: options.Output = None,
    detach: options.Detach = False,
    until_done: options.UntilDone = False,
    as_json: AsJson = False,
) -> ExitCode:
    """Requeue a crawl's failed URLs, and follow it."""
    following = Following(output=output, detach=detach, until_done=until_done, as_json=as_json)
    client = open_client()
    crawl_id = (await client.status(crawl_id)).id

    async def requeue() -> "CrawlStatus":
        if requeued := await client.retry(crawl_id, match=match, status=parse_statuses(status or [], "--status")):
            say(f"Requeued {count_of(requeued, 'URL')}.")
        else:
            say(f"No failed URL {'matches' if match or status else 'to requeue'}.")
        return await client.status(crawl_id)

    return await following.run(client, requeue(), texts.continuation)


@app.command()
@asynchronous
async def update(
    context: typer.Context,
    crawl_id: LatestId = None,
    seed: Annotated[list[str] | None, typer.Option(metavar="URL", help="Add a seed. Repeatable.")] = None,
    max_pages: options.MaxPages = None,
    max_depth: options.MaxDepth = None,
    max_time: options.MaxTime = None,
    include: options.Include = None,
    exclude: options.Exclude = None,
    priority: options.Priority = None,
    delay: options.Delay = None,
    concurrency: options.Concurrency = None,
    max_sites: options.MaxSites = None,
    timeout: options.Timeout = None,
    retry_delays: options.RetryDelays = None,
    max_attempts: options.MaxAttempts = None,
    retry_status: options.RetryStatus = None,
    max_urls: options.MaxUrls = None,
    no_guard: options.NoGuard = None,
    ignore_robots: options.IgnoreRobots = False,
    user_agent: options.UserAgent = None,
    scope: options.Fixed = None,
    extract: options.Fixed = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Restore a default first, as in --clear exclude. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change a crawl's pace, limits or rules, or add seeds. Rules are added to those that it has."""
    cleared = {name.lstrip("-").replace("-", "_"): None for name in clear or []}
    changes = {name: value for name, value in options.given(context.params).items() if name in SETTING_NAMES}
    if not (changes or cleared or seed):
        raise InvalidInput("Say what to change, as in `crawl update --delay 2`.")
    client = open_client()
    before = await client.status(crawl_id)
    for name in changes.keys() & {"include", "exclude", "priority", "no_guard"} - cleared.keys():
        changes[name] = list(dict.fromkeys([*changes[name], *getattr(before.settings, name)]))
    status = await client.update(before.id, seeds=seed or (), **(cleared | changes))
    say(*texts.update_summary(before, status, len(seed or ())))
    if as_json:
        show_json(status)


@app.command()
@asynchronous
async def reparse(
    crawl_id: LatestId = None,
    extract: options.Extract = None,
    field: options.Field = None,
    hook: options.Hook = None,
    clear: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Drop the old `field` or `hook` first.")
    ] = None,
    output: options.Output = None,
    detach: options.Detach = False,
    as_json: AsJson = False,
) -> ExitCode:
    """Parse a crawl's stored responses again, with no request. Fields and hooks are added to those that it has."""
    following, client = Following(output=output, detach=detach, as_json=as_json), open_client()
    before = await client.status(crawl_id)
    changes: dict[str, Any] = {name.lstrip("-"): None for name in clear or []} | options.given({"extract": extract})
    for name, added in options.given({"field": field, "hook": hook}).items():
        changes[name] = [*(() if name in changes else getattr(before.settings, name)), *added]
    return await following.reparse(client, await client.reparse(before.id, **changes))


@app.command()
@asynchronous
async def pause(crawl_id: LatestId = None, as_json: AsJson = False) -> None:
    """Stop fetching until `crawl resume`, even across restarts."""
    status = await open_client().pause(crawl_id)
    say(*texts.summary(status) if status.state == CrawlState.PAUSED else [f"Crawl {status.id} has already ended."])
    if as_json:
        show_json(status)


@app.command()
@asynchronous
async def cancel(crawl_id: RequiredId, as_json: AsJson = False) -> None:
    """End a crawl and keep its pages."""
    status = await open_client().cancel(crawl_id)
    say(*texts.summary(status) if status.state == CrawlState.CANCELLED else [f"Crawl {status.id} has already ended."])
    if as_json:
        show_json(status)


@app.command()
def delete(crawl_id: RequiredId, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False) -> None:
    """Remove a crawl and its files."""
    client = open_client()
    status = asyncio.run(client.status(crawl_id))
    what = f"crawl {status.id} and its {count_of(status.counts['completed'], 'page')}"
    if not yes and not sys.stdin.isatty():
        raise InvalidInput(f"Add --yes to delete {what}.")
    if not yes:
        typer.confirm(f"Delete {what}?", abort=True, err=True)
    asyncio.run(client.delete(crawl_id))
    say(f"Deleted {what}.")


@app.command()
@asynchronous
async def demo(
    output: options.Output = None,
    stay: Annotated[bool, typer.Option("--stay", help="Keep serving afterwards, so that you can try a retry.")] = False,
    as_json: AsJson = False,
) -> ExitCode:
    """Crawl a small built-in site on this machine. Some of its pages fail on purpose."""
    from duracrawl.cli.demo import run_demo

    return await run_demo(Following(output=output, as_json=as_json, can_resume=False), stay=stay)
