"""Choosing among all the crawls."""

from collections.abc import Mapping, Sequence

from sqlmodel import Session, col, select

from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import CrawlState
from duracrawl.model.wording import printable
from duracrawl.store.tables import Crawl

_STORED_STATES = [state for state in CrawlState if state != CrawlState.INTERRUPTED]


def choose_crawls(
    session: Session, labels: dict[str, str], schedule: str | None, contains: str | None, state: str | None
) -> list[str]:
    """Their ids, newest first."""
    if state not in (None, *_STORED_STATES):
        raise InvalidInput(f"--state takes one of {', '.join(_STORED_STATES)}, not '{printable(state or '', 60)}'.")
    query = select(Crawl.id, Crawl.labels, Crawl.seeds).order_by(col(Crawl.created_at).desc())
    query = query.where(Crawl.schedule == printable(schedule)) if schedule else query
    query = query.where(Crawl.state == state) if state else query
    words = (contains or "").casefold().split()

    def is_wanted(crawl_id: str, its_labels: Mapping[str, str], seeds: Sequence[str]) -> bool:
        text = " ".join([crawl_id, *seeds, *map("=".join, its_labels.items())]).casefold() if words else ""
        return labels.items() <= its_labels.items() and all(word in text for word in words)

    return [row[0] for row in session.exec(query) if is_wanted(*row)]
