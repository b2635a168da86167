"""One request in libcurl's hands: from its callbacks to a response that httpx can stream."""

import asyncio
from collections.abc import AsyncIterator, Callable

import httpx
import pycurl  # type: ignore[import-untyped]

from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause
from duracrawl.network.engine import Engine
from duracrawl.network.errors import HTTP2_ERRORS, Route, explain, lacks_close_notify, not_http, quoted

_MOST_SENDINGS = 2  # As in browsers: once more if a kept-alive connection ends without a byte of an answer.
_MOST_LENGTH_DIGITS = 18  # These always fit into libcurl's 63 bits.


class Transfer(httpx.AsyncByteStream):
    """Nothing holds libcurl back, so whoever reads the body must not wait for anything else in between."""

    def __init__(
        self, engine: Engine, curl: pycurl.Curl, route: Route, on_sent: Callable[[], None], hang_up: Callable[[], None]
    ) -> None:
        self._engine, self._curl, self._route, self._on_sent, self._hang_up = engine, curl, route, on_sent, hang_up
        self._lines: list[bytes] = []  # Of the head that is arriving.
        self._head: list[bytes] = []  # The latest whole one, which may be a proxy's or an interim one.
        self._chunks: list[bytes] = []
        self._sendings, self._has_body, self._has_ended = 0, False, False
        self._unread: int | None = None  # By a Content-Length that libcurl has overlooked.
        self._ends_by_closing = False  # Nothing else says where the body ends.
        self._news = asyncio.Event()
        curl.setopt(pycurl.PREREQFUNCTION, self._note_sending)
        curl.setopt(pycurl.HEADERFUNCTION, self._note_line)
        curl.setopt(pycurl.WRITEFUNCTION, self._note_chunk)
        self._end = engine.multi.add_handle(curl)
        self._end.add_done_callback(self._note_end)

    async def response(self) -> httpx.Response:
        while not self._has_final_head():
            if self._chunks:
                raise not_http(f"it begins with {quoted(b''.join(self._chunks))}")
            if self._has_ended:
                raise self._failure()
            await self._wait()
        version, status, *reason = self._head[0].split(None, 2)
        facts = {"http_version": version, **({"reason_phrase": reason[0].strip()} if reason else {})}
        fields = [line.partition(b":") for line in self._head[1:]]
        headers = [(name.strip(), value.strip()) for name, _, value in fields if name.strip()]
        self._unread = _overlooked_length(fields)
        self._ends_by_closing = version.startswith(b"HTTP/1") and not any(map(_states_an_end, headers))
        return httpx.Response(int(status[:3]), headers=headers, stream=self, extensions=facts)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self._unread != 0 and (self._chunks or not self._has_ended):
            if not self._chunks:
                await self._wait()
                continue
            data, self._chunks = b"".join(self._chunks)[: self._unread], []
            self._unread = self._unread and self._unread - len(data)
            yield data
        if self._unread or (self._unread is None and self._broke_off()):
            failure = self._failure()
            if not failure.transient:
                raise failure
            raise FetchError(Cause.CUT_BODY, "the connection ended before the body did")

    async def aclose(self) -> None:
        if not self._has_ended or self._end.cancelled() or self._end.exception():
            self._hang_up()

    def stop(self) -> None:
        if not self._end.done():
            self._engine.multi.remove_handle(self._curl)

    def _has_final_head(self) -> bool:
        is_whole = bool(self._head) and not self._lines
        # libcurl gives no response code for a proxy's answer to CONNECT.
        return is_whole and self._curl.getinfo(pycurl.RESPONSE_CODE) >= 200

    def _broke_off(self) -> bool:
        """Many servers close TCP without ending TLS first, and browsers take that for the end of such a body."""
        error = self._end.exception()
        return error is not None and not (self._ends_by_closing and lacks_close_notify(*error.args))

    def _failure(self) -> FetchError:
        error = self._end.exception()
        code, text = error.args if error else (pycurl.E_GOT_NOTHING, "")
        if code in HTTP2_ERRORS or self._sendings > _MOST_SENDINGS:  # The next attempt is made with HTTP/1.1.
            self._engine.bad_at_http2.append(self._route.origin)
        return explain(code, text, self._curl, self._route, self._lines, was_sent=self._sendings > 0)

    async def _wait(self) -> None:
        self._news.clear()
        await self._news.wait()

    def _note_sending(self, *_addresses: object) -> int:
        self._sendings += 1
        if self._sendings > _MOST_SENDINGS:
            return int(pycurl.PREREQFUNC_ABORT)
        self._head, self._lines = [], []
        # Once it has left: a stall just before that would bring it closer to the next request.
        self._end.get_loop().call_soon(self._on_sent)
        return int(pycurl.PREREQFUNC_OK)

    def _note_line(self, line: bytes) -> None:
        if line.strip():
            if not self._has_body and (self._lines or line.lstrip().startswith(b"HTTP/")):  # Not a trailer.
                self._lines.append(line)
        elif self._lines:
            self._head, self._lines = self._lines, []
            self._news.set()

    def _note_chunk(self, chunk: bytes) -> None:
        self._has_body = True
        self._chunks.append(chunk)
        self._news.set()

    def _note_end(self, end: "asyncio.Future[pycurl.Curl]") -> None:
        # Not as soon as the future is done: pycurl's own callback for it would remove the handle's next transfer.
        self._has_ended = True
        if not end.cancelled():
            end.exception()  # Or asyncio would log one that nobody came to ask for.
        self._news.set()


def _states_an_end(header: tuple[bytes, bytes]) -> bool:
    name, value = map(bytes.lower, header)
    return name == b"content-length" or (name == b"transfer-encoding" and b"chunked" in value)


def _overlooked_length(fields: list[tuple[bytes, bytes, bytes]]) -> int | None:
    """With a space before its colon, or with the coding `identity`, libcurl reads on until the connection ends."""
    lengths, is_overlooked = [], False
    for name, _, value in fields:
        known_as = name.rstrip().lower()
        if known_as == b"content-length":
            lengths += value.split(b",")
            is_overlooked |= len(name) > len(known_as)
        elif known_as == b"transfer-encoding":
            if b"chunked" not in value.lower():
                is_overlooked = True
            elif len(name) > len(known_as):
                raise not_http("it has a space before the colon of Transfer-Encoding")
            else:
                return None
    length = _one_length(lengths)  # In any case, since libcurl also overlooks one that is too large for it.
    return length if is_overlooked else None


def _one_length(values: list[bytes]) -> int | None:
    """It may be repeated (RFC 9110, 8.6). What is not a number says nothing."""
    numbers = {value.lstrip(b"0") or b"0" for value in map(bytes.strip, values) if value.isdigit()}
    if len(numbers) > 1:
        raise not_http("its Content-Length values differ")
    if any(len(number) > _MOST_LENGTH_DIGITS for number in numbers):
        raise not_http("its Content-Length is impossibly large")
    return int(numbers.pop()) if numbers else None
