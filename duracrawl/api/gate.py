"""What every request has to pass, and the headers that every answer gets."""

import hmac
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from duracrawl.api import tickets
from duracrawl.urls.normal_form import is_loopback

MAX_REQUEST_BYTES = 8 * 1024 * 1024
_TOO_LARGE = f"A request may have at most {MAX_REQUEST_BYTES >> 20} MiB."
_PAGES = ("/", "/docs")
_WITHOUT_TOKEN = (*_PAGES, "/health", "/openapi.json")  # None of them says anything of a crawl.
_SAFETY_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


def problem(path: str, sentence: str) -> dict[str, object]:
    """The body of an error. Firecrawl's clients look for it under other names."""
    return {"success": False, "error": sentence} if path.startswith(("/v1/", "/v2/")) else {"detail": sentence}


class Gate:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MAX_REQUEST_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SAFETY_HEADERS)
            await send(message)

        app = self._app
        has_ticket = False
        if self._token and scope["method"] == "GET":
            query, has_ticket = tickets.redeem(self._token, scope["path"], scope["query_string"])
            scope = {**scope, "query_string": query}
        if refusal := self._refusal(scope, Headers(scope=scope), has_ticket=has_ticket):
            challenge = {"www-authenticate": "Bearer"} if refusal[0] == 401 else {}
            app = JSONResponse(problem(scope["path"], refusal[1]), refusal[0], challenge)
        return await app(scope, receive_within_limit, send_safely)

    def _refusal(self, scope: Scope, headers: Headers, *, has_ticket: bool) -> tuple[int, str] | None:
        path, host = scope["path"], headers.get("host", "").lower()
        # A site can point its own name at 127.0.0.1, and so be of the same origin. It cannot know a token.
        if not self._token and not _names_loopback(host):
            return 403, "Without a token, this server answers only as localhost or 127.0.0.1."
        is_link_to_a_page = scope["method"] == "GET" and path in _PAGES
        if _is_from_another_origin(headers, host) and not is_link_to_a_page:
            return 403, "Requests from other origins' pages are refused."
        if self._token and path not in _WITHOUT_TOKEN and not (path.startswith("/page/") or has_ticket):
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self._token.encode()):
                return 401, "Send this server's token as `Authorization: Bearer TOKEN`."
        length = headers.get("content-length", "")
        return (413, _TOO_LARGE) if length.isdecimal() and int(length) > MAX_REQUEST_BYTES else None


def _is_from_another_origin(headers: Headers, host: str) -> bool:
    # Browsers say so themselves, which also holds behind a proxy that changes Host. Older ones send only Origin.
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].lower().partition("://")[2] != host


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return is_loopback(f"[{name}]" if ":" in name else name)
    except ValueError:
        return False
