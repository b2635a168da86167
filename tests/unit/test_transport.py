"""When a connection is used again, and when it must not be."""

import asyncio
import contextlib
import socket
import socketserver
import ssl
import threading

import pytest
import trustme

from duracrawl.model.identity import Identity, Secrets
from duracrawl.model.responses import FetchError
from duracrawl.network.body import Limit
from duracrawl.network.connection import Connection
from duracrawl.network.visitor import Visitor
from tests.support.waiting import eventually

AUTHORITY = trustme.CA()
STRAY = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray"


def ok(body):
    return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


class Server(socketserver.ThreadingTCPServer):
    """Answers a path with what `answers` has for it, or else with the path itself."""

    daemon_threads = True

    def __init__(self, scheme):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self.answers = f"{scheme}://127.0.0.1:{self.server_address[1]}", {}
        self.connections, self.ended = [], 0
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.set_alpn_protocols(["http/1.1"])
        AUTHORITY.issue_cert("127.0.0.1").configure_cert(self.tls)

    def finish_request(self, connection, _address):
        with contextlib.suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.url.startswith("https"):
                connection = self.tls.wrap_socket(connection, server_side=True)
            self.connections.append(connection)
            while request := connection.recv(65536):
                path = request.split()[1]
                connection.sendall(self.answers.get(path, ok(path)))
        self.ended += 1


@pytest.fixture(params=["http", "https"])
def server(request):
    with Server(request.param) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture
async def connection():
    secrets = Secrets(ca_bundle=AUTHORITY.cert_pem.bytes().decode())
    opened = Connection(Visitor(Identity(host_key="", secrets=secrets, private_hosts=["127.0.0.1"])), 30)
    yield opened
    opened.hang_up()


async def body_of(connection, url, **options):
    with contextlib.closing(await connection.send(url, lambda: None, **options)) as response:
        return b"".join(response.pieces())


async def test_one_connection_serves_every_kind_of_whole_answer(server, connection):
    server.answers = {
        b"/hints": b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" + ok(b"late"),
        b"/same": b"HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n",
        b"/head": b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n",
        b"/large": ok(b"x" * 5_000_000),
    }
    assert (await connection.request("HEAD", f"{server.url}/head", {}, None)).body == b""
    bodies = [await body_of(connection, server.url + path) for path in ("/hints", "/same", "/large", "/a")]
    assert (bodies, len(server.connections)) == ([b"late", b"", b"x" * 5_000_000, b"/a"], 1)
    assert server.url.startswith("http:") or server.connections[0].selected_alpn_protocol() == "http/1.1"


@pytest.mark.parametrize("deed", ["closes", "speaks"])
async def test_a_connection_is_dropped_if_its_server_was_not_silent_in_between(server, connection, deed):
    await body_of(connection, f"{server.url}/a")
    [used] = server.connections
    # The event loop does not run before the next request, so only the socket knows.
    used.shutdown(socket.SHUT_RDWR) if deed == "closes" else used.sendall(STRAY)
    assert await body_of(connection, f"{server.url}/b") == b"/b"


@pytest.mark.parametrize("answer", [ok(b"a") + STRAY, ok(b"x" * 3_000_000)], ids=["too much", "not read to its end"])
async def test_the_rest_of_one_answer_is_never_taken_for_the_next(server, connection, answer):
    server.answers[b"/a"] = answer
    await body_of(connection, f"{server.url}/a", limit=Limit(100))
    assert (await body_of(connection, f"{server.url}/b"), len(server.connections)) == (b"/b", 2)


async def test_a_request_that_is_given_up_closes_its_connection(server, connection):
    server.answers[b"/silent"] = b""
    has_left = asyncio.Event()
    request = asyncio.create_task(connection.send(f"{server.url}/silent", has_left.set))
    await has_left.wait()
    request.cancel()
    await eventually(lambda: server.ended)
    assert await body_of(connection, f"{server.url}/b") == b"/b"


async def test_a_server_that_breaks_off_the_handshake_is_a_tls_failure(connection):
    async def hang_up(reader, writer):
        await reader.read(65536)
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        with pytest.raises(FetchError, match=r"no TLS connection .* broke off") as failure:
            await body_of(connection, f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
    assert failure.value.cause == "TLS"
