"""Taking a response out of its WARC file for a parser. A large file goes through disk, and HTML through memory."""

import asyncio
import contextlib
import hashlib
import tempfile
from collections.abc import AsyncIterator
from typing import NamedTuple

from duracrawl.model.responses import PIECE_BYTES, Response
from duracrawl.store.batch_files import UrlResult
from duracrawl.store.segment_reading import Records, Span, is_small
from duracrawl.store.warc import open_response, read_rendered


class Loaded(NamedTuple):
    response: Response  # If it has a file, a parser can open that by its name.
    rendered: bytes | None

    async def body_hash(self) -> str:
        if not (file := self.response.file):
            return hashlib.sha256(self.response.body).hexdigest()
        file.seek(0)
        return (await asyncio.to_thread(hashlib.file_digest, file, "sha256")).hexdigest()  # type: ignore[arg-type]


def spans_of(result: UrlResult) -> list[Span]:
    assert result.stored
    return [(result.stored.offset, result.stored.length), *([result.rendered] if result.rendered else [])]


@contextlib.asynccontextmanager
async def load(result: UrlResult, warc: Records) -> AsyncIterator[Loaded]:
    assert result.stored
    is_quick = result.stored.is_html and all(map(is_small, spans_of(result)))
    loaded = _load(result, warc) if is_quick else await asyncio.to_thread(_load, result, warc)
    with contextlib.closing(loaded.response):
        yield loaded


def _load(result: UrlResult, warc: Records) -> Loaded:
    assert result.stored
    response, body = open_response(warc.pieces(spans_of(result)[0]))
    if result.stored.is_html:
        response.body = b"".join(body)
    for piece in body:
        if response.file:
            response.file.write(piece)
            continue
        response.body += piece
        if len(response.body) > PIECE_BYTES:
            response.file = tempfile.NamedTemporaryFile(prefix="duracrawl-")  # noqa: SIM115
            response.file.write(response.body)
    if response.file:
        response.file.flush()
    return Loaded(response, read_rendered(b"".join(warc.pieces(result.rendered))) if result.rendered else None)
