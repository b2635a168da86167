"""PostgreSQL, where the writers of different crawls run side by side."""

import contextlib
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, Engine, create_engine, event, inspect, text

from duracrawl.model import pulse
from duracrawl.model.errors import InvalidInput, StorageError
from duracrawl.model.wording import printable
from duracrawl.store.row_locks import lock_key
from duracrawl.store.search_postgresql import TABLE_PREFIX, PostgresqlIndex

CONNECTIONS = 6
# A worker that freezes or is cut off inside a transaction loses it, and its locks, after this long.
ABANDONED_AFTER_SECONDS = 20

# Without these, a server that vanishes leaves its clients waiting for a quarter of an hour.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 25_000,
    "fallback_application_name": "duracrawl",
    "client_encoding": "utf8",
}


class Postgresql:
    def __init__(self, url: str, busy_seconds: float) -> None:
        try:
            # libpq reads the URL, so that several hosts and all of its options work as they do in psql.
            options = conninfo_to_dict("postgresql://" + url.partition("://")[2])
        except (psycopg.Error, ValueError):
            options = {"host": "@"}  # Its message would quote the password.
        if "@" in f"{options.get('host')}{options.get('port')}{options.get('dbname')}":
            raise InvalidInput(
                "DURACRAWL_DATABASE_URL is not a valid URL; write postgresql://user:password@host:port/database, "
                "with any @, / or % in the password percent-encoded."
            )
        place = ":".join(str(options[name]) for name in ("host", "port") if name in options) or "this machine"
        self.name = f"{options.get('dbname') or os.environ.get('PGDATABASE') or options.get('user', '')} on {place}"
        self._options = options
        self._engine = create_engine(
            "postgresql+psycopg://",
            # Nothing is prepared, and settings last for one transaction, as poolers such as PgBouncer require.
            connect_args={**_DEFAULTS, **options, "prepare_threshold": None},
            isolation_level="READ COMMITTED",
            pool_size=CONNECTIONS,
            max_overflow=0,
            pool_timeout=2 * busy_seconds,
            pool_pre_ping=True,
        )
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "after_cursor_execute", lambda *_: pulse.beat())
        self.reader: Engine = self._engine.execution_options(isolation_level="REPEATABLE READ")
        self.revision_query = (
            f"SELECT version_num, set_config('lock_timeout', '{busy_seconds:g}s', true), "
            f"set_config('idle_in_transaction_session_timeout', '{ABANDONED_AFTER_SECONDS}s', true) "
            "FROM alembic_version"
        )

    def writer(self) -> contextlib.AbstractContextManager[Engine]:
        return contextlib.nullcontext(self._engine)

    @contextlib.contextmanager
    def keeping_alive(self, connection: Connection) -> Iterator[None]:
        """Tells the server that this process is busy and not frozen, for as long as sound work can take."""
        driver: Any = connection.connection.driver_connection  # It takes statements from any thread.
        done, interval = threading.Event(), ABANDONED_AFTER_SECONDS / 4

        def ping() -> None:
            with contextlib.suppress(psycopg.Error):  # The transaction's next statement meets the same error.
                for _ in range(int(pulse.PATIENCE_SECONDS / interval)):
                    if done.wait(interval):
                        return
                    driver.execute("SELECT 1")

        (pinging := threading.Thread(target=ping, name="keep-alive", daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            pinging.join()

    @contextlib.contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            if (encoding := connection.execute(text("SHOW server_encoding")).scalar()) != "UTF8":
                raise StorageError(f"The database {self.name} stores {encoding}; create it with ENCODING 'UTF8'.")
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": lock_key("schema")})
            if inspect(connection).has_table("alembic_version"):
                connection.execute(text("LOCK TABLE alembic_version"))  # Every writer reads it first.
            yield connection

    def copy_into(self, folder: Path) -> Path:
        if (program := shutil.which("pg_dump")) is None:
            raise StorageError("A backup of PostgreSQL needs pg_dump on PATH, of the server's version or a later one.")
        options: dict[str, Any] = dict(self._options)
        password = {"PGPASSWORD": options.pop("password")} if "password" in options else {}  # Arguments are public.
        (target := folder / "crawls.dump").touch(0o600)
        command = [
            program,
            "--format=custom",
            "--no-password",
            f"--exclude-table={TABLE_PREFIX}*",
            f"--file={target}",
            f"--dbname={make_conninfo(**options)}",
        ]
        dump = subprocess.run(command, env={**os.environ, **password}, capture_output=True, text=True, errors="replace")
        if dump.returncode:
            raise StorageError(f"Cannot copy the database {self.name}: {printable(dump.stderr.strip(), 300)}")
        return target

    def search_index(self, crawl_id: str) -> PostgresqlIndex:
        return PostgresqlIndex(self._engine, crawl_id)

    def empty_log(self) -> None:
        """Old rows and the log are the server's to remove."""


class _TextWithoutNul(StrDumperUnknown):
    """PostgreSQL has no NUL in text. One from a site would fail its checkpoint for ever."""

    def dump(self, obj: str) -> Any:
        return super().dump(obj.replace("\0", "\ufffd"))


def _configure(connection: Any, _record: object) -> None:
    connection.adapters.register_dumper(str, _TextWithoutNul)
