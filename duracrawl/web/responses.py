"""What one request got, and how to read it."""

import re
import zlib
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from urllib.parse import quote_from_bytes

from duracrawl.states import Cause

MAX_BODY_BYTES = 20 * 1024 * 1024
MAX_RETRY_AFTER = 3600
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNKNOWN_TYPES = ("", "*/*", "unknown/unknown", "application/unknown")
# The patterns of the MIME Sniffing Standard, section 7.1.
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body"
    rb"|br|p|meta)[\s>])",
    re.IGNORECASE,
)
_ASCII = bytes(range(128))


class FetchError(Exception):
    """A request got no usable response. This is an outcome of a URL, never a fault of the crawl."""

    def __init__(self, cause: Cause, reason: str, *, transient: bool = True) -> None:
        super().__init__(reason)
        self.cause, self.reason, self.transient = cause, reason, transient


@dataclass(kw_only=True)
class Response:
    status: int
    status_text: str = ""
    http_version: str = "HTTP/1.1"
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    body: bytes = b""  # With its Content-Encoding undone.
    truncated: bool = False

    def header(self, name: bytes) -> str | None:
        values = [value for key, value in self.headers if key.lower() == name]
        return values[-1].decode("latin-1") if values else None

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def declared_type(self) -> str:
        return re.split(r"[;,]", self.header(b"content-type") or "")[0].strip().lower()

    @property
    def media_type(self) -> str:
        if self.declared_type not in _UNKNOWN_TYPES:
            return self.declared_type
        return "text/html" if _LOOKS_LIKE_HTML.match(self.body[:1445]) else "application/octet-stream"

    @property
    def is_html(self) -> bool:
        return self.media_type in _HTML_TYPES

    @property
    def location(self) -> str | None:
        """Where a redirect points. Bytes outside ASCII are escaped as they came, whatever their encoding."""
        value = self.header(b"location") if self.status in REDIRECT_STATUSES else None
        return None if value is None else quote_from_bytes(value.encode("latin-1"), safe=_ASCII)

    def retry_after(self, now: float) -> float:
        """The seconds that Retry-After asks for, capped; 0 if it is absent or makes no sense."""
        value = (self.header(b"retry-after") or "").strip()
        try:
            if value.isascii() and value.isdigit():
                seconds = float(value)
            else:
                date = parsedate_to_datetime(value)
                seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
        except (ValueError, OverflowError):
            return 0
        return min(max(seconds, 0), MAX_RETRY_AFTER)


def undo_content_encoding(body: bytes, encodings: str, limit: int, *, partial: bool) -> bytes:
    """Decompress to at most `limit` + 1 bytes. Like browsers, ignore names that are no compression at all."""
    for name in reversed(encodings.lower().replace(" ", "").split(",")):
        if name in ("br", "zstd") and body:
            raise FetchError(Cause.BAD_RESPONSE, f"sent as {name}, which was not asked for", transient=False)
        if name in ("gzip", "x-gzip", "deflate") and body:
            body = _inflate(body, name, limit, partial=partial)
            partial = partial or len(body) > limit
    return body


def _inflate(data: bytes, name: str, limit: int, *, partial: bool) -> bytes:
    is_wrapped = name != "deflate" or (data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0)
    output = bytearray()
    while True:
        inflater = zlib.decompressobj(32 + zlib.MAX_WBITS if is_wrapped else -zlib.MAX_WBITS)
        try:
            output += inflater.decompress(data, limit + 1 - len(output))
        except zlib.error as error:
            raise FetchError(Cause.BAD_RESPONSE, f"the body is not valid {name}", transient=False) from error
        if len(output) <= limit and not inflater.eof and not partial:
            raise FetchError(Cause.CUT_BODY, f"the {name} stream ends early")
        data = inflater.unused_data
        if len(output) > limit or not data.startswith(b"\x1f\x8b"):  # A gzip file may have several members.
            return bytes(output)


def is_transient_status(status: int) -> bool:
    return status in (408, 429) or 500 <= status < 600
