"""What the routes share."""

from collections.abc import AsyncIterator
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request, Response
from fastapi.responses import StreamingResponse

from duracrawl.client import Client
from duracrawl.results.json_text import to_json


async def _client(request: Request) -> Client:
    client: Client = request.app.state.client
    return client


async def _allows_private(request: Request) -> bool:
    return bool(request.app.state.allow_private)


TheClient = Annotated[Client, Depends(_client)]
AllowsPrivate = Annotated[bool, Depends(_allows_private)]
LabelFilter = Annotated[list[str] | None, Query(description="NAME=VALUE. Repeatable; all have to match.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most to give.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many to pass over first.")]
T = TypeVar("T")

JSON_LINES = "application/x-ndjson"


def answer(value: Any, status: int = 200, **headers: str) -> Response:
    """The same JSON as the command line prints."""
    return Response(to_json(value).encode(errors="replace"), status, headers, "application/json")


async def stream(parts: AsyncIterator[str | bytes], media_type: str, headers: dict[str, str] | None = None) -> Response:
    """The first part is awaited here, while an error can still have its own status."""
    first = await anext(parts, "")

    async def all_parts() -> AsyncIterator[str | bytes]:
        yield first
        async for part in parts:
            yield part

    return StreamingResponse(all_parts(), headers=headers, media_type=media_type)


async def stretch_of(values: AsyncIterator[T], offset: int, limit: int) -> list[T]:
    found: list[T] = []
    async for value in values:
        if (offset := offset - 1) < 0:
            found.append(value)
        if len(found) == limit:
            break
    return found
