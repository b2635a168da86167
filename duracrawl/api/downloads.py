"""Addresses that a browser can download from by itself."""

import re

from fastapi import APIRouter, Request

from duracrawl.api.bodies import Download
from duracrawl.api.tickets import with_ticket
from duracrawl.model.errors import InvalidInput

router = APIRouter(tags=["Results"])

_A_FILE = re.compile(r"/crawls/[\w.-]+/(?:export|audit|screenshot)", re.ASCII)


@router.post("/downloads")
async def sign_a_download(body: Download, request: Request) -> dict[str, str]:
    """Answers with an `address` for the same file that needs no token for the next minute."""
    path, _, query = body.address.encode(errors="replace").decode().partition("?")
    if not _A_FILE.fullmatch(path):
        raise InvalidInput(
            "address takes a path such as /crawls/ID/export?format=csv, of an export, audit or screenshot."
        )
    token = request.app.state.token
    return {"address": f"{path}?{with_ticket(token, path, query) if token else query}"}
