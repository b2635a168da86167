"""What the hosts of the user's own seeds are trusted with: the credentials, and being at a private address."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

from pydantic import TypeAdapter
from sqlalchemy import bindparam, update
from sqlmodel import col, select

from duracrawl.frontier.ledger import Ledger
from duracrawl.model.cookies import Cookie, merge_cookies
from duracrawl.model.identity import Identity, Secrets
from duracrawl.store.batch_files import Results
from duracrawl.store.inserting import insert_rows
from duracrawl.store.queries import Query
from duracrawl.store.tables import Batch, Crawl, Schedule, SeedHost, Site, shortened
from duracrawl.urls.normal_form import split
from duracrawl.urls.scope import site_key
from duracrawl.urls.seed_cookies import cookies_for

_SECRETS = TypeAdapter(Secrets)
_SEED_HOST = Query(
    select(SeedHost.host, SeedHost.origins, SeedHost.is_public).where(
        SeedHost.crawl_id == bindparam("crawl"), SeedHost.host == bindparam("host")
    )
)
_NOTE_PUBLIC = Query(
    update(SeedHost)
    .where(
        col(SeedHost.crawl_id) == bindparam("crawl"), col(SeedHost.host) == bindparam("name"), ~col(SeedHost.is_public)
    )
    .values(is_public=True)
)


def secrets_of(owner: Crawl | Schedule) -> Secrets:
    return _SECRETS.validate_python(owner.secrets)


def trust_seeds(ledger: Ledger, seeds: Sequence[str]) -> None:
    """For a chunk of seeds that the user gave, whose sites exist. Never for the target of a redirect."""
    cookies = secrets_of(ledger.crawl).cookies
    origins = {origin: split(origin + "/") for origin in (split(seed).origin for seed in seeds)}
    known = select(SeedHost).where(
        SeedHost.crawl_id == ledger.crawl.id, col(SeedHost.host).in_({parts.bare_host for parts in origins.values()})
    )
    hosts, new = {host.host: host for host in ledger.session.exec(known)}, defaultdict[str, list[str]](list)
    for origin, parts in origins.items():
        site, name = ledger.site_named(site_key(origin + "/", ledger.settings.scope)), shortened(parts.bare_host)
        assert site
        site.seed_hosts = sorted({*site.seed_hosts, parts.host})
        if name not in hosts:
            new[name].append(origin)
        elif origin in hosts[name].origins:
            continue
        else:
            hosts[name].origins = [*hosts[name].origins, origin]
        _change_cookies(site, [mine for cookie in cookies for mine in cookies_for(parts, cookie)])
    rows = [{"crawl_id": ledger.crawl.id, "host": name, "origins": its} for name, its in new.items()]
    insert_rows(ledger.session, SeedHost, rows)


def replace_credentials(ledger: Ledger, given: Secrets) -> None:
    """Each header or cookie takes the place of those with its name, whatever path or domain the site set them for."""
    ledger.crawl.secrets = dataclasses.asdict(secrets_of(ledger.crawl).renewed(given))
    renewed: defaultdict[str, list[Cookie]] = defaultdict(list)
    for origins in ledger.session.exec(select(SeedHost.origins).where(SeedHost.crawl_id == ledger.crawl.id)).all():
        for seed in (f"{origin}/" for origin in origins):
            mine = (mine for cookie in given.cookies for mine in cookies_for(split(seed), cookie))
            renewed[site_key(seed, ledger.settings.scope)] += mine
    for key, changes in renewed.items():
        if changes and (site := ledger.site_named(key)):
            names = {cookie.name for cookie in changes}
            site.cookies = [cookie for cookie in site.cookies if cookie["name"] not in names]
            _change_cookies(site, changes)


def pass_on_trust(source: Site, target: Site, url: str) -> None:
    """A seed that leads to another port of its own host is still the host that the user named."""
    if (host := split(url).host) in source.seed_hosts:
        target.seed_hosts = sorted({*target.seed_hosts, host})


def identity_for(ledger: Ledger, site: Site, url: str) -> Identity:
    parts, secrets = split(url), secrets_of(ledger.crawl)
    host = _SEED_HOST(ledger.session, crawl=ledger.crawl.id, host=parts.bare_host).first()
    origins = [origin for origin in host.origins if split(origin + "/").host_key == parts.host_key] if host else []
    is_own = site_key(url, ledger.settings.scope) == site.key  # A sitemap may be hosted anywhere.
    cookies = [Cookie(**cookie) for cookie in site.cookies] if is_own else []
    names = [name for name in site.seed_hosts if host and not host.is_public and name.removeprefix("www.") == host.host]
    current = dataclasses.replace(secrets, headers=secrets.headers | site.login.get("headers", {}), cookies=cookies)
    return Identity.toward(
        parts.host_key, current, ledger.settings.user_agent, seed_origins=origins, private_hosts=names
    )


def learn_from(ledger: Ledger, site: Site, batch: Batch, results: Results) -> None:
    learn_cookies(ledger, site, batch, results, results.cookies)
    if results.urls and results.seed_is_public:
        name = split(results.urls[0].url).bare_host
        _NOTE_PUBLIC(ledger.session, crawl=ledger.crawl.id, name=name)


def learn_cookies(ledger: Ledger, site: Site, batch: Batch, results: Results, changes: list[Cookie]) -> None:
    if batch.has_old_credentials:  # What it was given would take the place of the new ones.
        return
    if results.urls and site_key(results.urls[0].url, ledger.settings.scope) == site.key:
        _change_cookies(site, changes)


def _change_cookies(site: Site, changes: list[Cookie]) -> None:
    if changes:
        site.cookies = [vars(cookie) for cookie in merge_cookies((Cookie(**old) for old in site.cookies), changes)]
