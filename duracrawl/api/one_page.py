"""One page without a crawl, for trying selectors."""

from dataclasses import replace

from fastapi import APIRouter, Response

from duracrawl.api.bodies import OnePage
from duracrawl.api.callers import refuse_private
from duracrawl.api.common import AllowsPrivate, TheClient, answer
from duracrawl.model.records import LivePage

router = APIRouter(tags=["Crawls"])


@router.post("/get", response_model=LivePage)
async def get_one_page(body: OnePage, client: TheClient, allow_private: AllowsPrivate) -> Response:
    """The same as `crawl get`: it is fetched now, and not stored. 422 says why, if there is no page."""
    refuse_private([body.url], allow_private=allow_private)
    page = await client.get(body.url, body.settings(), access=body.access(allow_private=allow_private))
    return answer(replace(page, screenshot=None))
