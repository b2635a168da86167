"""Nothing that a site or a seed list can make grows without a bound, and no host holds back another."""

import itertools
import threading
import time

import pytest

from duracrawl import CrawlSettings
from duracrawl.checkpoint.step import checkpoint
from duracrawl.crawls import cleaning, control, creation
from duracrawl.crawls.planning import plan
from duracrawl.fetch.step import fetch_batch
from duracrawl.model.messages import CheckpointInput, PlanInput
from duracrawl.network.budget import ConnectionBudget
from duracrawl.parse.step import parse_batch
from duracrawl.store.batch_files import Manifest, Results, read_batch_file
from tests.support.frontier import Frontier, InlineParser, open_migrated, work_on
from tests.support.home import Home
from tests.support.site import Raw, Reply, one_by_one, page, robots, tree


def renewing(site, paths):
    """Each answer replaces the session's cookie. Returns the requests that came with an older one."""
    numbers, stale = itertools.count(1), []

    def answer(reply):
        number = next(numbers)
        if number > 1 and site.current.headers.get("Cookie") != f"session={number - 1}":
            stale.append(site.current.path)
        return Reply(reply.body, headers=reply.headers | {"Set-Cookie": f"session={number}"})

    site.serve({path: lambda reply=reply: answer(reply) for path, reply in paths.items()})
    return stale


async def test_a_batch_gets_the_cookies_of_the_fetch_before_it_however_late_that_is_parsed(tmp_path, site):
    stale = renewing(site, tree(70, fanout=70))
    frontier = Frontier(tmp_path, site, concurrency=1, extract="none")
    frontier.home.query("UPDATE sites SET batch_size = 1")
    [first] = await frontier.past_the_seed()

    async def fetch_and_release(batch):
        fetched = await fetch_batch(batch, frontier.segments, ConnectionBudget(1))
        reply = frontier.send(frontier.request(releases=[fetched.release]))
        frontier.sequence += 1
        return fetched, reply.batches

    late, [second] = await fetch_and_release(first)
    early, [third] = await fetch_and_release(second)
    for fetched in (early, late):
        assert frontier.step((None, await parse_batch(fetched, frontier.segments, frontier.pool))).batches == []
    assert frontier.home.query("SELECT cookies -> 0 ->> 'value' FROM sites") == [("33",)]
    assert len(await frontier.finish([third])) == 70
    assert stale == []


async def test_a_site_with_cookies_has_one_batch_fetching_with_all_connections(tmp_path, site):
    renewing(site, tree(70, fanout=70))
    frontier = Frontier(tmp_path, site, concurrency=8)
    assert [frontier.manifest(batch).connections for batch in await frontier.past_the_seed()] == [8]


async def test_retry_after_holds_its_url_for_a_day_and_its_host_for_an_hour(tmp_path, site):
    site.serve({"/": page("/busy"), "/busy": Reply(status=503, headers={"Retry-After": "86400"})})
    frontier = Frontier(tmp_path, site)
    [batch] = await frontier.past_the_seed()
    assert 86_000 < frontier.step(await frontier.work(batch)).wake_in <= 86_400
    assert 3_000 < frontier.home.query("SELECT slow_until FROM hosts")[0][0] - time.time() <= 3_600


@pytest.mark.parametrize("trouble", ["slow answers", "Crawl-delay", "Retry-After"])
async def test_a_slow_host_of_a_domain_holds_back_no_other(tmp_path, internet, each_database, trouble):
    slow_pages, quick_pages = [f"http://slow.harbour.test/{n}" for n in range(300)], tree(40, fanout=3)
    slow = internet.site("slow.harbour.test", {})
    slow.serve({"/robots.txt": robots("User-agent: *\nCrawl-delay: 600")} if trouble == "Crawl-delay" else {})
    if trouble == "Retry-After":
        slow.intercept = lambda path: path != "/robots.txt" and Reply(status=429, headers={"Retry-After": "600"})
    quick = internet.site("harbour.test", quick_pages | {"/": page(*slow_pages, "/1", "/2", "/3")})
    home = Home(tmp_path)
    database, outputs = open_migrated(home), []
    with database.write() as session:
        settings = CrawlSettings(scope="domain", delay=0, extract="none", sitemaps=False)
        creation.create(session, ["http://harbour.test/"], settings, crawl_id="c")

    for sequence in range(60):
        news = {"releases": [release for release, _ in outputs], "finished": [output for _, output in outputs]}
        request = CheckpointInput(crawl_id="c", site="harbour.test", epoch="e", sequence=sequence, now=0, **news)
        reply, outputs = checkpoint(database, home.segments, None, request), []
        for batch in reply.batches:
            url = read_batch_file(home.segments, batch.manifest, Manifest).entries[0].url
            if trouble != "slow answers" or url not in slow_pages:
                outputs.append(await work_on(batch, home.segments, InlineParser(), internet))
        if not outputs:
            break
    assert quick.page_hits == dict.fromkeys(quick_pages, 1)
    assert len(slow.page_hits) <= 2 and (reply.wake_in is None or reply.wake_in > 500)


