"""Taking back the URLs of batches that came to nothing."""

from collections.abc import Sequence

from sqlmodel import col, select

from duracrawl.frontier.admission import readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.retry import POISON_AFTER_CRASHES
from duracrawl.hosts.leases import end_lease, lock_hosts
from duracrawl.model.states import Cause, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.rows import load_urls
from duracrawl.store.tables import Batch, Site

_EPOCHS_REMEMBERED = 20


def free_batches(ledger: Ledger, site: Site) -> None:
    """End the site's epoch: its URLs in flight go back, and whoever holds them can commit nothing.

    The caller has locked their hosts.
    """
    for batch in ledger.session.exec(select(Batch).where(Batch.site_id == site.id)).all():
        hand_back(ledger, batch, crashed=False)
        end_lease(ledger.session, batch)
    if site.epoch:  # A late twin of its claim would look like a new one.
        site.epoch, site.ended_epochs = "", [site.epoch, *site.ended_epochs][:_EPOCHS_REMEMBERED]
    ledger.flush()


def hand_back(ledger: Ledger, batch: Batch, *, crashed: bool, fault: str = "") -> None:
    """The batch came to nothing through a fault of ours, which costs no URL an attempt."""
    for row in load_urls(ledger.session, batch.url_ids):
        row.crashes += crashed or bool(fault)
        if row.crashes >= POISON_AFTER_CRASHES:
            what = f"a fault in duracrawl ({printable(fault, 300).rstrip('.')}) came" if fault else "its worker died"
            ledger.move(row, UrlState.FAILED, Cause.POISON, f"{what} every time, even with this URL alone")
        else:
            readmit(ledger, row)


def free_all_batches(ledger: Ledger, except_of: Sequence[str] = ()) -> None:
    """For the sites that no workflow is running."""
    stopped = (Site.crawl_id == ledger.crawl.id, col(Site.key).not_in(except_of))
    batches = ledger.session.exec(
        select(Batch.site_id, Batch.host).join(Site, col(Site.id) == Batch.site_id).where(*stopped)
    ).all()
    lock_hosts(ledger.session, (host for _, host in batches))
    for site_id in {site_id for site_id, _ in batches}:
        free_batches(ledger, ledger.site(site_id))
