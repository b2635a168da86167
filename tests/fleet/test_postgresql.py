"""What only a database with concurrent writers and a planner of its own can get wrong."""

import asyncio
import itertools
import os
import secrets
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from duracrawl import CrawlSettings
from duracrawl.checkpoint.step import checkpoint
from duracrawl.crawls import creation
from duracrawl.frontier.admission import Found, admit
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.messages import CheckpointInput
from duracrawl.store.opening import open_database
from duracrawl.store.row_locks import lock_crawl
from tests.support import servers
from tests.support.frontier import InlineParser, crawl_by_hand, work_on
from tests.support.home import Home
from tests.support.site import Reply, page, robots
from tests.support.waiting import eventually

pytestmark = pytest.mark.thorough


@pytest.fixture
def postgresql():
    return servers.shared(servers.Postgresql)


@pytest.fixture
def on_postgresql(tmp_path, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "postgresql")
    return Home(tmp_path)


async def test_concurrent_checkpoints_neither_deadlock_nor_count_twice(on_postgresql, many_sites):
    home, sites = on_postgresql, many_sites(4)
    for site in sites:
        site.take(0.02)
    for site in sites:  # Every site finds every other site's pages, and the same ones out of scope.
        everywhere = [f"{other.url()}{n}" for other in sites for n in range(12)]
        paths = ["/", *(f"/{n}" for n in range(12))]
        site.serve({path: page(*everywhere, "http://elsewhere.test/", title=path) for path in paths})
    with open_database(home.config).write() as session:
        for crawl_id in "abc":
            settings = CrawlSettings(extract="none", sitemaps=False, concurrency=1)
            creation.create(session, [site.url() for site in sites], settings, crawl_id=crawl_id)

    config, segments = home.config, home.segments  # They patch the environment, which no thread may do.

    def run_site(crawl_id, site):
        database, outputs = open_database(config), []
        with ThreadPoolExecutor(2) as twins:
            for sequence in itertools.count():
                news = {"releases": [release for release, _ in outputs], "finished": [out for _, out in outputs]}
                request = CheckpointInput(
                    crawl_id=crawl_id, site=f"127.0.0.1:{site.port}", epoch="e", sequence=sequence, now=0, **news
                )
                # Each is sent twice at once, as by an attempt that timed out and its retry.
                reply, twin = twins.map(lambda sent: checkpoint(database, segments, None, sent), [request] * 2)
                assert reply == twin
                if reply.done:
                    return
                outputs = [asyncio.run(work_on(batch, segments, InlineParser())) for batch in reply.batches]
                time.sleep(0 if outputs else reply.wake_in)

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(run_site, *zip(*itertools.product("abc", sites), strict=True)))

    for crawl_id in "abc":
        status = await home.finish(crawl_id)
        assert (status.state, status.counts["completed"], status.counts["skipped"]) == ("completed", 52, 1)
    for site in sites:
        assert set(site.page_hits.values()) == {3}
        assert max(request.concurrent for request in site.requests) == 1


FREEZING = """
import os, signal
from duracrawl.model.environment import Config
from duracrawl.store import opening, postgresql, row_locks
postgresql.ABANDONED_AFTER_SECONDS = 3
with opening.open_database(Config.from_environment()).write() as session:
    row_locks.lock_crawl(session, "a").reason = "from the frozen worker"
    os.kill(os.getpid(), signal.SIGSTOP)
"""


def test_one_crawls_transaction_holds_up_no_other_crawl_and_is_taken_from_a_frozen_worker(on_postgresql):
    impatient = open_database(on_postgresql.config, busy_seconds=0.1)
    with impatient.write() as session:
        for crawl_id in "ab":
            creation.create(session, ["127.0.0.1:1"], CrawlSettings(), crawl_id=crawl_id)
    environment = os.environ | on_postgresql.environment
    with subprocess.Popen([sys.executable, "-c", FREEZING], env=environment, stderr=subprocess.PIPE) as frozen:
        try:
            os.waitpid(frozen.pid, os.WUNTRACED)
            with impatient.write() as other:
                assert lock_crawl(other, "b")
            with open_database(on_postgresql.config).write() as patient:
                assert lock_crawl(patient, "a")
        finally:
            frozen.send_signal(signal.SIGCONT)
        assert b"StorageError" in frozen.stderr.read()
    assert on_postgresql.query("SELECT DISTINCT reason FROM crawls") == [("",)]


