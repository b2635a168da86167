"""The commands that answer at once: one page, a site's URLs, a search."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from duracrawl.cli import options
from duracrawl.cli.common import AsJson, LatestId, asynchronous, open_client
from duracrawl.cli.console import ExitCode, run_command, say, show, show_json
from duracrawl.crawls.inputs.access import ACCESS_FLAGS, Access, capture
from duracrawl.model.flags import Flag
from duracrawl.model.settings import ONE_PAGE_SETTINGS, SETTINGS, CrawlSettings
from duracrawl.model.values import parse_whole_number

if TYPE_CHECKING:
    from duracrawl.model.records import LivePage, Record
    from duracrawl.parse.pool import ParserPool

app = typer.Typer()

_MAP_SETTINGS = (
    *(
        "max_pages",
        "max_depth",
        "max_time",
        "scope",
        "include",
        "exclude",
        "follow",
        "sitemaps",
        "delay",
        "concurrency",
    ),
    *("timeout", "login", "logged_in", "render", "ignore_robots", "user_agent", "no_guard"),
)
_CONFIG = Flag("config", None, "FILE", "A TOML file of the flags of start. Those that do not apply are passed over.")


def _read_flags(flags: dict[str, Any], names: tuple[str, ...]) -> tuple[CrawlSettings, Access]:
    values, changes = options.with_config(flags, options.CONFIG_KEYS)
    settings = CrawlSettings().changed({name: changes[name] for name in names if name in changes})
    return settings, options.access_in(values)


@app.command()
@options.with_flags([_CONFIG, *(SETTINGS[name] for name in ONE_PAGE_SETTINGS), *ACCESS_FLAGS.values()])
def get(
    url: Annotated[str, typer.Argument(metavar="URL", show_default=False)], as_json: AsJson = False, **flags: Any
) -> None:
    """Print one page as Markdown, or the fields and items asked for. It starts no stack and stores nothing."""
    from duracrawl.cli.head_start import started_parser

    with started_parser() as (runner, pool):
        raise typer.Exit(
            run_command(_get(url, *_read_flags(flags, ONE_PAGE_SETTINGS), pool, as_json=as_json), runner.run)
        )


async def _get(url: str, settings: CrawlSettings, access: Access, pool: "ParserPool", *, as_json: bool) -> ExitCode:
    from duracrawl.model.records import PageFailed
    from duracrawl.one_page.getting import get_page
    from duracrawl.one_page.workshop import open_workshop

    async with open_workshop(pool) as workshop:
        try:
            page = await get_page(url, settings, capture(access), workshop, only_text=not (as_json or settings.hook))
        except PageFailed as failure:
            if as_json:
                _show_record(failure.record, "reason")
            raise
        _show_record(page, "items") if as_json else _show_page(page, settings)
    say(*page.notes)
    return ExitCode.DONE if as_json or page.text or page.items or page.fields else ExitCode.FAILED


def _show_record(record: "Record", *more: str) -> None:
    from duracrawl.results.exports.choices import PAGE_COLUMNS

    show_json({name: getattr(record, name) for name in (*PAGE_COLUMNS, *more)})


def _show_page(page: "LivePage", settings: CrawlSettings) -> None:
    if settings.item or page.items or page.fields:
        for fields in page.items if settings.item or page.items else [page.fields]:
            show_json(fields)
    elif page.text:
        print(page.text)  # The parser has taken out all that a terminal would act on.
    elif not page.notes:
        say("It has no text; --json shows what is known of it.")


@app.command("map")
@asynchronous
@options.with_flags([_CONFIG, *(SETTINGS[name] for name in _MAP_SETTINGS), *ACCESS_FLAGS.values()])
async def map_site(
    seeds: Annotated[list[str], typer.Argument(metavar="URL", help="A host, a URL or a sitemap.", show_default=False)],
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Print a site's URLs, one a line, from its sitemaps and links."""
    settings, access = _read_flags(flags, _MAP_SETTINGS)
    async with contextlib.aclosing(open_client().map(seeds, settings, access=access)) as urls:
        async for found in urls:
            show_json(found) if as_json else show(found.url)
            sys.stdout.flush()


@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@asynchronous
async def search(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Any text, in quotes.", show_default=False)],
    crawl_id: LatestId = None,
    limit: Annotated[str, typer.Option("--limit", metavar="N", help="The most sections to show.")] = "10",
    as_json: AsJson = False,
) -> None:
    """Find the sections of a crawl's pages that match best."""
    from duracrawl.model.environment import Config
    from duracrawl.results.search.current import current_index
    from duracrawl.results.search.hits import find_hits

    config, most = Config.from_environment(), parse_whole_number(limit, "--limit", 1, 1000)
    if index := current_index(config, crawl_id):
        hits = find_hits(index, query, most)
    else:
        from duracrawl.results.reader import Reader

        hits = await Reader(config, say).search(query, crawl_id, limit=most)
    for hit in hits:
        place = " › ".join(dict.fromkeys(filter(None, (hit.title, *hit.headings))))
        show_json(hit) if as_json else show(hit.url, *(f"  {line}" for line in (place, hit.snippet) if line), "")
    if not hits:
        say(f"No section of {f'crawl {crawl_id}' if crawl_id else 'the latest crawl'} has any of those words.")
