"""One HTTP connection that makes one request at a time."""

import asyncio
import contextlib
import os
import re
import socket
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import lru_cache
from typing import Any, cast

import httpx

from duracrawl.model.responses import MAX_BODY_BYTES, FetchError, Response
from duracrawl.model.states import Cause
from duracrawl.network.compression import undo_content_encoding
from duracrawl.network.transport import DirectTransport
from duracrawl.network.visitor import Visitor
from duracrawl.urls.normal_form import split

Headers = dict[bytes, bytes]

_HEADERS = {
    b"accept": b"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    b"accept-encoding": b"gzip, deflate, br, zstd",
}
_STREAMS = ("audio/", "video/", "text/event-stream", "multipart/x-mixed-replace")
_MAX_ERROR_BODY_BYTES = 64 * 1024  # Read only so that the connection can be used again.
_INLINE_INFLATE_BYTES = 16 * 1024


def _ignore(_size: int) -> None:
    pass


class Connection:
    """Uses httpx's transport without its client, whose own handling of Location and cookies raises on real sites.

    One pool shared by many requests scans all its connections for each, so a connection has a transport to itself.
    """

    def __init__(self, visitor: Visitor, timeout: float) -> None:
        self._visitor, self._timeout = visitor, timeout
        self._transports: dict[str | None, httpx.AsyncBaseTransport] = {}
        self._sent_at = 0.0

    async def get(
        self,
        url: str,
        on_sent: Callable[[], None],
        limit: int = MAX_BODY_BYTES,
        headers: Headers | None = None,
        on_bytes: Callable[[int], None] = _ignore,
    ) -> Response:
        """Follow no redirect. Call `on_sent` as the request leaves, which is after connecting. Raises `FetchError`.

        `on_bytes` gets the size of the body so far, and may raise to break off.
        """
        async with self._exchange(url):
            return await self._read(await self._send(url, on_sent, headers or {}), limit, on_bytes)

    async def request(self, method: str, url: str, headers: Headers, body: bytes | None) -> Response:
        """On behalf of a page in the browser. Raises `FetchError`."""
        async with self._exchange(url):
            return await self._read(
                await self._send(url, lambda: None, headers, method, body), MAX_BODY_BYTES, keep_errors=True
            )

    async def post(self, url: str, headers: Headers, body: bytes) -> int:
        """Returns the status, and reads no further. Raises `FetchError`."""
        async with self._exchange(url):
            reply = await self._send(url, lambda: None, {b"accept": b"*/*", **headers}, "POST", body)
            await reply.aclose()
        return reply.status_code

    @contextlib.asynccontextmanager
    async def _exchange(self, url: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._timeout):  # httpx's own timeouts are per read, so a drip never ends.
                yield
        except TimeoutError as error:
            raise FetchError(Cause.TIMEOUT, f"no complete answer within {self._timeout:g} s") from error
        except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError) as error:
            # Without the error's text, which can quote a header and so a credential.
            raise FetchError(
                Cause.CONNECTION, f"cannot be requested ({type(error).__name__})", transient=False
            ) from None
        except (httpx.HTTPError, OSError) as error:
            raise _explain(error, split(url).host + split(url).port) from error

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    async def _send(
        self, url: str, on_sent: Callable[[], None], extra: Headers, method: str = "GET", body: bytes | None = None
    ) -> httpx.Response:
        def note_sending() -> None:
            self._sent_at = time.monotonic()
            on_sent()

        visitor, parts = self._visitor, split(url)
        extensions: dict[str, Any]
        if proxy := visitor.proxy_for(url):
            visitor.guard.check_name(parts.host)
            address, extensions = httpx.URL(url), {"trace": _trace_for(note_sending)}
        else:  # httpx would escape the target again in its own way.
            address, extensions = _origin(parts.origin), {"target": parts.target.encode(), "on_sent": note_sending}
        if proxy not in self._transports:
            self._transports[proxy] = (
                httpx.AsyncHTTPTransport(verify=visitor.tls, proxy=proxy, limits=httpx.Limits(max_connections=1))
                if proxy
                else DirectTransport(visitor)
            )
        # Given a Host header, httpx leaves out its IDNA check, which refuses hosts that browsers accept.
        headers = {b"host": (parts.host + parts.port).encode(), **_HEADERS, **visitor.headers_for(url), **extra}
        lines = [(name.title(), value) for name, value in headers.items()]
        return await self._transports[proxy].handle_async_request(
            httpx.Request(method, address, headers=lines, content=body, extensions=extensions)
        )

    async def _read(
        self, reply: httpx.Response, limit: int, on_bytes: Callable[[int], None] = _ignore, *, keep_errors: bool = False
    ) -> Response:
        response = Response(
            status=reply.status_code,
            status_text=reply.reason_phrase,
            http_version=reply.http_version,
            headers=list(reply.headers.raw),
            wait_seconds=time.monotonic() - self._sent_at,
        )
        try:
            length = response.header(b"content-length") or ""
            is_too_long = length.isdecimal() and int(length) > max(limit, MAX_BODY_BYTES)
            if is_too_long or response.declared_type.startswith(_STREAMS):
                response.truncated = True
                return response
            body = bytearray()
            async for chunk in cast(httpx.AsyncByteStream, reply.stream):
                body += chunk
                on_bytes(len(body))
                if len(body) > (limit if response.is_success else _MAX_ERROR_BODY_BYTES):
                    response.truncated = True
                    break
        except httpx.HTTPError as error:
            if response.is_success:
                raise FetchError(Cause.CUT_BODY, "the connection ended before the body did") from error
        finally:
            await reply.aclose()
        if response.is_success or (keep_errors and body and not response.truncated):
            response.body = await _decompress(bytes(body), response, limit)
            response.truncated = response.truncated or len(response.body) > limit
        return response


