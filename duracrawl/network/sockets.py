"""Names and sockets, on plain asyncio. Every failure is an `OSError`."""

import asyncio
import contextlib
import select
import socket
import ssl
from collections import deque
from typing import cast

_UNREAD_BYTES = 512 * 1024
_HANDSHAKE_SECONDS = 86400  # The request's own timeout comes first.


class Stream(asyncio.Protocol):
    """Unlike asyncio's own, it can tell whether the server has sent anything unasked."""

    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._chunks: deque[bytes] = deque()
        self._unread, self._has_ended = 0, False
        self._error: Exception | None = None
        self._news = asyncio.Event()

    @property
    def is_quiet(self) -> bool:
        if self._has_ended or self._chunks or self._transport.is_closing():
            return False
        waiting = select.poll()  # The event loop may not have looked since the last response.
        waiting.register(self._transport.get_extra_info("socket"), select.POLLIN)
        return not waiting.poll(0)

    async def read(self) -> bytes:
        """Empty at the end."""
        while not self._chunks:
            if self._error:
                raise self._error
            if self._has_ended:
                return b""
            self._news.clear()
            self._transport.resume_reading()
            await self._news.wait()
        self._unread -= len(self._chunks[0])
        return self._chunks.popleft()

    def write(self, data: bytes) -> None:
        """A failure shows in the next read."""
        if not self._has_ended:
            self._transport.write(data)

    async def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        secured = None
        with contextlib.suppress(ConnectionResetError):
            if self.is_quiet:
                secured = await asyncio.get_running_loop().start_tls(
                    self._transport, self, context, server_hostname=host, ssl_handshake_timeout=_HANDSHAKE_SECONDS
                )
        if secured is None:
            raise ssl.SSLEOFError
        self._transport = secured

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._chunks.append(data)
        self._unread += len(data)
        if self._unread > _UNREAD_BYTES:
            self._transport.pause_reading()
        self._news.set()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, error: Exception | None) -> None:
        if not self._has_ended:
            self._has_ended, self._error = True, error
            self._news.set()


class Network:
    async def resolve(self, host: str, port: int) -> list[str]:
        answers = await asyncio.get_running_loop().getaddrinfo(host.encode(), port, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(answer[4][0]) for answer in answers))

    async def connect(self, address: str, port: int) -> Stream:
        return (await asyncio.get_running_loop().create_connection(Stream, address, port))[1]
