"""Keeping a queue outside the database true to it, although the two never commit together.

A checkpoint ends by putting a random mark at the head of the site's queue, and stores it with the site. If the next one
finds anything else there, one side has lost a change, and the queue is built again from the database.

Commands and other sites' checkpoints always push to the SQL queue, from which the site's own checkpoint collects.
"""

import contextlib
import secrets
from collections.abc import Iterable, Iterator

from sqlalchemy import update
from sqlmodel import col

from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.matches import Unmatched
from duracrawl.frontier.queue import FrontierQueue, Queued
from duracrawl.model.environment import Config
from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import OPEN_SITE_STATES
from duracrawl.store.database import Database
from duracrawl.store.installation import installation_id
from duracrawl.store.opening import importing_for, scheme_of
from duracrawl.store.rows import CHUNK
from duracrawl.store.tables import Site

QUEUE_ENTRY_POINTS = "duracrawl.queues"

_MARKS = 1 << 52  # Beyond any rank or URL's id, and still exact as a double.
_OUTDATED = 1


class _Undoable:
    """Remembers what was popped."""

    def __init__(self, queue: FrontierQueue) -> None:
        self._queue, self.popped = queue, list[Queued]()

    def push(self, site_id: int, entries: Iterable[Queued]) -> None:
        self._queue.push(site_id, entries)

    def pop(self, site_id: int, count: int) -> list[Queued]:
        self.popped += (entries := self._queue.pop(site_id, count))
        return entries

    def clear(self, site_id: int) -> None:
        self._queue.clear(site_id)


@contextlib.contextmanager
def attached(ledger: Ledger, site: Site, outside: FrontierQueue | None) -> Iterator[None]:
    """For a checkpoint. If that has to run again for a match, the queue gets its mark back and needs no rebuilding."""
    undoable = _Undoable(outside) if outside else None
    try:
        _attach(ledger, site, undoable)
        yield
        ledger.matches.check()
    except Unmatched:
        if undoable:
            undoable.push(site.id, undoable.popped)
        raise
    _seal(site, outside)


def _attach(ledger: Ledger, site: Site, outside: FrontierQueue | None) -> None:
    """Without `outside`, this takes a site back from the outside queue that it had before."""
    is_intact = not site.queue_mark or bool(outside and outside.pop(site.id, 1) == [Queued(-_MARKS, site.queue_mark)])
    if outside:
        ledger.outside_queues[site.id] = outside
        if not (is_intact and site.queue_mark):
            outside.clear(site.id)
    if not is_intact:
        ledger.sql_queue.clear(site.id)
        ledger.refill_queue(site)
    while outside and (collected := ledger.sql_queue.pop(site.id, CHUNK)):
        outside.push(site.id, collected)


def peek(site: Site, outside: FrontierQueue | None, count: int) -> list[Queued]:
    """Outside a transaction. The mark comes out too, so whoever looks in between, or after a crash, sees the loss."""
    if not (outside and site.queue_mark):
        return []
    outside.push(site.id, entries := outside.pop(site.id, count + 1))
    return [entry for entry in entries if entry.rank != -_MARKS]


def _seal(site: Site, outside: FrontierQueue | None) -> None:
    site.queue_mark = 0
    if outside and site.state in OPEN_SITE_STATES:
        site.queue_mark = _MARKS + secrets.randbelow(_MARKS)
        outside.push(site.id, [Queued(-_MARKS, site.queue_mark)])
    elif outside:
        outside.clear(site.id)


def discard_queues(ledger: Ledger) -> None:
    """The caller queues every pending URL again."""
    ledger.sql_queue.clear_crawl(ledger.crawl.id)
    marked = update(Site).where(col(Site.crawl_id) == ledger.crawl.id, col(Site.queue_mark) != 0)
    ledger.session.exec(marked.values(queue_mark=_OUTDATED))


def open_queue(config: Config, database: Database) -> FrontierQueue | None:
    """None means the database's own."""
    if config.frontier_url is None:
        return None
    from importlib.metadata import entry_points

    known, scheme = entry_points(group=QUEUE_ENTRY_POINTS), scheme_of(config.frontier_url)
    if scheme not in known.names:
        schemes = " or ".join(f"{name}://" for name in sorted(known.names))
        raise InvalidInput(f"DURACRAWL_FRONTIER_URL has to start with {schemes}; unset it to queue in the database.")
    with importing_for("DURACRAWL_FRONTIER_URL"):
        make_queue = known[scheme].load()
    queue: FrontierQueue = make_queue(config.frontier_url, f"duracrawl:{installation_id(database)}")
    return queue
