"""A queue that does not commit with the database."""

import re
import tomllib

import pytest

from duracrawl import StorageError
from duracrawl.crawls import cleaning, control
from tests.support import servers
from tests.support.frontier import Frontier
from tests.support.home import ROOT
from tests.support.site import tree

pytestmark = pytest.mark.thorough

PAGES = tree(300, fanout=150)


@pytest.fixture
def redis():
    server = servers.shared(servers.Redis)
    server.client.flushall()
    return server


async def midway(tmp_path, site, redis, **settings):
    site.serve(PAGES)
    frontier = Frontier(tmp_path, site, queue_url=redis.url, extract="none", concurrency=1, **settings)
    [batch] = await frontier.past_the_seed()
    assert frontier.home.query("SELECT * FROM queue") == []
    return frontier, await frontier.work(batch)


async def assert_each_page_once_and_in_order(frontier, site, output):
    records = await frontier.finish(frontier.step(output).batches)
    assert [record.state for record in records.values()] == ["completed"] * len(PAGES)
    assert site.paths[1:] == list(PAGES)


async def test_a_redis_that_comes_back_empty_is_refilled_at_once(tmp_path, site, redis):
    frontier, output = await midway(tmp_path, site, redis)
    redis.stop()
    with pytest.raises(StorageError, match="Cannot use Redis"):
        frontier.send(frontier.request(output))
    redis.start()
    await assert_each_page_once_and_in_order(frontier, site, output)
    assert redis.client.keys() == []


async def test_a_crash_after_the_queues_change_and_before_the_commit_loses_nothing(tmp_path, site, redis, monkeypatch):
    frontier, output = await midway(tmp_path, site, redis)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("sqlmodel.Session.commit", lambda _: 1 / 0)
        frontier.send(frontier.request(output))
    await assert_each_page_once_and_in_order(frontier, site, output)


async def test_a_queue_that_forgets_what_the_database_committed_loses_nothing(tmp_path, site, redis):
    frontier, output = await midway(tmp_path, site, redis)
    [key] = redis.client.keys()
    older = redis.client.dump(key)
    [batch] = frontier.step(output).batches
    redis.client.restore(key, 0, older, replace=True)
    await assert_each_page_once_and_in_order(frontier, site, await frontier.work(batch))


async def test_a_crawl_moves_between_the_two_kinds_of_queue(tmp_path, site, redis):
    frontier, output = await midway(tmp_path, site, redis)
    outside, frontier.queue = frontier.queue, None
    [batch] = frontier.step(output).batches
    frontier.queue = outside
    await assert_each_page_once_and_in_order(frontier, site, await frontier.work(batch))


async def test_a_command_without_the_queues_address_still_changes_the_order(tmp_path, site, redis):
    frontier, output = await midway(tmp_path, site, redis, priority=["/3.$=5"])
    with frontier.changing() as ledger:
        control.update(ledger, {"priority": ["/140$=9", "/3.$=-5"]})
    [batch] = frontier.step(output).batches
    assert frontier.paths(batch)[:2] == ["/140", "/7"]


async def test_installations_share_a_server_and_a_cancelled_crawl_leaves_no_key(tmp_path, site, other_site, redis):
    (tmp_path / "other").mkdir()
    first, _ = await midway(tmp_path, site, redis)
    second, output = await midway(tmp_path / "other", other_site, redis)
    assert len(redis.client.keys("duracrawl:*")) == 2
    await first.home.client.cancel("c")
    cleaning.close(first.database, first.segments, first.queue, "c")
    assert len(redis.client.keys()) == 1
    await assert_each_page_once_and_in_order(second, other_site, output)


def test_the_queue_in_the_docs_plugs_in_through_its_entry_point(own_home, site, tmp_path):
    site.serve(tree(30))
    doc = (ROOT / "docs" / "storage.md").read_text()
    (tmp_path / "my_queue.py").write_text(re.search(r"```python\n(.*?)```", doc, re.DOTALL)[1])
    [(group, points)] = tomllib.loads(re.search(r"```toml\n(.*?)```", doc, re.DOTALL)[1])["project"][
        "entry-points"
    ].items()
    (info := tmp_path / "my_queue-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-queue\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nmemory = {points['memory']}\n")
    own_home.environment |= {"PYTHONPATH": str(tmp_path), "DURACRAWL_FRONTIER_URL": "memory://"}

    site.serve({"/1": lambda: marks.extend(own_home.query("SELECT queue_mark FROM sites")) or tree(30)["/1"]})
    marks = []
    assert own_home.json("start", site.url())["counts"]["completed"] == 30
    assert marks != [(0,)]
    refusal = own_home.run("start", site.url(), env={"DURACRAWL_FRONTIER_URL": "kafka://x"}, expect=1).stderr
    assert "has to start with memory:// or redis://" in refusal
