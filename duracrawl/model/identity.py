"""Who the crawler is to one host, as plain values: its name, credentials, cookies, proxy and trust in certificates."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

from duracrawl.model.cookies import Cookie
from duracrawl.model.version import __version__

ROBOTS_NAME = "duracrawl"
USER_AGENT = f"{ROBOTS_NAME}/{__version__}"
_SHORTEST_SECRET = 8  # A shorter value, such as that of `consent=1`, is in any text by chance.


@dataclass(frozen=True, kw_only=True, repr=False)
class Secrets:
    """A crawl's `Access`, with its files read. It lives in the database and in manifests, and is shown nowhere."""

    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[Cookie] = field(default_factory=list)  # With no domain, a cookie is meant for every seed.
    login_fields: dict[str, str] = field(default_factory=dict)
    proxies: dict[str, str] = field(default_factory=dict)
    ca_bundle: str | None = None
    insecure: bool = False
    allow_private: bool = True  # Whether a seed or a webhook may be at a private address.

    def renewed(self, given: "Secrets") -> "Secrets":
        """Each header, cookie or login field takes the place of those with its name."""
        names = {cookie.name for cookie in given.cookies}
        cookies = [*(cookie for cookie in self.cookies if cookie.name not in names), *given.cookies]
        fields = self.login_fields | given.login_fields
        return replace(self, headers=self.headers | given.headers, cookies=cookies, login_fields=fields)

    def telltales(self, more: Iterable[str] = ()) -> list[str]:
        """What would give away its headers and cookies, or `more` such values, if it stood in a stored text."""
        values = (*self.headers.values(), *(cookie.value or "" for cookie in self.cookies), *more)
        words = {value.rpartition(" ")[2] for value in values}  # Without "Bearer".
        return [word for word in words | {*map(unquote, words)} if len(word) >= _SHORTEST_SECRET]


@dataclass(frozen=True, kw_only=True, repr=False)
class Identity:
    host_key: str
    secrets: Secrets = field(default_factory=Secrets)  # Its cookies are the site's current ones.
    user_agent: str | None = None
    seed_origins: list[str] = field(default_factory=list)  # Of the seeds that the user gave on this host.
    private_hosts: list[str] = field(default_factory=list)

    @classmethod
    def toward(
        cls,
        host_key: str,
        secrets: Secrets,
        user_agent: str | None,
        *,
        seed_origins: list[str],
        private_hosts: list[str],
    ) -> "Identity":
        """With no more of the secrets, and no more trust, than that host may have."""
        return cls(
            host_key=host_key,
            secrets=replace(secrets, headers=secrets.headers if seed_origins else {}, login_fields={}),
            user_agent=user_agent,
            seed_origins=seed_origins,
            private_hosts=private_hosts if secrets.allow_private else [],
        )
