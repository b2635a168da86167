"""A site's cookies and storage in the browser. They are kept as a segment, so that any worker can go on with them."""

import contextlib
import io
import json
from typing import Any

from playwright.async_api import BrowserContext, Error

from duracrawl.model.cookies import Cookie, jar_domain
from duracrawl.model.errors import SegmentMissing
from duracrawl.store.segments import SegmentStore


class Session:
    def __init__(self, segments: SegmentStore, site_folder: str, host: str, *, is_new: bool = False) -> None:
        self._segments, self._key, self._host = segments, f"{site_folder}/browser.json", host
        self.storage: Any = None
        self._given: list[dict[str, Any]] = []  # The crawler's cookies, as the browser last got them.
        with contextlib.suppress(SegmentMissing):
            self.storage, self._given = (None, []) if is_new else json.loads(segments.read(self._key))

    def save(self) -> None:
        self._segments.write(self._key, io.BytesIO(json.dumps([self.storage, self._given]).encode()))

    async def give(self, context: BrowserContext, cookies: list[Cookie]) -> None:
        """Only those that are new to it, since its scripts may have replaced the others."""
        for cookie in cookies:
            if vars(cookie) not in self._given:
                domain = self._host if cookie.domain == jar_domain(self._host) else cookie.domain
                values: Any = {name: _as_text(getattr(cookie, name) or "") for name in ("name", "value", "path")}
                values |= {"secure": cookie.secure, "httpOnly": cookie.http_only, "expires": cookie.expires or -1}
                with contextlib.suppress(Error):  # One that Chromium does not take.
                    await context.add_cookies([values | {"domain": domain}])

    async def keep(self, context: BrowserContext, given: list[Cookie]) -> None:
        self.storage, self._given = await context.storage_state(indexed_db=True), list(map(vars, given))

    def cookies(self) -> list[Cookie]:
        """The site's own, for the crawler's plain requests."""
        return [
            Cookie(
                name=_as_bytes(found["name"]),
                value=_as_bytes(found["value"]),
                domain=found["domain"] if found["domain"].startswith(".") else jar_domain(found["domain"]),
                path=_as_bytes(found["path"]),
                secure=found["secure"],
                http_only=found["httpOnly"],
                expires=int(found["expires"]) if found["expires"] > 0 else None,
            )
            for found in (self.storage or {}).get("cookies", ())
            if found["domain"] == self._host
            or (found["domain"][0] == "." and f".{self._host}".endswith(found["domain"]))
        ]


def _as_text(octets: str) -> str:
    return octets.encode("latin-1", "replace").decode(errors="replace")


def _as_bytes(text: str) -> str:
    """The crawler's cookies are bytes, held as Latin-1. The browser's are text."""
    return text.encode(errors="replace").decode("latin-1")
