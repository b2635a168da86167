"""Telling sites that something has changed, so that their workflows are woken."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import update as update_rows
from sqlmodel import col

from duracrawl.frontier.ledger import Ledger
from duracrawl.model.states import SiteState
from duracrawl.store.rows import in_chunks
from duracrawl.store.tables import Site


def alert_sites(ledger: Ledger, site_ids: Iterable[int]) -> bool:
    """Mark them as having news. Returns whether there are any, so that the crawl's workflow has to wake them."""
    chunks = list(in_chunks(list(site_ids)))
    for chunk in chunks:
        alert_where(ledger, col(Site.id).in_(chunk))
    return bool(chunks)


def alert_where(ledger: Ledger, *conditions: Any) -> None:
    alert = update_rows(Site).where(*conditions, col(Site.state) != SiteState.PENDING)
    ledger.session.exec(alert.values(state=SiteState.PENDING, reason="", waiting_until=None))
