"""A batch's WARC file, while it is being written."""

import asyncio
import hashlib
import tempfile

from duracrawl.fetch.unchanged import signature
from duracrawl.hosts.robots import page_directives
from duracrawl.model.parsing import MAX_SITEMAP_BYTES
from duracrawl.model.responses import MAX_BODY_BYTES, FetchError, Response
from duracrawl.model.states import Cause, UrlKind
from duracrawl.store.batch_files import ManifestEntry, StoredResponse
from duracrawl.store.segments import SegmentStore
from duracrawl.store.warc import response_record
from duracrawl.urls.normal_form import resolve

_SPOOL_BYTES = 1024 * 1024
_INLINE_RECORD_BYTES = 256 * 1024


class Archive:
    def __init__(self, robots_name: str) -> None:
        self._robots_name = robots_name
        self._warc = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 (see `close`)

    async def add(self, entry: ManifestEntry, response: Response) -> StoredResponse:
        """Raises `FetchError` for a response that is too large."""
        url, is_page = entry.url, entry.kind == UrlKind.PAGE
        if is_page and response.is_html and (response.truncated or len(response.body) > MAX_BODY_BYTES):
            raise FetchError(Cause.TOO_LARGE, f"larger than {MAX_BODY_BYTES >> 20} MiB", transient=False)
        if response.truncated:
            if not is_page:
                raise FetchError(Cause.TOO_LARGE, f"larger than {MAX_SITEMAP_BYTES >> 20} MiB", transient=False)
            response.body = b""
        if len(response.body) <= _INLINE_RECORD_BYTES:
            record = response_record(url, response)
        else:
            record = await asyncio.to_thread(response_record, url, response)
        offset = self._warc.tell()
        self._warc.write(record)
        return StoredResponse(
            offset=offset,
            length=len(record),
            is_html=is_page and response.is_html,
            is_document=is_page and response.is_document and not response.truncated,
            may_be_sitemap=entry.may_be_sitemap,
            directives=sorted(page_directives(response.header_lines(b"x-robots-tag"), self._robots_name)),
            canonical=response.canonical and resolve(response.canonical, url),
            body_hash=None if response.truncated else hashlib.sha256(response.body).hexdigest(),
            signature=signature(response),
            etag=response.header(b"etag"),
            last_modified=response.header(b"last-modified"),
        )

    def store(self, segments: SegmentStore, key: str) -> str | None:
        """Returns the key, unless there was nothing to store."""
        if not self._warc.tell():
            return None
        self._warc.seek(0)
        segments.write(key, self._warc)
        return key

    def close(self) -> None:
        self._warc.close()
