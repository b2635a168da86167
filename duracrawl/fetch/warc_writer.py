"""A batch's WARC file, while it is being written."""

import asyncio
import hashlib
import tempfile
import threading

from duracrawl.fetch.unchanged import signature
from duracrawl.hosts.robots import page_directives
from duracrawl.markup.resources import TYPES_WITH_RESOURCES
from duracrawl.model.errors import WindowClosed
from duracrawl.model.responses import MAX_BODY_BYTES, Response, is_media
from duracrawl.model.states import STORED_KINDS, UrlKind
from duracrawl.store.batch_files import BATCH_BYTES, ManifestEntry, StoredResponse
from duracrawl.store.segments import SegmentStore
from duracrawl.store.warc import response_record
from duracrawl.urls.normal_form import resolve

_SPOOL_BYTES = 1024 * 1024
_INLINE_RECORD_BYTES = 256 * 1024
_LARGEST_BYTES = 2**31 - 4 * BATCH_BYTES  # Offsets are 32-bit columns, and rendering may append to the file.


class Archive:
    def __init__(
        self, robots_name: str, secrets: list[str], *, has_hooks: bool = False, with_resources: bool = False
    ) -> None:
        self._robots_name, self._has_hooks, self._with_resources = robots_name, has_hooks, with_resources
        self._warc = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 (see `close`)
        self._writing, self._in_threads = threading.Lock(), 0
        self._bytes, self._secrets = 0, secrets

    async def add(self, entry: ManifestEntry, response: Response, *, is_read: bool = True) -> StoredResponse:
        """Raises `WindowClosed` if there is no room, so that the URL goes to another batch."""
        if self._bytes + response.size > _LARGEST_BYTES:
            raise WindowClosed
        self._bytes += response.size
        if response.size <= _INLINE_RECORD_BYTES and not self._in_threads:
            return self._add(entry, response, is_read)
        self._in_threads += 1
        try:
            return await asyncio.to_thread(self._add, entry, response, is_read)
        finally:
            self._in_threads -= 1

    def store(self, segments: SegmentStore, key: str) -> str | None:
        """Returns the key, unless there was nothing to store."""
        with self._writing:  # The thread of a request that was given up may still be at it.
            if not self._warc.tell():
                return None
            self._warc.seek(0)
            segments.write(key, self._warc)
        return key

    def close(self) -> None:
        self._warc.close()

    def _add(self, entry: ManifestEntry, response: Response, is_read: bool) -> StoredResponse:
        url, is_page, body_hash = entry.url, entry.kind == UrlKind.PAGE, hashlib.sha256()
        for piece in response.pieces():
            body_hash.update(piece)
        with self._writing:
            offset = self._warc.tell()
            try:
                length = sum(map(self._warc.write, response_record(url, response, self._secrets)))
            except BaseException:
                self._warc.truncate(self._warc.seek(offset))
                raise
        if not is_read:
            return StoredResponse(offset=offset, length=length, is_html=False)
        may_need = self._with_resources and response.media_type in TYPES_WITH_RESOURCES
        return StoredResponse(
            offset=offset,
            length=length,
            size=response.size,
            is_html=is_page and response.is_html,
            is_document=is_page and response.is_document,
            is_for_hooks=is_page and self._has_hooks and not is_media(response.media_type),
            is_resource=entry.kind == UrlKind.RESOURCE,
            may_need_resources=may_need and response.size <= MAX_BODY_BYTES and entry.kind in STORED_KINDS,
            may_be_sitemap=entry.may_be_sitemap,
            directives=sorted(page_directives(response.header_lines(b"x-robots-tag"), self._robots_name)),
            canonical=response.canonical and resolve(response.canonical, url),
            body_hash=body_hash.hexdigest(),
            signature=signature(response),
            etag=response.header(b"etag"),
            last_modified=response.header(b"last-modified"),
        )
