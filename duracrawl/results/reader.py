"""The part of `Client` that reads what crawls have found. It needs no Temporal."""

import asyncio
import os
from array import array
from collections.abc import AsyncIterator, Callable, Generator, Iterator, Sequence
from functools import partial
from typing import IO, TYPE_CHECKING, Any, TypeVar, Unpack, cast

from sqlmodel import Session

from duracrawl.changes.change import Change
from duracrawl.model.durations import parse_duration
from duracrawl.model.environment import Config
from duracrawl.model.errors import InvalidInput
from duracrawl.model.records import Listing, Record
from duracrawl.model.states import BESIDE_PAGES, SiteState, UrlState
from duracrawl.model.values import compile_pattern, parse_statuses, parse_whole_number
from duracrawl.results import sites
from duracrawl.results.diff import compare, text_diff
from duracrawl.results.event_feed import Event, EventFeed
from duracrawl.results.explanation import Explanation, explain, url_in
from duracrawl.results.exports.choices import RAW_FORMATS, ExportChoices, ExportFormat, Layout, choose_format
from duracrawl.results.exports.export import Export
from duracrawl.results.listing import read_listing
from duracrawl.results.records import RECORDS_AT_ONCE, read_records
from duracrawl.results.screenshots import read_screenshot
from duracrawl.results.selection import Selection, ids_of_pages
from duracrawl.results.speeds import Speed, read_speeds
from duracrawl.results.status import SiteStatus
from duracrawl.results.stored_html import read_html
from duracrawl.store.opening import open_database, open_segments
from duracrawl.store.rows import fingerprint, get_crawl, in_chunks
from duracrawl.store.tables import Crawl, Site, Url

if TYPE_CHECKING:
    from duracrawl.results.audit.findings import Audit
    from duracrawl.results.search.hits import Hit

Result = TypeVar("Result")


