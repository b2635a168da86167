"""What the real code runs on: a database, segments and a queue in memory, and a clock that moves when it is told to."""

import contextlib
import functools
import itertools
import random
import secrets
import sqlite3
import threading
import time
from collections import defaultdict, namedtuple
from unittest import mock

from sqlalchemy import StaticPool, create_engine, event

from duracrawl.model.errors import SegmentMissing
from duracrawl.store.database import Database
from duracrawl.store.sqlite import Sqlite

START = 1_800_000_000.0

# Apart from `random`, so that a seed keeps its moves when the real code draws one number more.
dice = random.Random()


class Killed(BaseException):
    """No handler for errors sees it, as none would see SIGKILL."""


class MemorySqlite:
    name, revision_query = "memory", Sqlite.revision_query
    keeping_alive = Sqlite.keeping_alive

    def __init__(self):
        self.connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self.reader = create_engine("sqlite://", creator=lambda: self.connection, poolclass=StaticPool)
        event.listen(self.reader, "begin", lambda _: self.connection.execute("BEGIN"))

    def writer(self):
        return contextlib.nullcontext(self.reader)

    def migrating(self):
        return self.reader.begin()


class MemoryDatabase(Database):
    def __init__(self):
        super().__init__(backend := MemorySqlite())
        self.connection, self.dies_before_commit = backend.connection, False
        with self.read():
            self.empty = self.connection.serialize()

    @contextlib.contextmanager
    def write(self):
        with super().write() as session:
            yield session
            if self.dies_before_commit:
                raise Killed

    def tables(self):
        """Every row, read past the ORM, which is what is being tested and also many times slower."""
        names = self.connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {name: self._rows(name) for (name,) in names}

    def _rows(self, table):
        cursor = self.connection.execute(f"SELECT * FROM {table}")
        return list(map(_row_type(table, cursor.description)._make, cursor))


@functools.cache
def _row_type(table, description):
    return namedtuple(table, [column[0] for column in description])


@functools.cache
def database():
    """One for the process, so that it is migrated once and SQLAlchemy compiles each statement once."""
    return MemoryDatabase()


class MemorySegments:
    name = "memory"

    def __init__(self):
        self.files, self.dies_on_write = {}, False

    def write(self, key, source):
        if self.dies_on_write:
            raise Killed
        self.files[key] = source.read()

    def read(self, key, offset=0, length=-1):
        if key not in self.files:
            raise SegmentMissing(f"The segment {key} is missing.")
        return self.files[key][offset : None if length < 0 else offset + length]

    def keys(self, folder):
        return iter([key for key in self.files if key.startswith(f"{folder}/")])

    def delete(self, keys):
        for key in keys:
            self.files.pop(key, None)

    def tidy(self, folder):
        pass


class LeakyQueue:
    """An outside queue that loses a share of what it is given."""

    def __init__(self, leak):
        self.sites, self._leak = defaultdict(set), leak

    def push(self, site_id, entries):
        self.sites[site_id].update(entry for entry in sorted(entries) if random.random() >= self._leak)

    def pop(self, site_id, count):
        popped = sorted(self.sites[site_id])[:count]
        self.sites[site_id].difference_update(popped)
        return popped

    def clear(self, site_id):
        self.sites.pop(site_id, None)


class Clock:
    now = START


def seed(number):
    dice.seed(number)
    random.seed(f"duracrawl {number}")


@contextlib.contextmanager
def simulated():
    """Time and chance, for this thread only: earlier tests may have left servers running in others."""
    thread, ticks, state = threading.get_ident(), itertools.count(), random.getstate()
    fakes = {
        (time, "time"): lambda: Clock.now,
        (time, "monotonic"): lambda: next(ticks) / 8,  # It bounds loops, so it has to move inside them.
        (secrets, "token_hex"): lambda size=32: random.randbytes(size).hex(),
        (secrets, "randbelow"): random.randrange,
    }

    def either(fake, real):
        return lambda *arguments: (fake if threading.get_ident() == thread else real)(*arguments)

    database()
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, state)
        for (module, name), fake in fakes.items():
            stack.enter_context(mock.patch.object(module, name, either(fake, getattr(module, name))))
        yield
