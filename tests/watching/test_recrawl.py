"""Second crawls and their differences, through the real checkpoint, fetch and parse."""

import pytest

from duracrawl import InvalidInput
from duracrawl.model.parsing import TEXT_VERSION
from duracrawl.store.warc import read_response
from tests.support.frontier import Frontier, InlineParser, crawl_by_hand
from tests.support.home import Home
from tests.support.site import Reply, page, redirect, robots, tree

DOWN = Reply(status=500)


@pytest.fixture
def home(tmp_path, each_database):
    return Home(tmp_path)


@pytest.fixture
def again(home, site):
    return lambda crawl_id, since=None, **settings: crawl_by_hand(
        home.path, site.url(), crawl_id=crawl_id, since=since, **{"max_attempts": 1, **settings}
    )


async def changes(home, old, new):
    return {
        "/" + change.url.split("/", 3)[3]: change.change async for change in home.client.diff(old, new, unchecked=True)
    }


def with_validator(site, reply, header, condition, value):
    def answer():
        is_current = site.current.headers.get(condition) == value
        return (
            Reply(status=304, headers={}) if is_current else Reply(reply.body, headers=reply.headers | {header: value})
        )

    return answer


async def test_an_unchanged_page_keeps_its_text_and_links_and_is_not_parsed_again(home, site, again, monkeypatch):
    date = "Wed, 01 May 2024 00:00:00 GMT"
    site.serve(
        {
            "/": with_validator(site, page("/dated", "/plain", "/b", text="Front."), "ETag", "If-None-Match", 'W/"v1"'),
            "/dated": with_validator(site, page(text="Dated."), "Last-Modified", "If-Modified-Since", date),
            "/plain": page(text="No validator."),
            "/b": page(text="Old."),
        }
    )
    first, parsed, parse = await again("one"), [], InlineParser.parse
    site.serve({"/b": page(text="New.")})
    monkeypatch.setattr(InlineParser, "parse", lambda self, job: parsed.append(job.url) or parse(self, job))
    second = await again("two", since="last")

    assert (parsed, second.status.unchanged, second.status.since) == ([site.url("/b")], 3, "one")
    assert [r.headers.get("If-None-Match") for r in site.requests if r.path == "/"] == [None, 'W/"v1"']
    for path in ("/", "/dated", "/plain"):
        old, new = vars(first.pages[path]), vars(second.pages[path])
        assert {name for name in old if old[name] != new[name]} == {"fetched_at", "started_at"}
    assert await changes(home, None, "two") == {"/b": "changed"}
    assert (await home.client.text_diff("one", "two", "/b")).splitlines()[3:] == ["-Old.", "+New."]


async def test_a_recrawl_stays_whole_when_older_crawls_go_and_the_last_takes_all_files(home, site, again):
    site.serve(tree(12))
    await again("one")
    site.serve({"/3": page(text="Second.")})
    await again("two", since="one")
    third = await again("three", since="two")
    for old in ("one", "two"):
        await home.client.delete(old)
    await again("one")  # The id is free again, and its folder is not.
    await home.client.delete("one")

    assert {record.url: record async for record in home.client.pages("three")} == third.records
    places = home.query("SELECT segment, segment_offset, segment_length FROM pages")
    assert sum(b"Second." in read_response(home.segments.read(*place)).body for place in places) == 1
    await home.client.delete("three")
    assert list((home.path / "segments").iterdir()) == []


async def test_a_page_whose_earlier_crawl_is_deleted_in_flight_is_fetched_again(home, site, again):
    site.serve(tree(5))
    await again("one")
    frontier = Frontier(home.path, site, since="one")
    outputs = [await frontier.work(batch) for batch in await frontier.past_the_seed()]
    await home.client.delete("one")
    records = await frontier.finish(frontier.step(*outputs).batches)
    assert [(record.attempts, "This is page" in record.text) for record in records.values()] == [(1, True)] * 5


def article(footer):
    prose = "<p>The harbour opens at nine, and the first boats leave with the tide for the islands.</p>" * 4
    return Reply(f"<html><title>T</title><main><h1>Harbour</h1>{prose}</main><footer>{footer}</footer></html>")


async def test_the_diff_goes_by_main_text_and_removes_what_is_known_to_be_gone(home, site, again):
    linked = ["/footer", "/gone", "/moved", "/always-broken"]
    site.serve({path: page(text=path) for path in (*linked, "/unlinked", "/new")})
    site.serve({"/": page(*linked, "/unlinked", text=""), "/footer": article("Monday"), "/always-broken": DOWN})
    await again("one")
    site.serve({"/": page(*linked, "/new", text=""), "/footer": article("Tuesday")})
    site.serve({"/gone": Reply(status=404), "/moved": redirect("/", 301)})
    await again("two", since="one")
    assert await changes(home, "one", "two") == {
        "/": "changed",  # One of the links in its text leads elsewhere.
        "/new": "added",
        **dict.fromkeys(["/gone", "/moved", "/unlinked"], "removed"),
    }


