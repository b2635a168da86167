"""The commands that say what became of URLs."""

from collections import defaultdict
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Annotated

import typer

from duracrawl.cli import options, texts
from duracrawl.cli.common import AsJson, LatestId, RequiredId, asynchronous, open_client
from duracrawl.cli.console import command_line, say, show, show_json
from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import SiteState
from duracrawl.model.wording import PAGES_MISSING, count_of

if TYPE_CHECKING:
    from duracrawl.model.records import Record

app = typer.Typer()

_FIELDS = ("url", "status", "cause", "reason", "attempts", "found_on", "linked_as", "started_at", "fetched_at")


@app.command()
@asynchronous
async def failed(
    crawl_id: LatestId = None,
    site: options.OneSite = None,
    retrying: Annotated[bool, typer.Option("--retrying", help="Only those that wait for another attempt.")] = False,
    resources: Annotated[bool, typer.Option("--resources", help="List resources and checked links instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the URLs that failed, by cause."""
    if resources and (site or retrying):
        raise InvalidInput("--resources goes with neither --site nor --retrying.")
    client = open_client()
    crawl = await client.status(crawl_id)
    try_again = f"Try again with: {command_line(f'retry {crawl.id}')}"
    if resources:
        has_any = await _list(client.failed_resources(crawl.id), as_json=as_json)
        return say(try_again if has_any else "No resource or checked link has failed.")
    if not retrying:
        await _list(client.failed(crawl.id, site=site), as_json=as_json)
    one_site = await client.site(crawl.id, site) if site else None
    counts = (one_site or crawl).counts
    if counts["retrying"] and (retrying or not as_json):
        await _list(client.failed(crawl.id, site=site, retrying=True), as_json=as_json)
    sites = [one_site] if one_site else [each async for each in client.sites(crawl.id, state="failed")]
    lost_sites = [lost for lost in sites if lost.state == SiteState.FAILED]
    say(*(f"The site {lost.site} failed: {lost.reason}." for lost in lost_sites))
    say(*(note for note in crawl.notes if note.startswith(PAGES_MISSING)))
    if counts["retrying"]:
        say(f"Still being retried: {count_of(counts['retrying'], 'URL')}.")
    has_any = counts["failed"] + counts["retrying"] + len(lost_sites)
    return say(try_again if has_any else f"No URL of {site or f'crawl {crawl.id}'} has failed.")


async def _list(records: AsyncIterator["Record"], *, as_json: bool) -> int:
    by_cause, listed = defaultdict(list), 0
    async for record in records:
        listed += 1
        if as_json:
            show_json({name: getattr(record, name) for name in (*_FIELDS, *["retry_at"] * bool(record.retry_at))})
            continue
        origin = f"linked from {record.found_on}" if record.found_on else "a seed"
        origin += f" as {record.linked_as}" if record.linked_as else ""
        origin += f"; next attempt at {texts.local_time(record.retry_at)}" if record.retry_at else ""
        detail = f"    {record.reason}, after {count_of(record.attempts, 'attempt')}; {origin}"
        by_cause[f"{record.cause}, to be retried" if record.retry_at else record.cause].append(
            (f"  {record.url}", detail)
        )
    for cause, entries in sorted(by_cause.items(), key=lambda item: -len(item[1])):
        show(f"{cause}: {count_of(len(entries), 'URL')}", *(line for entry in entries for line in entry))
    return listed


@app.command()
@asynchronous
async def explain(
    crawl_id: RequiredId,
    url: Annotated[str, typer.Argument(metavar="URL", help="Or a path on the first seed's host.", show_default=False)],
    as_json: AsJson = False,
) -> None:
    """Show what became of a URL. That is how it was found, the rule that admitted or refused it, and each attempt."""
    explanation = await open_client().explain(crawl_id, url)
    show_json(explanation) if as_json else show(*texts.explanation_report(explanation))
