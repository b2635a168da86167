"""A user's patterns and a site's robots.txt have a bound on their time, and are matched outside the write lock."""

import re
from unittest import mock

import pytest

from duracrawl import InvalidInput
from duracrawl.checkpoint.look_ahead import LookAhead
from duracrawl.crawls import control
from duracrawl.hosts.robots import RobotsRules
from duracrawl.store.sqlite import Sqlite
from duracrawl.urls import patterns
from tests.support import servers
from tests.support.frontier import Frontier
from tests.support.site import Reply, one_by_one, page, redirect, robots, tree

LONG = "/blog/how-to-keep-a-crawler-from-losing-any-of-its-pages-ever.html"
ENDLESS, BAIT = r"(a|aa)+$", "/" + "a" * 80 + "b"


@pytest.fixture(autouse=True)
def short_patience(monkeypatch):
    monkeypatch.setattr(patterns, "MATCH_SECONDS", 0.2)


@pytest.fixture
def under_the_lock(monkeypatch):
    """For each piece of a user's or a site's work, whether it was done inside a write."""
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    backends, seen, writer = set(), [], Sqlite.writer
    monkeypatch.setattr(Sqlite, "writer", lambda self: backends.add(self) or writer(self))

    def watch(owner, name):
        work = getattr(owner, name)

        def watched(*arguments):
            seen.append(any(backend._one_writer.locked() for backend in backends))
            return work(*arguments)

        monkeypatch.setattr(owner, name, watched)

    watch(patterns, "search")
    watch(RobotsRules, "__init__")
    watch(RobotsRules, "_match")
    return seen


@pytest.mark.parametrize(
    "pattern",
    [r"/{id}", r"\{id}", r"q={e}", r"[{]id", r"[]{]", r"\d{2,}", r"o{,2}/", r"(?i)/DOCS", r"(o)\1",
     r"(?<!x)/docs(?=/)", r"[^[:alpha:]+", r"[[:digit:]]?ocs",
     r"(?P<n>\d)(?P=n)", r"\N{SOLIDUS}docs", r"(?x) /docs  # A {comment}", r"a{", r"\.html\Z", r"(?>o+)k",
     r"[^\W\d]++\?"],
)  # fmt: skip
@pytest.mark.filterwarnings("ignore:Possible nested set")
def test_a_pattern_means_what_it_means_to_python(pattern):
    urls = ["http://h/docs/book?q={e}&p=/{id}", "http://h/2200/a{.html", "http://h/x/docs/", "http://h/"]
    assert [patterns.search(pattern, url) for url in urls] == [bool(re.search(pattern, url)) for url in urls]
    assert any(re.search(pattern, url) for url in urls)


@pytest.mark.parametrize("pattern", [ENDLESS, "x|a{4000000000}", "((a{2000}){2000}){2000}"])
def test_a_pattern_that_would_take_for_ever_is_undecided(pattern):
    assert patterns.search(pattern, BAIT, 0.05) is None


async def test_a_pattern_that_backtracks_in_python_still_gives_its_answer(crawl, site):
    site.serve({"/": page(LONG, "/a-b.pdf"), LONG: page()})
    crawled = await crawl(exclude=[r"/(\w+-?)+\.pdf$"])
    assert (list(crawled.pages), crawled.causes("skipped")) == (["/", LONG], {"/a-b.pdf": "excluded"})


@pytest.mark.parametrize("option", ["exclude", "include"])
async def test_a_url_that_a_pattern_cannot_decide_is_skipped_and_said_until_the_pattern_goes(tmp_path, site, option):
    site.serve({"/": page(BAIT), BAIT: page()})
    frontier = Frontier(tmp_path, site, **{option: [ENDLESS]})
    assert await frontier.past_the_seed() == []
    status = await frontier.home.client.status("c")
    assert (status.state, status.skipped_by_cause) == ("completed", {"slow pattern": 1})
    assert f"Pages may be missing, because --{option} {ENDLESS} takes too long" in status.notes[0]
    control.change(frontier.database, "c", lambda ledger: control.update(ledger, {option: None}))
    assert (await frontier.finish(frontier.step().batches))[BAIT].state == "completed"
    assert (await frontier.home.client.status("c")).notes == []


async def test_a_slow_match_is_refused_by_export_and_retry(crawl, site, tmp_path):
    site.serve({"/": page(BAIT)})
    client = (await crawl()).home.client
    for command in (
        client.export(None, tmp_path / "out.jsonl", all_urls=True, match=ENDLESS),
        client.retry(match=ENDLESS),
    ):
        with pytest.raises(InvalidInput, match=r"--match .* takes too long"):
            await command
    assert (await client.status()).counts["failed"] == 1


@pytest.mark.parametrize("scope", ["host", "domain"])
async def test_nothing_is_matched_inside_the_write_lock(crawl, site, under_the_lock, scope):
    site.serve(tree(60) | {
        "/robots.txt": robots(f"User-agent: *\nDisallow: /5$\n# {site.port}"),
        "/sitemap.xml": Reply(site.url("/59"), headers={"Content-Type": "text/plain"}),
        "/1": one_by_one(Reply(status=503), page("/moved", "/9?utm_source=x", "/gone", "/10", "/11")),
        "/moved": redirect("/58"),
    })  # fmt: skip
    crawled = await crawl(scope=scope, exclude=["/7$"], include=[r"/\w"], priority=["/2=5"], extract="none")
    assert {crawled.causes("skipped")[path] for path in ("/5", "/7")} == {"robots.txt", "excluded"}
    assert crawled.records[site.url("/58")].state == "completed"
    database = crawled.home.client._database
    control.change(database, None, lambda ledger: control.update(ledger, {"exclude": ["/8$"]}))
    assert control.change(database, None, lambda ledger: control.retry(ledger, "gone"))[1] == 1
    assert len(under_the_lock) > 100 and not any(under_the_lock)


async def test_a_costly_robots_file_makes_smaller_batches_and_loses_nothing(crawl, site, monkeypatch):
    monkeypatch.setattr("duracrawl.checkpoint.look_ahead.ROBOTS_SECONDS", -1)
    site.serve(tree(12, fanout=12) | {"/robots.txt": robots("User-agent: *\nDisallow: /1")})
    crawled = await crawl(extract="none")
    assert crawled.causes("skipped") == dict.fromkeys(["/1", "/10", "/11"], "robots.txt")
    assert list(site.page_hits.items()) == [(path, 1) for path in ["/", *(f"/{n}" for n in range(2, 10))]]


@pytest.mark.thorough
async def test_a_checkpoint_that_runs_again_for_a_match_leaves_an_outside_queue_whole(tmp_path, site, monkeypatch):
    site.serve(tree(120, fanout=60))
    frontier = Frontier(tmp_path, site, queue_url=servers.shared(servers.Redis).url, priority=["/9=1"], extract="none")
    monkeypatch.setattr("duracrawl.checkpoint.step.look_ahead", lambda *_: LookAhead())  # So every guess is wrong.
    batches = await frontier.past_the_seed()
    monkeypatch.setattr(frontier.queue, "clear", mock.Mock(wraps=frontier.queue.clear))
    frontier.step(await frontier.work(batches[0]))
    assert frontier.queue.clear.call_count == 0
    assert frontier.home.query("SELECT count(*) FROM pages")[0][0] > 1
