"""What a page, a step and a site may cost, in counts, which unlike times are the same on any machine."""

import contextlib
import dataclasses

import pytest
from sqlalchemy import Engine, event

from tests.support.frontier import Frontier
from tests.support.site import chain, page, robots, tree
from tests.support.waiting import eventually


@contextlib.contextmanager
def counting(monkeypatch, database):
    statements, syncs = [], []

    def note(connection, _cursor, statement, *_):
        if connection.engine.url.database == database.name and not statement.startswith("BEGIN"):
            statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    with monkeypatch.context() as patched:
        patched.setattr("duracrawl.store.segments.sync_file", syncs.append)
        yield statements, syncs
    event.remove(Engine, "before_cursor_execute", note)


@pytest.mark.parametrize(("rules", "most"), [("", 31), ("User-agent: *\nDisallow: /private", 35)])
async def test_a_step_of_one_page(tmp_path, site, monkeypatch, rules, most):
    site.serve(chain(9) | {"/robots.txt": robots(rules)})
    frontier = Frontier(tmp_path, site)
    reply = frontier.send(request := frontier.request(may_carry=True))
    for _ in range(4):
        with counting(monkeypatch, frontier.database) as (statements, syncs):
            release, output = await frontier.work(reply.batches[0])
            reply = frontier.send(request := request.next_step([dataclasses.replace(output, release=release)]))
    assert 10 < len(statements) <= most
    assert len(syncs) == 2  # The WARC file and its folder. The commit is the third.


async def test_a_page_of_a_full_batch(tmp_path, site, monkeypatch):
    site.serve(tree(400, fanout=40))
    frontier = Frontier(tmp_path, site, extract="none")
    with counting(monkeypatch, frontier.database) as (statements, syncs):
        await frontier.finish(frontier.step().batches)
    assert len(site.requests) == 401
    assert 0 < len(statements) < 600 and 0 < len(syncs) < 40


async def events_of(home, crawl_id, site):
    await eventually(lambda: home.query("SELECT closed FROM crawls WHERE id = ?", crawl_id) == [(1,)])
    temporal = await home.temporal()
    handles = [temporal.get_workflow_handle(f"crawl/{crawl_id}{end}") for end in ("", f"/127.0.0.1:{site.port}")]
    await handles[0].result()
    return [(await handle.describe()).history_length for handle in handles]


async def test_a_small_site(home, site):
    site.serve({"/": page("/a", "/b"), "/a": page(text="A"), "/b": page(text="B")})
    status = await home.crawl(site.url())
    of_crawl, of_site = await events_of(home, status.id, site)
    # On a busy machine its activity may run out of time, or a workflow task be tried again.
    assert of_site <= 16 + 2 * status.elapsed and of_crawl <= 45 + 2 * status.elapsed
    assert len(site.requests) == 5  # With robots.txt, and the look for a sitemap.


async def test_a_chain(home, site):
    site.serve(chain(100))
    status = await home.crawl(site.url())
    _, of_site = await events_of(home, status.id, site)
    assert of_site <= 16 + 3 * status.elapsed  # Separate activities would take 1,800.
