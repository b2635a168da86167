"""The schema, and the contracts that every queue and segment store has to keep."""

import asyncio
import io
import os
import tempfile
import tracemalloc
import uuid

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_engine, text

from duracrawl.frontier.queue import Queued, SqlQueue, rank_of
from duracrawl.frontier.redis_queue import RedisQueue
from duracrawl.model.environment import Config
from duracrawl.model.errors import SegmentMissing, StorageError
from duracrawl.store.database import MIGRATIONS, SCHEMA_REVISION, migrate
from duracrawl.store.file_locks import is_locked
from duracrawl.store.opening import open_database
from duracrawl.store.s3_segments import S3Segments
from duracrawl.store.segments import FolderSegments
from duracrawl.store.tables import Table
from tests.support import servers
from tests.support.frontier import Frontier
from tests.support.home import Home
from tests.support.site import tree
from tests.support.waiting import eventually

HOME, ABOUT, DEEP, URGENT = (
    Queued(rank_of(0, 0), 9),
    Queued(rank_of(0, 1), 2),
    Queued(rank_of(0, 7), 1),
    Queued(rank_of(5, 9), 4),
)


@pytest.fixture(params=["sqlite", servers.case("postgresql"), servers.case("redis")])
def queue(tmp_path, request, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", request.param)
    if request.param == "redis":
        yield RedisQueue(servers.shared(servers.Redis).url, uuid.uuid4().hex)
    else:
        with open_database(Home(tmp_path).config).write() as session:
            yield SqlQueue(session)


@pytest.fixture(params=["folder", servers.case("s3")])
def segments(tmp_path, request, monkeypatch):
    if request.param == "folder":
        return FolderSegments(tmp_path / "segments")
    s3 = servers.shared(servers.S3)
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    return S3Segments(s3.new_url())


def test_a_queue_pops_by_priority_and_then_depth(queue):
    queue.push(1, [DEEP, HOME, URGENT, ABOUT])
    assert [queue.pop(1, 3), queue.pop(1, 3), queue.pop(1, 3)] == [[URGENT, HOME, ABOUT], [DEEP], []]


def test_entries_of_one_rank_come_out_in_the_order_of_discovery_over_the_whole_range(queue):
    entries = [Queued(rank, url_id) for rank in (1 - 2**53, 2**53 - 1) for url_id in (9, 10, 256, 2**53 - 9)]
    entries = [Queued(rank, url_id + (rank > 0)) for rank, url_id in entries if (rank, url_id) != (2**53 - 1, 9)]
    queue.push(1, reversed(entries))
    assert queue.pop(1, 10) == entries


def test_an_entry_pushed_twice_comes_out_once(queue):
    queue.push(1, [HOME, ABOUT, ABOUT])
    queue.push(1, [HOME])
    queue.push(1, [])
    assert queue.pop(1, 10) == [HOME, ABOUT]


def test_a_url_pushed_with_two_ranks_comes_out_at_the_lower(queue):
    queue.push(1, [ABOUT, HOME])
    queue.push(1, [HOME._replace(rank=DEEP.rank)])
    assert queue.pop(1, 2) == [HOME, ABOUT]


def test_each_site_has_a_queue_of_its_own(queue):
    for site_id in (1, 2, 3):
        queue.push(site_id, [HOME])
    queue.clear(1)
    assert [queue.pop(site_id, 5) for site_id in (1, 2, 3)] == [[], [HOME], [HOME]]


def test_a_segment_is_read_whole_or_in_part_and_may_be_written_again(segments):
    for _ in range(2):
        segments.write("c/1/a", io.BytesIO(b"harbour"))
    parts = [segments.read("c/1/a", *span) for span in ((), (3, 2), (4,), (0, 1), (2, 0))]
    assert parts == [b"harbour", b"bo", b"our", b"h", b""]


def test_a_large_segment_is_not_held_in_memory(segments):
    piece = os.urandom(2**20)
    with tempfile.SpooledTemporaryFile(len(piece)) as source:
        source.writelines([piece] * 32)
        source.seek(0)
        tracemalloc.start()
        try:
            segments.write("c/1/a", source)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 16 * len(piece) and segments.read("c/1/a") == piece * 32


def test_segments_are_listed_and_deleted_by_folder(segments):
    for key in ("c/1/a", "c/2/b", "cc/1/a"):
        segments.write(key, io.BytesIO(b"x"))
    segments.delete(["c/2/b", *(f"c/2/never-{number}" for number in range(1100))])
    segments.delete([])
    assert list(segments.keys("c")) == ["c/1/a"]
    segments.delete(["c/1/a"])
    for folder in ("c", "c", "cc"):
        segments.tidy(folder)
    with pytest.raises(SegmentMissing):
        segments.read("c/1/a")
    assert segments.read("cc/1/a") == b"x"


def test_the_migrations_make_the_schema_that_the_tables_describe(tmp_path, each_database):
    with open_database(Home(tmp_path).config).read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Table.metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == SCHEMA_REVISION


async def test_a_crawl_under_way_in_the_first_schema_goes_on(tmp_path, site, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    site.serve(tree(40))
    frontier = Frontier(tmp_path, site)
    batches = await frontier.past_the_seed()
    frontier.database.close()
    (tmp_path / "crawls.db").rename(tmp_path / "new.db")
    with (engine := create_engine(f"sqlite:///{tmp_path}/crawls.db")).begin() as old:
        old.execute(text(f"ATTACH '{tmp_path}/new.db' AS new"))
        migrate(old, "0001")
        for table in Table.metadata.tables:
            if columns := ", ".join(row.name for row in old.execute(text(f"PRAGMA main.table_info({table})"))):
                old.execute(text(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}"))
    engine.dispose()

    frontier.database = open_database(frontier.home.config)
    assert [record.state for record in (await frontier.finish(batches)).values()] == ["completed"] * 40
    assert set(site.page_hits.values()) == {1}


def test_processes_that_open_a_new_database_at_once_all_succeed(tmp_path, each_database):
    processes = [Home(tmp_path).spawn("list", "--json") for _ in range(4)]
    assert [process.communicate() for process in processes] == [("[]\n", "")] * 4


@pytest.mark.parametrize(("revision", "words"), [("9999", "newer duracrawl"), ("1a2b3c4d5e6f", "another program's")])
def test_an_unknown_schema_is_refused_even_by_a_process_that_is_running(tmp_path, each_database, revision, words):
    home = Home(tmp_path)
    with (running := open_database(home.config)).read():
        pass
    home.query("UPDATE alembic_version SET version_num = ?", revision)
    for transaction in (running.write, open_database(home.config).read):
        with pytest.raises(StorageError, match=words), transaction():
            pass


def test_a_file_that_is_no_database_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    (tmp_path / "crawls.db").write_text("notes " * 100)
    with (
        pytest.raises(StorageError, match=r"crawls\.db: file is not a database"),
        open_database(Home(tmp_path).config).read(),
    ):
        pass


async def test_a_process_that_waits_to_write_goes_before_a_busy_ones_next_transaction(tmp_path, monkeypatch):
    monkeypatch.setattr("duracrawl.store.sqlite._LINE_SECONDS", 1000)
    busy, waiting, order = open_database(Config(home=tmp_path)), open_database(Config(home=tmp_path), 1000), []

    def write(database, name):
        with database.write():
            order.append(name)

    write(waiting, "first")
    with busy.write():
        other = asyncio.create_task(asyncio.to_thread(write, waiting, "waiting"))
        await eventually(lambda: is_locked(tmp_path / "crawls.line"))
    write(busy, "busy")
    await other
    assert order == ["first", "waiting", "busy"]
