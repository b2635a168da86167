import random
import secrets
import time
from datetime import date, timedelta
from email.utils import formatdate

import pytest

from duracrawl.hosts import throttle
from duracrawl.model.messages import HostRelease
from duracrawl.store.tables import Host
from duracrawl.urls.tracking_and_sessions import without_noise
from tests.support.site import Reply, page, redirect, robots, tree


def serve_endlessly(site, prefix, make):
    site.intercept = lambda path: make(path.removeprefix(prefix)) if path.startswith(prefix) else None


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/a?utm_source=x&id=1&fbclid=y", "/a?id=1"),
        ("/a?PHPSESSID=abc", "/a"),
        ("/a;jsessionid=0AB1?x=%20+1", "/a?x=%20+1"),
        ("/a?sid=0123456789abcdef0123456789abcdef&t=5", "/a?t=5"),
        *[(same, same) for same in ("/a?sid=42", "/a?session=keynote", "/a?ref=main&source=b", "/a?", "/utm_source/x")],
    ],
)
def test_only_what_is_surely_noise_is_taken_out_of_a_url(target, expected):
    assert without_noise(f"http://site.test{target}", ())[0] == f"http://site.test{expected}"


async def test_session_ids_and_tracking_parameters_make_no_new_pages_and_are_counted(crawl, site):
    serve_endlessly(site, "/p", lambda _: page(f"/p1?PHPSESSID={secrets.token_hex()}", "/p2?utm_medium=mail&n=2"))
    crawled = await crawl(site.url("/p"))
    assert (sorted(site.page_hits), crawled.status.skipped_by_cause) == (
        ["/p", "/p1", "/p2?n=2"],
        {"session id": 3, "tracking parameters": 1},
    )
    assert "/p2?utm_medium=mail&n=2" in (await crawl(site.url("/p"), no_guard=["tracking"])).pages
    assert (await crawl(site.url("/p"), no_guard=["all"], max_pages=9)).status.limit == "max-pages"


async def test_a_site_that_insists_on_a_session_id_is_still_crawled(crawl, site):
    site.serve({"/": page("/a"), "/a": redirect("/a?PHPSESSID=1"), "/a?PHPSESSID=1": page()})
    assert "/a?PHPSESSID=1" in (await crawl()).pages


async def test_an_endless_calendar_ends_and_the_rest_of_the_site_is_crawled(crawl, site):
    site.serve({"/": page("/cal?y=2020", "/a"), "/a": page("/a2"), "/a2": page()})
    serve_endlessly(site, "/cal?y=", lambda y: page(f"?y={int(y) + 1}", f"?y={int(y) - 1}", text=f"No events in {y}."))
    crawled = await crawl(extract="none")
    assert (crawled.status.skipped_by_cause, "/a2" in crawled.pages) == ({"endless calendar": 2}, True)
    assert len(crawled.pages) < 100
    assert "2 endless calendar" in crawled.home.run("status").stdout
    assert (await crawl(extract="none", no_guard=["calendars"], max_pages=120)).status.limit == "max-pages"


@pytest.mark.thorough
async def test_a_calendar_keeps_its_events_beyond_a_long_empty_stretch(crawl, site):
    def month(text):
        year, number = map(int, text.split("-"))
        following = f"/events/{year + number // 12}-{number % 12 + 1:02}"
        return page(
            following,
            *(["/regatta"] if text == "2009-06" else []),
            text=f"Month {text}: " + " ".join(map(str, range(1, 29 + number % 3))),
        )

    site.serve({"/regatta": page()})
    serve_endlessly(site, "/events/", month)
    crawled = await crawl(site.url("/events/2001-01"), extract="none")
    assert ("/regatta" in crawled.pages, crawled.status.skipped_by_cause) == (True, {"endless calendar": 1})


@pytest.mark.parametrize(
    ("prefix", "first", "text"),
    [("/list?page=", 1, "Page {n}"), ("/item/", 1900, "Item {n}"), ("/annals?year=", 1500, "In {n}, {word} happened.")],
)
async def test_a_long_numbered_series_of_real_pages_survives(crawl, site, prefix, first, text):
    def entry(number):
        following = [f"{prefix}{n}" for n in range(int(number) + 1, min(int(number) + 10, first + 500))]
        return page(
            *following, text=text.format(n=number, word=number.translate(str.maketrans("0123456789", "abcdefghij")))
        )

    serve_endlessly(site, prefix, entry)
    crawled = await crawl(site.url(f"{prefix}{first}"), extract="none")
    assert (len(crawled.pages), crawled.status.skipped_by_cause) == (500, {})


@pytest.mark.parametrize(
    "make",
    [
        lambda rest: page("www.other.test/", "more/"),
        lambda rest: page("more/", text=f"You are at {rest}"),
        lambda rest: page(f"/e/{rest or '?'}&sort=up"),
        lambda rest: page("/e/?next=" + f"/e/{rest}".replace("%", "%25").replace("/", "%2F")),
    ],
)
async def test_urls_that_keep_growing_end_soon(crawl, site, make):
    serve_endlessly(site, "/e/", make)
    crawled = await crawl(site.url("/e/"))
    assert len(site.page_hits) < 25
    assert crawled.status.skipped_by_cause.keys() == {"growing URL"}
    assert (await crawl(site.url("/e/"), no_guard=["growing"], max_pages=25)).status.limit == "max-pages"


