"""The commands that look after what is stored."""

from typing import TYPE_CHECKING, Annotated

import typer

from duracrawl.cli import texts
from duracrawl.cli.common import AsJson, asynchronous, open_client
from duracrawl.cli.console import ExitCode, say, show, show_json
from duracrawl.cli.following import exit_code_for
from duracrawl.model.wording import count_of

if TYPE_CHECKING:
    from duracrawl.client import Client
    from duracrawl.crawls.checking import CheckReport

app = typer.Typer()


@app.command()
@asynchronous
async def check(
    crawl_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="Default: all crawls.", show_default=False)
    ] = None,
    refetch: Annotated[bool, typer.Option("--refetch", help="Fetch the pages again whose responses are lost.")] = False,
    delete_orphans: Annotated[
        bool, typer.Option("--delete-orphans", help="Delete the segments that no page refers to.")
    ] = False,
    as_json: AsJson = False,
) -> ExitCode:
    """Read every stored response, and list the segments that are damaged, missing or orphaned."""
    client = open_client()
    report = await client.check(crawl_id, refetch=refetch, delete_orphans=delete_orphans)
    if as_json:
        show_json(report)
    elif report.problems:
        rows = [(bad.problem, bad.crawl, f"{bad.pages:,}", bad.segment) for bad in report.problems]
        show(*texts.table([("PROBLEM", "CRAWL", "PAGES", "SEGMENT"), *rows]))
    lost, again = sum(bad.pages for bad in report.problems), " ".join(filter(None, ["crawl check", crawl_id]))
    orphans = sum(bad.problem == "orphaned" for bad in report.problems) - report.deleted
    verdict = f"{lost:,} lost" if lost else "all are whole"
    say(f"Checked the responses of {count_of(report.pages, 'page')} in {count_of(report.crawls, 'crawl')}: {verdict}.")
    if report.deleted:
        say(f"Deleted {count_of(report.deleted, 'orphaned segment')}.")
    if orphans:
        say(
            f"No page refers to {count_of(orphans, 'segment')}. A crash leaves a few, which go when their crawl ends. "
            "Otherwise the database may be older than the segments, as when crawls.db is copied without its -wal file.",
            *([] if delete_orphans else [f"If there is no newer database, `{again} --delete-orphans` deletes them."]),
        )
    if lost and not refetch:
        say(f"The text of those pages is still there. `{again} --refetch` fetches them again.")
        return ExitCode.FAILED
    return await _await_refetches(client, report) or (ExitCode.FAILED if orphans else ExitCode.DONE)


@app.command()
@asynchronous
async def backup(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="A new or empty one.", show_default=False)],
    as_json: AsJson = False,
) -> ExitCode:
    """Copy all crawls and schedules into a folder. It is safe while crawls run."""
    made = await open_client().backup(folder)
    say(f"Backed up {count_of(made.crawls, 'crawl')} with {count_of(made.segments, 'segment')} to {made.folder}.")
    if made.missing:
        say(f"It lacks {count_of(len(made.missing), 'segment')} that had gone missing; see `crawl check`.")
    if as_json:
        show_json(made)
    return ExitCode.FAILED if made.missing else ExitCode.DONE


async def _await_refetches(client: "Client", report: "CheckReport") -> ExitCode:
    codes = [ExitCode.DONE]
    for crawl_id, pages in report.refetched.items():
        say(f"Fetching {count_of(pages, 'page')} of crawl {crawl_id} again. It goes on after Ctrl-C.")
        say(*texts.summary(status := await client.wait(crawl_id, until_done=False)))
        codes.append(exit_code_for(status.state))
    return max(codes)
