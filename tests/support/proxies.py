"""Proxies and an HTTP/2 server, on loopback. Whatever host a proxy is asked for, it connects to one port of ours."""

import asyncio
import contextlib
import ipaddress
import struct

import hpack


class Server:
    """`async with` runs it. Subclasses say what to do with a connection."""

    def __init__(self, tls=None):
        self._tls, self._writers, self.connections = tls, [], 0

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_error):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _accept(self, reader, writer):
        self.connections += 1
        self._writers.append(writer)
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            await self.serve(reader, writer)


class _Proxy(Server):
    def __init__(self, leads_to, tls=None):
        super().__init__(tls)
        self.leads_to, self.asked, self.refusal = leads_to, [], None

    async def relay(self, reader, writer, first=b""):
        async def copy(source, target):
            with contextlib.closing(target), contextlib.suppress(OSError):
                while data := await source.read(65536):
                    target.write(data)

        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.leads_to)
        far_writer.write(first)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


class HttpProxy(_Proxy):
    """`asked` has the head of each connection's first request. `refusal` is a status line and headers."""

    async def serve(self, reader, writer):
        self.asked.append(head := await reader.readuntil(b"\r\n\r\n"))
        if self.refusal:
            writer.write(b"HTTP/1.1 %s\r\nContent-Length: 0\r\n\r\n" % self.refusal)
        elif head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 Connection established\r\nVia: proxy\r\n\r\n")
            await self.relay(reader, writer)
        else:
            await self.relay(reader, writer, head)


class SocksProxy(_Proxy):
    """Versions 4a and 5. `asked` has hosts and ports. `refusal` is a reply code of version 5."""

    login = None

    async def serve(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        if await reader.readexactly(1) == b"\4":
            port = int.from_bytes((await reader.readexactly(7))[1:3])
            _user, host = [(await reader.readuntil(b"\0"))[:-1].decode() for _ in range(2)]
            reply = b"\0\x5a" + bytes(6)
        else:
            await counted()
            writer.write(b"\5\2" if self.login else b"\5\0")
            if self.login:
                await reader.readexactly(1)
                writer.write(b"\1\0" if (await counted(), await counted()) == self.login else b"\1\1")
            if (kind := (await reader.readexactly(4))[3]) == 3:
                host = (await counted()).decode()
            else:
                host = str(ipaddress.ip_address(await reader.readexactly(4 if kind == 1 else 16)))
            port, reply = int.from_bytes(await reader.readexactly(2)), bytes([5, self.refusal or 0, 0, 1]) + bytes(6)
        self.asked.append((host, port))
        writer.write(reply)
        if not self.refusal:
            await self.relay(reader, writer)


class Http2Server(Server):
    """Answers every request with `body`. With an `error`, it resets every stream, and only HTTP/1.1 works."""

    def __init__(self, tls, body):
        tls.set_alpn_protocols(["h2", "http/1.1"])
        super().__init__(tls)
        self.body, self.requests, self.error = body, [], None

    async def serve(self, reader, writer):
        def send(kind, flags, stream, payload=b""):
            writer.write(len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload)

        if (await reader.readuntil(b"\r\n\r\n")).startswith(b"GET"):
            return writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(self.body), self.body))
        await reader.readuntil(b"SM\r\n\r\n")
        decoder, encoder = hpack.Decoder(), hpack.Encoder()
        data, headers, reset, settings, ends_stream, ends_headers = 0, 1, 3, 4, 1, 4
        send(settings, 0, 0)
        while True:
            length = int.from_bytes(await reader.readexactly(3))
            kind, flags, stream = struct.unpack(">BBI", await reader.readexactly(6))
            payload = await reader.readexactly(length)
            if kind == settings and not flags:
                send(settings, 1, 0)
            elif kind == headers:
                self.requests.append(dict(decoder.decode(payload)))
                if self.error:
                    send(reset, 0, stream, self.error.to_bytes(4))
                    continue
                send(headers, ends_headers, stream, encoder.encode([(":status", "200"), ("content-type", "text/html")]))
                send(data, 0, stream, self.body)
                send(headers, ends_headers | ends_stream, stream, encoder.encode([("server-timing", "a")]))
