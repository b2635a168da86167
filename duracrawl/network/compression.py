"""Undoing Content-Encoding, in bounded memory and without taking a cut stream for a whole one."""

import zlib
from collections.abc import Callable
from typing import Any

import brotli
import zstandard

from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause

_MOST_LAYERS = 2
_MOST_MEMBERS = 5000
_GZIP_STEP, _ZSTD_STEP = 8192, 256  # This much input makes 8 MiB at most.
_ZSTD_WINDOW = 32 * 1024 * 1024


def undo_content_encoding(body: bytes, encodings: str, limit: int, *, partial: bool) -> bytes:
    """Decompress to at most `limit` + 1 bytes. Like browsers, ignore names that are no compression at all."""
    layers = [name for name in encodings.lower().replace(" ", "").split(",") if name in _DECODERS]
    if len(layers) > _MOST_LAYERS:
        raise FetchError(Cause.BAD_RESPONSE, f"it is compressed more than {_MOST_LAYERS} times over", transient=False)
    for name in reversed(layers if body else []):
        try:
            body, is_whole = _DECODERS[name](body, limit + 1)
        except (zlib.error, brotli.error, zstandard.ZstdError) as error:
            raise FetchError(Cause.BAD_RESPONSE, f"the body is not valid {name}", transient=False) from error
        partial = partial or len(body) > limit
        if not (is_whole or partial):
            raise FetchError(Cause.CUT_BODY, f"the {name} stream ends early")
    return body[: limit + 1]


def _in_members(data: bytes, most: int, magic: bytes, step: int, new: Callable[[], Any]) -> tuple[bytes, bool]:
    """gzip and zstd streams may have several members. Their output is limited by feeding them a step at a time."""
    output, position = bytearray(), 0
    for _ in range(_MOST_MEMBERS):
        member = new()
        while position < len(data) and len(output) < most and not member.eof:
            piece = data[position : position + step]
            output += member.decompress(piece)
            position += len(piece) - len(member.unused_data)
        if len(output) >= most or not data.startswith(magic, position):
            return bytes(output), member.eof
    raise FetchError(Cause.BAD_RESPONSE, f"it is compressed in more than {_MOST_MEMBERS:,} parts", transient=False)


def _gzip(data: bytes, most: int) -> tuple[bytes, bool]:
    return _in_members(data, most, b"\x1f\x8b", _GZIP_STEP, lambda: zlib.decompressobj(32 + zlib.MAX_WBITS))


def _deflate(data: bytes, most: int) -> tuple[bytes, bool]:
    has_zlib_header = len(data) > 1 and data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    inflater = zlib.decompressobj(zlib.MAX_WBITS if has_zlib_header else -zlib.MAX_WBITS)
    return inflater.decompress(data, most), inflater.eof


def _brotli(data: bytes, most: int) -> tuple[bytes, bool]:
    decompressor = brotli.Decompressor()
    return decompressor.process(data, output_buffer_limit=most), decompressor.is_finished()


def _zstd(data: bytes, most: int) -> tuple[bytes, bool]:
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    return _in_members(data, most, b"\x28\xb5\x2f\xfd", _ZSTD_STEP, decompressor.decompressobj)


_DECODERS: dict[str, Callable[[bytes, int], tuple[bytes, bool]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
