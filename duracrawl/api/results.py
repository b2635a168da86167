"""Reading what crawls have found."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse

from duracrawl.api.common import JSON_LINES, TheClient, answer, stream
from duracrawl.model.records import Listing, Record
from duracrawl.model.states import UrlState
from duracrawl.results.audit.report import report_parts
from duracrawl.results.explanation import Explanation
from duracrawl.results.json_text import to_json

router = APIRouter(prefix="/crawls/{id}", tags=["Results"])

After = Annotated[int, Query(ge=0, lt=2**63, description="`next` from the answer before.")]
Limit = Annotated[int, Query(ge=1, le=1000)]
AllUrls = Annotated[bool, Query(description="Add failed, skipped and pending URLs.")]
Old = Annotated[str | None, Query(description="The crawl to compare with. Default: the one that this built on.")]

_DOWNLOADS = {
    "jsonl": ("jsonl", JSON_LINES),
    "csv": ("csv", "text/csv"),
    "parquet": ("parquet", "application/vnd.apache.parquet"),
    "warc": ("warc.gz", "application/gzip"),
    "chunks": ("chunks.jsonl", JSON_LINES),
    "llms-txt": ("llms.txt", "text/plain"),
}


@router.get("/pages", response_model=Listing)
async def list_pages(
    id: str, client: TheClient, after: After = 0, limit: Limit = 100, all: AllUrls = False
) -> Response:
    """In the order of discovery."""
    return answer(await client.listing(id, state=None if all else UrlState.COMPLETED, after=after, limit=limit))


@router.get("/failures", response_model=Listing)
async def list_failures(id: str, client: TheClient, after: After = 0, limit: Limit = 100) -> Response:
    return answer(await client.listing(id, state=UrlState.FAILED, after=after, limit=limit))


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
    format: Literal["jsonl", "csv", "parquet", "warc", "chunks", "llms-txt"] = "jsonl",
    all: AllUrls = False,
    duplicates: bool = True,
    site: str | None = None,
    match: str | None = None,
    status: Annotated[str, Query(description="Such as 404,410.")] = "",
    columns: Annotated[str | None, Query(description="Such as url,title,fields.price.")] = None,
    changed: Annotated[bool, Query(description="Only pages added or changed since the crawl it built on.")] = False,
    items: Annotated[bool, Query(description="One row for each item, with its page's url.")] = False,
    links: Annotated[bool, Query(description="One row for each link, with its page, text and kind.")] = False,
    chunk_size: Annotated[int | None, Query(description="The most characters in a chunk. Default: 2000.")] = None,
) -> Response:
    """The same as `crawl export`, streamed."""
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
    id: str, client: TheClient, format: Literal["jsonl", "csv", "html"] = "jsonl", since: Old = None
) -> Response:
    """The same as `crawl audit`: one finding a line, or a report to download."""
    audit = await client.audit(id, since=since)
    media_type = {"jsonl": JSON_LINES, "csv": "text/csv", "html": "text/html"}[format]
    download = {"content-disposition": f'attachment; filename="{audit.crawl}-audit.{format}"'}
    return StreamingResponse(report_parts(audit, f".{format}"), headers=download, media_type=media_type)


@router.get("/diff", response_class=Response)
async def list_changes(
    id: str,
    client: TheClient,
    old: Old = None,
    unchecked: bool = False,
    watch: Annotated[list[str] | None, Query(description="In the place of the crawl's own.")] = None,
    ignore_changes: Annotated[list[str] | None, Query(description="In the place of the crawl's own.")] = None,
) -> Response:
    """JSON Lines: `url`, `change` (added, removed, changed or unchecked), `reason`, and any `fields` and `items`."""
    changes = client.diff(old, id, unchecked=unchecked, watch=watch, ignore_changes=ignore_changes)
    return await stream((to_json(change.as_json(with_reason=True)) + "\n" async for change in changes), JSON_LINES)


@router.get("/diff/text", response_class=PlainTextResponse)
async def get_the_change_in_a_page(id: str, url: str, client: TheClient, old: Old = None) -> str:
    """A unified diff of its main text."""
    return await client.text_diff(old, id, url)
