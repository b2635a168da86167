"""SQLite, where writers run one at a time, across processes too."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc

from duracrawl.model import pulse
from duracrawl.model.errors import StorageError
from duracrawl.store.file_locks import file_lock
from duracrawl.store.search_sqlite import SqliteIndex

_LINE_SECONDS = 0.5  # Whoever is first may be frozen.


class Sqlite:
    revision_query = "SELECT version_num FROM alembic_version"

    def __init__(self, path: Path, busy_seconds: float) -> None:
        self.name, self._path, self._busy_seconds = str(path), path, busy_seconds
        self._line = path.with_suffix(".line")
        url = URL.create("sqlite", database=str(path))
        self.reader = create_engine(url, connect_args={"timeout": busy_seconds}, max_overflow=-1)
        event.listen(self.reader, "connect", _configure)
        event.listen(self.reader, "after_cursor_execute", lambda *_: pulse.beat())
        event.listen(self.reader, "begin", self._begin)
        self._writer = self.reader.execution_options(writes=True)
        # SQLite's own waiting is by sleeping and has no order, so the threads of one process queue here first.
        self._one_writer = threading.Lock()

    @contextlib.contextmanager
    def writer(self) -> Iterator[Engine]:
        if not self._one_writer.acquire(timeout=2 * self._busy_seconds):
            raise exc.TimeoutError
        try:
            yield self._writer
        finally:
            self._one_writer.release()

    def _begin(self, connection: Connection) -> None:
        options = connection.get_execution_options()
        if options.get("writes"):
            with self._first_in_line():
                connection.exec_driver_sql("BEGIN IMMEDIATE")
        elif not options.get("outside_transaction"):
            connection.exec_driver_sql("BEGIN")

    @contextlib.contextmanager
    def _first_in_line(self) -> Iterator[None]:
        """A process that waits tries SQLite's lock only now and then, so a busy worker would keep a pause out."""
        with contextlib.ExitStack() as place:
            give_up_at = time.monotonic() + _LINE_SECONDS
            with contextlib.suppress(OSError):
                while not place.enter_context(file_lock(self._line, wait=False)) and time.monotonic() < give_up_at:
                    place.close()
                    time.sleep(0.005)
            yield

    def keeping_alive(self, connection: Connection) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def migrating(self) -> Iterator[Connection]:
        with file_lock(self._path.with_suffix(".lock")):
            self._path.chmod(0o600)  # It holds credentials. SQLite gives its other files the same mode.
            with self.reader.execution_options(outside_transaction=True).connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self._writer.begin() as connection:
                yield connection

    def copy_into(self, folder: Path) -> Path:
        (target := folder / self._path.name).touch(0o600)
        with self.reader.connect() as source, contextlib.closing(sqlite3.connect(target)) as copy:
            try:
                source.connection.backup(copy)
            except sqlite3.Error as error:
                raise StorageError(f"Cannot copy the database {self.name}: {error}.") from error
        return target

    def search_index(self, crawl_id: str) -> SqliteIndex:
        return SqliteIndex(self._path, crawl_id)

    def empty_log(self) -> None:
        with self.reader.execution_options(outside_transaction=True).connect() as connection:
            connection.detach()  # So that no one else gets this timeout.
            connection.exec_driver_sql("PRAGMA busy_timeout = 2000")  # Writers wait while it waits for a reader.
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise StorageError(f"Cannot empty the log of the database {self.name}: it is in use.")


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # The driver would begin transactions late, and none for schema changes.
    # FULL, because Temporal is told of a commit: one that a power cut undid would lose the batch for good.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # For macOS, whose plain fsync stops at the drive's cache.
    connection.execute("PRAGMA secure_delete = ON")  # Or a deleted secret stays in a free page. Builds differ in this.
    connection.execute("PRAGMA cache_size = -16000")
    connection.execute("PRAGMA journal_size_limit = 67108864")
