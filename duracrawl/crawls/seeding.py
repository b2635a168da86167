"""Admitting a list of seeds, a chunk in each transaction, so that a long one holds up no other crawl.

The whole list is recorded at once. Whoever gave it admits seeds for a few seconds, and the crawl's plans the rest.
"""

import time
from collections.abc import Sequence
from functools import partial

from sqlmodel import Session, col, select

from duracrawl.frontier import events, matches
from duracrawl.frontier.admission import admit_seeds
from duracrawl.frontier.alerts import alert_sites
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.errors import InvalidInput
from duracrawl.store.database import Database
from duracrawl.store.inserting import insert_rows
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.rows import CHUNK, has_waiting_seeds, in_chunks, refresh_statistics
from duracrawl.store.tables import SeedChunk, SeedHost, Site
from duracrawl.urls.normal_form import parse_seed

SEEDS_SHOWN = 10
_CALLERS_SECONDS = 3


class Seeds(list[str]):
    """Distinct URLs in their normal form."""


def parse_seeds(seeds: str | Sequence[str]) -> Seeds:
    """Costs nothing the second time, so whoever has a long list can do it before taking a lock."""
    if isinstance(seeds, Seeds):
        return seeds
    if not (seeds := [seeds] if isinstance(seeds, str) else list(seeds)):
        raise InvalidInput("A crawl needs at least one seed, such as example.com.")
    return Seeds(dict.fromkeys(map(parse_seed, seeds)))


def record_seeds(ledger: Ledger, urls: Sequence[str]) -> None:
    """Admits the first chunk."""
    admit_seeds(ledger, urls[:CHUNK])
    chunks = [{"crawl_id": ledger.crawl.id, "urls": chunk} for chunk in in_chunks(urls[CHUNK:])]
    insert_rows(ledger.session, SeedChunk, chunks)


def admit_waiting_seeds(database: Database, crawl_id: str, seconds: float = _CALLERS_SECONDS) -> bool:
    """Returns whether there were any."""
    ends_at, chunks = time.monotonic() + seconds, 0
    while not chunks or time.monotonic() < ends_at:
        with database.read() as session:
            if not has_waiting_seeds(session, crawl_id):
                break
        matches.write(database, partial(_admit_a_chunk, crawl_id=crawl_id, number=(chunks := chunks + 1)))
    return chunks > 0


def _admit_a_chunk(session: Session, crawl_id: str, number: int) -> None:
    crawl = lock_crawl(session, crawl_id)
    first = select(SeedChunk).where(SeedChunk.crawl_id == crawl_id).order_by(col(SeedChunk.id)).limit(1)
    if chunk := session.exec(first).first():
        session.delete(chunk)
    if chunk and crawl and not crawl.is_being_deleted:
        if number == 3:
            refresh_statistics(session, Site, SeedHost)
        admit_seeds(ledger := Ledger(session, crawl), chunk.urls)
        alert_sites(ledger, ledger.sites_with_new_work)
        events.publish(session, crawl)
