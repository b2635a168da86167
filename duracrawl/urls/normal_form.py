"""URLs as browsers read them (the WHATWG URL Standard).

Everything else in duracrawl handles only the normal form made here: http or https, ASCII, no credentials. It has a
fragment only where that makes it another page: an application's route, or the mark of a request that is no plain GET.
"""

import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import ada_url

from duracrawl.model.errors import InvalidInput
from duracrawl.model.wording import printable

MAX_URL_LENGTH = 8192
_MOST_RESOLVED = 10_000

_NORMAL_FORM = re.compile(r"(https?)://(\[[^\]]*\]|[^:/]*)(:\d+)?([^#]*)")
_CREDENTIALS = re.compile(r"^(https?://)[^/]*@")
# A way to a folder, and then a path in which the standard would change nothing.
_PLAIN_REFERENCE = re.compile(r"(/|\./|(?:\.\./){0,20})((?:[\w-][\w.-]*+/?)++(?:#[\w.-]*+)?)|(#)([\w.-]*+)", re.ASCII)
_ROUTE = re.compile(r"(?:!/?+|/).+", re.DOTALL)
_HAS_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)


class UrlParts(NamedTuple):
    scheme: str
    host: str
    port: str  # With its colon; empty for the scheme's default.
    target: str  # Path and query.

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}{self.port}"

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def bare_host(self) -> str:
        return self.host.removeprefix("www.")

    @property
    def host_key(self) -> str:
        """The name under which politeness is kept: host and port, `www.` or not."""
        return self.bare_host + self.port


@lru_cache(maxsize=1024)  # Each step takes a URL apart several times.
def split(url: str) -> UrlParts:
    match = _NORMAL_FORM.match(url)
    if match is None:
        raise ValueError(f"Not a normalised URL: {url!r}")
    return UrlParts(match[1], match[2], match[3] or "", match[4])


def resolve(reference: str, base: str | None = None) -> str | None:
    """The normal form of a link, or None if it is invalid or is not http(s)."""
    try:
        url = _joined(reference, base) if base else ada_url.normalize_url(reference)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")):
        return None
    url = url.partition("#")[0]
    return _CREDENTIALS.sub(r"\1", url) if "@" in url else url


def resolve_all(references: Iterable[str], base: str) -> list[str]:
    """The first distinct ones that lead to another http(s) URL."""
    urls = (resolve(each, base) for each in dict.fromkeys(references) if not each.startswith(("#", "data:")))
    return [*dict.fromkeys(islice((url for url in urls if url and len(url) <= MAX_URL_LENGTH), _MOST_RESOLVED))]


def route_of(reference: str) -> str:
    """Its fragment with the `#`, if that names a screen of an application, as `#/cart` and `#!cart` do."""
    fragment = reference.partition("#")[2].strip()
    return "#" + join(f"#{fragment}", "http://a/").partition("#")[2] if _ROUTE.fullmatch(fragment) else ""


def resolve_with_route(reference: str, base: str | None = None) -> str | None:
    url = resolve(reference, base)
    return url and url + route_of(reference)


def without_fragment(url: str) -> str:
    return url.partition("#")[0]


def base_url(stated: str | None, url: str) -> str:
    """What a page's links are relative to, given the `href` of its `base`."""
    try:
        joined = url if stated is None else ada_url.join_url(url, stated)
    except ValueError:
        return url
    return url if joined.startswith(("data:", "javascript:")) else joined


def join(reference: str, base: str) -> str:
    """As a browser shows a link, whatever its scheme. One that is invalid stays as it is."""
    try:
        return _joined(reference, base)
    except ValueError:
        return reference


def _joined(reference: str, base: str) -> str:
    """Most links of a page differ only in a plain ending, so the URL parser is asked once for all of them."""
    plain = _PLAIN_REFERENCE.fullmatch(reference)
    if plain and len(base) <= MAX_URL_LENGTH and base.startswith(("http://", "https://")):
        return _start_of(plain[1] or plain[3] or "", base) + (plain[2] or plain[4])
    return ada_url.join_url(base, reference)


@lru_cache(maxsize=32)
def _start_of(way: str, base: str) -> str:
    return ada_url.join_url(base, f"{way}x")[:-1]


def is_ip_address(host: str) -> bool:
    return host.startswith("[") or host.rpartition(".")[2].isdigit()


def is_loopback(host: str) -> bool:
    if is_ip_address(host):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.rstrip(".").rpartition(".")[2] == "localhost"


def parse_seed(text: object) -> str:
    """The URL that someone meant by `text`. A bare host means HTTPS, or HTTP on loopback."""
    typed = str(text).strip()
    is_bare = not _HAS_SCHEME.match(typed)
    full = f"http://{typed}" if is_bare else typed
    if re.match(r"(?:[\w+.-]+:/*)?[^/?#]*@", typed):
        raise InvalidInput(
            "A seed cannot hold a user name or password, because URLs are shown and exported; use --auth."
        )
    url = resolve(full) if isinstance(text, str) else None
    if url and is_bare:
        parts = split(url)
        authority = re.split(r"[/?#]", typed)[0]
        # A number such as 1.5 is a valid way to write an address, but nobody means it as one.
        is_number = is_ip_address(parts.host) and ":" not in parts.host and authority.count(".") < 3
        if (
            is_number
            or not re.fullmatch(r"[\w.:\[\]-]+", parts.host)
            or authority.startswith(".")
            or not (re.search(r"[.:]", authority) or parts.host == "localhost")
        ):
            url = None
        elif not is_loopback(parts.host) and not authority.endswith(":80"):
            url = resolve(f"https://{typed}")
    if url is None:
        if not is_bare and not typed.lower().startswith("http"):
            raise InvalidInput(f"'{printable(typed, 200)}' is not a URL that can be crawled; only http and https are.")
        if re.match(r"https?://[^/?#\s\[]+:[^/?#]", full) and resolve(
            re.sub(r"(//[^/:]+):[^/?#]*", r"\1", full, count=1)
        ):
            raise InvalidInput(f"'{printable(typed, 200)}' is not a URL, because its port is not a number up to 65535.")
        raise InvalidInput(
            f"'{printable(typed, 200)}' is not a URL; give a host such as example.com, or a full http(s) address."
        )
    if len(url) > MAX_URL_LENGTH:
        raise InvalidInput(f"The seed '{printable(typed, 60)}' is longer than {MAX_URL_LENGTH:,} characters.")
    return url + route_of(typed)
