"""One HTTP connection that makes one request at a time."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

import httpx

from duracrawl.states import Cause
from duracrawl.web.proxies import proxy_for
from duracrawl.web.responses import MAX_BODY_BYTES, FetchError, Response, undo_content_encoding
from duracrawl.web.robots import USER_AGENT
from duracrawl.web.urls import split

_HEADERS = {
    "User-Agent": USER_AGENT,
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Encoding": "gzip, deflate",
}
_STREAMS = ("audio/", "video/", "text/event-stream", "multipart/x-mixed-replace")
_MAX_ERROR_BODY_BYTES = 64 * 1024  # Read only so that the connection can be used again.
_INLINE_INFLATE_BYTES = 16 * 1024


@cache
def tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Connection:
    """Uses httpx's transport without its client, whose own handling of Location and cookies raises on real sites.

    One pool shared by many requests scans all its connections for each, so a connection has a transport to itself.
    """

    def __init__(self, proxies: Mapping[str, str], timeout: float) -> None:
        self._proxies, self._timeout = proxies, timeout
        self._transports: dict[str | None, httpx.AsyncHTTPTransport] = {}

    async def get(self, url: str, on_sent: Callable[[], None], limit: int = MAX_BODY_BYTES) -> Response:
        """Follow no redirect. Call `on_sent` as the request leaves, which is after connecting. Raises `FetchError`."""
        try:
            async with asyncio.timeout(self._timeout):  # httpx's own timeouts are per read, so a drip never ends.
                return await self._read(await self._send(url, on_sent), limit)
        except TimeoutError as error:
            raise FetchError(Cause.TIMEOUT, f"no complete answer within {self._timeout:g} s") from error
        except (httpx.InvalidURL, httpx.LocalProtocolError, UnicodeError) as error:
            raise FetchError(Cause.CONNECTION, f"cannot be requested: {error}", transient=False) from error
        except (httpx.HTTPError, OSError) as error:
            raise _explain(error, split(url).host + split(url).port) from error

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    async def _send(self, url: str, on_sent: Callable[[], None]) -> httpx.Response:
        async def trace(event: str, details: dict[str, Any]) -> None:
            if event == "http11.send_request_headers.started" and details["request"].method == b"GET":
                on_sent()

        parts, proxy = split(url), proxy_for(url, self._proxies)
        extensions: dict[str, Any] = {"trace": trace}
        if proxy is None:
            extensions["target"] = parts.target.encode()  # httpx would escape it again in its own way.
        if proxy not in self._transports:
            limits = httpx.Limits(max_connections=1)
            self._transports[proxy] = httpx.AsyncHTTPTransport(verify=tls_context(), proxy=proxy, limits=limits)
        # Given a Host header, httpx leaves out its IDNA check, which refuses hosts that browsers accept.
        headers = {"Host": parts.host + parts.port, **_HEADERS}
        request = httpx.Request("GET", url, headers=headers, extensions=extensions)
        return await self._transports[proxy].handle_async_request(request)

    async def _read(self, reply: httpx.Response, limit: int) -> Response:
        response = Response(
            status=reply.status_code,
            status_text=reply.reason_phrase,
            http_version=reply.http_version,
            headers=list(reply.headers.raw),
        )
        try:
            length = response.header(b"content-length") or ""
            is_too_long = length.isdecimal() and int(length) > MAX_BODY_BYTES
            if is_too_long or response.declared_type.startswith(_STREAMS):
                response.truncated = True
                return response
            body = bytearray()
            async for chunk in reply.aiter_raw():
                body += chunk
                if len(body) > (limit if response.is_success else _MAX_ERROR_BODY_BYTES):
                    response.truncated = True
                    break
        except httpx.HTTPError as error:
            if response.is_success:
                raise FetchError(Cause.CUT_BODY, "the connection ended before the body did") from error
        finally:
            await reply.aclose()
        if response.is_success:
            response.body = await _decompress(bytes(body), response, limit)
            response.truncated = response.truncated or len(response.body) > limit
        return response


async def _decompress(body: bytes, response: Response, limit: int) -> bytes:
    encodings = response.header(b"content-encoding") or ""
    if not encodings or len(body) <= _INLINE_INFLATE_BYTES:
        return undo_content_encoding(body, encodings, limit, partial=response.truncated)
    return await asyncio.to_thread(undo_content_encoding, body, encodings, limit, partial=response.truncated)


def _explain(error: Exception, host: str) -> FetchError:
    for cause in _causes(error):
        if isinstance(cause, socket.gaierror):
            return FetchError(Cause.DNS, f"the name {host} does not resolve")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return FetchError(Cause.TLS, f"the certificate of {host} is not trusted: {cause.verify_message}")
        if isinstance(cause, ssl.SSLError) and isinstance(error, httpx.ConnectError):
            return FetchError(Cause.TLS, f"no TLS connection to {host}: {cause.reason or type(cause).__name__}")
        if isinstance(cause, ConnectionRefusedError):
            return FetchError(Cause.REFUSED, f"{host} refused the connection")
        if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and cause.errno:
            return FetchError(Cause.CONNECTION, f"the connection to {host} failed: {os.strerror(cause.errno)}")
    return FetchError(Cause.CONNECTION, f"the connection to {host} failed: {str(error) or type(error).__name__}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):  # One error for each address of the host.
            for member in error.exceptions:
                yield from _causes(member)
        error = error.__cause__ or error.__context__
