"""The schema, and the contracts that every queue and segment store has to keep."""

import io
import sqlite3
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from duracrawl.errors import SegmentMissing, StorageError
from duracrawl.frontier.queue import Queued, SqlQueue, rank_of
from duracrawl.store.database import MIGRATIONS, SCHEMA_REVISION, Database
from duracrawl.store.segments import FolderSegments
from duracrawl.store.tables import Table

HOME, ABOUT, DEEP, URGENT = (
    Queued(rank_of(0, 0), 9),
    Queued(rank_of(0, 1), 2),
    Queued(rank_of(0, 7), 1),
    Queued(rank_of(5, 9), 4),
)


@pytest.fixture(params=["sqlite"])
def queue(tmp_path):
    with Database(tmp_path / "crawls.db").write() as session:
        yield SqlQueue(session)


@pytest.fixture(params=["folder"])
def segments(tmp_path):
    return FolderSegments(tmp_path / "segments")


def test_a_queue_pops_by_priority_and_then_depth(queue):
    queue.push(1, [DEEP, HOME, URGENT, ABOUT])
    assert [queue.pop(1, 3), queue.pop(1, 3), queue.pop(1, 3)] == [[URGENT, HOME, ABOUT], [DEEP], []]


def test_an_entry_pushed_twice_comes_out_once(queue):
    queue.push(1, [HOME, ABOUT])
    queue.push(1, [HOME])
    assert queue.pop(1, 10) == [HOME, ABOUT]


def test_each_site_has_a_queue_of_its_own(queue):
    for site_id in (1, 2, 3):
        queue.push(site_id, [HOME])
    queue.clear(1)
    assert [queue.pop(site_id, 5) for site_id in (1, 2, 3)] == [[], [HOME], [HOME]]


def test_a_segment_is_read_whole_or_in_part(segments):
    segments.write("c/1/a", io.BytesIO(b"harbour"))
    assert (segments.read("c/1/a"), segments.read("c/1/a", 3, 2)) == (b"harbour", b"bo")


def test_segments_are_listed_and_deleted_by_folder(segments):
    for key in ("c/1/a", "c/2/b", "cc/1/a"):
        segments.write(key, io.BytesIO(b"x"))
    segments.delete(["c/2/b", "c/2/never"])
    assert list(segments.keys("c")) == ["c/1/a"]
    segments.delete_folder("c")
    segments.delete_folder("c")
    with pytest.raises(SegmentMissing):
        segments.read("c/1/a")
    assert segments.read("cc/1/a") == b"x"


def test_the_migrations_make_the_schema_that_the_tables_describe(tmp_path):
    with Database(tmp_path / "crawls.db").read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Table.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == SCHEMA_REVISION


def test_processes_that_open_a_new_database_at_once_all_succeed(tmp_path):
    code = "import asyncio, sys, duracrawl; print(asyncio.run(duracrawl.Client(sys.argv[1]).crawls()))"
    processes = [subprocess.Popen([sys.executable, "-c", code, tmp_path], stdout=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate()[0] for process in processes] == [b"[]\n"] * 4


def test_a_database_from_a_newer_version_is_refused(tmp_path):
    with Database(tmp_path / "crawls.db").read():
        pass
    with sqlite3.connect(tmp_path / "crawls.db") as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StorageError, match="newer duracrawl"), Database(tmp_path / "crawls.db").read():
        pass


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "crawls.db").write_text("notes " * 100)
    with (
        pytest.raises(StorageError, match=r"crawls\.db: file is not a database"),
        Database(tmp_path / "crawls.db").read(),
    ):
        pass
