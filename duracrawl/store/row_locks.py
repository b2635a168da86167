"""Locks that last until the transaction ends. SQLite needs none, since its writers run one at a time.

There is no deadlock, because a writer waits only for one crawl, and then once for a sorted set of other locks. Any
further lock it only tries.
"""

import hashlib
from collections.abc import Iterable

from sqlalchemy import bindparam, text
from sqlmodel import Session, select

from duracrawl.store.queries import Query
from duracrawl.store.tables import Crawl

_LOCKED_CRAWL = Query(
    select(Crawl).where(Crawl.id == bindparam("id")).with_for_update().execution_options(populate_existing=True)
)


def lock_crawl(session: Session, crawl_id: str) -> Crawl | None:
    """Covers the crawl's sites, URLs, pages and counters."""
    crawl: Crawl | None = _LOCKED_CRAWL(session, id=crawl_id).first()
    return crawl


def lock(session: Session, names: Iterable[str]) -> None:
    if keys := sorted(set(map(lock_key, names))) if _needs_locks(session) else None:
        statement = text("SELECT pg_advisory_xact_lock(key) FROM unnest(CAST(:keys AS bigint[])) AS key")
        session.connection().execute(statement, {"keys": keys})
        _held(session).update(keys)


def try_lock(session: Session, name: str) -> bool:
    key = lock_key(name)
    if _needs_locks(session) and key not in _held(session):
        if not session.connection().execute(text("SELECT pg_try_advisory_xact_lock(:key)"), {"key": key}).scalar():
            return False
        _held(session).add(key)
    return True


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"duracrawl {name}".encode(), digest_size=8).digest(), signed=True)


def _held(session: Session) -> set[int]:
    held: set[int] = session.info.setdefault("locks", set())
    return held


def _needs_locks(session: Session) -> bool:
    return session.get_bind().dialect.name == "postgresql"
