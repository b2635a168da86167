"""A power cut: of the segment folder, only what was synced is left."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from duracrawl.model.errors import SegmentMissing
from duracrawl.model.messages import BatchOutput
from tests.support.frontier import Frontier
from tests.support.site import tree


class Disk:
    """Knows each file and folder as it was when it was last synced."""

    def __init__(self):
        self.synced, self._open = {}, []

    def sync(self, descriptor):
        self._open.append(os.dup(descriptor))  # So that no later file gets its number.
        facts = os.fstat(descriptor)
        if stat.S_ISDIR(facts.st_mode):
            self.synced[facts.st_ino] = {each.name: (each.inode(), each.is_dir()) for each in os.scandir(descriptor)}
        else:
            self.synced[facts.st_ino] = facts.st_size

    def cut(self, folder):
        names = self.synced.get(folder.stat().st_ino, {})
        for path in folder.iterdir():
            if path.name.startswith("crawls."):
                continue
            if path.name not in names:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            elif path.is_dir():
                self.cut(path)
            else:
                os.truncate(path, self.synced.get(path.stat().st_ino, 0))

    def close(self):
        for descriptor in self._open:
            os.close(descriptor)


@pytest.fixture
def disk(monkeypatch):
    monkeypatch.setattr("duracrawl.store.segments.sync_file", (disk := Disk()).sync)
    yield disk
    disk.close()


async def work_unless_lost(frontier, batch):
    try:
        return await frontier.work(batch)
    except SegmentMissing as error:
        return None, BatchOutput(batch_id=batch.id, fault=str(error))


@pytest.mark.parametrize("commits", range(1, 6))
async def test_no_page_is_lost_with_what_was_not_synced(tmp_path, site, disk, commits):
    site.serve(tree(60, fanout=12))
    frontier = Frontier(tmp_path, site, keep_raw=True)
    batches = frontier.step().batches
    for _ in range(commits):
        batches += frontier.step(await frontier.work(batches.pop(0))).batches
    stored = [*await frontier.home.records("c")]
    parsed = await frontier.work(batches.pop(0))
    before = {*frontier.segments.keys("c")}

    disk.cut(Path(tmp_path))
    assert any(not (path := tmp_path / "segments" / key).exists() or not path.stat().st_size for key in before)

    reply = frontier.step(parsed)  # Temporal may well remember the results that are gone.
    batches += reply.batches
    while batches:
        batches += (reply := frontier.step(await work_unless_lost(frontier, batches.pop(0)))).batches
    assert (reply.done, (await frontier.home.records("c")).keys()) == (True, tree(60).keys())
    assert {site.page_hits[path] for path in stored} <= {1}
    report = await frontier.home.client.check("c")
    assert (report.pages, {problem.problem for problem in report.problems}) == (60, {"orphaned"})  # Until the clean-up.


def test_the_database_syncs_every_commit(tmp_path, site):
    with Frontier(tmp_path, site).database.write() as session:
        is_sqlite = session.get_bind().dialect.name == "sqlite"
        setting = session.connection().exec_driver_sql("PRAGMA synchronous" if is_sqlite else "SHOW synchronous_commit")
        assert setting.scalar() in (2, "on")
