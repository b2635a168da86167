"""Responses as WARC 1.1 records, each a gzip member of its own so that it can be read by offset."""

import gzip
import io
import re
import zlib
from collections.abc import Callable
from typing import Any

from warcio.archiveiterator import ArchiveIterator
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from duracrawl.errors import SegmentMissing
from duracrawl.version import __version__
from duracrawl.web.responses import Response

RENDERED_TYPE = "text/html; charset=utf-8"
# The body is stored decoded, so these no longer describe it. Common Crawl renames them in the same way.
_OUTDATED_HEADERS = (b"content-encoding", b"transfer-encoding", b"content-length")
_PRIVATE_HEADERS = (b"set-cookie", b"set-cookie2", b"authorization", b"authentication-info")
_NOT_ASCII = re.compile(rb"[^\x20-\x7e\t]")


def response_record(url: str, response: Response) -> bytes:
    headers = [
        (("X-Crawler-" if name.lower() in _OUTDATED_HEADERS else "") + _ascii(name), _ascii(value))
        for name, value in response.headers
        if name.lower() not in _PRIVATE_HEADERS
    ]
    headers.append(("Content-Length", str(len(response.body))))
    status_line = f"{response.status} {_ascii(response.status_text.encode())}"
    return _member(
        lambda writer: writer.create_warc_record(
            url,
            "response",
            payload=io.BytesIO(response.body),
            length=len(response.body),
            http_headers=StatusAndHeaders(status_line, headers, protocol=response.http_version),
            warc_headers_dict={"WARC-Truncated": "length"} if response.truncated else {},
        )
    )


def rendered_record(url: str, html: str) -> bytes:
    body = html.encode(errors="replace")
    return _member(
        lambda writer: writer.create_warc_record(
            url, "conversion", payload=io.BytesIO(body), length=len(body), warc_content_type=RENDERED_TYPE
        )
    )


def info_record(crawl_id: str) -> bytes:
    facts = {"software": f"duracrawl/{__version__}", "format": "WARC File Format 1.1", "isPartOf": crawl_id}
    return _member(lambda writer: writer.create_warcinfo_record(f"{crawl_id}.warc.gz", facts))


def _member(make_record: Callable[[Any], Any]) -> bytes:
    writer = WARCWriter(buffer := io.BytesIO(), gzip=False, warc_version="1.1")
    writer.write_record(make_record(writer))
    return gzip.compress(buffer.getvalue(), compresslevel=3)  # warcio's own gzip is fixed at the slowest level.


def _read_record(member: bytes) -> Any:
    try:
        return next(ArchiveIterator(io.BytesIO(gzip.decompress(member))))
    except (OSError, EOFError, zlib.error, StopIteration) as error:
        raise SegmentMissing("A WARC segment is damaged.") from error


def read_rendered(member: bytes) -> bytes:
    return bytes(_read_record(member).raw_stream.read())


def read_response(member: bytes) -> Response:
    record = _read_record(member)
    return Response(
        status=int(record.http_headers.get_statuscode()),
        headers=[(name.encode(), value.encode()) for name, value in record.http_headers.headers],
        body=record.raw_stream.read(),
    )


def _ascii(value: bytes) -> str:
    return _NOT_ASCII.sub(lambda match: b"%%%02X" % match[0][0], value).decode()