class Reader:
    def __init__(self, config: Config, say: Callable[[str], None] = lambda _message: None) -> None:
        if not (config.database_url or os.access(config.database_path, os.R_OK)):
            config.make_home()
        self._config, self._database, self._say = config, open_database(config), say
        self._feed = EventFeed(self._database)

    async def site(self, crawl_id: str | None, site: str) -> SiteStatus:
        """`site` is a host, with its port if it has one, or any URL on it."""
        return await self._database.reading(read_site, crawl_id, site)

    async def sites(
        self, crawl_id: str | None = None, *, state: SiteState | str | None = None
    ) -> AsyncIterator[SiteStatus]:
        """All of the crawl's sites, in the order of their seeds."""
        crawl = await self._database.reading(get_crawl, crawl_id)
        for ids in in_chunks(await self._database.reading(sites.site_ids, crawl, state)):
            for site in await self._database.reading(sites.read_sites, crawl, ids):
                yield site

    def pages(
        self, crawl_id: str | None = None, *, all_urls: bool = False, site: str | None = None
    ) -> AsyncIterator[Record]:
        """The stored pages in the order of discovery, in constant memory. `all_urls` adds every other URL."""
        return self._records(crawl_id, None if all_urls else UrlState.COMPLETED, site)

    def failed(
        self, crawl_id: str | None = None, *, site: str | None = None, retrying: bool = False
    ) -> AsyncIterator[Record]:
        """The dead letters, or with `retrying` the URLs that wait for another attempt."""
        return self._records(crawl_id, UrlState.RETRYING if retrying else UrlState.FAILED, site)

    async def failed_resources(self, crawl_id: str | None = None) -> AsyncIterator[Record]:
        """The resources that could not be stored, and then the links that --check-links got no good answer for."""
        crawl = await self._database.reading(get_crawl, crawl_id)
        for kind in BESIDE_PAGES:
            async for chunk in _off_the_loop(Selection(state=UrlState.FAILED, kind=kind).chunks(self._database, crawl)):
                for record in chunk:
                    yield record

    async def listing(
        self,
        crawl_id: str | None = None,
        *,
        state: UrlState | None = UrlState.COMPLETED,
        after: int = 0,
        limit: int = 100,
        cause: str | None = None,
        contains: str | None = None,
    ) -> Listing:
        """One stretch of the URLs in a state, or of all of them, in the order of discovery.

        `contains` is looked for in 200,000 URLs at a time, so a stretch may be short or empty, and still have a `next`.
        """
        read = partial(read_listing, state=state, cause=cause, contains=contains, after=after)
        return await self._database.reading(partial(read, limit=parse_whole_number(limit, "limit", 1, 1000)), crawl_id)

    async def page(self, crawl_id: str | None, url: str) -> Record | None:
        """The record of one URL, in whatever state. `url` may also be a path on the first seed's host."""
        crawl = await self._database.reading(get_crawl, crawl_id)
        rows = await self._database.reading(read_records, crawl.id, Url.fingerprint == fingerprint(url_in(crawl, url)))
        return rows[0][1] if rows else None

    async def search(self, query: str, crawl_id: str | None = None, *, limit: int = 10) -> list["Hit"]:
        """The sections that match best. The first search of a crawl makes its index, and later ones add new pages."""
        from duracrawl.results.search.hits import find_hits
        from duracrawl.results.search.indexing import update_index

        crawl, limit = await self._database.reading(get_crawl, crawl_id), parse_whole_number(limit, "--limit", 1, 1000)
        if crawl.settings["extract"] == "none":
            raise InvalidInput(
                f"Crawl {crawl.id} has no text to search; `crawl reparse {crawl.id} --extract markdown` adds it."
            )
        async for _ in _off_the_loop(update_index(self._database, crawl, self._say)):
            pass
        with self._database.search_index(crawl.id) as index:
            return await asyncio.to_thread(find_hits, index, query, limit)

    async def audit(
        self, crawl_id: str | None = None, *, since: str | None = None, max_clicks: int = 3, slow: float = 1.5
    ) -> "Audit":
        """What is wrong with the site. `since` is the crawl to compare with, by default the one that this built on."""
        from duracrawl.results.audit.audit import audit

        limits = parse_whole_number(max_clicks, "--max-clicks", 0), parse_duration(slow, "--slow")
        return await asyncio.to_thread(audit, self._database, crawl_id, since, *limits)

    async def html(self, crawl_id: str | None, url: str) -> str | None:
        """The HTML of a stored page, as it came or as its scripts left it."""
        crawl = await self._database.reading(get_crawl, crawl_id)
        return await self._database.reading(read_html, open_segments(self._config), crawl.id, url_in(crawl, url))

    async def screenshot(self, crawl_id: str | None, url: str) -> bytes | None:
        """The PNG file of a page, if the crawl had --screenshot."""
        crawl = await self._database.reading(get_crawl, crawl_id)
        return await self._database.reading(read_screenshot, open_segments(self._config), crawl.id, url_in(crawl, url))

    async def events(self, crawl_id: str | None = None, *, after: int = 0) -> AsyncIterator[Event]:
        """The crawl's events from number `after` + 1 on, until it has ended. A client's listeners share its reads."""
        async for group in self.event_groups(crawl_id, after=after):
            for event in group:
                yield event

    def event_groups(self, crawl_id: str | None = None, *, after: int = 0) -> AsyncIterator[list[Event]]:
        """The same, as they were committed together, with an empty list whenever there is no news."""
        return self._feed.listen(crawl_id, after)

    async def speeds(self, crawl_id: str | None = None) -> list[Speed]:
        """Its pages per second, in up to about fifty spans from its start."""
        return await self._database.reading(lambda session: read_speeds(session, get_crawl(session, crawl_id)))

    async def diff(
        self,
        old: str | None,
        new: str | None,
        *,
        unchecked: bool = False,
        watch: Sequence[str] | None = None,
        ignore_changes: Sequence[str] | None = None,
    ) -> AsyncIterator[Change]:
        """An `old` of None is the crawl that `new` built on. `unchecked` adds the pages that could not be compared.

        `watch` and `ignore_changes` take the place of the new crawl's own.
        """
        given = {
            name: value for name, value in (("watch", watch), ("ignore_changes", ignore_changes)) if value is not None
        }
        async for changes in _off_the_loop(compare(self._database, open_segments(self._config), old, new, **given)):
            for change in changes:
                if unchecked or change.change != "unchecked":
                    yield change

    async def text_diff(self, old: str | None, new: str | None, url: str) -> str:
        """A unified diff of one page's main text; empty if that is the same."""
        return await self._database.reading(text_diff, open_segments(self._config), old, new, url)

    async def explain(self, crawl_id: str | None, url: str) -> Explanation:
        """`url` may also be a path on the first seed's host."""
        return await self._database.reading(lambda session: explain(session, get_crawl(session, crawl_id), url))

    async def export(
        self,
        crawl_id: str | None,
        output: str | os.PathLike[str] | IO[Any],
        *,
        format: ExportFormat | None = None,
        **choices: Unpack[ExportChoices],
    ) -> int:
        """Write to a path, whose extension sets the format, or to an open file. Returns the number of records."""
        path = output if isinstance(output, str | os.PathLike) else None
        export = await self._export(crawl_id, choose_format(format, path, choices.get("layout")), **choices)
        async for _ in _off_the_loop(export.write(output)):
            pass
        for note in export.notes:
            self._say(note)
        return export.records

    async def export_bytes(
        self, crawl_id: str | None, *, format: ExportFormat = "jsonl", **choices: Unpack[ExportChoices]
    ) -> AsyncIterator[bytes]:
        """The file that `export` would write, part by part."""
        export = await self._export(crawl_id, choose_format(format, None), **choices)
        async for part in _off_the_loop(export.parts()):
            yield part
        for note in export.notes:
            self._say(note)

    async def _records(self, crawl_id: str | None, state: UrlState | None, site: str | None) -> AsyncIterator[Record]:
        crawl = await self._database.reading(get_crawl, crawl_id)
        selection = Selection(state=state, site=await self._find_site(crawl, site))
        async for chunk in _off_the_loop(selection.chunks(self._database, crawl)):
            for record in chunk:
                yield record

    async def _find_site(self, crawl: Crawl, site: str | None) -> Site | None:
        return None if site is None else await self._database.reading(sites.find_site, crawl, site)

    async def _export(
        self,
        crawl_id: str | None,
        export_format: ExportFormat,
        *,
        all_urls: bool = False,
        duplicates: bool = True,
        site: str | None = None,
        match: str | None = None,
        status: Sequence[int | str] = (),
        columns: str | Sequence[str] | None = None,
        changed: bool = False,
        items: bool = False,
        links: bool = False,
        chunk_size: int | None = None,
        layout: Layout | None = None,
    ) -> Export:
        crawl = await self._database.reading(get_crawl, crawl_id)
        statuses = parse_statuses(status, "--status", 100)
        # A status that no page has asks for other URLs.
        wants_all = all_urls or any(not 200 <= each < 300 for each in statuses)
        if changed and wants_all:
            raise InvalidInput("--changed gives only stored pages; `crawl diff` lists those that are gone.")
        if items and wants_all:
            raise InvalidInput(
                "Only stored pages have items, so --items goes with neither --all nor a --status outside 2xx."
            )
        if changed and export_format == "llms-txt":
            raise InvalidInput("llms-txt is the index of a whole site, so it does not go with --changed.")
        selection = Selection(
            state=None if wants_all else UrlState.COMPLETED,
            site=await self._find_site(crawl, site),
            match=None if match is None else compile_pattern(match, "--match").pattern,
            statuses=statuses,
            duplicates=duplicates,
            url_ids=await self._changed_pages(crawl) if changed else None,
        )
        needs_segments = export_format in RAW_FORMATS or crawl.settings.get("screenshot")
        segments = open_segments(self._config) if needs_segments else None
        return Export(
            self._database,
            segments,
            crawl,
            selection,
            export_format,
            columns,
            chunk_size,
            layout,
            items=items,
            links=links,
        )

    async def _changed_pages(self, crawl: Crawl) -> Sequence[int]:
        """At eight bytes each. A page that could not be compared may have changed, so it is among them."""
        if crawl.since is None:
            raise InvalidInput(
                f"Crawl {crawl.id} built on no other, or that one is gone, so there is nothing for --changed to "
                "compare it with; leave that out to export every page."
            )
        ids, urls = array("q"), list[str]()
        async for change in self.diff(None, crawl.id, unchecked=True):
            urls.append(change.url)
            if len(urls) == RECORDS_AT_ONCE:
                ids.extend(await self._database.reading(ids_of_pages, crawl.id, urls))
                urls = []
        ids.extend(await self._database.reading(ids_of_pages, crawl.id, urls))
        return ids


def read_site(session: Session, crawl_id: str | None, site: str) -> SiteStatus:
    crawl = get_crawl(session, crawl_id)
    return sites.read_sites(session, crawl, [sites.find_site(session, crawl, site).id])[0]


async def _off_the_loop(steps: Iterator[Result]) -> AsyncIterator[Result]:
    """Each step runs in a thread. If the caller is cancelled, the step under way ends, and then the generator."""
    end = object()
    try:
        while True:
            step = asyncio.ensure_future(asyncio.to_thread(next, steps, end))
            if (value := await asyncio.shield(step)) is end:
                return
            yield cast(Result, value)
    finally:
        await asyncio.wait([step])
        if isinstance(steps, Generator):
            steps.close()
