"""Telling sites that something has changed, so that their workflows are woken."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import update as update_rows
from sqlmodel import col

from duracrawl.frontier.ledger import Ledger
from duracrawl.model.states import SiteState
from duracrawl.store.tables import Site


def alert_sites(ledger: Ledger, site_ids: Iterable[int]) -> bool:
    """Mark them as having news. Returns whether there are any, so that the crawl's workflow has to wake them."""
    sites = [ledger.site(site_id) for site_id in site_ids]
    for site in sites:
        if site.state != SiteState.PENDING:
            site.state, site.reason, site.waiting_until = SiteState.PENDING, "", None
    return bool(sites)


def alert_where(ledger: Ledger, *conditions: Any) -> None:
    alert = update_rows(Site).where(*conditions, col(Site.state) != SiteState.PENDING)
    ledger.session.exec(alert.values(state=SiteState.PENDING, reason="", waiting_until=None))
