"""Responses as WARC 1.1 records, each a gzip member of its own so that it can be read by offset.

Only records written here are ever read, so both directions are a few lines. warcio's cost more than a page's request.
"""

import base64
import hashlib
import itertools
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from isal import igzip_lib, isal_zlib

from duracrawl.model.errors import SegmentMissing
from duracrawl.model.responses import PIECE_BYTES, Response
from duracrawl.model.version import __version__
from duracrawl.model.wording import printable

RENDERED_TYPE = "text/html; charset=utf-8"
# The body is stored decoded, so these no longer describe it. Common Crawl renames them in the same way.
_OUTDATED_HEADERS = (b"content-encoding", b"transfer-encoding", b"content-length")
_PRIVATE_HEADERS = (b"set-cookie", b"set-cookie2", b"authorization", b"authentication-info")
_NEEDED_HEADERS = (b"content-type", b"content-language", b"location", b"refresh", b"link")
_NOT_ASCII = re.compile(rb"[^\x20-\x7e\t]")
_BLANK_LINE = b"\r\n\r\n"
_GZIP = 16 + isal_zlib.MAX_WBITS
_DAMAGED = "A WARC segment is damaged."


def response_record(url: str, response: Response, secrets: Sequence[str] = ()) -> Iterator[bytes]:
    """In pieces, since the body may not fit into memory. A header that repeats one of `secrets` is left out."""
    # Readers know only HTTP/1's status line. The field is the IIPC's proposal for this, which Common Crawl follows.
    is_http2 = response.http_version == "HTTP/2"
    lines = [f"{'HTTP/1.1' if is_http2 else response.http_version} {response.status} {response.status_text}".encode()]
    for name, value in response.headers:
        known_as = name.lower()
        is_an_echo = secrets and known_as not in _NEEDED_HEADERS and any(word.encode() in value for word in secrets)
        if not (known_as in _PRIVATE_HEADERS or is_an_echo):
            lines.append(b"%s%s: %s" % (b"X-Crawler-" * (known_as in _OUTDATED_HEADERS), name, value))
    lines.append(b"Content-Length: %d" % response.size)
    head = _head(lines)
    fields = {"WARC-Target-URI": url, "WARC-Payload-Digest": _digest(response.pieces())}
    if is_http2:
        fields["WARC-Protocol"] = "h2"
    return _member("response", fields, "application/http; msgtype=response", head, response)


