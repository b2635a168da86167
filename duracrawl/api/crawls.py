"""Starting, steering and watching crawls."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response

from duracrawl.api.bodies import CrawlChanges, NewCrawl, Reparse, Retry
from duracrawl.api.callers import checked_seeds
from duracrawl.api.common import AllowsPrivate, LabelFilter, Limit, Offset, TheClient, answer, stream, stretch_of
from duracrawl.crawls.reach import Guard
from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import ENDED_CRAWL_STATES, CrawlState, SiteState
from duracrawl.results.event_feed import Event
from duracrawl.results.json_text import to_json
from duracrawl.results.speeds import Speed
from duracrawl.results.status import CrawlStatus, SiteStatus

router = APIRouter(prefix="/crawls", tags=["Crawls"])

_KEEP_ALIVE_SECONDS = 15


@router.post("", status_code=202, response_model=CrawlStatus)
async def start_a_crawl(
    body: NewCrawl,
    client: TheClient,
    allow_private: AllowsPrivate,
    idempotency_key: Annotated[str | None, Header(description="A repeat gets the same crawl.", max_length=255)] = None,
) -> Response:
    details = await asyncio.to_thread(body.details, allow_private=allow_private)
    details |= {"crawl_id": body.id, "since": body.since, "start_at": body.start_at}
    status = await client.start(body.seeds, body.settings(), idempotency_key=idempotency_key, **details)
    return answer(status, 202, location=f"/crawls/{status.id}")


@router.get("", response_model=list[CrawlStatus])
async def list_crawls(
    client: TheClient,
    label: LabelFilter = None,
    schedule: Annotated[str | None, Query(description="Only this schedule's runs.")] = None,
    contains: Annotated[
        str | None, Query(description="Only those with this text in their id, seeds or labels.")
    ] = None,
    state: Annotated[CrawlState | None, Query(description="Only those in this state; any but interrupted.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """Newest first."""
    return answer(
        await client.crawls(labels=label, schedule=schedule, contains=contains, state=state, limit=limit, offset=offset)
    )


@router.get("/{id}", response_model=CrawlStatus)
async def get_status(id: str, client: TheClient) -> Response:
    return answer(await client.status(id))


@router.patch("/{id}", response_model=CrawlStatus)
async def change_a_crawl(id: str, body: CrawlChanges, client: TheClient, allow_private: AllowsPrivate) -> Response:
    """Its pace, limits, rules or credentials, or more seeds. A finished crawl that gains work goes on."""
    changes, credentials = body.changes(), body.credentials()
    if not (changes or credentials or body.seeds):
        raise InvalidInput('Say what to change, as in {"max_pages": 1000}.')
    if seeds := await checked_seeds(body.seeds, allow_private=allow_private):
        await client._database.reading(Guard(allow_private).check_seeds_of_crawl, id, seeds)
    return answer(await client.update(id, seeds=body.seeds, access=credentials, **changes))


@router.post("/{id}/reparse", status_code=202, response_model=CrawlStatus)
async def reparse(id: str, client: TheClient, body: Reparse | None = None) -> Response:
    """Parse an ended crawl's stored responses again, with no request. The status tells how far that is."""
    return answer(await client.reparse(id, **(body.changes() if body else {})), 202)


@router.delete("/{id}", status_code=204)
async def delete_a_crawl(id: str, client: TheClient) -> None:
    await client.delete(id)


@router.post("/{id}/pause", response_model=CrawlStatus)
async def pause(id: str, client: TheClient) -> Response:
    return answer(await client.pause(id))


@router.post("/{id}/resume", response_model=CrawlStatus)
async def resume(id: str, client: TheClient) -> Response:
    return answer(await client.resume(id))


@router.post("/{id}/cancel", response_model=CrawlStatus)
async def cancel(id: str, client: TheClient) -> Response:
    return answer(await client.cancel(id))


@router.post("/{id}/retry")
async def retry_failures(id: str, client: TheClient, body: Retry | None = None) -> dict[str, int]:
    """Failed URLs, and those that wait for a retry, are tried now. Answers with the number `requeued`."""
    return {"requeued": await client.retry(id, **(body.given(Retry.model_fields) if body else {}))}


@router.get("/{id}/sites", response_model=list[SiteStatus])
async def list_sites(
    id: str,
    client: TheClient,
    state: Annotated[SiteState | None, Query(description="Only those in this state.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """In the order of their seeds."""
    return answer(await stretch_of(client.sites(id, state=state), offset, limit))


@router.get("/{id}/sites/{site}", response_model=SiteStatus)
async def get_a_site(id: str, site: str, client: TheClient) -> Response:
    return answer(await client.site(id, site))


@router.get("/{id}/speed", response_model=list[Speed])
async def get_speed_over_time(id: str, client: TheClient) -> Response:
    return answer(await client.speeds(id))


@router.get("/{id}/events", response_class=Response)
async def listen_to_events(
    id: str,
    client: TheClient,
    after: Annotated[int, Query(ge=0, description="The number of the last event that you have.")] = 0,
    last_event_id: Annotated[int | None, Header(ge=0, description="Overrides `after`.")] = None,
) -> Response:
    """Server-sent events until the crawl ends. 204 if it has ended and there are no more, which stops a browser."""
    after = after if last_event_id is None else last_event_id
    status = await client.status(id)
    if status.state in ENDED_CRAWL_STATES and after == status.last_event:
        return Response(status_code=204)
    groups = client.event_groups(id, after=after)
    return await stream(_as_server_sent(groups), "text/event-stream", {"x-accel-buffering": "no"})


async def _as_server_sent(groups: AsyncIterator[list[Event]]) -> AsyncIterator[str]:
    clock, sent_at = asyncio.get_running_loop().time, None
    async for group in groups:
        if group or sent_at is None or clock() > sent_at + _KEEP_ALIVE_SECONDS:
            yield "".join(f"id: {event.number}\ndata: {to_json(event)}\n\n" for event in group) or ":\n\n"
            sent_at = clock()
