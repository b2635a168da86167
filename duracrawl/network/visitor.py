"""What an identity means for each request of a batch."""

from duracrawl.model.identity import USER_AGENT, Identity
from duracrawl.model.responses import Response
from duracrawl.network.addresses import AddressGuard
from duracrawl.network.cookie_jar import CookieJar
from duracrawl.network.proxies import proxy_for
from duracrawl.network.sockets import Network
from duracrawl.urls.normal_form import split


class Visitor:
    """Shared by the connections of one batch. A request that a redirect takes to another host gets no secret."""

    def __init__(self, identity: Identity, network: Network | None = None) -> None:
        self._identity = identity
        self.guard = AddressGuard(identity.private_hosts, network)
        self.cookies = CookieJar(identity.secrets.cookies)
        self.ca_bundle, self.insecure = identity.secrets.ca_bundle, identity.secrets.insecure

    def proxy_for(self, url: str) -> str | None:
        return proxy_for(url, self._identity.secrets.proxies)

    def headers_for(self, url: str) -> dict[bytes, bytes]:
        identity, parts = self._identity, split(url)
        headers = {b"user-agent": (identity.user_agent or USER_AGENT).encode()}
        seeds = [seed for seed in map(split, identity.seed_origins) if seed.host_key == parts.host_key]
        # What was given for HTTPS is never sent in the clear.
        if any(seed.scheme in (parts.scheme, "http") for seed in seeds):
            headers |= {name.lower().encode(): value.encode() for name, value in identity.secrets.headers.items()}
        if self._keeps_cookies_of(url) and (cookie := self.cookies.header_for(url)):
            headers[b"cookie"] = cookie
        return headers

    def learn(self, url: str, response: Response) -> None:
        if self._keeps_cookies_of(url):
            self.cookies.learn(url, response)

    def _keeps_cookies_of(self, url: str) -> bool:
        return split(url).host_key == self._identity.host_key


class LoginVisitor(Visitor):
    """Begins without the old session. A login may pass several hosts of its site, and requests no others."""

    def __init__(self, identity: Identity, network: Network | None = None) -> None:
        super().__init__(identity, network)
        self.cookies.keep_only_given()

    def _keeps_cookies_of(self, url: str) -> bool:
        return True
