"""A site's cookies while one batch is fetched."""

import re
import urllib.request
import warnings
from collections.abc import Iterable
from dataclasses import replace
from http import cookiejar
from types import SimpleNamespace
from typing import Any

from duracrawl.model.cookies import Cookie, merge_cookies
from duracrawl.model.responses import Response
from duracrawl.urls.normal_form import is_ip_address, split

_MAX_COOKIE_BYTES = 4096
_DOMAIN = re.compile(r";\s*domain\s*(?:=([^;]*))?(?=;|$)", re.IGNORECASE)


class CookieJar:
    def __init__(self, cookies: Iterable[Cookie]) -> None:
        self._initial = {cookie.key: cookie for cookie in cookies}
        self._fill(list(self._initial.values()))

    def header_for(self, url: str) -> bytes | None:
        if not self._cookies:
            return None
        self._jar.add_cookie_header(request := urllib.request.Request(url))
        header = request.get_header("Cookie")
        return header.encode("ascii", "surrogateescape") if header else None

    def learn(self, url: str, response: Response) -> None:
        lines = [_shield(line) for line in response.header_lines(b"set-cookie") if len(line) <= _MAX_COOKIE_BYTES]
        for line in lines:  # One at a time, because the library drops them all for one that it cannot read.
            with warnings.catch_warnings(action="ignore"):
                self._jar.extract_cookies(_response_setting(_for_library(line, url)), urllib.request.Request(url))
        if lines:
            self._fill(merge_cookies(self._cookies, _differences(self._cookies, map(_from_library, self._jar))))

    def keep_only_given(self) -> None:
        self._fill([cookie for cookie in self._cookies if cookie.is_given])

    def changes(self) -> list[Cookie]:
        """Only what this batch changed, so that it does not undo another's."""
        return _differences(self._initial.values(), self._cookies)

    def _fill(self, cookies: list[Cookie]) -> None:
        policy = cookiejar.DefaultCookiePolicy(strict_ns_domain=cookiejar.DefaultCookiePolicy.DomainStrictNonDomain)
        self._cookies, self._jar = cookies, cookiejar.CookieJar(policy)
        for cookie in cookies:
            self._jar.set_cookie(_to_library(cookie))


def _differences(before: Iterable[Cookie], after: Iterable[Cookie]) -> list[Cookie]:
    """A deleted cookie is one that has expired."""
    old, new = ({cookie.key: cookie for cookie in cookies} for cookies in (before, after))
    deleted = [replace(cookie, expires=0) for key, cookie in old.items() if key not in new]
    return [*deleted, *(cookie for key, cookie in new.items() if cookie != old.get(key))]


def _for_library(line: str, url: str) -> str:
    """Browsers keep a cookie for its host alone if its Domain is empty, or is that host and can have no subdomains."""
    host = split(url).host
    own = ("", host) if "." not in host or is_ip_address(host) else ("",)
    return _DOMAIN.sub(lambda found: "" if (found[1] or "").strip().lower().lstrip(".") in own else found[0], line)


def _response_setting(line: str) -> Any:
    headers = SimpleNamespace(get_all=lambda name, _default: [line] if name == "Set-Cookie" else [])
    return SimpleNamespace(info=lambda: headers)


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
        *(True, cookie.secure, cookie.expires, False, None, None, {"HttpOnly": ""} if cookie.http_only else {}),
    )


def _from_library(cookie: cookiejar.Cookie) -> Cookie:
    return Cookie(
        name=_unshield(cookie.name),
        value=None if cookie.value is None else _unshield(cookie.value),
        domain=_unshield(cookie.domain),
        path=_unshield(cookie.path),
        secure=cookie.secure,
        http_only="httponly" in map(str.lower, cookie._rest),  # type: ignore[attr-defined]
        expires=cookie.expires and min(cookie.expires, 2**40),
    )
