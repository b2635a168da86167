"""Pairing a database with its segment store.

A worker with the wrong store would never find its batches. Worse, two databases on one store would each take the
other's archives for orphans, and delete them. So the store holds an empty file named after the database's id.
"""

import io

from sqlmodel import select

from duracrawl.model.errors import StorageError
from duracrawl.store.database import Database
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Installation

_MARKS = "_installation"  # No crawl's id starts like this.


def installation_id(database: Database) -> str:
    with database.read() as session:
        return session.exec(select(Installation.id)).one()


def is_in_use(segments: SegmentStore) -> bool:
    return any(segments.keys(_MARKS))


def leave_mark(database: Database, segments: SegmentStore) -> None:
    if (mark := f"{_MARKS}/{installation_id(database)}") not in set(segments.keys(_MARKS)):
        segments.write(mark, io.BytesIO())


def runner_of(database: Database) -> str:
    with database.read() as session:
        return session.exec(select(Installation.run_by)).one()


def set_runner(database: Database, runner: str) -> None:
    """So that no embedded stack starts beside it. Two workflows for one site would take its batches from each other."""
    with database.write() as session:
        session.exec(select(Installation).with_for_update()).one().run_by = runner


def pair(database: Database, segments: SegmentStore) -> None:
    """The first call pairs the two. Later ones refuse any other combination."""
    with database.write() as session:
        installation = session.exec(select(Installation).with_for_update()).one()
        if not _is_paired(installation, database, segments):
            segments.write(f"{_MARKS}/{installation.id}", io.BytesIO())
        installation.has_segment_store = True


def check_pairing(database: Database, segments: SegmentStore) -> None:
    with database.read() as session:
        _is_paired(session.exec(select(Installation)).one(), database, segments)


def _is_paired(installation: Installation, database: Database, segments: SegmentStore) -> bool:
    """Raises if either of them belongs to another."""
    mark, marks = f"{_MARKS}/{installation.id}", {key for key in segments.keys(_MARKS) if not key.endswith(".part")}
    if marks and mark not in marks:
        raise StorageError(
            f"The segment store {segments.name} belongs to another database than {database.name}; check "
            "DURACRAWL_DATABASE_URL, or name a new folder in DURACRAWL_SEGMENTS_URL."
        )
    if installation.has_segment_store and not marks:
        raise StorageError(
            f"The database {database.name} has its segments elsewhere than in {segments.name}; check "
            f"DURACRAWL_SEGMENTS_URL. If you are moving the store, copy all of its files, {mark} included."
        )
    return bool(marks)
