"""One HTTP connection that makes one request at a time."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import lru_cache

import httpx

from duracrawl.model.responses import PAGE_ACCEPT, FetchError, Response
from duracrawl.model.states import Cause
from duracrawl.model.wording import size_of
from duracrawl.network.body import Body, Limit
from duracrawl.network.transport import CurlTransport
from duracrawl.network.visitor import Visitor
from duracrawl.urls.normal_form import split

Headers = dict[bytes, bytes]

_HEADERS = {
    b"accept": PAGE_ACCEPT.encode(),
    b"accept-encoding": b"gzip, deflate, br, zstd",
}
_USUAL_LIMIT = Limit()


def _ignore(*_arguments: object) -> None:
    pass


class Connection:
    """Uses httpx's transport interface without its client, whose handling of Location and cookies raises on real sites.

    Every method raises `FetchError`, and follows no redirect.
    """

    def __init__(self, visitor: Visitor, timeout: float) -> None:
        self._visitor, self._timeout = visitor, timeout
        self._transport, self.made_at = CurlTransport(visitor), time.monotonic()

    def pass_to(self, visitor: Visitor, timeout: float) -> None:
        """For a later batch of the same site, which takes the same way to it."""
        visitor.guard.seed_is_public |= self._visitor.guard.seed_is_public
        self._visitor = self._transport.visitor = visitor
        self._timeout = timeout

    async def send(
        self,
        url: str,
        on_sent: Callable[[], None],
        limit: Limit = _USUAL_LIMIT,
        headers: Headers | None = None,
        on_bytes: Callable[[int], None] = _ignore,
        *,
        method: str = "GET",
        body: bytes | None = None,
    ) -> Response:
        """Calls `on_sent` as the request leaves, which is after connecting. Close the response, which may have a file.

        `on_bytes` gets the size of the body so far, and may raise to break off.
        """
        return await self._exchange(method, url, headers or {}, body, limit, on_sent, on_bytes)

    async def request(self, method: str, url: str, headers: Headers, body: bytes | None) -> Response:
        """The whole answer is in memory, as a page in the browser needs it."""
        with contextlib.closing(await self._exchange(method, url, headers, body, _USUAL_LIMIT)) as response:
            response.body = b"".join(response.pieces())
        return response

    async def post(self, url: str, headers: Headers, body: bytes) -> Response:
        """Returns the status and headers, and reads no further."""
        return await self._exchange("POST", url, {b"accept": b"*/*", **headers}, body, None)

    def hang_up(self) -> None:
        self._transport.hang_up()

    async def _exchange(
        self,
        method: str,
        url: str,
        headers: Headers,
        content: bytes | None,
        limit: Limit | None,
        on_sent: Callable[[], None] = _ignore,
        on_bytes: Callable[[int], None] = _ignore,
    ) -> Response:
        sent_at, body = 0.0, None

        def note_sending() -> None:
            nonlocal sent_at
            sent_at = time.monotonic()
            on_sent()

        try:
            try:
                async with asyncio.timeout(self._timeout):
                    reply = await self._begin(method, url, headers, content, note_sending)
                    async with contextlib.aclosing(reply):
                        response = _head_of(reply, time.monotonic() - (sent_at or time.monotonic()))
                        if limit is None:
                            return response
                        await (body := Body(response, limit)).receive(reply, on_bytes)
            except (TimeoutError, FetchError) as error:
                if body is None or body.response.is_success:
                    if isinstance(error, TimeoutError):
                        raise self._too_slow(url, body, was_sent=bool(sent_at)) from error
                    raise
            return await body.hand_over()
        except BaseException:
            if body:
                body.close()
            raise

    async def _begin(
        self, method: str, url: str, extra: Headers, content: bytes | None, on_sent: Callable[[], None]
    ) -> httpx.Response:
        parts = split(url)
        try:
            headers = {b"host": (parts.host + parts.port).encode(), **_HEADERS, **self._visitor.headers_for(url)}
            lines = [(name.title(), value) for name, value in (headers | extra).items()]
            # The target goes apart from the URL, in which httpx would escape it again in its own way.
            extensions = {"target": parts.target.encode(), "on_sent": on_sent}
            stream = httpx.ByteStream(content or b"")  # Given `content`, httpx would go through the headers again.
            request = httpx.Request(method, _origin(parts.origin), headers=lines, stream=stream, extensions=extensions)
            return await self._transport.handle_async_request(request)
        except (httpx.InvalidURL, UnicodeError) as error:
            # Without the error's text, which can quote a header and so a credential.
            reason = f"cannot be requested ({type(error).__name__})"
            raise FetchError(Cause.CONNECTION, reason, transient=False) from None

    def _too_slow(self, url: str, body: Body | None, *, was_sent: bool) -> FetchError:
        within = f"within {self._timeout:g} s"
        if body and body.arrived:
            whole = f" of {size_of(size)}" if (size := body.response.declared_size) else ""
            return FetchError(Cause.TIMEOUT, f"only {size_of(body.arrived)}{whole} arrived {within}; raise --timeout")
        if not was_sent and self._visitor.proxy_for(url):
            return FetchError(Cause.TIMEOUT, f"no connection through the proxy {within}")
        return FetchError(Cause.TIMEOUT, f"no complete answer {within}")


_origin = lru_cache(maxsize=4096)(httpx.URL)


def _head_of(reply: httpx.Response, wait_seconds: float) -> Response:
    return Response(
        status=reply.status_code,
        status_text=reply.reason_phrase,
        http_version=reply.http_version,
        headers=reply.headers.raw,
        wait_seconds=wait_seconds,
    )
