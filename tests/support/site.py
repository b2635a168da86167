"""A real HTTP server on loopback that tests fill with pages, and whose log they assert on."""

import contextlib
import socket
import struct
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

from tests.support.ports import unused_port


@dataclass
class Reply:
    body: str | bytes = b""
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/html; charset=utf-8"})


@dataclass
class Raw:
    """Bytes to send as they are, from a list or a generator. The connection is closed afterwards."""

    chunks: object


@dataclass
class Request:
    path: str
    headers: dict
    at: float
    concurrent: int
    body: bytes = b""


def page(*links, text="Harbour opens at nine.", title="T"):
    anchors = "".join(f'<a href="{link}">go</a> ' for link in links)
    return Reply(f'<!doctype html><html lang="en"><title>{title}</title><p>{text}</p>{anchors}')


def redirect(location, status=302):
    return Reply(status=status, headers={"Location": location})


def robots(text):
    return Reply(text, headers={"Content-Type": "text/plain"})


def one_by_one(*replies):
    """Each reply once, and the last one from then on."""
    waiting = list(replies)
    return lambda: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def tree(size, fanout=8):
    """`size` pages, each of which links to its children and back to the top."""
    paths = ["/", *(f"/{number}" for number in range(1, size))]
    return {
        path: page("/", *paths[number * fanout + 1 : (number + 1) * fanout + 1], text=f"This is page {number}.")
        for number, path in enumerate(paths)
    }


def chain(size):
    return tree(size, fanout=1)


class Site:
    def __init__(self, tls=None):
        self._tls = tls
        self.routes, self.requests, self.connections_opened = {}, [], 0
        self.intercept = lambda path: None  # May wait, or return a reply in place of the route's.
        self.closing, self._answering = threading.Event(), threading.local()
        self._lock, self._concurrent, self._connections = threading.Lock(), 0, set()
        self.port, self._server = unused_port(), None
        self.switch_on()

    def serve(self, routes):
        self.routes.update(routes)

    def url(self, path="/"):
        return f"http://127.0.0.1:{self.port}{path}"

    @property
    def paths(self):
        """Without the look for a sitemap that every crawl takes, unless one is served there."""
        return [r.path for r in list(self.requests) if r.path != "/sitemap.xml" or r.path in self.routes]

    @property
    def page_hits(self):
        return Counter(path for path in self.paths if path != "/robots.txt")

    @property
    def smallest_gap(self):
        """Threads do not always note requests in the order of their arrival."""
        return min(later - earlier for earlier, later in pairwise(sorted(request.at for request in self.requests)))

    @property
    def current(self):
        """For a route: the request that it is answering. The latest one may be another's."""
        return self._answering.request

    def take(self, seconds):
        """Make every answer this slow."""
        self.intercept = lambda path: self.closing.wait(seconds) and None

    def hold_after(self, pages):
        """Keep a crawl under way until the event is set: answers after this many take 0.5 s, and the last is held.

        The backlog still shrinks, and a held request is made again after a timeout or a pause. So a test that needs a
        backlog later on, or one request for each page, wants many pages or few connections.
        """
        released = threading.Event()

        def hold(_path):
            while len(self.requests) > pages and not released.wait(0.5):
                if self.closing.is_set() or self.routes.keys() - self.paths:
                    return

        self.intercept = hold
        return released

    def switch_on(self):
        self._server = _Server(("127.0.0.1", self.port), _handler_for(self))
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def switch_off(self):
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.closing.set()
        self.switch_off()

    def _answer(self, path, headers, body, arrived_at):
        with self._lock:
            self._concurrent += 1
            self._answering.request = Request(path, headers, arrived_at, self._concurrent, body)
            self.requests.append(self.current)
        try:
            reply = self.intercept(path) or self.routes.get(path, Reply("Not here", 404))
            return reply() if callable(reply) else reply
        finally:
            with self._lock:
                self._concurrent -= 1


def _arrival(connection):
    """By the kernel's clock where it has one, since on a busy machine this thread can be late."""
    now = time.time()
    if not hasattr(socket, "TCP_INFO"):
        return now
    [milliseconds] = struct.unpack_from("I", connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 56), 52)
    return now - max(milliseconds - 10, 0) / 1000  # tcpi_last_data_recv, less its resolution.


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Crawlers that are killed drop their connections."""


def _handler_for(site):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self):
            site._connections.add(self.connection)
            site.connections_opened += 1
            try:
                super().handle()
            finally:
                site._connections.discard(self.connection)

        def do_GET(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            reply = site._answer(self.path, dict(self.headers), body, _arrival(self.connection))
            if isinstance(reply, Raw):
                self.close_connection = True
                for chunk in reply.chunks:
                    self.wfile.write(chunk)
                return
            body = reply.body.encode() if isinstance(reply.body, str) else reply.body
            self.send_response(reply.status)
            for name, value in {"Content-Length": str(len(body)), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *args):
            pass

    return Handler
