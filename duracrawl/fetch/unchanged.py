"""In a recrawl: asking only for what has changed, and telling what has not."""

import asyncio
import dataclasses
import hashlib

from duracrawl.model.responses import Response
from duracrawl.store.batch_files import EarlierPage

_PARSED_HEADERS = (b"content-type", b"content-language", b"refresh", b"x-robots-tag")


def conditions(earlier: EarlierPage | None) -> dict[bytes, bytes]:
    if not (earlier and earlier.signature):  # Older releases kept a large file's validators, but not its body.
        return {}
    values = {b"if-none-match": earlier.etag, b"if-modified-since": earlier.last_modified}
    return {name: value.encode("latin-1", "replace") for name, value in values.items() if value and value.isprintable()}


async def if_unchanged(earlier: EarlierPage | None, response: Response) -> EarlierPage | None:
    etag, last_modified = response.header(b"etag"), response.header(b"last-modified")
    if earlier and response.status == 304 and conditions(earlier):
        return dataclasses.replace(earlier, etag=etag or earlier.etag)
    if not (earlier and response.is_success and earlier.signature):
        return None
    new = await asyncio.to_thread(signature, response) if response.file else signature(response)
    return dataclasses.replace(earlier, etag=etag, last_modified=last_modified) if new == earlier.signature else None


def signature(response: Response) -> str | None:
    if response.truncated:
        return None
    facts = [response.status, response.canonical, *map(response.header_lines, _PARSED_HEADERS)]
    digest = hashlib.sha256(repr(facts).encode())
    for piece in response.pieces():
        digest.update(piece)
    return digest.hexdigest()[:32]
