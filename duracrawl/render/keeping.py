"""With --resources: keeping the answers that a batch's pages were given, so that none has to be asked for again."""

import asyncio
import re
import time
from collections.abc import Callable
from urllib.parse import unquote_plus

from duracrawl.markup.resources import STYLE_TYPE, decode_css, places_in_css
from duracrawl.model.identity import Secrets
from duracrawl.model.responses import Response
from duracrawl.model.wording import printable
from duracrawl.network.connection import Headers
from duracrawl.store.batch_files import BrowserAnswer, UrlResult
from duracrawl.store.warc import response_record
from duracrawl.urls.normal_form import resolve_all
from duracrawl.urls.requests import Details, marked

_CARRIES_A_TOKEN = re.compile(rb"auth|token|[cx]srf|key|secret|session|nonce")
_LARGEST_POST = 64 * 1024


class Keeper:
    def __init__(self, secrets: Secrets, append: Callable[[bytes], tuple[int, int]]) -> None:
        self._append, self._kept = append, set[str]()
        self._secrets = secrets

    async def keep(
        self, page: UrlResult, method: str, url: str, headers: Headers, body: bytes | None, response: Response
    ) -> None:
        details = self._details_of(method, headers, body or b"")
        is_whole = response.is_success and not response.truncated and response.status != 206
        if details is None or not (is_whole or response.location is not None):
            return
        page.asked.append(url := marked(url, details))
        if url in self._kept:
            return
        self._kept.add(url)
        record, resources = await asyncio.to_thread(_read, url, response, self._secrets.telltales())
        offset, length = self._append(record)
        page.answers.append(
            BrowserAnswer(
                url=url,
                request=details or None,
                at=time.time(),
                status=response.status,
                content_type=printable(response.media_type, 200),
                location=response.location,
                offset=offset,
                length=length,
                resources=resources,
            )
        )

    def _details_of(self, method: str, headers: Headers, body: bytes) -> Details | None:
        """None for a request that is not kept. A POST's body is part of its key, so it must hold no credential."""
        if method == "GET":
            return {}
        sent = [pair.partition("=")[2] for pair in headers.get(b"cookie", b"").decode("latin-1").split("; ")]
        sent += [value.decode("latin-1") for name, value in headers.items() if _CARRIES_A_TOKEN.search(name)]
        secrets = self._secrets.telltales(sent)
        text = body.decode("latin-1")
        if method != "POST" or len(body) > _LARGEST_POST:
            return None
        if any(secret in spelling for spelling in (text, unquote_plus(text)) for secret in secrets):
            return None
        content_type = headers.get(b"content-type", b"").decode("latin-1")
        return {"method": method, "headers": {"content-type": content_type} if content_type else {}, "body": text}


def _read(url: str, response: Response, secrets: list[str]) -> tuple[bytes, list[str]]:
    """A style sheet may name more than this page has asked for."""
    text = decode_css(response.body, response.header(b"content-type")) if response.media_type == STYLE_TYPE else ""
    record = b"".join(response_record(url, response, secrets))
    return record, resolve_all((each.address for each in places_in_css(text)), url)
