"""Drives checkpoint, fetch and parse by hand, for tests that need to choose the order of events."""

import time

from duracrawl import CrawlSettings
from duracrawl.batches.fetching import BatchFetch
from duracrawl.batches.parsing import BatchParse
from duracrawl.content.page import parse_page
from duracrawl.frontier import control
from duracrawl.frontier.checkpoint import checkpoint
from duracrawl.messages import CheckpointInput
from duracrawl.store.batch_files import Manifest, read_batch_file
from duracrawl.store.database import Database
from duracrawl.store.segments import FolderSegments
from tests.support.home import Home


class InlineParser:
    size = 1

    async def parse(self, job):
        return parse_page(job)


class Frontier:
    def __init__(self, folder, site, crawl_id="c", **settings):
        self.home, self.crawl_id, self.site = Home(folder), crawl_id, f"127.0.0.1:{site.port}"
        self.database, self.segments = Database(folder / "crawls.db"), FolderSegments(folder / "segments")
        self.epoch, self.sequence, self.pool = "first", 0, InlineParser()
        with self.database.write() as session:
            control.create(session, [site.url()], CrawlSettings(**settings), crawl_id=crawl_id)

    def request(self, *outputs, **changes):
        finished = [output for _, output in outputs]
        values = {"epoch": self.epoch, "sequence": self.sequence, "now": time.time(), "finished": finished}
        values["releases"] = [release for release, _ in outputs if release]
        return CheckpointInput(crawl_id=self.crawl_id, site=self.site, **values | changes)

    def send(self, request):
        return checkpoint(self.database, self.segments, request)

    def step(self, *outputs):
        reply = self.send(self.request(*outputs))
        self.sequence += 1
        return reply

    def manifest(self, batch):
        return read_batch_file(self.segments, batch.manifest, Manifest)

    def paths(self, batch):
        return ["/" + entry.url.split("/", 3)[3] for entry in self.manifest(batch).entries]

    async def work(self, batch):
        fetched = await BatchFetch(batch, self.manifest(batch), self.segments).run()
        return fetched.release, await BatchParse(
            fetched, self.segments, self.pool
        ).run() if fetched.to_parse else fetched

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
