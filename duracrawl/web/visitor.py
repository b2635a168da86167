"""Who the crawler is to one host: its name, credentials, cookies, proxy and trust in certificates."""

import ssl
from dataclasses import dataclass, field
from functools import lru_cache

import httpx

from duracrawl.web.addresses import AddressGuard, Network
from duracrawl.web.cookies import Cookie, CookieJar
from duracrawl.web.proxies import proxy_for
from duracrawl.web.responses import Response
from duracrawl.web.robots import USER_AGENT
from duracrawl.web.urls import split


@dataclass(frozen=True, kw_only=True, repr=False)
class Secrets:
    """A crawl's `Access`, with its files read. It lives in the database and in manifests, and is shown nowhere."""

    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[Cookie] = field(default_factory=list)  # With no domain, a cookie is meant for every seed.
    proxies: dict[str, str] = field(default_factory=dict)
    ca_bundle: str | None = None
    insecure: bool = False
    allow_private: bool = True  # Whether a seed or a webhook may be at a private address.


@dataclass(frozen=True, kw_only=True, repr=False)
class Identity:
    host_key: str
    secrets: Secrets = field(default_factory=Secrets)  # Its cookies are the site's current ones.
    user_agent: str | None = None
    seed_origins: list[str] = field(default_factory=list)  # Of the seeds that the user gave on this host.
    private_hosts: list[str] = field(default_factory=list)


class Visitor:
    """Shared by the connections of one batch. A request that a redirect takes to another host gets no secret."""

    def __init__(self, identity: Identity, network: Network | None = None) -> None:
        self._identity = identity
        self.guard = AddressGuard(identity.private_hosts, network)
        self.cookies = CookieJar(identity.secrets.cookies)

    @property
    def tls(self) -> ssl.SSLContext:
        return tls_context(self._identity.secrets.ca_bundle, self._identity.secrets.insecure)

    def proxy_for(self, url: str) -> str | None:
        return proxy_for(url, self._identity.secrets.proxies)

    def headers_for(self, url: str) -> dict[bytes, bytes]:
        identity, parts = self._identity, split(url)
        headers = {b"user-agent": (identity.user_agent or USER_AGENT).encode()}
        seeds = [seed for seed in map(split, identity.seed_origins) if seed.host_key == parts.host_key]
        # What was given for HTTPS is never sent in the clear.
        if any(seed.scheme in (parts.scheme, "http") for seed in seeds):
            headers |= {name.lower().encode(): value.encode() for name, value in identity.secrets.headers.items()}
        if parts.host_key == identity.host_key and (cookie := self.cookies.header_for(url)):
            headers[b"cookie"] = cookie
        return headers

    def learn(self, url: str, response: Response) -> None:
        if split(url).host_key == self._identity.host_key:
            self.cookies.learn(url, response)


@lru_cache(maxsize=16)
def tls_context(ca_bundle: str | None, insecure: bool) -> ssl.SSLContext:
    context = httpx.create_ssl_context(verify=not insecure)
    if ca_bundle:
        context.load_verify_locations(cadata=ca_bundle)
    return context
