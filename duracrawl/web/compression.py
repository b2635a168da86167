"""Undoing Content-Encoding, in bounded memory and without taking a cut stream for a whole one."""

import zlib
from collections.abc import Callable

import brotli
import zstandard

from duracrawl.states import Cause
from duracrawl.web.responses import FetchError

_ZSTD_STEP = 256  # Its output cannot be limited, but this much input makes 8 MiB at most.
_ZSTD_WINDOW = 32 * 1024 * 1024


def undo_content_encoding(body: bytes, encodings: str, limit: int, *, partial: bool) -> bytes:
    """Decompress to at most `limit` + 1 bytes. Like browsers, ignore names that are no compression at all."""
    for name in reversed(encodings.lower().replace(" ", "").split(",")):
        if body and name in _DECODERS:
            try:
                body, is_whole = _DECODERS[name](body, limit + 1)
            except (zlib.error, brotli.error, zstandard.ZstdError) as error:
                raise FetchError(Cause.BAD_RESPONSE, f"the body is not valid {name}", transient=False) from error
            partial = partial or len(body) > limit
            if not (is_whole or partial):
                raise FetchError(Cause.CUT_BODY, f"the {name} stream ends early")
    return body[: limit + 1]


def _gzip(data: bytes, most: int) -> tuple[bytes, bool]:
    output = bytearray()
    while True:
        inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)
        output += inflater.decompress(data, most - len(output))
        data = inflater.unused_data
        if len(output) >= most or not data.startswith(b"\x1f\x8b"):  # A gzip file may have several members.
            return bytes(output), inflater.eof


def _deflate(data: bytes, most: int) -> tuple[bytes, bool]:
    has_zlib_header = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    inflater = zlib.decompressobj(zlib.MAX_WBITS if has_zlib_header else -zlib.MAX_WBITS)
    return inflater.decompress(data, most), inflater.eof


def _brotli(data: bytes, most: int) -> tuple[bytes, bool]:
    decompressor = brotli.Decompressor()
    return decompressor.process(data, output_buffer_limit=most), decompressor.is_finished()


def _zstd(data: bytes, most: int) -> tuple[bytes, bool]:
    decompressor = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW)
    output, position, frame = bytearray(), 0, decompressor.decompressobj()
    while position < len(data) and len(output) < most:
        if frame.eof:
            frame = decompressor.decompressobj()
        step = data[position : position + _ZSTD_STEP]
        output += frame.decompress(step)
        position += len(step) - len(frame.unused_data)
    return bytes(output), frame.eof


_DECODERS: dict[str, Callable[[bytes, int], tuple[bytes, bool]]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
