"""Undoing Content-Encoding, in bounded memory and without taking a cut stream for a whole one."""

import itertools
import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import brotli
import zstandard
from isal import isal_zlib

from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause

Pieces = Iterator[bytes]

_MOST_LAYERS = 2
_MOST_MEMBERS = 5000
_STEP_BYTES = 8 * 1024 * 1024
_GZIP_STEP, _ZSTD_STEP = 8192, 256  # This much input makes `_STEP_BYTES` at most.
_ZSTD_WINDOW = 32 * 1024 * 1024


class OverLimit(Exception):
    """Raised after the byte that is one too many."""


class _EndsEarly(Exception):
    pass


def layers_of(encodings: str) -> list[str]:
    """Like browsers, ignore names that are no compression at all."""
    return [name for name in encodings.lower().replace(" ", "").split(",") if name in _DECODERS]


def undo_content_encoding(body: Pieces, layers: list[str], limit: int) -> Pieces:
    """Raises `OverLimit` or `FetchError`, once it has given all that comes before."""
    if len(layers) > _MOST_LAYERS:
        raise FetchError(Cause.BAD_RESPONSE, f"it is compressed more than {_MOST_LAYERS} times over", transient=False)
    for name in reversed(layers):
        body = _undo(name, body, limit)
    return body


def _undo(name: str, body: Pieces, room: int) -> Pieces:
    try:
        for piece in _DECODERS[name](body):
            yield piece[: room + 1]
            if (room := room - len(piece)) < 0:
                raise OverLimit
    except (zlib.error, brotli.error, zstandard.ZstdError) as error:
        raise FetchError(Cause.BAD_RESPONSE, f"the body is not valid {name}", transient=False) from error
    except _EndsEarly:
        raise FetchError(Cause.CUT_BODY, f"the {name} stream ends early") from None


def _in_steps(body: Pieces, step: int) -> Pieces:
    return (piece[at : at + step] for piece in body for at in range(0, len(piece), step))


def _in_members(steps: Pieces, magic: bytes, new: Callable[[], Any]) -> Pieces:
    """gzip and zstd streams may have several members. Their output is limited by feeding them a step at a time."""
    rest = b""
    for _ in range(_MOST_MEMBERS):
        member = new()
        for step in itertools.chain([rest], steps):
            yield member.decompress(step)
            if member.eof:
                break
        else:
            if isinstance(member, _GzipMember) and member.lacks_only_its_trailer():
                return
            raise _EndsEarly
        rest = member.unused_data
        while len(rest) < len(magic) and (step := next(steps, b"")):
            rest += step
        if not rest.startswith(magic):
            return
    raise FetchError(Cause.BAD_RESPONSE, f"it is compressed in more than {_MOST_MEMBERS:,} parts", transient=False)


class _GzipMember:
    def __init__(self) -> None:
        self._inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
        self._checksum = self._size = 0
        self.eof, self.unused_data = False, b""

    def decompress(self, data: bytes) -> bytes:
        output = self._inflater.decompress(data)
        self._checksum, self._size = isal_zlib.crc32(output, self._checksum), self._size + len(output)
        self.eof, self.unused_data = self._inflater.eof, self._inflater.unused_data
        return output

    def lacks_only_its_trailer(self) -> bool:
        """Whether the trailer that its output should have, or the end of that, is all that zlib still waits for."""
        trailer = struct.pack("<II", self._checksum, self._size & 0xFFFFFFFF)
        for arrived in range(len(trailer)):
            trial = self._inflater.copy()
            try:
                if not trial.decompress(trailer[arrived:]) and trial.eof:
                    return True
            except zlib.error:
                continue
        return False


def _gzip(body: Pieces) -> Pieces:
    return _in_members(_in_steps(body, _GZIP_STEP), b"\x1f\x8b", _GzipMember)


def _deflate(body: Pieces) -> Pieces:
    """With or without zlib's header and trailer. As in Chromium, the checksum may be missing, but not wrong."""
    steps = _in_steps(body, _GZIP_STEP)
    first = next(steps, b"")
    has_header = len(first) > 1 and first[0] & 0x0F == 8 and int.from_bytes(first[:2]) % 31 == 0
    inflater, checksum = zlib.decompressobj(-zlib.MAX_WBITS), 1
    for step in itertools.chain([first[2:] if has_header else first], steps):
        yield (output := inflater.decompress(step))
        checksum = isal_zlib.adler32(output, checksum)
        if inflater.eof:
            trailer = inflater.unused_data
            while len(trailer) < 4 and (step := next(steps, b"")):
                trailer += step
            if has_header and len(trailer) >= 4 and trailer[:4] != checksum.to_bytes(4):
                raise zlib.error
            return
    raise _EndsEarly


def _brotli(body: Pieces) -> Pieces:
    decompressor = brotli.Decompressor()
    for piece in body:
        while output := decompressor.process(piece, output_buffer_limit=_STEP_BYTES // 2):
            yield output
            piece = b""
        if decompressor.is_finished():
            return
    raise _EndsEarly


def _zstd(body: Pieces) -> Pieces:
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    return _in_members(_in_steps(body, _ZSTD_STEP), b"\x28\xb5\x2f\xfd", decompressor.decompressobj)


_DECODERS: dict[str, Callable[[Pieces], Pieces]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
