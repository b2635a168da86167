import asyncio

from fastapi import APIRouter, Response

from duracrawl.api.bodies import NewSchedule, ScheduleChanges
from duracrawl.api.callers import checked_seeds
from duracrawl.api.common import AllowsPrivate, LabelFilter, TheClient, answer
from duracrawl.crawls.reach import Guard
from duracrawl.crawls.schedules import ScheduleStatus
from duracrawl.results.status import CrawlStatus

router = APIRouter(prefix="/schedules", tags=["Schedules"])


@router.post("", status_code=201, response_model=ScheduleStatus)
async def add_a_schedule(body: NewSchedule, client: TheClient, allow_private: AllowsPrivate) -> Response:
    details = await asyncio.to_thread(body.details, allow_private=allow_private)
    details |= body.timing() | {"replace": body.replace}
    schedule = await client.schedules.add(body.name, body.seeds, body.settings(), **details)
    return answer(schedule, 201, location=f"/schedules/{schedule.name}")


@router.get("", response_model=list[ScheduleStatus])
async def list_schedules(client: TheClient, label: LabelFilter = None) -> Response:
    return answer(await client.schedules.list(labels=label))


@router.get("/{name}", response_model=ScheduleStatus)
async def get_a_schedule(name: str, client: TheClient) -> Response:
    return answer(await client.schedules.status(name))


@router.patch("/{name}", response_model=ScheduleStatus)
async def change_a_schedule(
    name: str, body: ScheduleChanges, client: TheClient, allow_private: AllowsPrivate
) -> Response:
    """For its later runs. It keeps the credentials, webhook and alerts that are not given anew."""
    changes = await asyncio.to_thread(body.arguments, allow_private=allow_private)
    await checked_seeds(body.seeds, allow_private=allow_private)
    return answer(await client.schedules.update(name, guard=Guard(allow_private), **changes))


@router.get("/{name}/seeds", response_model=list[str])
async def list_all_its_seeds(name: str, client: TheClient) -> Response:
    return answer(await client.schedules.seeds(name))


@router.post("/{name}/pause", response_model=ScheduleStatus)
async def pause_a_schedule(name: str, client: TheClient) -> Response:
    return answer(await client.schedules.pause(name))


@router.post("/{name}/resume", response_model=ScheduleStatus)
async def resume_a_schedule(name: str, client: TheClient) -> Response:
    return answer(await client.schedules.resume(name))


@router.post("/{name}/run", status_code=202, response_model=CrawlStatus)
async def run_now(name: str, client: TheClient) -> Response:
    status = await client.status(await client.schedules.run(name))
    return answer(status, 202, location=f"/crawls/{status.id}")


@router.delete("/{name}", status_code=204)
async def remove_a_schedule(name: str, client: TheClient) -> None:
    """Its crawls stay."""
    await client.schedules.remove(name)
