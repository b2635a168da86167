"""`crawl backup`: a copy of the database and of the segments that it refers to, made while crawls run.

The database is copied first, as it was at one moment. Segments never change, and are stored before any row refers to
them, so all that this copy needs is there afterwards, unless its crawl is deleted meanwhile.
"""

import contextlib
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

from sqlmodel import col, select

from duracrawl.model.environment import Config
from duracrawl.model.errors import InvalidInput, SegmentMissing, StorageError
from duracrawl.store.database import Database
from duracrawl.store.installation import leave_mark
from duracrawl.store.opening import open_database
from duracrawl.store.rows import segments_of
from duracrawl.store.segment_reading import local_copy
from duracrawl.store.segments import FolderSegments, SegmentStore, sync_path
from duracrawl.store.tables import Crawl

_TRIES = 3


@dataclass(frozen=True, kw_only=True)
class Backup:
    folder: str
    crawls: int
    segments: int
    missing: list[str]  # Segments that were lost already. `crawl check` says more.


def back_up(database: Database, segments: SegmentStore, folder: Path) -> Backup:
    """The folder gets its name only when the copy is whole."""
    folder = folder.expanduser().resolve()
    draft = folder.with_name(f".duracrawl-{secrets.token_hex(4)}.part")
    try:
        if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
            raise InvalidInput(f"{folder} exists already; a backup needs a new or empty folder.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        for _ in range(_TRIES):
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(mode=0o700)  # The database holds credentials.
            before = _crawls(database)
            copied, missing = _copy(database, segments, Config(home=draft))
            if before <= _crawls(database):
                draft.rename(folder)
                sync_path(folder.parent)
                return Backup(folder=str(folder), crawls=len(before), segments=copied, missing=missing)
    except OSError as error:
        raise StorageError(f"Cannot write to {folder} ({error.strerror}); choose another folder.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    raise StorageError(f"A crawl was deleted during each of {_TRIES} tries at a backup; try again at a quieter time.")


def _crawls(database: Database) -> set[tuple[str, float]]:
    with database.read() as session:
        return {(*row,) for row in session.exec(select(Crawl.id, Crawl.created_at).where(~col(Crawl.is_being_deleted)))}


def _copy(database: Database, segments: SegmentStore, home: Config) -> tuple[int, list[str]]:
    sync_path(copy := database.copy_into(home.home))
    target = FolderSegments(home.segments_path)
    if copy != home.database_path:  # A dump cannot be asked, so the segments of some later pages come along.
        return _copy_segments(database, segments, target)
    with contextlib.closing(open_database(home)) as copied:
        return _copy_segments(copied, segments, target)


def _copy_segments(database: Database, source: SegmentStore, target: SegmentStore) -> tuple[int, list[str]]:
    with database.read() as session:
        staying = select(Crawl.id).where(~col(Crawl.is_being_deleted))
        keys = session.scalars(segments_of(staying)).all()
    missing = []
    for key in keys:
        try:
            with local_copy(source, key) as copy:
                target.write(key, copy)
        except SegmentMissing:
            missing.append(key)
    leave_mark(database, target)
    return len(keys) - len(missing), missing
