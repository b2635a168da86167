"""An httpx transport for one direct connection, made through the address guard.

It speaks HTTP/1.1 through h11, as httpx's own does, at half the cost: it has no pool and no locks.
"""

import time
from collections.abc import AsyncIterator

import h11
import httpx

from duracrawl.network.sockets import Stream
from duracrawl.network.visitor import Visitor

_KEEP_ALIVE_SECONDS = 5
_MAX_HEAD_BYTES = 100 * 1024


class DirectTransport(httpx.AsyncBaseTransport):
    """A request's URL is only an origin. Its extensions give the `target`, and `on_sent` to call as it leaves."""

    def __init__(self, visitor: Visitor) -> None:
        self._visitor = visitor
        self._origin: object = None
        self._line: _Line | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = request.url.scheme, request.url.raw_host, request.url.port
        if not (self._line and self._line.is_free and origin == self._origin):
            await self.aclose()
            self._origin, self._line = origin, _Line(await self._connect(request.url))
        return await self._line.exchange(request)

    async def aclose(self) -> None:
        if self._line:
            self._line.stream.close()
        self._line = None

    async def _connect(self, origin: httpx.URL) -> Stream:
        host, is_secure = origin.raw_host.decode(), origin.scheme == "https"
        port = origin.port if origin.port is not None else 443 if is_secure else 80
        try:
            stream = await self._visitor.guard.connect(host, port)
            try:
                if is_secure:
                    await stream.start_tls(self._visitor.tls, host)
            except BaseException:
                stream.close()
                raise
        except OSError as error:
            raise httpx.ConnectError(str(error)) from error
        return stream


class _Line(httpx.AsyncByteStream):
    """An open connection. To httpx, it is the body of its latest response."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._http = h11.Connection(h11.CLIENT, _MAX_HEAD_BYTES)
        self._free_until = 0.0  # Stays 0 unless a response was read to its end.

    @property
    def is_free(self) -> bool:
        return time.monotonic() < self._free_until and self.stream.is_quiet

    async def exchange(self, request: httpx.Request) -> httpx.Response:
        self._free_until = 0
        try:
            head = h11.Request(method=request.method, target=request.extensions["target"], headers=request.headers.raw)
            events = (head, *([h11.Data(request.content)] if request.content else []), h11.EndOfMessage())
            self.stream.write(b"".join([self._http.send(event) or b"" for event in events]))
        except h11.LocalProtocolError as error:
            raise httpx.LocalProtocolError(str(error)) from error
        request.extensions["on_sent"]()
        while not isinstance(answer := await self._next_event(), h11.Response):
            pass  # Such as 103 Early Hints.
        facts = {"http_version": b"HTTP/" + answer.http_version, "reason_phrase": answer.reason}
        return httpx.Response(answer.status_code, headers=answer.headers.raw_items(), stream=self, extensions=facts)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next_event(), h11.Data):
            yield event.data
        # Bytes beyond the end of one response must not be taken for the start of the next.
        if self._http.their_state is h11.DONE and self._http.our_state is h11.DONE and not self._http.trailing_data[0]:
            self._http.start_next_cycle()
            self._free_until = time.monotonic() + _KEEP_ALIVE_SECONDS

    async def aclose(self) -> None:
        if not self._free_until:
            self.stream.close()

    async def _next_event(self) -> h11.Event:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                data = await self.stream.read()
                if not data and self._http.their_state is h11.SEND_RESPONSE:
                    raise httpx.RemoteProtocolError("Server disconnected without sending a response.")
                self._http.receive_data(data)
            if not isinstance(event, h11.Event):
                raise httpx.RemoteProtocolError("it switches to another protocol")
        except BaseException as error:
            self.stream.close()
            if isinstance(error, h11.RemoteProtocolError):
                raise httpx.RemoteProtocolError(str(error)) from error
            if isinstance(error, OSError):
                raise httpx.ReadError(str(error)) from error
            raise
        return event
