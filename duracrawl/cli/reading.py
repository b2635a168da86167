"""The commands that only read. None of them starts the embedded stack."""

import os
import sys
from typing import Annotated, cast

import typer

from duracrawl.cli import options, texts
from duracrawl.cli.common import AsJson, LatestId, asynchronous, open_client
from duracrawl.cli.console import say, show, show_json, uses_embedded_stack
from duracrawl.cli.following import STDOUT
from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import ACTIVE_CRAWL_STATES
from duracrawl.model.wording import count_of

app = typer.Typer()


@app.command()
@asynchronous
async def status(crawl_id: LatestId = None, site: options.OneSite = None, as_json: AsJson = False) -> None:
    """Show how a crawl stands, and what it waits for."""
    from duracrawl.cli.status import show_status

    await show_status(crawl_id, site, as_json=as_json)


@app.command()
@asynchronous
async def sites(
    crawl_id: LatestId = None,
    state: Annotated[str | None, typer.Option("--state", metavar="STATE", help="Only these, such as failed.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a crawl's sites, each with its state and counts."""
    row, listed = "{:<32}  {:<9} {:>9} {:>9} {:>7}  {}", 0
    async for site in open_client().sites(crawl_id, state=state):
        if as_json:
            show_json(site)
        else:
            numbers = (f"{number:,}" for number in (site.counts["completed"], site.queued, site.counts["failed"]))
            if not listed:
                show(row.format("SITE", "STATE", "PAGES", "LEFT", "FAILED", "REASON"))
            show(row.format(site.site, site.state, *numbers, site.reason).rstrip())
        listed += 1
    if not listed:
        say(f"No site is {state}.")


@app.command("list")
@asynchronous
async def list_crawls(
    label: options.LabelFilter = None,
    schedule: Annotated[str | None, typer.Option(metavar="NAME", help="Only this schedule's runs.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the crawls, newest first."""
    crawls = await open_client().crawls(labels=label, schedule=schedule)
    if as_json:
        show_json(crawls)
    elif not crawls and (label or schedule):
        say("No crawl matches.")
    elif not crawls:
        say("There are no crawls yet; start one with `crawl start example.com`.")
        if not (uses_embedded_stack() or os.environ.get("DURACRAWL_DATABASE_URL")):
            say("This is the database on this machine, because DURACRAWL_DATABASE_URL is not set.")
    else:
        row = f"{{:<{max(len(crawl.id) for crawl in crawls) + 2}}}  {{:<11}} {{:>9}} {{:>9}} {{:>7}}  {{:<19}}  {{}}"
        show(row.format("ID", "STATE", "PAGES", "QUEUED", "FAILED", "STARTED", "SEED"))
        for crawl in crawls:
            numbers = (f"{number:,}" for number in (crawl.counts["completed"], crawl.queued, crawl.counts["failed"]))
            seed = crawl.seeds[0] + (" ..." if crawl.seeds[1:] else "")
            seed += f"  [{texts.labels(crawl.labels)}]" if crawl.labels else ""
            show(row.format(crawl.id, crawl.state, *numbers, texts.local_time(crawl.created_at), seed))


@app.command()
@asynchronous
async def export(
    crawl_id: LatestId = None,
    output: options.Output = None,
    export_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="jsonl, csv, markdown, parquet, warc, wacz, mirror, files, chunks or llms-txt. Default: by the name.",
        ),
    ] = None,
    all_urls: Annotated[
        bool, typer.Option("--all", help="Add failed, skipped and pending URLs, with reasons.")
    ] = False,
    no_duplicates: Annotated[bool, typer.Option("--no-duplicates", help="Leave out copies of other pages.")] = False,
    site: options.OneSite = None,
    match: Annotated[str | None, typer.Option(metavar="RE", help="Only URLs that match.")] = None,
    status: Annotated[list[str] | None, typer.Option(metavar="LIST", help="Only these HTTP statuses.")] = None,
    columns: Annotated[str | None, typer.Option(metavar="LIST", help="Such as url,title,fields.price.")] = None,
    changed: Annotated[
        bool, typer.Option("--changed", help="Only pages added or changed since the crawl it built on.")
    ] = False,
    items: Annotated[bool, typer.Option("--items", help="One row for each item, with its page's url.")] = False,
    links: Annotated[
        bool, typer.Option("--links", help="One row for each link, with its page, text and kind.")
    ] = False,
    chunk_size: Annotated[
        int | None, typer.Option(metavar="N", help="The most characters in a chunk. Default: 2000.")
    ] = None,
    layout: Annotated[
        str | None, typer.Option(metavar="KIND", help="For a folder: flat, or tree to mirror the site's paths.")
    ] = None,
) -> None:
    """Write a crawl's pages out. By default, as JSON Lines to standard output."""
    from duracrawl.results.exports.choices import BINARY_FORMATS, ITEM_FORMATS, RAW_FORMATS, Layout, choose_format

    client, path = open_client(), None if output == STDOUT else output
    chosen = choose_format(export_format, path, layout)
    if chosen in BINARY_FORMATS and not path and sys.stdout.isatty():
        raise InvalidInput(f"A {chosen} export is not for a terminal; add -o FILE.")
    crawl = await client.status(crawl_id)
    written = await client.export(
        crawl.id,
        path or sys.stdout.buffer,
        format=chosen,
        all_urls=all_urls,
        duplicates=not no_duplicates,
        site=site,
        match=match,
        status=status or (),
        columns=columns,
        changed=changed,
        items=items,
        links=links,
        chunk_size=chunk_size,
        layout=cast(Layout | None, layout),
    )
    if path:
        noun = "item" if items else texts.EXPORTED.get(chosen, "URL" if all_urls or status else "page")
        say(f"Wrote {count_of(written, 'link' if links else noun)} to {path}.")
    if crawl.items and path and chosen in ITEM_FORMATS and not (items or links):
        say(f"Add --items for a row for each of its {count_of(crawl.items, 'item')}.")
    if items and not (no_duplicates or site or match or status or changed):
        say(*filter(None, [texts.items_left_out(crawl, written)]))
    left = (0 if crawl.limit else crawl.queued) + texts.unfinished(crawl.resources) * (chosen in RAW_FORMATS)
    if left and not (site and (await client.site(crawl.id, site)).state == "completed"):
        more = "so far" if crawl.state in ACTIVE_CRAWL_STATES else f"of a crawl that is {crawl.state}"
        say(f"These are the results {more}, with {count_of(left, 'URL')} still to fetch.")
