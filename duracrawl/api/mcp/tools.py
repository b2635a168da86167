"""What an agent can do. A model reads these docstrings and descriptions. No tool takes a file, a hook or a proxy."""

import asyncio
import contextlib
from typing import Annotated, Any, Literal

from pydantic import Field

from duracrawl.api.callers import QUICK_RETRIES, after_redirects, refuse_private, status_kept_going, usual_rendering
from duracrawl.api.mcp.replies import Recent, brief, part_of_list, part_of_text, start_of_anchor
from duracrawl.changes.change import Change
from duracrawl.client import Client
from duracrawl.crawls.inputs.access import Access
from duracrawl.model.errors import InvalidInput
from duracrawl.model.records import MappedUrl
from duracrawl.model.settings import TEXT_SETTINGS, CrawlSettings
from duracrawl.model.states import ENDED_CRAWL_STATES, UrlState
from duracrawl.model.status import CrawlStatus
from duracrawl.model.wording import printable
from duracrawl.results.json_text import to_json
from duracrawl.results.search.addresses import best_matching

Url = Annotated[str, Field(description="A full URL, or a host such as example.com.")]
CrawlId = Annotated[str | None, Field(description="Default: the latest crawl.")]
Offset = Annotated[int, Field(ge=0, le=10**9, description="Where to go on, as the reply before gave it.")]
Patterns = Annotated[list[str] | str | None, Field(description="Regular expressions, searched for in the whole URL.")]
Selectors = Annotated[list[str] | str | None, Field(description="CSS selectors.")]

_MAP_SECONDS = 20
_MAP_URLS = 50_000
_LISTED_AT_ONCE = 200  # More than fit into a reply.
_HIT_CHARACTERS = 1000