@pytest.mark.parametrize("step", ["fetch", "parse"])
async def test_a_batch_takes_no_more_once_it_is_large_and_the_next_are_smaller(tmp_path, site, monkeypatch, step):
    for module in (f"{step}.step", "checkpoint.batch_sizes"):
        monkeypatch.setattr(f"duracrawl.{module}.BATCH_BYTES", 20_000)
    # Large in its headers for the one, and in what its short links stand for for the other.
    links = f'<base href="/{"x" * 500}/">' + "".join(f'<a href="{n}"></a>' for n in range(12))
    large = Reply(links, headers={"Content-Type": "text/html", "X-Padding": "x" * 6000})
    site.serve(tree(1) | {"/": page(*(f"/{n}" for n in range(12)))} | {f"/{n}": large for n in range(12)})
    frontier = Frontier(tmp_path, site, concurrency=1, extract="none", exclude=["xxx"])
    [batch] = await frontier.past_the_seed()
    release, output = await frontier.work(batch)
    assert len(read_batch_file(frontier.segments, output.results, Results).urls) in (3, 4)
    [smaller] = frontier.step((release, output)).batches
    assert len(frontier.paths(smaller)) == 1
    records = await frontier.finish([smaller])
    assert [record.attempts for record in records.values() if record.state == "completed"] == [1] * 13


async def test_large_files_that_arrive_together_are_not_all_kept_in_memory(crawl, site, monkeypatch):
    monkeypatch.setattr("duracrawl.fetch.step._MOST_BYTES_ARRIVING", 150_000)
    together = threading.Barrier(2, timeout=60)

    def halves():
        yield b"HTTP/1.1 200 OK\r\nContent-Length: 200000\r\n\r\n" + b"x" * 100_000
        together.wait()
        yield b"x" * 100_000

    whole = Reply(b"x" * 200_000, headers={})
    site.serve({"/": page("/a", "/b")} | {path: one_by_one(Raw(halves()), whole) for path in ("/a", "/b")})
    crawled = await crawl(concurrency=4, extract="none", sitemaps=False)
    assert [record.attempts for record in crawled.pages.values()] == [1, 1, 1]
    assert sum(site.page_hits.values()) > 3


async def test_skipped_urls_have_a_bound_and_come_back_when_the_rules_change(tmp_path, site, monkeypatch):
    monkeypatch.setattr("duracrawl.frontier.ledger.LEAST_SKIPPED", 5)
    site.serve(
        tree(20, fanout=20) | {"/": page(*(f"/{n}" for n in range(1, 20)), *(f"http://{n}.test/" for n in range(30)))}
    )
    frontier = Frontier(tmp_path, site, max_urls=3, extract="none")
    await frontier.finish(await frontier.past_the_seed())
    status = await frontier.home.client.status("c")
    assert (status.skipped_by_cause, status.limit) == ({"max-urls": 5, "out of scope": 5}, "max-urls")
    assert "only the first 5 are counted" in status.notes[0]

    control.change(frontier.database, "c", lambda ledger: control.update(ledger, {"max_urls": None}))
    await frontier.finish(frontier.step().batches)
    assert (await frontier.home.records("c")).keys() == tree(20).keys()


async def test_hosts_are_forgotten_once_no_crawl_can_need_them(tmp_path, site, other_site, each_database):
    site.serve(tree(1))
    ended, waiting = Frontier(tmp_path, site), Frontier(tmp_path, other_site, "waiting")
    assert await ended.past_the_seed() == []
    columns = "key, last_request_at, slow_until, strain_delay, usual_wait, fenced_until, waiting"
    for values in (("idle.test", 1, 0), ("resting.test", 1, time.time() + 600), (waiting.site, 1, 0)):
        ended.home.query(f"INSERT INTO hosts ({columns}) VALUES (?, ?, ?, 0, 0, 0, '[]')", *values)
    cleaning.close(ended.database, ended.segments, None, "c")
    assert {key for (key,) in ended.home.query("SELECT key FROM hosts")} == {ended.site, "resting.test", waiting.site}


async def test_a_long_seed_list_is_admitted_in_chunks_and_a_plan_finishes_it_for_a_dead_command(
    tmp_path, monkeypatch, each_database
):
    for module in ("store.rows", "crawls.seeding"):
        monkeypatch.setattr(f"duracrawl.{module}.CHUNK", 10)
    home, seeds = Home(tmp_path), [f"http://{number}.test/" for number in range(35)]
    with (database := open_migrated(home)).write() as session:
        creation.create(session, seeds, CrawlSettings(), crawl_id="c")
    assert (await home.client.status("c")).counts["pending"] == 10

    started = []
    while (chosen := plan(database, PlanInput(crawl_id="c", running=started), 50)).start:
        assert started or (len(chosen.start), chosen.wake_in) == (10, 0)  # The first sites wait for no other seed.
        started = started + chosen.start
    assert started == [f"{number}.test" for number in range(35)]
    assert [record.url async for record in home.client.pages("c", all_urls=True)] == seeds
    assert home.query("SELECT id FROM seed_chunks") == []


async def test_what_a_sitemap_listed_beyond_the_bound_comes_back_too(tmp_path, site, monkeypatch):
    monkeypatch.setattr("duracrawl.frontier.ledger.LEAST_SKIPPED", 5)
    paths = [f"/{number}" for number in range(20)]
    site.serve(
        {"/": Reply("\n".join(map(site.url, paths)), headers={"Content-Type": "text/plain"})}
        | dict.fromkeys(paths, page())
    )
    frontier = Frontier(tmp_path, site, max_urls=3, extract="none")
    await frontier.finish(await frontier.past_the_seed())
    control.change(frontier.database, "c", lambda ledger: control.update(ledger, {"max_urls": None}))
    await frontier.finish(frontier.step().batches)
    assert list(await frontier.home.records("c")) == paths
