"""The database's two kinds of transaction, and keeping its schema current."""

import asyncio
import contextlib
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar

from sqlalchemy import Connection, Engine, exc, inspect, text
from sqlmodel import Session

from duracrawl.model.errors import StorageError
from duracrawl.model.wording import printable
from duracrawl.store.search_index import SearchIndex

# Named here so that opening a current database need not import Alembic. A test keeps it true.
SCHEMA_REVISION = "0012"
MIGRATIONS = Path(__file__).with_name("migrations")
RESTART_SECONDS = 120  # How long whoever follows a crawl waits for a database that has gone away.
_NO_PRIVILEGE = "42501"

Result = TypeVar("Result")


class Backend(Protocol):
    """What differs between SQLite and PostgreSQL."""

    name: str  # For messages, so without a password.
    reader: Engine
    revision_query: str  # The first statement of a write. Its first column is the schema's revision.

    def writer(self) -> contextlib.AbstractContextManager[Engine]: ...

    def keeping_alive(self, connection: Connection) -> contextlib.AbstractContextManager[None]:
        """Around a write's work, which may go long without a statement."""

    def migrating(self) -> contextlib.AbstractContextManager[Connection]:
        """A transaction beside which no other process migrates or writes."""

    def copy_into(self, folder: Path) -> Path:
        """All of it as it is at one moment, as one file. It keeps no writer waiting."""

    def empty_log(self) -> None:
        """Rid its files of the values that have been overwritten, as far as a client can. Raises if kept from it."""

    def search_index(self, crawl_id: str) -> SearchIndex: ...


class Database:
    def __init__(self, backend: Backend) -> None:
        self.name, self._backend = backend.name, backend
        self._is_current = False
        self.close = weakref.finalize(self, backend.reader.dispose)

    @contextlib.contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view. It never waits for a writer."""
        with self._translating_errors():
            self._ensure_schema()
            with Session(self._backend.reader) as session:
                yield session

    async def reading(self, query: Callable[..., Result], *arguments: Any) -> Result:
        """`query(session, *arguments)`, off the event loop."""

        def run() -> Result:
            with self.read() as session:
                return query(session, *arguments)

        return await asyncio.to_thread(run)

    @contextlib.contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, on disk when the block ends. Take the locks in `store.row_locks` before reading."""
        with self._translating_errors():
            self._ensure_schema()
            with self._backend.writer() as engine, Session(engine, expire_on_commit=False) as session:
                # Each time, because a newer duracrawl may have migrated it since this one started.
                self._refuse_unknown(session.connection().exec_driver_sql(self._backend.revision_query).scalar())
                with self._backend.keeping_alive(session.connection()):
                    yield session
                session.commit()

    def copy_into(self, folder: Path) -> Path:
        with self._translating_errors():
            self._ensure_schema()
            return self._backend.copy_into(folder)

    def empty_log(self) -> None:
        with self._translating_errors():
            self._backend.empty_log()

    @contextlib.contextmanager
    def search_index(self, crawl_id: str) -> Iterator[SearchIndex]:
        with self._translating_errors():
            yield self._backend.search_index(crawl_id)

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except exc.DBAPIError as error:
            is_refusal = getattr(error.orig, "sqlstate", None) == _NO_PRIVILEGE
            if (
                isinstance(error, exc.IntegrityError | exc.ProgrammingError | exc.DataError)
                and self._is_current
                and not is_refusal
            ):
                raise  # Our own bugs, which need their tracebacks.
            cause = printable(str(error.orig).partition("\n")[0], 300).rstrip(". ")
            raise StorageError(f"Cannot use the database {self.name}: {cause}.") from error
        except exc.TimeoutError as error:
            raise StorageError(f"Cannot use the database {self.name}: database is locked.") from error

    def _ensure_schema(self) -> None:
        if self._is_current:
            return
        with self._backend.reader.connect() as connection:
            is_outdated = self._is_outdated(connection)
        if is_outdated:
            with self._backend.migrating() as connection:
                if self._is_outdated(connection):
                    migrate(connection)
        self._is_current = True

    def _is_outdated(self, connection: Connection) -> bool:
        if not inspect(connection).has_table("alembic_version"):
            return True
        revision = connection.execute(text("SELECT version_num FROM alembic_version")).scalar()
        self._refuse_unknown(revision)
        return revision != SCHEMA_REVISION

    def _refuse_unknown(self, revision: str | None) -> None:
        if revision and not (revision.isdigit() and len(revision) == len(SCHEMA_REVISION)):
            raise StorageError(f"The database {self.name} is another program's; give duracrawl one of its own.")
        if revision and revision > SCHEMA_REVISION:
            raise StorageError(f"The database {self.name} is from a newer duracrawl; upgrade to open it.")


def migrate(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
