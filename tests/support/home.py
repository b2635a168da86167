"""One DURACRAWL_HOME, used through the command line and the Python API as a user would."""

import asyncio
import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from functools import cached_property
from pathlib import Path
from unittest import mock

import psutil
import psycopg
from temporalio.client import Client as TemporalClient

from duracrawl import Client, CrawlSettings
from duracrawl.model.environment import Config
from duracrawl.model.states import ACTIVE_CRAWL_STATES
from duracrawl.runtime.embedded.stack import Stack
from duracrawl.runtime.embedded.state import StackFiles
from duracrawl.store.opening import open_segments
from tests.support import servers
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]


_DATABASES = {}
_SEEING = threading.RLock()


def _database_of(path, *, is_migrated):
    if path not in _DATABASES:
        server = servers.shared(servers.Postgresql)
        _DATABASES[path] = server.migrated_database() if is_migrated else server.new_database()
    return _DATABASES[path]


@contextlib.contextmanager
def seeing(variables):
    """Only Python sees them. Changing the process's own environment crashes a native thread that is reading it."""
    with _SEEING, mock.patch.object(os, "environ", os.environ | variables):
        yield


class Home:
    def __init__(self, path, *, is_migrated=False, **environment):
        """On PostgreSQL the first Home of a path gets a database, which is empty unless `is_migrated`."""
        self.path, self.files = path, StackFiles(path)
        self.environment = {"DURACRAWL_HOME": str(path), **environment}
        if os.environ.get("DURACRAWL_TEST_DATABASE") == "postgresql":
            self.environment = {
                "DURACRAWL_DATABASE_URL": _database_of(path, is_migrated=is_migrated),
                **self.environment,
            }
        self.command = [sys.executable, "-P", "-m", "duracrawl"]
        self._spawned = []

    @property
    def client(self):
        with seeing(self.environment):
            return Client(self.path)

    @property
    def config(self):
        with seeing(self.environment):
            return Config.from_environment()

    @cached_property
    def segments(self):
        with seeing(self.environment):
            return open_segments(self.config)

    def spawn(self, *arguments, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        environment = {**os.environ, **self.environment, **(env or {})}
        process = subprocess.Popen([*self.command, *map(str, arguments)], env=environment, text=True, **options)
        self._spawned.append(process)
        return process

    def run(self, *arguments, expect=0, **options):
        process = self.spawn(*arguments, **options)
        stdout, stderr = process.communicate(timeout=220)
        assert process.returncode == expect, stderr
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def json_lines(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments).stdout.splitlines()]

    async def start(self, seeds, **settings):
        return (await self.client.start(seeds, CrawlSettings(**settings))).id

    async def crawl(self, seeds, **settings):
        return await self.finish(await self.start(seeds, **settings))

    async def finish(self, crawl_id):
        async for latest in self.client.follow(crawl_id):
            status = latest
            if status.state in ACTIVE_CRAWL_STATES:
                await asyncio.sleep(0.1)  # At its own pace, following takes a quarter of a small crawl's CPU time.
        self.assert_counters_equal_rows(status)
        return status

    async def until(self, crawl_id, condition):
        client = self.client

        async def status_if_so():
            status = await client.status(crawl_id)
            return condition(status) and status

        return await eventually(status_if_so)

    async def records(self, crawl_id, all_urls=False):
        """By path, which also checks that no URL is there twice."""
        found = [record async for record in self.client.pages(crawl_id, all_urls=all_urls)]
        assert len({record.url for record in found}) == len(found)
        return {"/" + record.url.split("/", 3)[3]: record for record in found}

    def query(self, sql, *parameters):
        if url := self.environment.get("DURACRAWL_DATABASE_URL"):
            with psycopg.connect(url) as database:
                cursor = database.execute(sql.replace("%", "%%").replace("?", "%s"), parameters)
                return cursor.fetchall() if cursor.description else []
        with self._sqlite() as database, database:
            return database.execute(sql, parameters).fetchall()

    def _sqlite(self):
        return contextlib.closing(sqlite3.connect(self.path / "crawls.db", timeout=30))

    @contextlib.contextmanager
    def sqlite_locked(self):
        with self._sqlite() as database:
            database.execute("BEGIN IMMEDIATE")
            yield

    def assert_counters_equal_rows(self, status):
        rows = dict(
            self.query("SELECT state, count(*) FROM urls WHERE crawl_id = ? AND kind = 'page' GROUP BY 1", status.id)
        )
        if status.state in ("completed", "failed"):
            assert +Counter(status.counts) == rows
            [(pages,)] = self.query(
                "SELECT count(*) FROM pages JOIN urls ON id = url_id WHERE urls.crawl_id = ?", status.id
            )
            assert pages == status.counts["completed"]

    async def assert_only_archives_are_left(self, crawl_id):
        await eventually(lambda: self.query("SELECT closed FROM crawls WHERE id = ?", crawl_id) == [(1,)])
        used = self.query(
            "SELECT DISTINCT segment FROM pages JOIN urls ON id = url_id WHERE urls.crawl_id = ?", crawl_id
        )
        used += self.query("SELECT DISTINCT segment FROM captures WHERE crawl_id = ?", crawl_id)
        assert set(self.segments.keys(crawl_id)) == {key for (key,) in used}

    @property
    def stack(self):
        return self.files.read_state()

    async def temporal(self):
        return await TemporalClient.connect(self.environment.get("TEMPORAL_ADDRESS") or self.stack.address)

    def processes(self):
        return Stack(Config(home=self.path), print)._members()

    async def freeze_worker(self):
        """Between two of its transactions. Inside one, it would keep everyone from writing to SQLite."""
        worker = psutil.Process(self.stack.worker_pid)
        with contextlib.nullcontext() if "DURACRAWL_DATABASE_URL" in self.environment else self.sqlite_locked():
            worker.suspend()
            await eventually(lambda: worker.status() == psutil.STATUS_STOPPED)
        return worker

    def kill_stack(self):
        while processes := self.processes():
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()

    def close(self):
        for process in self._spawned:
            process.kill()
            process.wait()
        self.kill_stack()
