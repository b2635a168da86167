"""A site's cookies, as plain values that can be stored, and as a jar for one batch."""

import time
import urllib.request
from collections.abc import Iterable
from dataclasses import dataclass
from http import cookiejar
from types import SimpleNamespace
from typing import Any

from duracrawl.web.responses import Response

MAX_COOKIES = 300  # For one site. RFC 6265 asks for 50 at least.
_MAX_COOKIE_BYTES = 8192


@dataclass(frozen=True, kw_only=True)
class Cookie:
    """Text is the bytes read as Latin-1, so they go back exactly as they came. A leading dot covers subdomains."""

    name: str
    value: str | None
    domain: str
    path: str = "/"
    secure: bool = False
    expires: int | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.domain, self.path, self.name


def merge_cookies(old: Iterable[Cookie], changes: Iterable[Cookie]) -> list[Cookie]:
    merged = {cookie.key: cookie for cookie in (*old, *changes)}
    # The oldest stay when a site sets too many: the user's own are among them.
    return [cookie for cookie in merged.values() if cookie.expires is None or cookie.expires > time.time()][
        :MAX_COOKIES
    ]


def jar_domain(host: str) -> str:
    """The standard library's name for a host."""
    return host if "." in host else f"{host}.local"


class CookieJar:
    def __init__(self, cookies: Iterable[Cookie]) -> None:
        policy = cookiejar.DefaultCookiePolicy(strict_ns_domain=cookiejar.DefaultCookiePolicy.DomainStrictNonDomain)
        self._jar, self._initial = cookiejar.CookieJar(policy), {cookie.key: cookie for cookie in cookies}
        for cookie in self._initial.values():
            self._jar.set_cookie(_to_library(cookie))

    def header_for(self, url: str) -> bytes | None:
        if not len(self._jar):
            return None
        self._jar.add_cookie_header(request := urllib.request.Request(url))
        header = request.get_header("Cookie")
        return header.encode("ascii", "surrogateescape") if header else None

    def learn(self, url: str, response: Response) -> None:
        if lines := [_shield(line) for line in response.header_lines(b"set-cookie") if len(line) <= _MAX_COOKIE_BYTES]:
            headers = SimpleNamespace(get_all=lambda name, _default: lines if name == "Set-Cookie" else [])
            reply: Any = SimpleNamespace(info=lambda: headers)
            self._jar.extract_cookies(reply, urllib.request.Request(url))

    def changes(self) -> list[Cookie]:
        """Only what this batch changed, so that it does not undo another's. A deleted cookie has expired."""
        now = {cookie.key: cookie for cookie in map(_from_library, self._jar)}
        deleted = [
            Cookie(domain=d, path=p, name=n, value="", expires=0) for d, p, n in self._initial.keys() - now.keys()
        ]
        return [*deleted, *(cookie for key, cookie in now.items() if cookie != self._initial.get(key))]


def _shield(text: str) -> str:
    """Bytes outside ASCII become surrogates, which the library cannot take for white space and strip."""
    return text.encode("latin-1").decode("ascii", "surrogateescape")


def _unshield(text: str) -> str:
    return text.encode("ascii", "surrogateescape").decode("latin-1")


def _to_library(cookie: Cookie) -> cookiejar.Cookie:
    is_wide = cookie.domain.startswith(".")
    value = None if cookie.value is None else _shield(cookie.value)
    return cookiejar.Cookie(
        *(0, _shield(cookie.name), value, None, False, _shield(cookie.domain), is_wide, is_wide, _shield(cookie.path)),
        *(True, cookie.secure, cookie.expires, False, None, None, {}),
    )


def _from_library(cookie: cookiejar.Cookie) -> Cookie:
    return Cookie(
        name=_unshield(cookie.name),
        value=None if cookie.value is None else _unshield(cookie.value),
        domain=_unshield(cookie.domain),
        path=_unshield(cookie.path),
        secure=cookie.secure,
        expires=cookie.expires and min(cookie.expires, 2**40),
    )
