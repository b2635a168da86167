"""Making a page's requests for it, so that the address guard and the rules for credentials hold for each."""

import asyncio
import dataclasses
import re
import time
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable

from duracrawl.model.responses import FetchError, Response, is_media
from duracrawl.model.states import Cause
from duracrawl.network.budget import ConnectionBudget
from duracrawl.network.connection import Connection, Headers
from duracrawl.network.sockets import Network
from duracrawl.network.visitor import Visitor
from duracrawl.store.batch_files import Manifest
from duracrawl.urls.normal_form import join, resolve, split

Keep = Callable[[str, str, Headers, bytes | None, Response], Awaitable[None]]  # Gets each request and its answer.

_REDIRECTS = 10
_CONNECTIONS_TO_OTHERS = 4
_OUR_HEADERS = ("host", "user-agent", "accept-encoding", "connection", "content-length", "transfer-encoding")
_RELATIVE_IMPORT = re.compile(rb"""(\b(?:from|import) ?\(?["'])(\.{0,2}/[\w@./~+-]+)""")
_CACHE_BYTES = 64 * 1024 * 1024
_CACHE_SECONDS = 600


class ScriptCache:
    """Scripts and style sheets, which all pages of a site share. It is why a site stays with one worker."""

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[str, str], tuple[float, Response]] = OrderedDict()
        self._bytes = 0

    def get(self, site_folder: str, url: str) -> Response | None:
        stored_at, response = self._entries.get((site_folder, url), (0, None))
        return response if time.time() < stored_at + _CACHE_SECONDS else None

    def put(self, site_folder: str, url: str, response: Response) -> None:
        if not response.is_success or re.search("no-store|no-cache", response.header(b"cache-control") or "", re.I):
            return
        if earlier := self._entries.pop((site_folder, url), None):
            self._bytes -= _size(earlier[1])
        headers = [(name, value) for name, value in response.headers if name.lower() != b"set-cookie"]
        self._entries[site_folder, url] = (time.time(), dataclasses.replace(response, headers=headers))
        self._bytes += _size(response)
        while self._bytes > _CACHE_BYTES:
            self._bytes -= _size(self._entries.popitem(last=False)[1][1])


class PageRequests:
    """For the pages of one batch."""

    def __init__(
        self,
        site_folder: str,
        manifest: Manifest,
        cache: ScriptCache,
        budget: ConnectionBudget,
        network: Network | None,
    ) -> None:
        self._site_folder, self._manifest, self._cache, self._budget = site_folder, manifest, cache, budget
        identity = manifest.identity
        self._given_cookies = {cookie.name for cookie in identity.secrets.cookies if cookie.is_given}
        own = dataclasses.replace(identity, secrets=dataclasses.replace(identity.secrets, cookies=[]))
        self._own = Visitor(own, network)  # The browser keeps the cookies.
        # A private seed opens its own port to its pages, and no other.
        self._other = Visitor(dataclasses.replace(own, seed_origins=[], private_hosts=[]), network)
        self._connections = defaultdict(lambda: asyncio.Semaphore(_CONNECTIONS_TO_OTHERS))
        self._connections[identity.host_key] = asyncio.Semaphore(manifest.connections)
        self._idle: defaultdict[str, list[Connection]] = defaultdict(list)

    def is_own(self, url: str) -> bool:
        return split(url).host_key == self._manifest.identity.host_key

    async def send(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes | None,
        *,
        is_script: bool,
        may_follow: Callable[[str, int], bool] = lambda _url, _status: True,
        keep: Keep | None = None,
    ) -> Response:
        """Follows redirects itself, since the browser would follow them past the crawler. Raises `FetchError`."""
        if is_script and (cached := self._cache.get(self._site_folder, url)):
            return cached
        target, lines = url, self._headers_for(url, headers)
        cookies: list[bytes] = []
        for _ in range(_REDIRECTS):
            response = await self._send_once(method, target, lines, body)
            if keep:
                await keep(method, target, lines, body, response)
            # The browser takes the answer for the first URL's, so it gets the cookies of that origin alone.
            new = [value for name, value in response.headers if name.lower() == b"set-cookie"]
            if split(target).origin == split(url).origin:
                cookies += new
                lines = _with_cookies(lines, new)
            following = None if response.location is None else resolve(response.location, target)
            if following is None or not may_follow(following, response.status):
                others = [(name, value) for name, value in response.headers if name.lower() != b"set-cookie"]
                response = dataclasses.replace(response, headers=[*others, *((b"set-cookie", one) for one in cookies)])
                if is_script:
                    response.body = (
                        response.body
                        if target == url or is_media(response.declared_type)
                        else _with_imports_from(response.body, target)
                    )
                    self._cache.put(self._site_folder, url, response)
                return response
            if split(following).origin != split(target).origin:
                lines = {name: value for name, value in lines.items() if name not in (b"cookie", b"authorization")}
            if response.status not in (307, 308):
                method, body = "GET", None
            target = following
        raise FetchError(Cause.BAD_REDIRECT, "too many redirects", transient=False)

    def close(self) -> None:
        for connections in self._idle.values():
            for connection in connections:
                connection.hang_up()

    async def _send_once(self, method: str, url: str, headers: Headers, body: bytes | None) -> Response:
        host = split(url).host_key
        async with self._connections[host], self._budget.connection():
            idle, visitor = self._idle[host], self._own if self.is_own(url) else self._other
            connection = idle.pop() if idle else Connection(visitor, self._manifest.timeout)
            try:
                response = await connection.request(method, url, headers, body)
            except BaseException:
                connection.hang_up()
                raise
            idle.append(connection)
            return response

    def _headers_for(self, url: str, headers: dict[str, str]) -> Headers:
        kept = {name: value for name, value in headers.items() if name not in _OUR_HEADERS and name[0] != ":"}
        # A browser sends cookies to every port of their host, and to subdomains. The user's go to the seed alone.
        if not self.is_own(url) and (cookies := kept.pop("cookie", None)):
            others = [pair for pair in cookies.split("; ") if pair.partition("=")[0] not in self._given_cookies]
            kept |= {"cookie": "; ".join(others)} if others else {}
        return {name.encode(): value.encode(errors="replace") for name, value in kept.items()}


def _with_cookies(headers: Headers, set_cookies: list[bytes]) -> Headers:
    pairs = [*headers.get(b"cookie", b"").split(b"; "), *(line.partition(b";")[0].strip() for line in set_cookies)]
    latest = {pair.partition(b"=")[0]: pair for pair in pairs if pair}
    return headers | {b"cookie": b"; ".join(latest.values())} if latest else headers


def _with_imports_from(script: bytes, url: str) -> bytes:
    """The browser does not know that the module was redirected, and would not find its neighbours."""
    return _RELATIVE_IMPORT.sub(lambda match: match[1] + join(match[2].decode(), url).encode(), script)


def _size(response: Response) -> int:
    return len(response.body) + 2000
