"""A crawl's numbered events. They are written in the transaction that they tell of, under the crawl's lock.

So their numbers have no gaps, and they become visible in the order of their numbers.
"""

import time
from typing import Any

from sqlmodel import Session

from duracrawl.store.inserting import insert_rows
from duracrawl.store.rows import in_chunks
from duracrawl.store.tables import Crawl, EventGroup, Site
from duracrawl.store.tally import counts_by_state, still_to_fetch


def emit(session: Session, event_type: str, **data: Any) -> None:
    session.info.setdefault("events", []).append([event_type, data])


def announce_site(session: Session, site: Site) -> None:
    if site.state != site.announced and not site.is_outside:
        site.announced = site.state
        emit(session, "site", site=site.key, state=site.state, reason=site.reason, counts=counts_by_state(site.tally))


def publish(session: Session, crawl: Crawl) -> None:
    """The last step of every transaction that may change a crawl's state or counts."""
    counts = counts_by_state(crawl.tally)
    if counts != crawl.announced.get("counts"):
        emit(session, "progress", counts=counts, queued=still_to_fetch(crawl.tally))
    if crawl.state != crawl.announced.get("state"):
        emit(session, "crawl", state=crawl.state, reason=crawl.reason, counts=counts)
    crawl.announced = {"state": crawl.state, "counts": counts}
    groups = []
    for events in in_chunks(session.info.pop("events", [])):
        crawl.last_event += len(events)
        place = {"crawl_id": crawl.id, "last_number": crawl.last_event}
        groups.append({**place, "at": time.time(), "pages": counts["completed"], "events": events})
    insert_rows(session, EventGroup, groups)
