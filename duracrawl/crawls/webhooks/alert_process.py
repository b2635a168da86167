"""Sends one alert with Apprise, in a process of its own so that the address guard can hold for every socket.

It reads the order from standard input. It prints nothing if the alert was taken, and otherwise why not.
"""

import json
import logging
import os
import re
import socket
import sys
import tempfile
from typing import IO, Any
from urllib.parse import urlsplit

from duracrawl.crawls.webhooks.notify import host_of, service_for
from duracrawl.model.errors import DuracrawlError
from duracrawl.network.addresses import is_plainly_private, is_public
from duracrawl.urls.normal_form import is_ip_address

REFUSED = "it leads to a private address, and only one from the operator may"


class _Guard:
    def __init__(self, trusted: set[tuple[str, int | None]]) -> None:
        """Each host is trusted on one port, or with None on all."""
        self._trusted, self.has_refused = trusted, False

    def install(self) -> None:
        resolve = socket.getaddrinfo

        def resolve_and_note(host: Any, *arguments: Any, **options: Any) -> Any:
            found = resolve(host, *arguments, **options)
            ports = [port for name, port in self._trusted if name == str(host).lower()]
            self._trusted.update((str(each[4][0]), port) for each in found for port in ports)
            return found

        socket.getaddrinfo = resolve_and_note
        sys.addaudithook(self._check)

    def _check(self, event: str, arguments: tuple[Any, ...]) -> None:
        """This sees the address that is really connected to, after any name has been resolved."""
        if event in ("socket.connect", "socket.sendto") and isinstance(address := arguments[1], tuple):
            host = str(address[0])
            is_known_public = (":" in host or is_ip_address(host)) and is_public(host)
            if not (is_known_public or self._trusted & {(host.lower(), None), (host.lower(), address[1])}):
                self.has_refused = True
                raise ConnectionRefusedError(REFUSED)


class _Complaints(logging.Handler):
    """Only the status is taken from them, since they may quote the address."""

    status = ""

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.search(r"error=(\d{3})\b", record.getMessage()):
            self.status = f"HTTP {found[1]}"


def send(order: dict[str, Any], authorities: IO[str]) -> str:
    if (service := service_for(order["url"])) is None:
        return "this worker's Apprise does not know its address"
    host, proxies = host_of(service).strip("[]"), order["proxies"]
    _use_only(proxies, order["ca_bundle"], authorities)
    trusted: set[tuple[str, int | None]] = {(host, None)} if order["allow_private"] else set()
    for proxy in (urlsplit(proxies[scheme]) for scheme in ("http", "https") if scheme in proxies):
        trusted.add((proxy.hostname or "", proxy.port or {"http": 80, "https": 443}.get(proxy.scheme, 1080)))
    if not order["allow_private"] and host and is_plainly_private(host_of(service)):
        return REFUSED
    (guard := _Guard(trusted)).install()
    logging.getLogger("apprise").addHandler(complaints := _Complaints(logging.WARNING))
    import apprise

    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # Or a service would refuse a long one for ever.
        service.overflow_mode = apprise.OverflowMode.SPLIT
    if apprise.Apprise(service).notify(order["body"], title=order["title"], body_format=apprise.NotifyFormat.TEXT):
        return ""
    return REFUSED if guard.has_refused else complaints.status or f"{service.service_name} did not take it"


def _use_only(proxies: dict[str, str], ca_bundle: str | None, authorities: IO[str]) -> None:
    """The crawl's way out of this network, and nothing of the worker's."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
    os.environ |= {f"{scheme}_proxy": proxies[scheme] for scheme in ("http", "https") if scheme in proxies}
    loopback = "" if "loopback" in proxies else "localhost,127.0.0.0/8,::1"
    os.environ |= {"no_proxy": f"{proxies.get('no', '')},{loopback}", "NETRC": os.devnull}
    if ca_bundle:
        import certifi

        print(certifi.contents(), ca_bundle, sep="\n", file=authorities, flush=True)
        os.environ |= dict.fromkeys(("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), authorities.name)


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile("w") as file:
        try:
            print(send(json.load(sys.stdin), file))
        except DuracrawlError as error:
            print(error)