class Tools:
    def __init__(self, client: Client, *, allow_private: bool, command: str) -> None:
        self._client, self._allow_private, self._command = client, allow_private, command
        self._pages, self._maps = Recent[list[str | None]](), Recent[tuple[list[MappedUrl], list[str]]]()

    async def get_page(self, url: Url, offset: Offset = 0, content: Selectors = None, remove: Selectors = None) -> str:
        """Fetch one web page, PDF or Office file now, and give its main text as Markdown. Nothing is stored.

        `content` takes exactly those parts (["body"] is the whole page), and `remove` leaves parts out.
        """

        async def fetch() -> list[str | None]:
            settings = CrawlSettings(content=content or (), remove=remove or (), render=await usual_rendering())
            page = await self._client.get(url, settings, access=self._access_to(url))
            return [page.text, f"URL: {page.url}", page.title and f"Title: {page.title}", *page.notes]

        text, *head = await self._pages.get(to_json([url, content, remove]), fetch, may_be_old=offset > 0)
        return part_of_text(text or "", offset or start_of_anchor(text or "", url), *head)

    async def map_site(
        self,
        url: Url,
        search: Annotated[str, Field(description="Only URLs with one of these words in the address or title.")] = "",
        offset: Offset = 0,
    ) -> dict[str, Any]:
        """List the URLs under a URL's folder, from its site's sitemaps and links. It looks for up to 20 seconds."""

        async def look() -> tuple[list[MappedUrl], list[str]]:
            settings, notes = CrawlSettings(max_time=_MAP_SECONDS, max_pages=_MAP_URLS), list[str]()
            urls = self._client.map(url, settings, access=self._access_to(url), on_note=notes.append)
            return [found async for found in urls], notes

        found, notes = await self._maps.get(url, look, may_be_old=bool(offset or search))
        chosen = await asyncio.to_thread(best_matching, found, search)
        return {
            "total": len(chosen),
            **part_of_list("urls", (each.url for each in chosen[offset:]), offset),
            "notes": notes,
        }

    async def start_crawl(
        self,
        url: Url,
        max_pages: Annotated[int, Field(ge=1)] = 5000,
        scope: Annotated[
            Literal["prefix", "host", "domain", "page"], Field(description="prefix is the folder of the URL.")
        ] = "prefix",
        include: Patterns = None,
        exclude: Patterns = None,
        since: Annotated[
            str | None, Field(description='An earlier crawl of the site to compare with: its id, or "last".')
        ] = None,
    ) -> dict[str, Any]:
        """Start to crawl a site and store its pages, at about one a second. It returns at once, and the crawl goes on
        by itself. What it has so far can be searched at any time.
        """
        access = self._access_to(url)
        rules = {"max_pages": max_pages, "scope": scope, "include": include, "exclude": exclude}
        settings = CrawlSettings(render=await usual_rendering(self._client), retry_delays=QUICK_RETRIES)
        if since not in (None, "last"):  # Its pages can be taken over only if they are made in the same way.
            earlier = (await self._client.status(since)).settings
            settings = settings.changed({name: getattr(earlier, name) for name in ("render", *TEXT_SETTINGS)})
        return brief(await self._client.start(url, settings.changed(rules), access=access, since=since))

    async def crawl_status(
        self,
        crawl_id: CrawlId = None,
        wait_seconds: Annotated[float, Field(ge=0, le=50, description="Wait up to this long for its end.")] = 0,
    ) -> dict[str, Any]:
        """How a crawl stands: its state, its pages, and what failed."""
        status = await status_kept_going(self._client, crawl_id)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_seconds):
                await self._client.wait(status.id)
        return brief(await self._client.status(status.id))

    async def list_crawls(self, offset: Offset = 0) -> dict[str, Any]:
        """The stored crawls, newest first."""
        crawls = await self._client.crawls(limit=_LISTED_AT_ONCE, offset=offset)
        names = ("crawl_id", "url", "state", "pages", "started")
        return part_of_list("crawls", ({name: facts[name] for name in names} for facts in map(brief, crawls)), offset)

    async def cancel_crawl(self, crawl_id: str) -> dict[str, Any]:
        """End a crawl. Its pages stay."""
        return brief(await self._client.cancel(crawl_id))

    async def search_crawl(
        self,
        query: Annotated[str, Field(description="Words that the answer would have, or a question.")],
        crawl_id: CrawlId = None,
        limit: Annotated[int, Field(ge=1, le=20)] = 5,
        offset: Annotated[int, Field(ge=0, le=900, description="As the reply before gave it.")] = 0,
    ) -> dict[str, Any]:
        """Find the sections of a crawl's pages that match best, by their words. To read on from one, give read_page
        its `url` and `offset`.
        """
        status = await self._client.status(crawl_id)
        hits = (await self._client.search(query, status.id, limit=offset + limit + 1))[offset:]
        results = [
            {
                "url": hit.url,
                "title": hit.title,
                "section": " > ".join(hit.headings),
                "text": hit.text if len(hit.text) <= _HIT_CHARACTERS else hit.snippet,
                "offset": hit.start,
            }
            for hit in hits[:limit]
        ]
        reply = part_of_list("results", results, offset)
        reply["next_offset"] = reply["next_offset"] or (offset + limit if hits[limit:] else None)
        return {"crawl_id": status.id, **reply, **_unless_ended(status)}

    async def read_page(self, url: str, crawl_id: CrawlId = None, offset: Offset = 0) -> str:
        """A page that a crawl has stored, as Markdown. It makes no request."""
        crawl_id = (await self._client.status(crawl_id)).id
        if (record := await self._client.page(crawl_id, url)) is None:
            raise InvalidInput(f"Crawl {crawl_id} has not come across this URL; get_page fetches it now.")
        if (page := await after_redirects(self._client, crawl_id, record)).state != UrlState.COMPLETED:
            raise InvalidInput(f"Crawl {crawl_id} has no page of this URL: {page.reason or 'it is yet to be fetched'}.")
        start = offset or start_of_anchor(page.text or "", url)
        return part_of_text(page.text or "", start, f"URL: {page.url}", page.title and f"Title: {page.title}")

    async def list_changes(
        self,
        crawl_id: CrawlId = None,
        old_crawl_id: Annotated[str | None, Field(description="Default: the crawl that was its `since`.")] = None,
        offset: Offset = 0,
    ) -> dict[str, Any]:
        """The pages that were added, removed or changed between two crawls of a site, with old and new passages."""
        status, changes, number = await self._client.status(crawl_id), [], 0
        async for change in self._client.diff(old_crawl_id, status.id):
            if offset <= number < offset + 2 * _LISTED_AT_ONCE:
                changes.append(_described(change))
            number += 1
        return {"total": number, **part_of_list("changes", changes, offset), **_unless_ended(status)}

    def _access_to(self, url: str) -> Access:
        refuse_private([url], allow_private=self._allow_private, command=self._command)
        return Access(allow_private=self._allow_private)


def _described(change: Change) -> dict[str, Any]:
    details = {
        "reason": change.reason,
        "fields": change.fields and printable(to_json(change.fields), 2000),
        "items": change.items and printable(to_json(change.items), 2000),
        "passages": [{age: printable(str(text), 600) for age, text in each.items()} for each in change.passages[:5]],
    }
    return {"url": change.url, "change": change.change, **{name: value for name, value in details.items() if value}}


def _unless_ended(status: CrawlStatus) -> dict[str, str]:
    return {} if status.state in ENDED_CRAWL_STATES else {"note": f"The crawl is {status.state}, so there may be more."}
