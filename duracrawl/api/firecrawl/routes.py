"""Scrape, map, crawl and batch scrape."""

import asyncio
import contextlib
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Request, Response

from duracrawl.api.callers import refuse_private, status_kept_going, usual_rendering
from duracrawl.api.common import AllowsPrivate, TheClient, answer
from duracrawl.api.firecrawl import bodies, jobs
from duracrawl.api.firecrawl.documents import as_document
from duracrawl.api.results import After
from duracrawl.client import Client
from duracrawl.model.errors import Conflict, InvalidInput
from duracrawl.model.settings import PAGE_SETTINGS, CrawlSettings
from duracrawl.model.states import ACTIVE_CRAWL_STATES, CrawlState
from duracrawl.results.search.addresses import best_matching
from duracrawl.urls.normal_form import parse_seed

router = APIRouter(prefix="/v2", tags=["Firecrawl"])

NO_SUCH_ROUTE = "duracrawl does not support this route; it has scrape, map, crawl and batch scrape, under /v2."
_SCRAPE_SECONDS = 300
_ENDLESS_CREDITS = 2**31 - 1

IdempotencyKey = Annotated[str | None, Header(alias="x-idempotency-key", max_length=255)]


@router.post("/scrape")
async def scrape(body: bodies.Scrape, client: TheClient, allow_private: AllowsPrivate) -> Response:
    formats, settings = body.format_names, body.settings(await usual_rendering())
    refuse_private([body.url], allow_private=allow_private)
    seconds = body.timeout / 1000 if body.timeout else _SCRAPE_SECONDS
    try:
        async with asyncio.timeout(seconds):
            page = await client.get(body.url, settings, access=body.access(allow_private=allow_private))
    except TimeoutError:
        raise HTTPException(408, f"The page was not there within {seconds:g} s, with its wait for the host.") from None
    document = await asyncio.to_thread(as_document, page, page.html, formats, settings)
    document["metadata"]["sourceURL"] = body.url
    notes = [note.replace("--content", "includeTags") for note in page.notes]
    return _success(data=document | ({"warning": " ".join(notes)} if notes else {}))


@router.post("/map")
async def map_a_site(body: bodies.Map, client: TheClient, allow_private: AllowsPrivate) -> Response:
    refuse_private([body.url], allow_private=allow_private)
    access, notes = bodies.PageOptions().access(allow_private=allow_private), list[str]()
    settings, found = body.settings(), []
    # URLs that are left out must not use up the limit.
    async with contextlib.aclosing(
        client.map(body.url, settings.changed({"max_pages": None}), access=access, on_note=notes.append)
    ) as urls:
        async for each in urls:
            found += [] if body.ignore_query_parameters and "?" in each.url else [each]
            if len(found) == settings.max_pages:
                break
    chosen = (await asyncio.to_thread(best_matching, found, body.search))[: body.limit]
    links = [{"url": each.url, **({"title": each.title} if each.title else {})} for each in chosen]
    return _success(links=links, **({"warning": " ".join(notes).replace("--max-time", "its timeout")} if notes else {}))


@router.post("/crawl")
async def crawl_a_site(
    body: bodies.Crawl, request: Request, client: TheClient, allow_private: AllowsPrivate, key: IdempotencyKey = None
) -> Response:
    options = body.scrape_options
    labels = jobs.labels_of_a_job(options.format_names, drops_similar_urls=body.deduplicate_similar_urls)
    refuse_private([body.url], allow_private=allow_private)
    settings, access = body.settings(await usual_rendering(client)), options.access(allow_private=allow_private)
    status = await client.start(body.url, settings, access=access, labels=labels, idempotency_key=key)
    return _success(id=status.id, url=f"{request.url}/{status.id}")


@router.post("/batch/scrape")
async def start_a_batch(
    body: bodies.BatchScrape,
    request: Request,
    client: TheClient,
    allow_private: AllowsPrivate,
    key: IdempotencyKey = None,
) -> Response:
    valid, invalid = await asyncio.to_thread(_sort_urls, body, allow_private=allow_private)
    settings, labels = (
        body.settings(await usual_rendering(client)),
        jobs.labels_of_a_job(body.format_names, has_headers=bool(body.headers)),
    )
    if body.append_to_id:
        await _check_can_append(client, body, settings)
        status = await client.update(body.append_to_id, seeds=valid)
    else:
        access = body.access(allow_private=allow_private)
        status = await client.start(valid, settings, access=access, labels=labels, idempotency_key=key)
    return _success(id=status.id, url=f"{request.url}/{status.id}", invalidURLs=invalid)


@router.get("/crawl/active")
async def list_active_jobs(client: TheClient) -> Response:
    active = [each for each in await client.crawls() if each.state in ACTIVE_CRAWL_STATES and jobs.is_a_job(each)]
    return _success(crawls=[{"id": each.id, "teamId": "", "url": each.seeds[0]} for each in active])


@router.get("/crawl/{id}")
@router.get("/batch/scrape/{id}")
async def get_a_job(id: str, request: Request, client: TheClient, after: After = 0) -> Response:
    # The status comes first: if it says that the job has ended, no document is yet to come.
    status = await status_kept_going(client, id)
    documents, rest = await jobs.documents_after(client, status, after)
    following = rest and str(request.url.include_query_params(after=rest))
    return _success(**jobs.progress_of(status), next=following, data=documents)


@router.get("/crawl/{id}/errors")
@router.get("/batch/scrape/{id}/errors")
async def list_a_jobs_errors(id: str, client: TheClient) -> Response:
    return answer(await jobs.errors_of(client, id))


@router.delete("/crawl/{id}")
@router.delete("/batch/scrape/{id}")
async def cancel_a_job(id: str, client: TheClient) -> Response:
    if (status := await client.cancel(id)).state != CrawlState.CANCELLED:
        raise Conflict(f"Job {id} has already ended.")
    return _success(status=status.state)


@router.get("/team/credit-usage")
async def get_credits() -> Response:
    """Nothing is metered. Some clients test their key with this."""
    return _success(data={"remainingCredits": _ENDLESS_CREDITS, "planCredits": _ENDLESS_CREDITS})


def _sort_urls(body: bodies.BatchScrape, *, allow_private: bool) -> tuple[list[str], list[str]]:
    valid, invalid, first_error = [], [], None
    for url in body.urls:
        try:
            refuse_private([url], allow_private=allow_private)
            valid.append(parse_seed(url))
        except InvalidInput as error:
            invalid.append(url)
            first_error = first_error or error
    if first_error and not (valid and body.ignore_invalid_urls):
        raise first_error
    return valid, invalid


async def _check_can_append(client: Client, body: bodies.BatchScrape, settings: CrawlSettings) -> None:
    """New seeds get a crawl's credentials, so only a batch that a caller made without any takes more."""
    batch = await client.status(body.append_to_id)
    if not (jobs.is_a_job(batch) and batch.settings.scope == "page" and batch.state != CrawlState.CANCELLED):
        raise InvalidInput("appendToId takes the id of a batch that was not cancelled.")
    if body.headers or jobs.has_headers(batch):
        raise bodies.cannot("appendToId together with headers")
    is_alike = all(getattr(batch.settings, name) == getattr(settings, name) for name in PAGE_SETTINGS)
    if not is_alike or jobs.formats_of(batch) != body.format_names:
        raise InvalidInput("With appendToId, the options have to be those of the batch.")


def _success(**values: Any) -> Response:
    return answer({"success": True, **values})