_origin = lru_cache(maxsize=4096)(httpx.URL)


def _trace_for(on_sent: Callable[[], None]) -> Callable[[str, dict[str, Any]], Awaitable[None]]:
    """How httpx's own transport tells that a request has left."""
    is_the_request = False  # And not a proxy's CONNECT.

    async def trace(event: str, details: dict[str, Any]) -> None:
        nonlocal is_the_request
        if event == "http11.send_request_headers.started":
            is_the_request = details["request"].method != b"CONNECT"
        # Once it has left: a stall just before that would bring it closer to the next request.
        elif event == "http11.send_request_headers.complete" and is_the_request:
            on_sent()

    return trace


async def _decompress(body: bytes, response: Response, limit: int) -> bytes:
    encodings = ",".join(response.header_lines(b"content-encoding"))
    if not encodings or (len(body) <= _INLINE_INFLATE_BYTES and encodings == "gzip"):
        return undo_content_encoding(body, encodings, limit, partial=response.truncated)
    return await asyncio.to_thread(undo_content_encoding, body, encodings, limit, partial=response.truncated)


def _explain(error: Exception, host: str) -> FetchError:
    if isinstance(error, httpx.RemoteProtocolError) and not re.search("disconnected|closed", str(error)):
        return FetchError(
            Cause.BAD_RESPONSE, f"the answer is not valid HTTP: {_without_values(error)}", transient=False
        )
    for cause in _causes(error):
        if isinstance(cause, socket.gaierror):
            return FetchError(Cause.DNS, f"the name {host} does not resolve")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return FetchError(
                Cause.TLS, f"the certificate of {host} is not trusted ({cause.verify_message}); see --ca-bundle"
            )
        if isinstance(cause, ssl.SSLError) and isinstance(error, httpx.ConnectError):
            return FetchError(
                Cause.TLS, f"no TLS connection to {host}: {getattr(cause, 'reason', None) or 'it broke off'}"
            )
        if isinstance(cause, ConnectionRefusedError):
            return FetchError(Cause.REFUSED, f"{host} refused the connection")
        if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and cause.errno:
            return FetchError(Cause.CONNECTION, f"the connection to {host} failed: {os.strerror(cause.errno)}")
    return FetchError(Cause.CONNECTION, f"the connection to {host} failed: {str(error) or type(error).__name__}")


def _without_values(error: Exception) -> str:
    """The error quotes the line at fault, which may set a cookie."""
    return re.split(r"[:(']", str(error))[0][:80]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):  # One error for each address of the host.
            for member in error.exceptions:
                yield from _causes(member)
        error = error.__cause__ or error.__context__
