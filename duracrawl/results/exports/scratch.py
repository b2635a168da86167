"""A table on disk, for an export that has to see every page before it writes one."""

import contextlib
import sqlite3
from collections.abc import Iterator

from duracrawl.model.errors import StorageError


@contextlib.contextmanager
def scratch_table(definition: str) -> Iterator[sqlite3.Connection]:
    try:
        # Without a name, SQLite makes a temporary file. Each step of an export may run in another thread.
        with contextlib.closing(sqlite3.connect("", check_same_thread=False)) as connection:
            connection.execute(f"CREATE TABLE {definition}")
            yield connection
    except sqlite3.OperationalError as error:
        raise StorageError(f"Cannot use a temporary file ({error}); set TMPDIR to a folder with room.") from error
