"""The usual proxy variables. They are captured when a crawl starts, because workers outlive that shell."""

import urllib.request
from collections.abc import Mapping

from duracrawl.errors import InvalidInput
from duracrawl.web.urls import is_loopback, resolve, split


def capture_proxies() -> dict[str, str]:
    found = urllib.request.getproxies_environment()
    captured = {"no": found["no"]} if "no" in found else {}
    for scheme in ("http", "https"):
        name = scheme if scheme in found else "all"
        if proxy := found.get(name):
            captured[scheme] = proxy if "://" in proxy else f"http://{proxy}"
            if resolve(captured[scheme]) is None:
                raise InvalidInput(f"{name.upper()}_PROXY is not the address of an HTTP or HTTPS proxy.")
    return captured


def proxy_for(url: str, proxies: Mapping[str, str]) -> str | None:
    parts = split(url)
    if parts.scheme not in proxies or is_loopback(parts.host):
        return None
    if urllib.request.proxy_bypass_environment(parts.host + parts.port, proxies):  # type: ignore[attr-defined]
        return None
    return proxies[parts.scheme]
