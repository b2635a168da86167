"""The commands that tell what is happening, and what has changed."""

import sys
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from duracrawl.changes.change import Change
from duracrawl.changes.wording import details_of
from duracrawl.cli import texts
from duracrawl.cli.common import AsJson, LatestId, asynchronous, open_client
from duracrawl.cli.console import ExitCode, say, show, show_json
from duracrawl.cli.following import exit_code_for
from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import ENDED_CRAWL_STATES, CrawlState
from duracrawl.model.values import parse_whole_number
from duracrawl.model.wording import count_of

if TYPE_CHECKING:
    from duracrawl.results.event_feed import Event

app = typer.Typer()


@app.command()
@asynchronous
async def watch(
    crawl_id: LatestId = None,
    after: Annotated[str, typer.Option(metavar="N", help="Go on after this event; `now` skips the past.")] = "0",
    as_json: AsJson = False,
) -> ExitCode:
    """Print a crawl's events until it ends. Ctrl-C leaves the crawl running."""
    client = open_client()
    status = await client.status(crawl_id)
    first = status.last_event if after == "now" else parse_whole_number(after, "--after", 0)
    if status.state in (CrawlState.PAUSED, CrawlState.INTERRUPTED):
        say(f"Crawl {status.id} is {status.state}; more events come after `crawl resume {status.id}`.")
    async for events in client.event_groups(status.id, after=first):
        for event in events:
            show_json(event) if as_json else show(_event_line(event))
        sys.stdout.flush()
    return exit_code_for((await client.status(status.id)).state)


@app.command()
@asynchronous
async def diff(
    crawl_ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[OLD] [NEW]", help="Default: the latest crawl, and the one that it built on."),
    ] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Show how this page's text differs.")] = None,
    unchecked: Annotated[bool, typer.Option("--all", help="Add the pages that could not be compared.")] = False,
    watch: Annotated[list[str] | None, typer.Option(metavar="NAME", help="In the place of the crawl's own.")] = None,
    ignore_changes: Annotated[list[str] | None, typer.Option(metavar="RE", help="Likewise.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the pages that were added, removed or changed, by their text, title, fields and items."""
    if len(crawl_ids or ()) > 2:
        raise InvalidInput("diff takes two crawls at most; name a page with --url.")
    old, new_id = [None, None, *(crawl_ids or ())][-2:]
    client = open_client()
    new = await client.status(new_id)
    if url is not None:
        text = await client.text_diff(old, new.id, url)
        show_json({"url": url, "diff": text}) if as_json else show(*text.splitlines())
        if not text:
            say("Its text is the same.")
        return
    counts: Counter[str] = Counter()
    async for change in client.diff(
        old, new.id, unchecked=True, watch=watch or None, ignore_changes=ignore_changes or None
    ):
        counts[change.change] += 1
        if change.change == "unchecked" and not unchecked:
            continue
        if as_json:
            show_json(change.as_json(with_reason=change.change == "unchecked"))
        else:
            reason = f"  ({change.reason})" if change.reason else ""
            show(f"{change.change:<9} {change.url}{reason}", *(f"{'':<11} {line}" for line in details_of(change)))
    say(", ".join(f"{counts[kind]:,} {kind}" for kind in ("added", "removed", "changed")) + ".")
    if counts["unchecked"] and not unchecked:
        say(f"{count_of(counts['unchecked'], 'page')} could not be compared; --all says why.")
    if new.state not in ENDED_CRAWL_STATES:
        say(f"Crawl {new.id} is still {new.state}.")


def _event_line(event: "Event") -> str:
    data = event.data
    match event.type:
        case "page":
            text = data["url"] + (" (unchanged)" if data["unchanged"] else "")
        case "change":
            text = "; ".join([data["url"], *details_of(Change(**data))])
        case "failure":
            text = f"{data['url']}: {data['reason']}"
        case "progress":
            text = f"{count_of(data['counts']['completed'], 'page')} done, {data['queued']:,} queued"
        case _:
            text = f"{data.get('site', event.crawl)} {data['state']}" + (
                f": {data['reason']}" if data["reason"] else ""
            )
    return f"{event.number:>6}  {texts.local_time(event.at)}  {event.type:<8}  {text}"
