"""Taking a response out of its WARC file. Parsers do that themselves, so that no body passes through the worker."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace

from duracrawl.model.errors import SegmentMissing
from duracrawl.model.parsing import TEXT_VERSION, CannotParse, ParsedPage, ParseJob, StoredAt, Unreadable
from duracrawl.model.responses import PIECE_BYTES
from duracrawl.store.warc import RENDERED_TYPE, open_response, read_rendered

_LARGEST_TO_PARSE = 512 * 1024 * 1024  # A parser holds the whole file, and has 2 GiB.


def load(job: ParseJob) -> ParseJob | ParsedPage | Unreadable | CannotParse:
    """The job with its body, or else its answer."""
    try:
        return _load(job, job.stored_at) if job.stored_at else job
    except SegmentMissing as error:
        return Unreadable(str(error))
    except OSError as error:
        return CannotParse(f"A parser cannot read a stored page: {error}.")


def read_record(path: str, offset: int, length: int) -> Iterator[bytes]:
    try:
        file = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        raise SegmentMissing(f"The segment {path} is missing.") from None
    try:
        for at in range(offset, offset + length, PIECE_BYTES):
            yield os.pread(file, min(PIECE_BYTES, offset + length - at), at)
    finally:
        os.close(file)


def _load(job: ParseJob, place: StoredAt) -> ParseJob | ParsedPage:
    response, pieces = open_response(read_record(place.path, *place.response))
    if job.is_html:
        response.body = b"".join(pieces)
    with contextlib.closing(response):
        for piece in pieces:  # A file of any size, which goes through disk until that is known.
            if response.file:
                response.file.write(piece)
                continue
            response.body += piece
            if len(response.body) > PIECE_BYTES:
                response.file = tempfile.TemporaryFile()  # noqa: SIM115
                response.file.write(response.body)
        if response.size > _LARGEST_TO_PARSE:
            problem = f"it is larger than {_LARGEST_TO_PARSE >> 20} MiB" if response.is_document else ""
            return ParsedPage(text_version=TEXT_VERSION, problem=problem)
        body, content_type = response.body, response.header(b"content-type")
        if place.rendered:
            body, content_type = read_rendered(b"".join(read_record(place.path, *place.rendered))), RENDERED_TYPE
        if response.file:
            response.file.seek(0)
            body = response.file.read()
        return replace(
            job,
            stored_at=None,
            body=body,
            status=response.status,
            content_type=content_type,
            content_language=response.header(b"content-language"),
            refresh=response.header(b"refresh"),
            is_document=job.is_document and response.is_document,
            unrendered=response.body if job.render_trouble else b"",
            headers={name.decode().lower(): value.decode() for name, value in response.headers} if job.hooks else {},
        )
