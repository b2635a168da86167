"""Keeping a database to one key, and bringing under it what was stored before there was one.

Its crawls and schedules say which key that is, so it is free again once they are deleted. A webhook message has no say,
since it outlives its crawl and no command deletes it. It waits for its own key.
"""

from typing import Any
from weakref import WeakSet

from sqlalchemy import Text, cast, func, true
from sqlalchemy.orm.attributes import flag_modified
from sqlmodel import Session, col, select

from duracrawl.model.states import ACTIVE_CRAWL_STATES
from duracrawl.store.database import Database
from duracrawl.store.encryption import KEY_ID_LENGTH, MARK, own_key_id, require_key
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.rows import site_ids_of
from duracrawl.store.sealed_segments import SealedSegments
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Batch, Crawl, Delivery, Schedule, Site

_START = f'"{MARK}'  # Of a sealed column, as JSON text.
_GONE_THROUGH: WeakSet[Database] = WeakSet()


def check_key(database: Database, key_id: str, *, only_for_active_work: bool = False) -> None:
    """Raises `SecretKeyError` if a crawl or a schedule is under another key. An empty `key_id` means no key."""
    tables: dict[Any, Any] = {Crawl: true(), Schedule: true()}
    if only_for_active_work:
        tables = {Crawl: col(Crawl.state).in_(ACTIVE_CRAWL_STATES), Schedule: ~col(Schedule.is_paused)}
    with database.read() as session:
        for table, condition in tables.items():
            its_key = func.substr(cast(table.secrets, Text), len(_START) + 1, KEY_ID_LENGTH)
            if other := session.exec(select(its_key).where(condition, _is_sealed(table.secrets)).limit(1)).first():
                require_key(other, key_id)


def is_locked(column: Any) -> Any:
    """The condition that this process lacks the key for it."""
    return _is_sealed(column) & ~cast(column, Text).startswith(f"{_START}{own_key_id()}:")


def seal_the_rest(database: Database, segments: SegmentStore) -> None:
    """Does nothing without a key. Safe to repeat, and beside running crawls.

    Any write seals a row, so rows do not tell whether their files and the log are done. Those are gone through until
    one call of this process has got to its end, and after that only along with a row that is in the clear.
    """
    if not own_key_id():
        return
    check_key(database, own_key_id())
    is_first = database not in _GONE_THROUGH
    _GONE_THROUGH.discard(database)
    with database.read() as session:
        has_files = ~col(Crawl.closed) | col(Crawl.is_reparsing)
        has_clear_cookies = col(Crawl.id).in_(select(Site.crawl_id).where(_has_clear_session()))
        is_due = _is_clear(Crawl.secrets) | _is_clear(Crawl.webhook) | has_clear_cookies
        crawls = session.exec(select(Crawl.id, has_files).where(is_due | has_files if is_first else is_due)).all()
        others = [table for table in (Schedule, Delivery) if session.exec(_clear_rows(table)).first()]
    for crawl_id, may_have_files in crawls:
        if may_have_files:
            assert isinstance(segments, SealedSegments)
            segments.seal_folder(crawl_id)
        with database.write() as session:
            _seal_crawl(session, crawl_id)
    for table in others:
        with database.write() as session:
            for row in session.exec(_clear_rows(table).with_for_update()):
                _write_again(row, "secrets", "webhook")
    if is_first or crawls or others:
        database.empty_log()
    _GONE_THROUGH.add(database)


def _seal_crawl(session: Session, crawl_id: str) -> None:
    if crawl := lock_crawl(session, crawl_id):
        _write_again(crawl, "secrets", "webhook")
        for site in session.exec(select(Site).where(Site.crawl_id == crawl_id, _has_clear_session())):
            _write_again(site, "cookies", "login")
        for batch in session.exec(select(Batch).where(col(Batch.site_id).in_(site_ids_of(crawl_id)))):
            _write_again(batch, "manifest_content")


def _has_clear_session() -> Any:
    return _is_clear(Site.cookies) | _is_clear(Site.login)


def _write_again(row: Any, *columns: str) -> None:
    for column in columns:
        setattr(row, column, getattr(row, column))
        flag_modified(row, column)


def _clear_rows(table: Any) -> Any:
    return select(table).where(_is_clear(table.secrets))


def _is_sealed(column: Any) -> Any:
    return cast(column, Text).startswith(_START)


def _is_clear(column: Any) -> Any:
    return ~_is_sealed(column) & cast(column, Text).not_in(("{}", "[]"))
