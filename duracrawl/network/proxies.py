"""The usual proxy variables. They are captured when a crawl starts, because workers outlive that shell."""

import ipaddress
import re
import urllib.request
from collections.abc import Mapping

import ada_url

from duracrawl.model.errors import InvalidInput
from duracrawl.urls.normal_form import UrlParts, is_ip_address, is_loopback, split

# Every kind of proxy resolves names itself. With `socks5` or `socks4`, libcurl would, past the address guard.
_LIBCURL_SCHEMES = {"http": "http", "https": "https", "socks4": "socks4a", "socks4a": "socks4a"}
_LIBCURL_SCHEMES |= dict.fromkeys(("socks", "socks5", "socks5h"), "socks5h")
_PORTS = {"http": "80", "https": "443"}
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):(\d+)")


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
    if not (url.partition(":")[0].lower() in _LIBCURL_SCHEMES and ada_url.check_url(url) and ada_url.URL(url).hostname):
        # Not quoted, since it may hold a password.
        raise InvalidInput(f"{source} is not the address of an HTTP, HTTPS or SOCKS proxy.")
    return ada_url.normalize_url(url)


def for_libcurl(proxy: str) -> str:
    """With its port, since libcurl's default for an HTTP proxy is 1080."""
    url = ada_url.URL(proxy)
    scheme = url.protocol.rstrip(":")
    login = f"{url.username}:{url.password}@" if url.username or url.password else ""
    return f"{_LIBCURL_SCHEMES[scheme]}://{login}{url.hostname}:{url.port or _PORTS.get(scheme, '1080')}"


def proxy_for(url: str, proxies: Mapping[str, str]) -> str | None:
    parts = split(url)
    if parts.scheme not in proxies or (is_loopback(parts.host) and "loopback" not in proxies):
        return None
    exceptions = proxies.get("no", "").lower().replace(",", " ").split()
    return None if any(_covers(entry, parts) for entry in exceptions) else proxies[parts.scheme]


def _covers(entry: str, parts: UrlParts) -> bool:
    """An entry of NO_PROXY. libcurl's own reading knows neither ports nor `*.`."""
    if with_port := _WITH_PORT.fullmatch(entry):
        entry = with_port[1]
        if with_port[2] != (parts.port[1:] or _PORTS[parts.scheme]):
            return False
    if entry == "*":
        return True
    if not is_ip_address(parts.host):
        return f".{parts.host.rstrip('.')}".endswith("." + entry.lstrip("*").strip("."))
    try:
        network = ipaddress.ip_network(re.sub(r"[\[\]]", "", entry), strict=False)
    except ValueError:
        return False
    return ipaddress.ip_address(parts.host.strip("[]")) in network
