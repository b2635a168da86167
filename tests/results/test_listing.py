from urllib.parse import quote

import pytest

from duracrawl import InvalidInput
from duracrawl.results import listing
from tests.support.site import Reply, page


@pytest.mark.parametrize("few", [0, 1000])
async def test_a_filter_finds_urls_in_the_whole_crawl(each_database, crawl, site, monkeypatch, few):
    monkeypatch.setattr(listing, "FEW", few)
    monkeypatch.setattr(listing, "LOOKED_THROUGH", 7)
    paths = [f"/p_{number}" for number in range(30)]
    site.serve({"/": page(*paths, "/px1", "/gone", "/lost"), "/gone": Reply(status=410)})
    site.serve({path: page(text=path) for path in (*paths, "/px1")})
    client = (await crawl()).home.client

    async def found(**filters):
        urls, after = [], 0
        while after is not None:
            stretch = await client.listing(after=after, limit=4, **filters)
            urls, after = urls + [record.url.removeprefix(site.url("")) for record in stretch.records], stretch.next
        return urls

    assert await found() == ["/", *paths, "/px1"]
    assert await found(contains="P_1") == ["/p_1", *paths[10:20]]
    assert await found(state="failed", cause="HTTP 410") == ["/gone"]
    assert await found(state=None, contains="/lo") == ["/lost"]


async def test_crawls_are_found_by_any_words_and_by_state(crawl, site, other_site):
    site.serve({"/": page()})
    await crawl(crawl_id="Acme-1")
    client = (await crawl(other_site.url(), crawl_id="acme-2")).home.client

    async def found(**filters):
        return [status.id for status in await client.crawls(**filters)]

    assert await found(contains="ACME") == ["acme-2", "Acme-1"]
    assert await found(contains=f"acme :{site.port}") == await found(state="completed") == ["Acme-1"]
    with pytest.raises(InvalidInput, match="takes one of"):
        await found(state="done")


async def test_a_crawls_speed_is_zero_while_it_stood_still(crawl, site):
    site.serve({"/": page()})
    home = (await crawl(crawl_id="c")).home
    home.query("DELETE FROM events")
    home.query("UPDATE crawls SET created_at = 0, last_event = 3")
    for group in ((1, 2, 10), (2, 60, 10), (3, 62, 30)):
        home.query("INSERT INTO events (crawl_id, last_number, at, pages, events) VALUES ('c', ?, ?, ?, '[]')", *group)
    assert [speed.pages_per_second for speed in await home.client.speeds("c")] == [5, 0, 10]


async def test_letters_outside_ascii_find_their_escapes_in_a_url(crawl, site, tmp_path):
    tea, search, cafe, old = (f"/{quote(word)}" for word in ("чай", "поиск", "café", b"\xf7\xe0"))
    site.serve({"/": page(tea, search, cafe, old), **{path: page(text=path) for path in (tea, search, cafe, old)}})
    assert sorted((await crawl(include=["/[а-я]{3}$|caf%C3%A9"])).pages) == ["/", tea, cafe]
    crawled = await crawl(exclude=["поиск"])
    assert sorted(crawled.pages) == ["/", tea, old, cafe]
    client = crawled.home.client
    assert [record.url for record in (await client.listing(contains="/чай")).records] == [site.url(tea)]
    exported = crawled.home.json_lines("export", "--match", r"^(?!.*(чай|café))")
    assert [record["url"] for record in exported] == [site.url("/"), site.url(old)]
    crawled.home.run("export", "--format", "mirror", "-o", tmp_path / "copy")
    assert {path.stem for path in (tmp_path / "copy").glob("*/*.html")} == {"index", "чай", "café", "xf7-xe0"}
