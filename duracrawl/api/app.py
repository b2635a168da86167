"""The application. It keeps nothing between requests, so any number can run on one database."""

import asyncio
import contextlib
import functools
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from duracrawl.api import crawls, downloads, one_page, results, schedules
from duracrawl.api.common import TheClient, answer
from duracrawl.api.descriptions import describe
from duracrawl.api.firecrawl import routes as firecrawl
from duracrawl.api.gate import Gate, problem
from duracrawl.api.mcp.over_http import McpOverHttp
from duracrawl.client import Client
from duracrawl.model.errors import Conflict, CrawlNotFound, DuracrawlError, Forbidden, InvalidInput, ScheduleNotFound
from duracrawl.model.records import PageFailed
from duracrawl.model.version import __version__
from duracrawl.runtime.fleet.workers import Roster

_PAGE = Path(__file__).with_name("page")
_STATUSES = {
    CrawlNotFound: 404,
    ScheduleNotFound: 404,
    Conflict: 409,
    Forbidden: 403,
    InvalidInput: 422,
    PageFailed: 422,
}
_HEALTH_SECONDS = 3


def make_app(client: Client, *, token: str | None, allow_private: bool) -> FastAPI:
    bearer = [Depends(HTTPBearer(auto_error=False))] if token else []  # For OpenAPI. The gate checks the token.
    mcp = McpOverHttp(client, allow_private=allow_private)
    app = FastAPI(
        title="duracrawl",
        version=__version__,
        description='An error is answered with {"detail": "a sentence"}.',
        # FastAPI's own pages for this would load scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(_refuse_unknown_parameters), *bearer],
        exception_handlers={
            DuracrawlError: _explain,
            RequestValidationError: _explain_invalid,
            HTTPException: _explain_refusal,
        },
        lifespan=lambda _app: mcp.running(),
    )
    app.state.client, app.state.allow_private, app.state.token = client, allow_private, token
    app.add_middleware(Gate, token=token)
    for routes in (crawls, results, downloads, one_page, schedules, firecrawl):
        app.include_router(routes.router)
    app.get("/workers", tags=["Service"], response_model=Roster)(list_workers)
    app.get("/health", tags=["Service"])(check_health)
    app.get("/", include_in_schema=False)(lambda: FileResponse(_PAGE / "index.html"))
    app.get("/docs", include_in_schema=False)(lambda: FileResponse(_PAGE / "docs.html"))
    app.router.add_route("/mcp", mcp, include_in_schema=False)  # type: ignore[arg-type]
    app.mount("/page", StaticFiles(directory=_PAGE))
    undescribed = app.openapi
    app.openapi = functools.cache(lambda: describe(undescribed()))  # type: ignore[method-assign]
    return app


async def _refuse_unknown_parameters(request: Request) -> None:
    """A mistyped filter would otherwise give everything."""
    route = request.scope["route"]
    known = {parameter.alias for parameter in route.dependant.query_params}
    for name in sorted(request.query_params.keys() - known) if route.include_in_schema else ():
        raise InvalidInput(
            f"There is no parameter '{name[:60]}'; this route takes {', '.join(sorted(known)) or 'none'}."
        )


async def list_workers(client: TheClient) -> Response:
    return answer(await client.workers())


async def check_health(client: TheClient) -> Response:
    """200 if the database answers, and 503 if not. `workers` says whether every role has one. Needs no token."""
    facts = {"database": False, "workers": False}
    with contextlib.suppress(DuracrawlError, TimeoutError):
        await asyncio.wait_for(client.crawls(limit=0), _HEALTH_SECONDS)
        facts["database"] = True
        facts["workers"] = not (await asyncio.wait_for(client.workers(holds=False), _HEALTH_SECONDS)).missing
    return answer(facts, 200 if facts["database"] else 503)


async def _explain(request: Request, error: Exception) -> Response:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503)
    return answer(problem(request.url.path, str(error)), status)


async def _explain_refusal(request: Request, error: HTTPException) -> Response:
    path, is_unknown = request.url.path, "route" not in request.scope
    sentence = firecrawl.NO_SUCH_ROUTE if is_unknown and path.startswith(("/v1/", "/v2/")) else error.detail
    return answer(problem(path, sentence), error.status_code, **(error.headers or {}))


async def _explain_invalid(request: Request, error: RequestValidationError) -> Response:
    """Without the values, which may be secrets."""
    first = error.errors()[0]
    place = next((part for part in first["loc"][1:] if isinstance(part, str)), "The body")
    return answer(problem(request.url.path, f"{place}: {first['msg']}."), 422)