async def test_a_worker_that_is_only_busy_keeps_its_transaction(on_postgresql, monkeypatch):
    monkeypatch.setattr("duracrawl.store.postgresql.ABANDONED_AFTER_SECONDS", 3)
    with open_database(on_postgresql.config).write() as session:
        crawl = creation.create(session, ["127.0.0.1:1"], CrawlSettings())
        pid = session.connection().exec_driver_sql("SELECT pg_backend_pid()").scalar()
        is_old = "SELECT now() - xact_start > interval '5 s' FROM pg_stat_activity WHERE pid = ?"
        await eventually(lambda: on_postgresql.query(is_old, pid) != [(False,)])
    assert on_postgresql.query("SELECT id FROM crawls") == [(crawl.id,)]


def test_a_crawl_that_is_newer_than_the_statistics_finds_its_urls_without_reading_them_all(on_postgresql):
    database, seeds = open_database(on_postgresql.config), [f"http://site.test/{n}" for n in range(3000)]
    on_postgresql.run("list")
    on_postgresql.query("ALTER TABLE urls SET (autovacuum_enabled = false)")
    for crawl_id in ("old", "new"):
        on_postgresql.query("ANALYZE")
        with database.write() as session:
            creation.create(session, seeds, CrawlSettings(scope="host"), crawl_id=crawl_id)
    rows_read = text("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'urls'")
    with database.write() as session:
        before = session.execute(rows_read).scalar()
        admit(Ledger(session, lock_crawl(session, "new")), [Found(url, depth=1) for url in seeds[:10]])
        assert 10 <= session.execute(rows_read).scalar() - before <= 20


async def test_nul_and_names_too_long_for_an_index_stop_no_checkpoint(tmp_path, site, each_database):
    long_host = ".".join(secrets.token_hex(25) for _ in range(120)) + ".test"
    site.serve(
        {
            "/robots.txt": robots("User-agent: *\nDisallow: /a\0b\n"),
            "/": page(f"http://{long_host}/", "/nul", title="a\0b&#0;"),
            "/nul": Reply("<html lang='e\0n'><pre>a\0b</pre>"),
        }
    )
    crawled = await crawl_by_hand(tmp_path, site.url())
    assert (crawled.status.counts["completed"], crawled.status.skipped_by_cause) == (2, {"out of scope": 1})
    assert (await crawled.home.client.explain(None, f"http://{long_host}/")).state == "skipped"


@pytest.mark.parametrize(
    ("url", "code", "words"),
    [
        ("postgresql://me:hunter2@127.0.0.1:1/crawls", 1, "crawls on 127.0.0.1:1: connection failed"),
        ("postgres://me:hunter2@127.0.0.1:{port}/crawls", 1, 'role "me" does not exist'),
        ("postgresql://me:hunter2%zz@127.0.0.1:1/crawls", 2, "percent-encoded"),
        ("postgresql://me:x@hunter2@127.0.0.1:1/crawls", 2, "percent-encoded"),
        ("postgresql://127.0.0.1:1/hunter2@127.0.0.1:1/crawls", 2, "percent-encoded"),
        ("mysql://me:hunter2@127.0.0.1:1/crawls", 2, "has to start with postgresql://"),
    ],
)
def test_a_database_url_that_does_not_work_is_explained_without_its_password(tmp_path, postgresql, url, code, words):
    home = Home(tmp_path, DURACRAWL_DATABASE_URL=url.format(port=postgresql.port))
    message = home.run("list", expect=code).stderr
    assert words in message and "hunter2" not in message


def test_a_database_that_cannot_hold_every_character_is_refused(tmp_path, postgresql):
    url = postgresql.new_database("ENCODING 'LATIN1' TEMPLATE template0")
    assert "ENCODING 'UTF8'" in Home(tmp_path, DURACRAWL_DATABASE_URL=url).run("list", expect=1).stderr


def test_the_first_host_that_answers_is_used(tmp_path, postgresql):
    url = postgresql.new_database().replace("@", "@127.0.0.1:1,") + "?target_session_attrs=read-write"
    assert Home(tmp_path, DURACRAWL_DATABASE_URL=url).json("list") == []
