"""Reaching into sites from outside their own workflows: waking them, and taking their batches back."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import update as update_rows
from sqlmodel import col, select

from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.outcomes import hand_back
from duracrawl.frontier.politeness import end_lease
from duracrawl.states import SiteState
from duracrawl.store.rows import in_chunks
from duracrawl.store.tables import Batch, Site


def free_batches(ledger: Ledger, site: Site) -> None:
    """End the site's epoch: its URLs in flight go back, and whoever holds them can commit nothing.

    The caller has locked their hosts.
    """
    for batch in ledger.session.exec(select(Batch).where(Batch.site_id == site.id)).all():
        hand_back(ledger, batch, crashed=False)
        end_lease(ledger.session, batch)
    site.epoch = ""
    ledger.flush()


def alert_sites(ledger: Ledger, site_ids: Iterable[int]) -> bool:
    """Mark them as having news. Returns whether there are any, so that the crawl's workflow has to wake them."""
    chunks = list(in_chunks(list(site_ids)))
    for chunk in chunks:
        alert_where(ledger, col(Site.id).in_(chunk))
    return bool(chunks)


def alert_where(ledger: Ledger, *conditions: Any) -> None:
    alert = update_rows(Site).where(*conditions, col(Site.state) != SiteState.PENDING)
    ledger.session.exec(alert.values(state=SiteState.PENDING, reason="", waiting_until=None))