@pytest.mark.parametrize(
    "obstacle",
    [
        {"/list": DOWN},
        {"/list": redirect("/")},
        {"/list": redirect("/list-2", 301), "/list-2": DOWN},
        {"/robots.txt": robots("User-agent: *\nDisallow: /list")},
        {"/sitemap.xml": DOWN},
    ],
    ids=["error", "temporary redirect", "moved to an error", "robots.txt", "sitemap"],
)
async def test_what_lies_behind_an_obstacle_is_not_removed_nor_later_added(home, site, again, obstacle):
    sitemap = Reply(site.url("/mapped"), headers={"Content-Type": "text/plain"})
    healthy = {"/": page("/list"), "/list": page("/item"), "/item": page(), "/sitemap.xml": sitemap, "/mapped": page()}
    site.serve(healthy)
    await again("one")
    site.serve(obstacle)
    await again("two", since="one")
    found = await changes(home, "one", "two")
    assert found["/mapped" if "/sitemap.xml" in obstacle else "/item"] == "unchecked"
    if obstacle.get("/list") == DOWN or "/sitemap.xml" in obstacle:
        site.serve(healthy)
        await again("three", since="two")
        assert await changes(home, "two", "three") == {}


@pytest.mark.parametrize("limit", [{"max_pages": 3}, {"max_depth": 1}, {"exclude": "/1$"}, {"max_urls": 4}])
async def test_a_page_beyond_a_limit_is_not_removed(home, site, again, limit):
    site.serve(tree(15, fanout=2))
    await again("one")
    await again("two", since="one", **limit)
    assert set((await changes(home, "one", "two")).values()) == {"unchecked"}


async def test_a_page_that_comes_back_is_compared_with_when_it_was_last_seen(home, site, again):
    site.serve(
        {
            "/": page("/same", "/edited", "/dies"),
            "/dies": page(),
            "/same": page("/behind"),
            "/edited": page(),
            "/behind": page(),
        }
    )
    await again("one")
    healthy = dict(site.routes)
    site.serve({"/same": DOWN, "/edited": DOWN, "/dies": DOWN})
    await again("two", since="one")
    site.serve(healthy | {"/edited": page(text="Edited meanwhile."), "/dies": Reply(status=404)})
    await again("three", since="two")
    assert await changes(home, "two", "three") == {"/edited": "changed", "/dies": "removed"}
    assert "--- one " in await home.client.text_diff("two", "three", "/edited")


async def test_last_means_the_same_seeds_and_another_form_of_text_is_refused(home, site, other_site, again):
    for served in (site, other_site):
        served.serve(tree(1))
    assert "fetches everything" in (await again("one", since="last")).status.notes[0]
    await crawl_by_hand(home.path, other_site.url())
    assert (await again("two", since="last")).status.since == "one"
    with pytest.raises(InvalidInput, match="another --extract"):
        await again("three", since="two", extract="text")


@pytest.mark.parametrize("text_version", [1, TEXT_VERSION])
@pytest.mark.parametrize("extract", ["text", "none"])
async def test_a_page_that_was_stored_without_a_hash_is_unchecked(home, site, again, text_version, extract):
    site.serve({"/": page("/song.mp3"), "/song.mp3": Reply(b"ID3", headers={"Content-Type": "audio/mpeg"})})
    for crawl_id in "ab":
        await again(crawl_id, extract=extract)
    home.query(
        "UPDATE pages SET hash = NULL, signature = NULL, text_version = ? "
        "WHERE url_id IN (SELECT id FROM urls WHERE crawl_id = 'a' AND url LIKE ?)",
        text_version,
        "%.mp3",
    )
    assert await changes(home, "a", "b") == await changes(home, "b", "a") == {"/song.mp3": "unchecked"}


async def test_since_last_names_the_crawl_that_it_passes_over_and_the_flag(crawl, site):
    site.serve({"/": page()})
    first = (await crawl(remove=[".ads"])).status
    second = (await crawl(since="last")).status
    assert second.notes == [f"Crawl {first.id} has another --remove, so this one fetches everything."]
    third = (await crawl(since="last", remove=[".ads"])).status
    assert third.notes == [f"Crawl {second.id} has another --remove, so this one builds on {first.id}."]
    assert (await crawl(since="last", remove=[".ads"])).status.notes == []


async def test_a_space_in_a_title_is_a_change_unless_an_upgrade_made_it(home, site, again):
    for crawl_id, title in [("a", "Blackbird"), ("b", "Black bird")]:
        site.serve({"/": Reply(f"<title>{title}</title><p>It sings at dusk.")})
        await again(crawl_id, watch=["title"])
    assert await changes(home, "a", "b") == {"/": "changed"}
    home.query("UPDATE pages SET text_version = 1 WHERE title = 'Blackbird'")
    assert await changes(home, "a", "b") == {}