def request_record(
    url: str, method: str, headers: dict[str, str], body: bytes, *, response_fields: dict[str, str]
) -> bytes:
    lines = [f"{method} /{url.split('/', 3)[3]} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    head = _head([line.encode(errors="replace") for line in lines])
    fields = {
        "WARC-Date": response_fields["WARC-Date"],
        "WARC-Target-URI": url,
        "WARC-Concurrent-To": response_fields["WARC-Record-ID"],
    }
    return b"".join(_member("request", fields, "application/http; msgtype=request", head + body))


def rendered_record(url: str, html: str) -> bytes:
    return b"".join(_member("conversion", {"WARC-Target-URI": url}, RENDERED_TYPE, html.encode(errors="replace")))


def screenshot_record(url: str, picture: bytes) -> bytes:
    """Under the name that Webrecorder's tools give one."""
    return b"".join(_member("resource", {"WARC-Target-URI": screenshot_address(url)}, "image/png", picture))


def screenshot_address(url: str) -> str:
    return f"urn:fullPage:{url}"


def info_record(crawl_id: str, file_name: str) -> bytes:
    facts = f"software: duracrawl/{__version__}\r\nformat: WARC File Format 1.1\r\nisPartOf: {crawl_id}\r\n"
    fields = {"WARC-Filename": printable(file_name)}
    return b"".join(_member("warcinfo", fields, "application/warc-fields", facts.encode()))


def is_record_of(url: str, member: Iterable[bytes]) -> bool:
    """Whether it is whole, and is this URL's."""
    try:
        head, rest = _split_head(unzipped(member))
        for _ in rest:
            pass
    except SegmentMissing:
        return False
    return f"\r\nWARC-Target-URI: {url}\r\n".encode() in head


def fields_of(member: Iterable[bytes]) -> dict[str, str]:
    """Of its WARC header. The start of the member is enough."""
    lines = _split_head(unzipped(member))[0].decode().split("\r\n")[1:]
    return {name: value for name, _, value in (line.partition(": ") for line in lines)}


def readdressed(member: Iterable[bytes], url: str) -> Iterator[bytes]:
    """The same record under another URL. Its digests cover only its block, so they still hold."""
    head, rest = _split_head(unzipped(member))
    head = re.sub(rb"(?<=\r\nWARC-Target-URI: )[^\r]*", lambda _: url.encode(), head, count=1)
    return _zipped(itertools.chain([head, _BLANK_LINE], rest))


def read_rendered(member: bytes) -> bytes:
    return b"".join(_block_of([member]))


def read_response(member: bytes) -> Response:
    response, body = open_response([member])
    response.body = b"".join(body)
    return response


def open_response(member: Iterable[bytes]) -> tuple[Response, Iterator[bytes]]:
    """Its head, and apart from that its body. Damage may show only at the end of that."""
    head, body = _split_head(_block_of(member))
    status_line, *lines = head.split(b"\r\n")
    if not (status := re.match(rb"\S+ (\d+)", status_line)):
        raise SegmentMissing(_DAMAGED)
    headers = [(name, value) for name, _, value in (line.partition(b": ") for line in lines)]
    return Response(status=int(status[1]), headers=headers), body


def unzipped(member: Iterable[bytes]) -> Iterator[bytes]:
    """gzip's own length and checksum tell a record that is cut short or changed."""
    inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
    try:
        for piece in member:
            yield inflater.decompress(piece, PIECE_BYTES)
            while not (inflater.needs_input or inflater.eof):
                yield inflater.decompress(b"", PIECE_BYTES)
    except (igzip_lib.IsalError, EOFError):  # type: ignore[misc]
        raise SegmentMissing(_DAMAGED) from None
    if not inflater.eof:
        raise SegmentMissing(_DAMAGED)


def _member(
    kind: str, fields: dict[str, str], content_type: str, start: bytes, response: Response | None = None
) -> Iterator[bytes]:
    """Its block is `start`, and then the body of `response`."""

    def block() -> Iterator[bytes]:
        return itertools.chain([start], response.pieces() if response else ())

    fields = {
        "WARC-Type": kind,
        "WARC-Record-ID": f"<urn:uuid:{uuid.uuid4()}>",
        "WARC-Date": datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z"),
        **fields,
        "WARC-Block-Digest": _digest(block()),
        "Content-Type": content_type,
        "Content-Length": str(len(start) + (response.size if response else 0)),
    }
    head = "WARC/1.1" + "".join(f"\r\n{name}: {value}" for name, value in fields.items())
    pieces = itertools.chain([head.encode(), _BLANK_LINE], block(), [_BLANK_LINE])
    if not (response and response.file):
        yield isal_zlib.compress(b"".join(pieces), 2, _GZIP)
        return
    yield from _zipped(pieces)


def _zipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    deflater = isal_zlib.compressobj(2, wbits=_GZIP)
    yield from map(deflater.compress, pieces)
    yield deflater.flush()


def _block_of(member: Iterable[bytes]) -> Iterator[bytes]:
    head, rest = _split_head(unzipped(member))
    if not (length := re.search(rb"\r\nContent-Length: (\d+)", head)):
        raise SegmentMissing(_DAMAGED)
    left = int(length[1])
    for piece in rest:
        yield piece[:left]
        left = max(left - len(piece), 0)


def _split_head(pieces: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    start = b""
    for piece in pieces:
        head, blank_line, rest = (start := start + piece).partition(_BLANK_LINE)
        if blank_line:
            return head, itertools.chain([rest], pieces)
    raise SegmentMissing(_DAMAGED)


def _digest(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha1(usedforsecurity=False)
    for piece in pieces:
        digest.update(piece)
    return "sha1:" + base64.b32encode(digest.digest()).decode()


def _head(lines: list[bytes]) -> bytes:
    if _NOT_ASCII.search(b"".join(lines)):
        lines = [_NOT_ASCII.sub(_escape, line) for line in lines]
    return b"\r\n".join(lines) + _BLANK_LINE


def _escape(match: re.Match[bytes]) -> bytes:
    return b"%%%02X" % match[0][0]
