"""Responses as WARC 1.1 records, each a gzip member of its own so that it can be read by offset.

Only records written here are ever read, so both directions are a few lines. warcio's cost more than a page's request.
"""

import base64
import hashlib
import re
import uuid
from datetime import UTC, datetime

from isal import isal_zlib

from duracrawl.model.errors import SegmentMissing
from duracrawl.model.responses import Response
from duracrawl.model.version import __version__

RENDERED_TYPE = "text/html; charset=utf-8"
# The body is stored decoded, so these no longer describe it. Common Crawl renames them in the same way.
_OUTDATED_HEADERS = (b"content-encoding", b"transfer-encoding", b"content-length")
_PRIVATE_HEADERS = (b"set-cookie", b"set-cookie2", b"authorization", b"authentication-info")
_NOT_ASCII = re.compile(rb"[^\x20-\x7e\t]")
_BLANK_LINE = b"\r\n\r\n"
_GZIP = 16 + isal_zlib.MAX_WBITS


def response_record(url: str, response: Response) -> bytes:
    lines = [f"{response.http_version} {response.status} {response.status_text}".encode()]
    for name, value in response.headers:
        if (known_as := name.lower()) not in _PRIVATE_HEADERS:
            lines.append(b"%s%s: %s" % (b"X-Crawler-" * (known_as in _OUTDATED_HEADERS), name, value))
    lines.append(b"Content-Length: %d" % len(response.body))
    head = b"\r\n".join(_NOT_ASCII.sub(_escape, line) for line in lines) + _BLANK_LINE
    fields = {"WARC-Target-URI": url, "WARC-Payload-Digest": _digest(response.body)}
    if response.truncated:
        fields["WARC-Truncated"] = "length"
    return _member("response", fields, "application/http; msgtype=response", head + response.body)


def rendered_record(url: str, html: str) -> bytes:
    return _member("conversion", {"WARC-Target-URI": url}, RENDERED_TYPE, html.encode(errors="replace"))


def info_record(crawl_id: str) -> bytes:
    facts = f"software: duracrawl/{__version__}\r\nformat: WARC File Format 1.1\r\nisPartOf: {crawl_id}\r\n"
    return _member("warcinfo", {"WARC-Filename": f"{crawl_id}.warc.gz"}, "application/warc-fields", facts.encode())


def is_record_of(url: str, member: bytes) -> bool:
    """Whether it is whole, and is this URL's."""
    try:
        return f"\r\nWARC-Target-URI: {url}\r\n".encode() in _unzipped(member).partition(_BLANK_LINE)[0]
    except SegmentMissing:
        return False


def read_rendered(member: bytes) -> bytes:
    return _block_of(member)


def read_response(member: bytes) -> Response:
    head, _, body = _block_of(member).partition(_BLANK_LINE)
    status_line, *lines = head.split(b"\r\n")
    headers = [(name, value) for name, _, value in (line.partition(b": ") for line in lines)]
    return Response(status=int(status_line.split()[1]), headers=headers, body=body)


def _member(kind: str, fields: dict[str, str], content_type: str, block: bytes) -> bytes:
    fields = {
        "WARC-Type": kind,
        "WARC-Record-ID": f"<urn:uuid:{uuid.uuid4()}>",
        "WARC-Date": datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z"),
        **fields,
        "WARC-Block-Digest": _digest(block),
        "Content-Type": content_type,
        "Content-Length": str(len(block)),
    }
    head = "WARC/1.1" + "".join(f"\r\n{name}: {value}" for name, value in fields.items())
    return isal_zlib.compress(b"".join((head.encode(), _BLANK_LINE, block, _BLANK_LINE)), 2, _GZIP)


def _block_of(member: bytes) -> bytes:
    return _unzipped(member).partition(_BLANK_LINE)[2].removesuffix(_BLANK_LINE)


def _unzipped(member: bytes) -> bytes:
    """gzip's own length and checksum tell a record that is cut short or changed."""
    try:
        if record := isal_zlib.decompress(member, _GZIP):
            return record
    except isal_zlib.error:  # type: ignore[misc]
        pass
    raise SegmentMissing("A WARC segment is damaged.")


def _digest(data: bytes) -> str:
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _escape(match: re.Match[bytes]) -> bytes:
    return b"%%%02X" % match[0][0]