async def test_real_pages_with_repeated_segments_survive(crawl, site):
    paths = [
        "/img/img/a",
        "/docs/api/docs/v1/docs/",
        "/2001/01/01/01/",
        "/book/1/1/1/1",
        "/s?tag=a&tag=b&tag=c&tag=d&tag=e",
    ]
    site.serve({"/": page(*paths, text="Index")} | {path: page(text=path) for path in paths})
    assert (await crawl()).pages.keys() == {"/", *paths}


async def test_max_urls_is_the_last_cap_and_is_named(crawl, site):
    serve_endlessly(site, "/n", lambda rest: page(f"/n{rest}a", f"/n{rest}b"))
    status = (await crawl(site.url("/n"), max_urls=20)).status
    assert (status.state, status.limit, status.counts["completed"], status.skipped_by_cause) == (
        "completed",
        "max-urls",
        20,
        {"max-urls": 21},
    )


async def test_a_url_past_a_limit_gets_an_outcome_that_names_it_and_the_crawl_goes_on(crawl, site):
    routes = {"/deep": Reply("<div>" * 100_000 + "x"), "/huge": Reply("<p>" + "x" * 21 * 1024 * 1024)}
    routes |= {"/links": Reply("".join(f"<a href=/{number}>" for number in range(100_001)))}
    routes |= {"/sloppy": Reply("<font>a " * 600 + "end"), "/unclosed": Reply("<div><span>word </div>" * 6000)}
    site.serve({"/": page(*routes, "/" + "x" * 9000), "/robots.txt": robots(""), **routes})
    crawled = await crawl()

    reasons = [record.reason for record in crawled.records.values() if record.state != "completed"]
    assert reasons == [
        "its elements are nested more than 5,000 deep",
        "larger than 20 MiB",
        "it has more than 100,000 distinct links",
        "longer than 8,192 characters",
    ]
    assert (crawled.pages["/sloppy"].text, crawled.pages["/unclosed"].text.count("word")) == ("a " * 600 + "end", 6000)


@pytest.mark.parametrize("status", [429, 503])
async def test_the_pace_slows_for_a_host_that_refuses_and_then_recovers(crawl, site, status):
    site.serve(tree(120, fanout=120))
    site.intercept = lambda path: Reply(status=status) if 4 <= len(site.requests) <= 7 else None
    crawled = await crawl(concurrency=1, sitemaps=False)
    last_refusal = site.requests[6].at
    assert max(request.at for request in site.requests[:24]) - last_refusal > 1
    assert (len(crawled.pages), crawled.status.sites[0].delay) == (120, 0)


def test_the_pace_slows_when_answers_do_and_recovers_when_that_becomes_usual():
    host, delays = Host(key="site.test"), []
    for wait in (0.1, 0.1, 4, 4, 4, 4, 4, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1):
        throttle.adapt(host, HostRelease(batch_id=1, answers=10, median_wait=wait), max(1, host.strain_delay), 2)
        delays.append(host.strain_delay)
    assert (delays[:4], delays[-1] < 1) == ([0, 0, 4, 8], True)
    assert delays[6] < max(delays) <= 30


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/medical/plate/{id}", "Plate {id}"),
        ("/comic/{date}", "Strip for {date} <img src=/{id}.png>"),
        ("/draw/{date}", "On {date}: {lucky}"),
        ("/story?sid={hex}", "Story"),
    ],
)
async def test_series_that_look_a_little_like_traps_survive(crawl, site, path, body):
    def values(n):
        lucky = " ".join(map(str, random.Random(n).sample(range(1, 50), 6)))
        return {"id": 1001 + n, "date": date(1980, 1, 1) + timedelta(n), "lucky": lucky, "hex": f"{0xA1 + n:032x}"}

    paths = [path.format(**values(n)) for n in range(50)]
    site.serve(
        {"/": page(*paths[:2])} | {paths[n]: page(*paths[n : n + 3], text=body.format(**values(n))) for n in range(50)}
    )
    assert len((await crawl(extract="none")).pages) == 51


async def test_unclosed_tags_in_cells_and_items_are_not_deep_nesting(crawl, site):
    site.serve(
        {"/": Reply("<table>" + "<tr><td><font>x</td><td><font>y" * 2600 + "</table>" + "<li><span>x</li>" * 5100)}
    )
    assert list((await crawl(extract="none")).pages) == ["/"]


async def test_endless_sitemap_indexes_end_with_a_note(crawl, site):
    site.serve({"/": page()})
    entry = "<sitemap><loc>/sitemap{}</loc></sitemap>"
    serve_endlessly(
        site,
        "/sitemap",
        lambda rest: Reply(f"<sitemapindex>{entry.format(rest + 'a')}{entry.format(rest + 'b')}</sitemapindex>"),
    )
    assert "only the first 8 sitemaps" in (await crawl(max_urls=8)).status.notes[0]


@pytest.mark.parametrize(("value", "least"), [("2", 2), ("date", 2), ("-5", 0), ("soon", 0)])
async def test_a_page_that_answers_429_is_stored_after_the_wait_that_it_asks_for(crawl, site, value, least):
    def refusal():
        return Reply(
            status=429, headers={"Retry-After": formatdate(time.time() + 3, usegmt=True) if value == "date" else value}
        )

    site.serve({"/": lambda: refusal() if len(site.requests) == 2 else page()})
    assert list((await crawl(sitemaps=False)).pages) == ["/"]
    assert site.requests[2].at - site.requests[1].at >= least
