"""Drives checkpoint, fetch and parse by hand, for tests that need to choose the order of events."""

import asyncio
import contextlib
import itertools
import tempfile
import time
import uuid
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from duracrawl import Access, CrawlSettings, CrawlStatus
from duracrawl.checkpoint.step import checkpoint
from duracrawl.crawls import creation
from duracrawl.crawls.inputs.access import capture
from duracrawl.crawls.planning import plan
from duracrawl.fetch.step import fetch_batch
from duracrawl.frontier import matches
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.outside_queue import open_queue
from duracrawl.model.environment import Config
from duracrawl.model.messages import CheckpointInput, PlanInput, RenderInput
from duracrawl.network.budget import ConnectionBudget
from duracrawl.parse.page import parse
from duracrawl.parse.step import parse_batch
from duracrawl.render.step import Renderer, render_batch
from duracrawl.store.batch_files import Manifest, read_batch_file
from duracrawl.store.opening import open_database
from duracrawl.store.row_locks import lock_crawl
from duracrawl.urls.normal_form import split
from tests.support.home import Home


class InlineParser:
    size, answers, longest_silence = 1, 0, 600

    async def parse(self, job):
        return parse(job)

    async def close(self):
        pass


@cache
def _empty_database():
    with tempfile.TemporaryDirectory() as folder:
        database = open_database(Config(home=Path(folder)))
        with database.read():
            pass
        database.close()
        return Path(folder, "crawls.db").read_bytes()


def open_migrated(home):
    """A new SQLite file is a copy, because the migrations take longer than most crawls by hand."""
    path = home.path / "crawls.db"
    if not (path.exists() or "DURACRAWL_DATABASE_URL" in home.environment):
        home.path.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_empty_database())
        home.query("UPDATE installation SET id = ?", uuid.uuid4().hex)
    return open_database(home.config)


async def work_on(batch, segments, pool, network=None, renderer=None):
    with contextlib.closing(ConnectionBudget(256)) as budget:
        fetched = await fetch_batch(batch, segments, budget, network=network)
    output = await parse_batch(fetched, segments, pool) if fetched.to_parse else fetched
    if output.to_render:
        output = await render_batch(RenderInput(manifest=batch.manifest, parsed=output), renderer)
        output = await parse_batch(output, segments, pool) if output.to_parse else output
    return fetched.release, output


@dataclass
class Crawled:
    status: CrawlStatus
    records: dict  # By URL.
    home: Home

    @property
    def pages(self):
        return {split(url).target: record for url, record in self.records.items() if record.state == "completed"}

    def causes(self, state):
        return {split(url).target: record.cause for url, record in self.records.items() if record.state == state}


async def crawl_by_hand(
    folder, seeds, *, network=None, access=None, crawl_id=None, since=None, webhook=None, **settings
):
    """A whole crawl through the real checkpoint, fetch and parse, without Temporal. Waits for retries are skipped."""
    home = Home(folder)
    database, segments = open_migrated(home), home.segments
    settings = CrawlSettings(**{"scope": "host", "delay": 0, "user_agent": "TestBot/1.0", **settings})
    details = {"secrets": capture(access or Access()), "crawl_id": crawl_id, "since": since, "webhook": webhook}
    crawl_id = matches.write(database, lambda session: creation.create(session, seeds, settings, **details)).id
    skipped, renderer = 0, Renderer(segments, ConnectionBudget(256), network)
    while sites := plan(database, PlanInput(crawl_id=crawl_id, running=[], now=time.time() + 10**6), 50).start:
        epoch, outputs = str(uuid.uuid4()), []
        for sequence in itertools.count():
            releases, finished = [release for release, _ in outputs], [output for _, output in outputs]
            request = {"epoch": epoch, "sequence": sequence, "releases": releases, "finished": finished}
            reply = checkpoint(
                database,
                segments,
                None,
                CheckpointInput(crawl_id=crawl_id, site=sites[0], now=time.time() + skipped, **request),
            )
            if reply.done:
                break
            outputs = await asyncio.gather(
                *(work_on(batch, segments, InlineParser(), network, renderer) for batch in reply.batches)
            )
            if not outputs and reply.progress.state == "retrying":
                skipped += reply.wake_in
            elif not outputs:
                await asyncio.sleep(reply.wake_in)
    await renderer.chromium.close()
    status = await home.client.status(crawl_id)
    home.assert_counters_equal_rows(status)
    return Crawled(status, {record.url: record async for record in home.client.pages(crawl_id, all_urls=True)}, home)


class Frontier:
    def __init__(self, folder, site, crawl_id="c", queue_url="", since=None, access=None, **settings):
        self.home, self.crawl_id, self.site = (
            Home(folder, DURACRAWL_FRONTIER_URL=queue_url),
            crawl_id,
            f"127.0.0.1:{site.port}",
        )
        self.database, self.segments = open_migrated(self.home), self.home.segments
        self.queue = open_queue(self.home.config, self.database)
        self.epoch, self.sequence, self.pool = "first", 0, InlineParser()
        self.skipped = 0
        with self.database.write() as session:
            creation.create(
                session,
                [site.url()],
                CrawlSettings(sitemaps=False, **settings),
                crawl_id=crawl_id,
                since=since,
                secrets=capture(access) if access else None,
            )

    @contextlib.contextmanager
    def changing(self):
        with self.database.write() as session:
            yield Ledger(session, lock_crawl(session, self.crawl_id))

    def request(self, *outputs, **changes):
        finished = [output for _, output in outputs]
        values = {
            "epoch": self.epoch,
            "sequence": self.sequence,
            "now": time.time() + self.skipped,
            "finished": finished,
        }
        values["releases"] = [release for release, _ in outputs if release]
        return CheckpointInput(crawl_id=self.crawl_id, site=self.site, **values | changes)

    def send(self, request):
        return checkpoint(self.database, self.segments, self.queue, request)

    def step(self, *outputs):
        reply = self.send(self.request(*outputs))
        self.sequence += 1
        return reply

    def manifest(self, batch):
        return read_batch_file(self.segments, batch.manifest, Manifest)

    def paths(self, batch):
        return ["/" + entry.url.split("/", 3)[3] for entry in self.manifest(batch).entries]

    async def work(self, batch):
        return await work_on(batch, self.segments, self.pool)

    async def past_the_seed(self):
        """Reads robots.txt and the seed, and returns the batches after those."""
        [robots] = self.step().batches
        [seed] = self.step(await self.work(robots)).batches
        return self.step(await self.work(seed)).batches

    async def finish(self, batches, choose=lambda batches: batches[0]):
        batches = list(batches)
        while batches:
            batches.remove(batch := choose(batches))
            reply = self.step(await self.work(batch))
            batches += reply.batches
        assert reply.done
        return await self.home.records(self.crawl_id, all_urls=True)
