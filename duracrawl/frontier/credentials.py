"""Going on with a new login, or new cookies or headers, after the old ones have run out."""

from typing import Any

from sqlalchemy import update
from sqlmodel import col

from duracrawl.frontier.admission import readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.trust import replace_credentials
from duracrawl.model.identity import Secrets
from duracrawl.model.states import REFUSED_WITHOUT_LOGIN, Cause, UrlKind, UrlState
from duracrawl.store.rows import site_ids_of, urls_where
from duracrawl.store.tables import Batch, Site, Url
from duracrawl.urls.logins import login_url, sends_credentials
from duracrawl.urls.scope import site_key

ABOUT_LOGINS = (UrlKind.LOGIN, UrlKind.SESSION)
SHUT_OUT = (col(Url.state) == UrlState.FAILED) & col(Url.cause).in_((Cause.LOGIN, *REFUSED_WITHOUT_LOGIN))


def has_credentials(ledger: Ledger, site: Site) -> bool:
    return bool(login_of(ledger, site)) or sends_credentials(ledger.crawl.secrets)


def login_of(ledger: Ledger, site: Site) -> str | None:
    url = login_url(ledger.settings, ledger.crawl.seeds)
    return url if url and site_key(url, ledger.settings.scope) == site.key else None


def renew(ledger: Ledger, given: Secrets) -> None:
    """Every URL that was shut out is requested again."""
    replace_credentials(ledger, given)
    of_crawl = site_ids_of(ledger.crawl.id)
    ledger.session.exec(update(Batch).where(col(Batch.site_id).in_(of_crawl)).values(has_old_credentials=True))
    for row in urls_where(ledger.session, col(Url.site_id).in_(of_crawl), SHUT_OUT, col(Url.kind).not_in(ABOUT_LOGINS)):
        row.attempts = 0
        readmit(ledger, row)
    for site in ledger.sites():
        site.has_new_settings = bool(site.epoch)
        try_login_again(ledger, site)
        if given.login_fields and site.login:  # They may be another account's.
            site.login = {}


def try_login_again(ledger: Ledger, site: Site) -> None:
    probe = ledger.session.get(Url, site.probe_id) if site.probe_id else None
    if probe and probe.kind in ABOUT_LOGINS:
        site.end_probe()
        site.login = {}  # So its next checkpoint logs in.
        if probe.state != UrlState.IN_PROGRESS:
            ledger.move(probe, UrlState.COMPLETED, reason="")
        ledger.sites_with_new_work.add(site.id)
    if site.tally.get(UrlState.PENDING, {}).get(Cause.AWAITING_LOGIN):
        for row in urls_where(ledger.session, *awaiting_login(site)):
            readmit(ledger, row)


def awaiting_login(site: Site) -> tuple[Any, ...]:
    return Url.site_id == site.id, Url.state == UrlState.PENDING, Url.cause == Cause.AWAITING_LOGIN
