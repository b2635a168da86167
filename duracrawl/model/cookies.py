"""A site's cookies, as plain values that can be stored."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

_MAX_TOTAL_BYTES = 7000  # Servers commonly refuse a header of 8 KB.


@dataclass(frozen=True, kw_only=True)
class Cookie:
    """Text is the bytes read as Latin-1, so they go back exactly as they came. A leading dot covers subdomains."""

    name: str
    value: str | None
    domain: str
    path: str = "/"
    secure: bool = False
    expires: int | None = None
    http_only: bool = False
    is_given: bool = field(default=False, compare=False)  # By the user.

    @property
    def key(self) -> tuple[str, str, str]:
        return self.domain, self.path, self.name


def merge_cookies(old: Iterable[Cookie], changes: Iterable[Cookie]) -> list[Cookie]:
    """When a site sets too many, its oldest go, as in a browser. The user's stay."""
    merged: dict[tuple[str, str, str], Cookie] = {}
    for cookie in (*old, *changes):
        earlier = merged.get(cookie.key)
        merged[cookie.key] = replace(cookie, is_given=True) if earlier and earlier.is_given else cookie
    kept, room = [], _MAX_TOTAL_BYTES
    for cookie in reversed(merged.values()):
        if cookie.expires is None or cookie.expires > time.time():
            room -= 0 if cookie.is_given else len(cookie.name) + len(cookie.value or "") + 3
            if room >= 0 or cookie.is_given:
                kept.append(cookie)
    return kept[::-1]


def jar_domain(host: str) -> str:
    """The standard library's name for a host."""
    return host if "." in host else f"{host}.local"
