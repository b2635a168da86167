"""Reading what crawls have found."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from duracrawl.api.audit_summary import AuditSummary, summary_of
from duracrawl.api.common import JSON_LINES, Limit, Offset, TheClient, answer, stream, stretch_of
from duracrawl.model.errors import InvalidInput
from duracrawl.model.records import Listing, Record
from duracrawl.model.states import UrlState
from duracrawl.results.audit.report import report_parts
from duracrawl.results.explanation import Explanation
from duracrawl.results.exports.choices import ExportFormat
from duracrawl.results.item_listing import ItemListing, read_items
from duracrawl.results.json_text import to_json
from duracrawl.results.search.hits import Hit

router = APIRouter(prefix="/crawls/{id}", tags=["Results"])

After = Annotated[int, Query(ge=0, lt=2**63, description="`next` from the answer before.")]
Contains = Annotated[str | None, Query(description="Only URLs that have this text in them.")]
ByCause = Annotated[str | None, Query(description="Only URLs with this cause, such as HTTP 404 or out of scope.")]
MaxClicks = Annotated[int, Query(ge=0, description="A page that takes more clicks to reach is deep.")]
Slow = Annotated[float, Query(ge=0, description="A page that takes more seconds is slow.")]
AllUrls = Annotated[bool, Query(description="Add failed, skipped and pending URLs.")]
Old = Annotated[str | None, Query(description="The crawl to compare with. Default: the one that this built on.")]

_DOWNLOADS = {
    "jsonl": ("jsonl", JSON_LINES),
    "csv": ("csv", "text/csv"),
    "parquet": ("parquet", "application/vnd.apache.parquet"),
    "warc": ("warc.gz", "application/gzip"),
    "wacz": ("wacz", "application/wacz"),
    "chunks": ("chunks.jsonl", JSON_LINES),
    "llms-txt": ("llms.txt", "text/plain"),
}


@router.get("/pages", response_model=Listing)
async def list_pages(
    id: str, client: TheClient, after: After = 0, limit: Limit = 100, all: AllUrls = False, contains: Contains = None
) -> Response:
    """In the order of discovery."""
    state = None if all else UrlState.COMPLETED
    return answer(await client.listing(id, state=state, after=after, limit=limit, contains=contains))


@router.get("/failures", response_model=Listing)
async def list_failures(
    id: str, client: TheClient, after: After = 0, limit: Limit = 100, cause: ByCause = None, contains: Contains = None
) -> Response:
    return answer(
        await client.listing(id, state=UrlState.FAILED, after=after, limit=limit, cause=cause, contains=contains)
    )


@router.get("/urls", response_model=Listing)
async def list_urls(
    id: str,
    client: TheClient,
    state: Annotated[UrlState | None, Query(description="Only those in this state.")] = None,
    after: After = 0,
    limit: Limit = 100,
    cause: ByCause = None,
    contains: Contains = None,
) -> Response:
    """Records without their text, links, items and JSON-LD. A filter may give few or none, and still a `next`."""
    listing = await client.listing(id, state=state, after=after, limit=limit, cause=cause, contains=contains)
    brief = [replace(record, text=None, links=[], items=[], json_ld=[]) for record in listing.records]
    return answer(Listing(brief, listing.next))


@router.get("/failed-resources", response_model=list[Record])
async def list_failed_resources(id: str, client: TheClient, limit: Limit = 100, offset: Offset = 0) -> Response:
    """Resources that could not be stored, and then checked links that gave no good answer."""
    return answer(await stretch_of(client.failed_resources(id), offset, limit))


@router.get("/items", response_model=ItemListing)
async def list_items(id: str, client: TheClient, after: After = 0, limit: Limit = 100) -> Response:
    """Each page's items, or else its fields as one. A page is never split, so there may be more than `limit`."""
    return answer(await client._database.reading(read_items, id, after, limit))


@router.get("/search", response_model=list[Hit])
async def search_the_pages(
    id: str, client: TheClient, query: Annotated[str, Query(description="Words to look for.")], limit: Limit = 10
) -> Response:
    """The sections that match best. The first search of a crawl makes its index, which takes a while."""
    return answer(await client.search(query, id, limit=limit))


@router.get("/page", response_model=Record)
async def get_a_page(id: str, url: str, client: TheClient) -> Response:
    if (record := await client.page(id, url)) is None:
        raise HTTPException(404, "The crawl has not come across this URL.")
    return answer(record)


