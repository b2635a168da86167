"""A relay on loopback that can drop all traffic, or add TLS in front of a server."""

import asyncio
import contextlib


class Relay:
    def __init__(self, port, tls=None):
        self._target, self._tls, self._writers = port, tls, []
        self.is_dropping, self.sent = False, []  # `sent` has the bytes of each connection's client.

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.mend()

    def mend(self):
        """The connections that lost bytes are of no more use."""
        self.is_dropping = False
        while self._writers:
            self._writers.pop().transport.abort()

    async def _serve(self, reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
        self._writers += [writer, far_writer]
        self.sent.append(record := bytearray())
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(self._copy(reader, far_writer, record), self._copy(far_reader, writer, bytearray()))

    async def _copy(self, reader, writer, record):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(65536):
                if not self.is_dropping:
                    record += data
                    writer.write(data)
