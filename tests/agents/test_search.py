"""`crawl search`, on both databases."""

import asyncio

import pytest

from duracrawl import InvalidInput
from duracrawl.results.search import hits
from tests.support.home import Home
from tests.support.site import Reply, page, tree

MANUAL = {
    "/": page("/fees", "/copy", "/sql", "/ja", "/fr", text="Welcome to the harbour and its boats."),
    "/fees": Reply(
        '<html lang="en"><title>Fees</title><main><h1 id="top">Fees</h1><p>Boats pay the <a href="/zebra">office</a>.'
        '<h2 id="mooring">Mooring</h2><p>A berth costs ten crowns a night.'
        f'<h2 id="crane">The crane</h2><p>{"It lifts boats. " * 40}'
        f"Mooring lines are extra. {'Mind it. ' * 40}</main>"
    ),
    "/sql": Reply(
        '<html lang="en"><main><h2 id="with">WITH queries</h2><p>They name a query.<h2 id="plain">Queries</h2><p>Any.'
        '<h2 id="size">Settings</h2><p>Raise max_wal_size for that.'
        '<h2 id="words">Notes</h2><p>The max size of a wal.</main>'
    ),
    "/ja": page(text="東京都の港は九時に開きます。"),
    "/fr": page(text="Le café de l'ÉCLUSE. Причал открыт. बंदरगाह खुला है"),
}
MANUAL["/copy"] = MANUAL["/fees"]
ODD = [
    '"',
    "a AND",
    "NEAR(",
    "*",
    "-x",
    "--force",
    "a:b",
    "'); DROP TABLE pages; --",
    "a & !b <-> c",
    "\0",
    "\udc80",
    "",
    "%s :x",
]


@pytest.fixture
async def stored(each_database, tmp_path, crawl, site):
    site.serve(MANUAL)
    await crawl()
    return Home(tmp_path)


def indexes(home):
    if "DURACRAWL_DATABASE_URL" in home.environment:
        return home.query("SELECT tablename FROM pg_tables WHERE tablename LIKE 'duracrawl_search%'")
    return list(home.path.glob("search/*"))


async def test_it_finds_the_section(stored, site):
    async def best(query):
        return [hit.url.removeprefix(site.url("")) for hit in await stored.client.search(query)]

    assert not indexes(stored)
    assert await best("mooring") == ["/fees#mooring", "/fees#crane"]
    assert (await best("How much does it cost to moor my boat for a night?"))[0] == "/fees#mooring"
    assert (await best("max_wal_size"))[0] == "/sql#size"
    assert (await best("WITH queries"))[0] == "/sql#with"
    assert [await best(query) for query in ("東京", "港", "cafe ecluse", "ПРИЧАЛ", "बंदरगाह")] == [["/ja"]] * 2 + [
        ["/fr"]
    ] * 3
    assert await best("zebra") == []
    for query in (*ODD, "boats " * 100_000):
        assert len(await best(query)) < 10


async def test_a_hit_says_where_it_is(stored, site):
    first, second = stored.json_lines("search", "mooring", "--json")
    assert (first["anchor"], first["headings"]) == ("mooring", ["Fees", "Mooring"])
    assert second["snippet"].startswith("…") and "Mooring lines are extra" in second["snippet"]
    assert (await stored.client.page(None, "/fees")).text[first["start"] :].startswith("## Mooring")
    assert stored.run("search", "berth").stdout.splitlines()[:3] == [
        site.url("/fees#mooring"),
        "  Fees › Mooring",
        "  A berth costs ten crowns a night.",
    ]
    assert stored.run("search", "--force").stderr == "No section of the latest crawl has any of those words.\n"


async def test_words_that_are_everywhere_still_find_their_heading(stored, monkeypatch):
    monkeypatch.setattr(hits, "MOST_RANKED", 1)
    assert [hit.anchor for hit in await stored.client.search("mooring")] == ["mooring", "crane"]
    assert [hit.anchor for hit in await stored.client.search("berth mooring")] == ["mooring", "crane"]


async def test_searches_at_once_make_one_index(stored):
    found = await asyncio.gather(*(stored.client.search("berth") for _ in range(4)))
    assert [len(each) for each in found] == [1] * 4


async def test_the_index_follows_its_crawl_and_goes_with_it(either_home, site):
    site.serve(tree(5) | {"/4": page(text="<b>Lighthouse</b> keepers wanted.")})
    client, crawl = either_home.client, await either_home.crawl(site.url(), max_pages=1)
    assert await client.search("keepers", crawl.id) == []
    await client.update(crawl.id, max_pages=None)
    await either_home.finish(crawl.id)
    assert len(await client.search("lighthouse", crawl.id)) == 1
    await client.wait((await client.reparse(crawl.id, remove=["b"])).id)
    assert [len(await client.search(word, crawl.id)) for word in ("lighthouse", "keepers")] == [0, 1]
    await client.wait((await client.reparse(crawl.id, extract="none")).id)
    with pytest.raises(InvalidInput, match="no text to search"):
        await client.search("keepers", crawl.id)
    assert indexes(either_home)
    await client.delete(crawl.id)
    assert not indexes(either_home)


async def test_once_indexed_the_command_loads_no_database_library(tmp_path, crawl, site, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    site.serve(MANUAL)
    home = (await crawl()).home
    home.command.insert(1, "-Ximporttime")
    first, second = (home.run("search", "berth") for _ in range(2))
    assert (first.stdout, "sqlalchemy" in first.stderr, "sqlalchemy" in second.stderr) == (second.stdout, True, False)


async def test_a_long_section_is_found_at_its_start_or_where_it_defines_the_term(crawl, site):
    filler = "<p>" + "Boats come and go all day. " * 60
    terms = f"<dl><dt>tide.low<dd>See tide.high for more.</dl>{filler * 2}<dl><dt>tide.high<dd>{'The top. ' * 30}</dl>"
    site.serve(
        {"/": Reply(f"<main><h1>Lighthouse</h1><h2>Lighthouse rules</h2>{filler * 2}{terms}{filler}<p>The end.</main>")}
    )
    client = (await crawl()).home.client
    [rules], [term] = await client.search("lighthouse"), await client.search("tide.high")
    assert rules.text.startswith("## Lighthouse rules") and "The top." in term.text