@router.get("/screenshot", response_class=Response)
async def get_a_screenshot(id: str, url: str, client: TheClient) -> Response:
    if (picture := await client.screenshot(id, url)) is None:
        raise HTTPException(404, "The crawl has no picture of this URL.")
    return Response(picture, media_type="image/png")


@router.get("/explain", response_model=Explanation)
async def explain_a_url(id: str, url: str, client: TheClient) -> Response:
    return answer(await client.explain(id, url))


@router.get("/export", response_class=Response)
async def export(
    id: str,
    client: TheClient,
    format: Annotated[ExportFormat, Query(description="Any but the folders: markdown, mirror and files.")] = "jsonl",
    all: AllUrls = False,
    duplicates: Annotated[bool, Query(description="False leaves out copies of other pages.")] = True,
    site: Annotated[str | None, Query(description="Only this site of the crawl.")] = None,
    match: Annotated[str | None, Query(description="Only URLs that match this regular expression.")] = None,
    status: Annotated[str, Query(description="Only these HTTP statuses, such as 404,410.")] = "",
    columns: Annotated[str | None, Query(description="Such as url,title,fields.price.")] = None,
    changed: Annotated[bool, Query(description="Only pages added or changed since the crawl it built on.")] = False,
    items: Annotated[bool, Query(description="One row for each item, with its page's url.")] = False,
    links: Annotated[bool, Query(description="One row for each link, with its page, text and kind.")] = False,
    chunk_size: Annotated[int | None, Query(description="The most characters in a chunk. Default: 2000.")] = None,
) -> Response:
    """The same as `crawl export`, streamed."""
    if format not in _DOWNLOADS:
        raise InvalidInput(f"format={format} is a folder, which cannot be downloaded; `crawl export` writes it.")
    extension, media_type = _DOWNLOADS[format]
    download = {"content-disposition": f'attachment; filename="{(await client.status(id)).id}.{extension}"'}
    parts = client.export_bytes(
        id,
        format=format,
        all_urls=all,
        duplicates=duplicates,
        site=site,
        match=match,
        status=[status],
        columns=columns,
        changed=changed,
        items=items,
        links=links,
        chunk_size=chunk_size,
    )
    return await stream(parts, media_type, download)


@router.get("/audit", response_class=Response)
async def audit_the_site(
    id: str,
    client: TheClient,
    format: Annotated[Literal["jsonl", "csv", "html"], Query(description="The kind of report.")] = "jsonl",
    since: Old = None,
    max_clicks: MaxClicks = 3,
    slow: Slow = 1.5,
) -> Response:
    """The same as `crawl audit`: one finding a line, or a report to download."""
    audit = await client.audit(id, since=since, max_clicks=max_clicks, slow=slow)
    media_type = {"jsonl": JSON_LINES, "csv": "text/csv", "html": "text/html"}[format]
    download = {"content-disposition": f'attachment; filename="{audit.crawl}-audit.{format}"'}
    return StreamingResponse(report_parts(audit, f".{format}"), headers=download, media_type=media_type)


@router.get("/audit/summary", response_model=AuditSummary)
async def sum_up_the_audit(
    id: str, client: TheClient, since: Old = None, max_clicks: MaxClicks = 3, slow: Slow = 1.5, limit: Limit = 100
) -> Response:
    """Every check, the worst first, with its count and up to `limit` of its findings."""
    return answer(summary_of(await client.audit(id, since=since, max_clicks=max_clicks, slow=slow), limit))


@router.get("/diff", response_class=Response)
async def list_changes(
    id: str,
    client: TheClient,
    old: Old = None,
    unchecked: Annotated[bool, Query(description="Add the pages that could not be compared.")] = False,
    watch: Annotated[
        list[str] | None, Query(description="Only these fields count, in the place of the crawl's own.")
    ] = None,
    ignore_changes: Annotated[
        list[str] | None, Query(description="Patterns of text to ignore, in the place of the crawl's own.")
    ] = None,
) -> Response:
    """JSON Lines: `url`, `change` (added, removed, changed or unchecked), `reason`, and any `fields` and `items`."""
    changes = client.diff(old, id, unchecked=unchecked, watch=watch, ignore_changes=ignore_changes)
    return await stream((to_json(change.as_json(with_reason=True)) + "\n" async for change in changes), JSON_LINES)


@router.get("/diff/text", response_class=PlainTextResponse)
async def get_the_change_in_a_page(id: str, url: str, client: TheClient, old: Old = None) -> str:
    """A unified diff of its main text."""
    return await client.text_diff(old, id, url)
