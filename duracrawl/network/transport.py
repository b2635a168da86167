"""An httpx transport on libcurl, for one connection: direct through the address guard, or through a proxy."""

import re
from typing import Any

import httpx
import pycurl  # type: ignore[import-untyped]

from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause
from duracrawl.network.engine import engine_for
from duracrawl.network.errors import Route, explain_os_error, refusal_by_proxy
from duracrawl.network.proxies import for_libcurl
from duracrawl.network.transfer import Transfer
from duracrawl.network.visitor import Visitor
from duracrawl.urls.normal_form import split

# libcurl connects to this name whatever it makes of the URL, and knows no addresses for it but the guard's.
_CHECKED = "checked.invalid"
_BREAKS_A_LINE = re.compile(rb"[\r\n\0]")


class CurlTransport(httpx.AsyncBaseTransport):
    """A request's URL is only an origin. Its extensions give the `target`, and `on_sent` to call as it leaves.

    Failures are raised as `FetchError`. A response has to be closed before the next request.
    """

    def __init__(self, visitor: Visitor) -> None:
        self.visitor = visitor
        self._line: _Line | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = f"{request.url.scheme}://{request.url.netloc.decode()}"
        if not (self._line and self._line.is_open and self._line.route.origin == origin):
            self.hang_up()
            self._line = await self._open(origin)
        return await self._line.exchange(request)

    def hang_up(self) -> None:
        if self._line:
            self._line.close()
        self._line = None

    async def _open(self, origin: str) -> "_Line":
        parts, guard = split(origin), self.visitor.guard
        route = Route(origin, self.visitor.proxy_for(origin))
        if route.proxy:
            guard.check_name(parts.host)
            return _Line(route, self.visitor, {pycurl.PROXY: for_libcurl(route.proxy)})
        port = int(parts.port[1:] or (443 if parts.scheme == "https" else 80))
        try:
            addresses, port = await guard.addresses_of(parts.host.strip("[]"), port)
        except OSError as error:
            raise explain_os_error(error, route) from error
        listed = ",".join(f"[{address}]" if ":" in address else address for address in addresses)
        pinned = {pycurl.CONNECT_TO: [f"::{_CHECKED}:{port}"], pycurl.RESOLVE: [f"{_CHECKED}:{port}:{listed}"]}
        return _Line(route, self.visitor, pinned)


class _Line:
    """The way to one origin. libcurl keeps its connection alive, and makes a new one when the server has closed it."""

    def __init__(self, route: Route, visitor: Visitor, way: dict[int, Any]) -> None:
        self.route, self.is_open = route, True
        self._engine, self._curl, self._own = engine_for(visitor.ca_bundle), pycurl.Curl(), pycurl.CurlShare()
        self._transfer: Transfer | None = None
        # Left to the multi handle, connections and addresses would pass to crawls whose guard has not seen them.
        self._own.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_CONNECT)
        self._own.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_DNS)
        is_bad_at_http2 = route.origin in self._engine.bad_at_http2
        options = {
            pycurl.SHARE: self._own,
            pycurl.URL: route.origin,
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1 if is_bad_at_http2 else pycurl.CURL_HTTP_VERSION_2TLS,
            pycurl.HTTP09_ALLOWED: 1,  # Only to see, and quote, what came in place of a status line.
            pycurl.PROXY: "",  # Or libcurl would read the worker's variables.
            pycurl.NOPROXY: "",
            pycurl.NETRC: pycurl.NETRC_IGNORED,
            pycurl.NOSIGNAL: 1,
            pycurl.BUFFERSIZE: 64 * 1024,
        }
        for option, value in (options | way).items():
            self._curl.setopt(option, value)
        if route.has_tls:
            self._engine.set_up_tls(self._curl, insecure=visitor.insecure)

    async def exchange(self, request: httpx.Request) -> httpx.Response:
        self._prepare(request)
        self._transfer = Transfer(self._engine, self._curl, self.route, request.extensions["on_sent"], self.close)
        try:
            response = await self._transfer.response()
            if refusal := refusal_by_proxy(response, self.route):
                raise refusal
        except BaseException:
            self.close()
            raise
        return response

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            if self._transfer:
                self._transfer.stop()
            self._curl.close()
            self._own.close()

    def _prepare(self, request: httpx.Request) -> None:
        curl, target = self._curl, request.extensions["target"]
        # "Name;" is how libcurl is given an empty header, and "Name:" how it is kept from adding its own.
        lines = [b"%s: %s" % (name, value) if value.strip() else name + b";" for name, value in request.headers.raw]
        if _BREAKS_A_LINE.search(b"".join(lines)):  # libcurl would send it as it is.
            raise FetchError(Cause.CONNECTION, "cannot be requested (a header has a line break)", transient=False)
        curl.setopt(pycurl.HTTPGET, 1)
        if request.method == "HEAD":
            curl.setopt(pycurl.NOBODY, 1)
        elif (content := request.read()) or request.method in ("POST", "PUT", "PATCH"):
            curl.setopt(pycurl.POSTFIELDS, content)
            lines += [b"%s:" % name.encode() for name in ("Expect", "Content-Type") if name not in request.headers]
        curl.setopt(pycurl.CUSTOMREQUEST, request.method)
        curl.setopt(pycurl.REQUEST_TARGET, self.route.origin.encode() + target if self.route.is_forwarded else target)
        curl.setopt(pycurl.HTTPHEADER, lines)
