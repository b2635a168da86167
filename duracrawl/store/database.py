"""Opening the database, keeping its schema current, and its two kinds of transaction."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, event, inspect, text
from sqlalchemy.exc import DatabaseError, IntegrityError, ProgrammingError
from sqlmodel import Session, create_engine

from duracrawl.errors import StorageError
from duracrawl.locks import file_lock

# Named here so that opening a current database need not import Alembic. A test keeps it true.
SCHEMA_REVISION = "0001"
MIGRATIONS = Path(__file__).with_name("migrations")


class Database:
    def __init__(self, path: Path, *, busy_seconds: float = 30) -> None:
        self.path = path
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": busy_seconds}, max_overflow=-1)
        self._is_current = False
        # SQLite's own waiting is by sleeping and has no order, so the threads of one process queue here first.
        self._writer = threading.Lock()
        self._busy_seconds = busy_seconds
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)

    @contextlib.contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view. It never waits for a writer."""
        with self._translating_errors():
            self._ensure_schema()
            with Session(self._engine) as session:
                yield session

    @contextlib.contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, on disk when the block ends. Writers run one at a time, across processes too."""
        if not self._writer.acquire(timeout=2 * self._busy_seconds):
            raise StorageError(f"Cannot use the database {self.path}: database is locked.")
        try:
            with self._translating_errors():
                self._ensure_schema()
                with Session(self._engine.execution_options(writes=True), expire_on_commit=False) as session:
                    yield session
                    session.commit()
        finally:
            self._writer.release()

    def close(self) -> None:
        self._engine.dispose()

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (IntegrityError, ProgrammingError):
            raise  # Our own bugs, which need their tracebacks.
        except DatabaseError as error:
            raise StorageError(f"Cannot use the database {self.path}: {error.orig}.") from error

    def _ensure_schema(self) -> None:
        if self._is_current:
            return
        with self._engine.connect() as connection:
            revision = _revision(connection)
        if revision != SCHEMA_REVISION:
            if revision is not None and revision > SCHEMA_REVISION:
                raise StorageError(f"The database {self.path} is from a newer duracrawl; upgrade to open it.")
            with file_lock(self.path.with_suffix(".lock")):
                self._migrate()
        self._is_current = True

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        self.path.chmod(0o600)  # It holds credentials. SQLite gives its other files the same mode.
        with self._engine.execution_options(outside_transaction=True).connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self._engine.execution_options(writes=True).begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()


def _configure(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # The driver would begin transactions late, and none for schema changes.
    # FULL, because Temporal is told of a commit: one that a power cut undid would lose the batch for good.
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA cache_size = -16000")
    connection.execute("PRAGMA journal_size_limit = 67108864")


def _begin(connection: Connection) -> None:
    options = connection.get_execution_options()
    if not options.get("outside_transaction"):
        connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")
