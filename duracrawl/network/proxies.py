"""The usual proxy variables. They are captured when a crawl starts, because workers outlive that shell."""

import urllib.request
from collections.abc import Mapping

import ada_url

from duracrawl.model.errors import InvalidInput
from duracrawl.urls.normal_form import is_loopback, resolve, split


def capture_proxies(chosen: str | None = None) -> dict[str, str]:
    """A proxy that the user chose replaces the variables, and is used for loopback too."""
    if chosen:
        return dict.fromkeys(("http", "https", "loopback"), _checked(chosen, "--proxy"))
    found = urllib.request.getproxies_environment()
    captured = {"no": found["no"]} if "no" in found else {}
    for scheme in ("http", "https"):
        name = scheme if scheme in found else "all"
        if proxy := found.get(name):
            captured[scheme] = _checked(proxy, f"{name.upper()}_PROXY")
    return captured


def _checked(proxy: str, source: str) -> str:
    url = proxy if "://" in proxy else f"http://{proxy}"
    if resolve(url) is None:  # Not quoted, since it may hold a password.
        raise InvalidInput(f"{source} is not the address of an HTTP or HTTPS proxy.")
    return ada_url.normalize_url(url)


def proxy_for(url: str, proxies: Mapping[str, str]) -> str | None:
    parts = split(url)
    if parts.scheme not in proxies or (is_loopback(parts.host) and "loopback" not in proxies):
        return None
    if urllib.request.proxy_bypass_environment(parts.host + parts.port, proxies):  # type: ignore[attr-defined]
        return None
    return proxies[parts.scheme]
