"""The commands that start and steer crawls."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from duracrawl.cli import options, texts
from duracrawl.cli.common import AsJson, LatestId, RequiredId, asynchronous, open_client, open_quick_client
from duracrawl.cli.console import ExitCode, say, show_json
from duracrawl.cli.following import Following
from duracrawl.cli.help import GroupedFlags
from duracrawl.crawls.inputs.access import ACCESS_FLAGS, Access
from duracrawl.model.errors import InvalidInput
from duracrawl.model.settings import ADMISSION_SETTINGS, FIXED_SETTINGS, REPARSE_SETTINGS, SETTINGS, settings_among
from duracrawl.model.states import CrawlState
from duracrawl.model.values import parse_statuses
from duracrawl.model.wording import count_of

if TYPE_CHECKING:
    from duracrawl.model.status import CrawlStatus

app = typer.Typer()
_CREDENTIALS = ("header", "cookie", "cookies_file", "auth", "login_field", "login_env")


@app.command(cls=GroupedFlags)
@asynchronous
@options.with_flags(options.CRAWL_FLAGS)
async def start(
    seeds: options.Seeds = None,
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="A name for the crawl.")] = None,
    output: options.Output = None,
    detach: options.Detach = False,
    until_done: options.UntilDone = False,
    since: Annotated[
        str | None, typer.Option(metavar="ID", help="Take over the unchanged pages of this crawl, or `last`.")
    ] = None,
    start_at: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 02:00, +90m or ISO 8601.")] = None,
    json: AsJson = False,
    **flags: Any,
) -> ExitCode:
    """Crawl a site. Ctrl-C pauses the crawl; closing the terminal leaves it running.

    \b
      crawl start example.com -o site/                   as Markdown files
      crawl start example.com --resources -o site.wacz   as a copy that replays
    """
    from duracrawl.cli.start_request import StartRequest

    manner = {"output": output, "detach": detach, "until_done": until_done, "json": json}
    request = StartRequest({**flags, **manner, "seeds": seeds, "id": id, "since": since, "start_at": start_at})
    following, client, values = request.following(), open_quick_client(), request.values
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
    client = open_quick_client()
    return await following.run(client, client.full.resume(crawl_id), texts.continuation)


@app.command()
@asynchronous
async def retry(
    crawl_id: LatestId = None,
    match: Annotated[str | None, typer.Option(metavar="RE", help="Only URLs that match.")] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Only this one.")] = None,
    status: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Only these statuses, such as 500,503.")
    ] = None,
    output: options.Output = None,
    detach: options.Detach = False,
    until_done: options.UntilDone = False,
    as_json: AsJson = False,
) -> ExitCode:
    """Try now the URLs that have failed or wait for a retry."""
    following = Following(output=output, detach=detach, until_done=until_done, as_json=as_json)
    client = open_quick_client()
    crawl_id = (await client.status(crawl_id)).id

    async def requeue() -> "CrawlStatus":
        statuses = parse_statuses(status or [], "--status")
        if requeued := await client.full.retry(crawl_id, match=match, status=statuses, url=url):
            say(f"Requeued {count_of(requeued, 'URL')}.")
        else:
            say(f"No failed URL {'matches' if match or status or url else 'to requeue'}.")
        return await client.status(crawl_id)

    return await following.run(client, requeue(), texts.continuation)


@app.command(cls=GroupedFlags)
@asynchronous
# The hidden ones are taken only to be refused with the reason.
@options.with_flags([*SETTINGS.values(), *(ACCESS_FLAGS[name] for name in _CREDENTIALS)], hidden=FIXED_SETTINGS)
async def update(
    crawl_id: LatestId = None,
    seed: Annotated[list[str] | None, typer.Option(metavar="URL", help="Add a seed. Repeatable.")] = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Restore a default first, as in --clear exclude. Repeatable."),
    ] = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Change a crawl's limits, rules, seeds or credentials. Rules are added to those that it has."""
    cleared, changes = options.cleared(clear), settings_among(given := options.given(flags))
    credentials = {name: given[name] for name in _CREDENTIALS if name in given}
    if not (changes or cleared or seed or credentials):
        raise InvalidInput("Say what to change, as in `crawl update --delay 2`.")
    client = open_client()
    before = await client.status(crawl_id)
    changes = options.added_to(before.settings, changes, {*ADMISSION_SETTINGS, "watch", "ignore_changes"} - {*cleared})
    access = Access(**credentials) if credentials else None
    status = await client.update(before.id, seeds=seed or (), access=access, **(cleared | changes))
    say(*texts.update_summary(before, status, len(seed or ()), has_new_credentials=bool(credentials)))
    if as_json:
        show_json(status)


@app.command()
@asynchronous
@options.with_flags(SETTINGS[name] for name in REPARSE_SETTINGS)
async def reparse(
    crawl_id: LatestId = None,
    clear: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Put a setting back to its default first, such as `field` or `links`."),
    ] = None,
    output: options.Output = None,
    detach: options.Detach = False,
    as_json: AsJson = False,
    **flags: Any,
) -> ExitCode:
    """Parse a crawl's stored responses again, with no request. Repeatable flags add to what it has."""
    following, client = Following(output=output, detach=detach, as_json=as_json), open_quick_client()
    before = await client.status(crawl_id)
    cleared, changes = options.cleared(clear), settings_among(options.given(flags))
    changes = options.added_to(before.settings, changes, SETTINGS.keys() - cleared)
    return await following.reparse(client, await client.full.reparse(before.id, **(cleared | changes)))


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
