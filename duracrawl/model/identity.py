"""Who the crawler is to one host, as plain values: its name, credentials, cookies, proxy and trust in certificates."""

from dataclasses import dataclass, field

from duracrawl.model.cookies import Cookie
from duracrawl.model.version import __version__

ROBOTS_NAME = "duracrawl"
USER_AGENT = f"{ROBOTS_NAME}/{__version__}"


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


@dataclass(frozen=True, kw_only=True, repr=False)
class Identity:
    host_key: str
    secrets: Secrets = field(default_factory=Secrets)  # Its cookies are the site's current ones.
    user_agent: str | None = None
    seed_origins: list[str] = field(default_factory=list)  # Of the seeds that the user gave on this host.
    private_hosts: list[str] = field(default_factory=list)
