"""What one request got, and how to read it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import IO, Final
from urllib.parse import quote_from_bytes

from duracrawl.model.document_types import DOCUMENT_TYPES, UNKNOWN_TYPES, is_vague, sniff_document
from duracrawl.model.states import Cause

MAX_BODY_BYTES = 20 * 1024 * 1024  # Of HTML, and of what a page in the browser requests.
PIECE_BYTES = 1024 * 1024  # A larger body is kept in a file.
MAX_RETRY_AFTER = 7 * 24 * 3600  # For the URL that got the answer. Without a limit, a crawl might never end.
LONGEST_HOST_PAUSE = 3600  # For the other URLs of its host, for which the answer may not be meant.
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
MAX_REDIRECTS = 20  # As in the Fetch Standard.
TEMPORARY_REDIRECTS = (302, 303, 307)

PAGE_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
HTML_TYPES = ("text/html", "application/xhtml+xml")
# The patterns of the MIME Sniffing Standard, section 7.1.
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body"
    rb"|br|p|meta)[\s>])",
    re.IGNORECASE,
)
_CANONICAL_LINK = re.compile(r"""<([^<>]*)>[^,<]*rel\s*=\s*"?canonical\b""", re.IGNORECASE)
_STREAMS = ("audio/", "video/", "application/ogg", "text/event-stream", "multipart/x-mixed-replace")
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
    headers: Final[Sequence[tuple[bytes, bytes]]] = ()
    body: bytes = b""  # With its Content-Encoding undone. Only its first piece, if there is a `file`.
    file: IO[bytes] | None = None  # The whole of a large body.
    truncated: bool = False
    wait_seconds: float = 0  # From the request's leaving to the headers' arrival.

    @property
    def size(self) -> int:
        return self.file.seek(0, os.SEEK_END) if self.file else len(self.body)

    def pieces(self) -> Iterator[bytes]:
        """The whole body."""
        return pieces_of(self.file) if self.file else iter([self.body])

    def close(self) -> None:
        if self.file:
            self.file.close()
            self.file = None

    def header(self, name: bytes) -> str | None:
        return lines[-1] if (lines := self._lines_by_name.get(name)) else None

    def header_lines(self, name: bytes) -> list[str]:
        return self._lines_by_name.get(name, [])

    @cached_property
    def _lines_by_name(self) -> dict[bytes, list[str]]:
        lines: dict[bytes, list[str]] = {}
        for name, value in self.headers:
            lines.setdefault(name.lower(), []).append(value.decode("latin-1"))
        return lines

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @cached_property
    def declared_type(self) -> str:
        return re.split(r"[;,\s]", (self.header(b"content-type") or "").strip())[0].lower()

    @property
    def declared_size(self) -> int | None:
        length = (self.header(b"content-length") or "").partition(",")[0].strip()
        return int(length) if length.isdecimal() and len(length) < 20 else None

    @property
    def is_stream(self) -> bool:
        """Whether it may never end."""
        return self.declared_type.startswith(_STREAMS) and self.declared_size is None

    @property
    def media_type(self) -> str:
        if is_vague(self.declared_type) and (document_type := sniff_document(self.body + self._end())):
            return document_type
        if self.declared_type not in UNKNOWN_TYPES:
            return self.declared_type
        return "text/html" if _LOOKS_LIKE_HTML.match(self.body[:1445]) else "application/octet-stream"

    def _end(self) -> bytes:
        """Where a ZIP file lists its parts."""
        if not self.file:
            return b""
        self.file.seek(max(self.size - PIECE_BYTES, len(self.body)))
        return self.file.read()

    @property
    def is_html(self) -> bool:
        return self.media_type in HTML_TYPES

    @property
    def is_document(self) -> bool:
        return self.media_type in DOCUMENT_TYPES

    @property
    def location(self) -> str | None:
        """Where a redirect points. Bytes outside ASCII are escaped as they came, whatever their encoding."""
        value = self.header(b"location") if self.status in REDIRECT_STATUSES else None
        return None if value is None else quote_from_bytes(value.encode("latin-1"), safe=_ASCII)

    @property
    def canonical(self) -> str | None:
        match = _CANONICAL_LINK.search(",".join(self.header_lines(b"link")))
        return match[1] if match else None

    def retry_after(self, now: float) -> float:
        """The seconds that Retry-After asks for, up to a week; 0 if it is absent or makes no sense."""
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


def pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    for at in range(0, size, PIECE_BYTES):
        yield file.read(min(size - at, PIECE_BYTES))


def may_be_document(media_type: str | None) -> bool:
    """By its stored type alone. An older crawl may have stored a document under a vague one."""
    return media_type in DOCUMENT_TYPES or is_vague(media_type or "")


def is_media(media_type: str | None) -> bool:
    return (media_type or "").startswith(("image/", "audio/", "video/", "font/"))


def is_transient_status(status: int) -> bool:
    return status in (408, 429) or 500 <= status < 600
