"""A response's body while it arrives: within its limit, and on disk once it is large."""

import asyncio
import contextlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, cast

import httpx

from duracrawl.model.responses import HTML_TYPES, MAX_BODY_BYTES, PIECE_BYTES, FetchError, Response, pieces_of
from duracrawl.model.states import Cause
from duracrawl.network.compression import OverLimit, layers_of, undo_content_encoding

MAX_ERROR_BODY_BYTES = 64 * 1024
_INLINE_INFLATE_BYTES = 16 * 1024


@dataclass(frozen=True)
class Limit:
    """On a body, before and after decompression."""

    size: int = MAX_BODY_BYTES
    html_size: int | None = None  # If that is lower.
    error_size: int = MAX_ERROR_BODY_BYTES
    wants_start: bool = False  # Of a body that is too large. Otherwise none is read that says so beforehand.


class Body:
    """An error's body is kept as far as it can be had. Nothing that happens to it is a failure."""

    def __init__(self, response: Response, limit: Limit) -> None:
        self.response, self.arrived = response, 0
        if not response.is_success:
            limit = Limit(limit.error_size, wants_start=True)
        is_html = response.declared_type in HTML_TYPES
        self._most = min(limit.size, limit.html_size) if is_html and limit.html_size else limit.size
        self._wants_start = limit.wants_start
        self._file = _spool()

    async def receive(self, reply: httpx.Response, on_bytes: Callable[[int], None]) -> None:
        response = self.response
        if response.is_stream or ((response.declared_size or 0) > self._most and not self._wants_start):
            response.truncated = True
            return
        async for chunk in cast(httpx.AsyncByteStream, reply.stream):
            self.arrived += self._file.write(chunk[: self._most + 1 - self.arrived])
            on_bytes(self.arrived)
            if self.arrived > self._most:
                response.truncated = True
                return

    async def hand_over(self) -> Response:
        response = self.response
        if self.arrived and (layers := layers_of(",".join(response.header_lines(b"content-encoding")))):
            if layers == ["gzip"] and self.arrived <= _INLINE_INFLATE_BYTES:
                self._decompress(layers)
            else:
                await asyncio.to_thread(self._decompress, layers)
        size = self._file.tell()
        self._file.seek(0)
        response.body = self._file.read(min(size, PIECE_BYTES if response.is_success else self._most))
        if size > PIECE_BYTES:
            response.file = self._file
        else:
            self.close()
        return response

    def close(self) -> None:
        self._file.close()

    def _decompress(self, layers: list[str]) -> None:
        packed, self._file = self._file, _spool()
        with contextlib.closing(packed):
            try:
                for piece in undo_content_encoding(pieces_of(packed), layers, self._most):
                    self._file.write(piece)
            except OverLimit:
                self.response.truncated = True
            except FetchError as error:
                if self.response.is_success and not (self.response.truncated and error.cause == Cause.CUT_BODY):
                    raise


def _spool() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(PIECE_BYTES)
