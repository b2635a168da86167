import pytest

from duracrawl import Access
from tests.support.site import Raw, Reply, page, redirect, robots


def html(body, **headers):
    return Reply(
        body, headers={"Content-Type": "text/html", **{name.replace("_", "-"): v for name, v in headers.items()}}
    )


@pytest.mark.parametrize(
    ("seed", "routes", "fetched"),
    [
        ("/a/b/page", {"/a/b/page": html('<base href="/docs/"><base href="/no/"><a href=intro>')}, ["/docs/intro"]),
        ("/", {"/": page("\n  /b  ", "/c\n\td", "/e f")}, ["/b", "/cd", "/e%20f"]),
        ("/", {"/": page(*(odd := ["/t/in%252Fout", "/n%231", "/100%25", "/a%2Fb", "/page:4"]))}, odd),
        ("/", {"/": page("http://[your-site]/", "http://site.test])", "http://site.test:port/", "/ok")}, ["/ok"]),
        ("", {"/": page("#top", "/", "/guide#one", "/guide#two")}, ["/guide"]),
        (
            "/",
            {"/": page("/item/7/", "/n/a.html"), "/item/7/": page("../8/"), "/n/a.html": page("./b.html")},
            ["/item/8/", "/n/b.html"],
        ),
        ("/old/x", {"/old/x": redirect("../new/dir/", 301), "/new/dir/": page("next", "/new/dir/")}, ["/new/dir/next"]),
        ("/", {"/": page("/shop"), "/shop": redirect("/shop/", 301)}, ["/shop/"]),
        ("/", {"/": redirect("/caf\xc3\xa9")}, ["/caf%C3%A9"]),
        ("/", {"/": redirect("/caf\xe9")}, ["/caf%E9"]),
        ("/", {"/": html("<frameset><frame src=left><frame src=right></frameset>")}, ["/left", "/right"]),
        ("/", {"/": html('<meta http-equiv=Refresh content="0;url=/moved">')}, ["/moved"]),
        ("/", {"/": html("", Refresh="0; url=/moved")}, ["/moved"]),
        ("/", {"/": html('<?xml version="1.0" encoding="UTF-8"?><html><body><a href=/b>go</a></body></html>')}, ["/b"]),
        ("/", {"/": html("<p>one\x00two</p><a href=/b>go</a>")}, ["/b"]),
        ("/", {"/": Reply("<!doctype html><a href=/b>go</a>", headers={})}, ["/b"]),
        ("/", {"/": html("<a href=/b rel=nofollow>go</a>")}, ["/b"]),
    ],
)
async def test_exactly_these_are_requested_and_each_once(crawl, site, seed, routes, fetched):
    site.serve(routes | dict.fromkeys(fetched, page()))
    crawled = await crawl(site.url(seed))
    assert site.page_hits == dict.fromkeys([*routes, *fetched], 1)
    assert set(fetched) <= crawled.pages.keys()


async def test_the_default_port_and_letter_case_make_no_new_url(crawl, internet):
    served = internet.site("site.test", {"/": redirect("http://site.test:80/home"), "/b": page()})
    served.serve({"/home": page("HTTP://SITE.test:80/b", "/b", " http://site.test/b")})
    await crawl("http://site.test/", network=internet)
    assert served.page_hits == {"/": 1, "/home": 1, "/b": 1}


async def test_hosts_that_strict_idna_rejects_are_crawled(crawl, internet):
    names = ["my_blog.site.test", "xn--ls8h.test", "xn--bcher-kva.test"]
    for name in names:
        internet.site(name, {"/": page()})
    internet.site("site.test", {"/": redirect("http://xn--ls8h.test/")})
    crawled = await crawl(["http://site.test", "http://my_blog.site.test/", "http://BÜCHER.test/"], network=internet)
    assert {url for url, record in crawled.records.items() if record.state == "completed"} == {
        f"http://{n}/" for n in names
    }


async def test_a_seed_that_moves_to_www_and_https_reads_that_origins_robots_txt(crawl, internet):
    internet.site("site.test", {"/": redirect("https://www.site.test/", 301)})
    secure = internet.site("www.site.test", {"/": page("/b", "/c"), "/b": page()}, port=443)
    secure.serve({"/robots.txt": robots("User-agent: *\nDisallow: /c")})
    await crawl("http://site.test/", network=internet, access=Access(ca_bundle=internet.ca_bundle))
    assert secure.paths == ["/robots.txt", "/", "/b"]


async def test_a_link_that_redirects_off_the_site_is_recorded_and_not_followed(crawl, internet):
    internet.site("site.test", {"/": page("/out"), "/out": redirect("http://other.test/")})
    other = internet.site("other.test", {"/": page("/more")})
    crawled = await crawl("http://site.test/", network=internet)
    assert crawled.records["http://site.test/out"].reason == "redirects to http://other.test/"
    assert (crawled.records["http://other.test/"].cause, other.requests) == ("out of scope", [])


async def test_a_loop_and_a_location_that_cannot_be_fetched_each_fail_once(crawl, site):
    site.serve({"/": page("/x", "/m", "/p", "/ok"), "/x": redirect("/y"), "/y": redirect("/x"), "/ok": page()})
    site.serve({"/m": redirect("mailto:info@site.test"), "/p": redirect("http://site.test:port/")})
    crawled = await crawl()
    assert crawled.causes("failed") == dict.fromkeys(["/m", "/p", "/y"], "bad redirect")
    assert ("/ok" in crawled.pages, set(site.page_hits.values())) == (True, {1})


@pytest.mark.parametrize("way_round", [[], ["/check"]])
async def test_a_redirect_back_to_the_start_that_sets_a_cookie_is_no_loop(crawl, site, way_round):
    set_cookie = Reply(status=302, headers={"Location": "/", "Set-Cookie": "seen=1; Path=/"})
    first = redirect("/check") if way_round else set_cookie
    site.serve({"/check": set_cookie, "/": lambda: page() if site.current.headers.get("Cookie") else first})
    crawled = await crawl(concurrency=1)
    assert (list(crawled.pages), site.paths[1:]) == (["/"], ["/", *way_round, "/"])


async def test_a_loop_that_sets_a_new_cookie_each_time_still_ends(crawl, site):
    site.serve({"/": lambda: Reply(status=302, headers={"Location": "/", "Set-Cookie": f"n={len(site.requests)}"})})
    assert (await crawl()).causes("failed") == {"/": "bad redirect"}


@pytest.mark.parametrize("value", ["K\xc3\xb6ln", "K\xf6ln", "l\xc3\xa0", '"a b"'])
async def test_a_cookie_goes_back_byte_for_byte_in_a_later_batch(crawl, site, value):
    site.serve({"/": html("<a href=/b>", Set_Cookie=f"city={value}"), "/b": page()})
    await crawl(sitemaps=False)
    assert site.requests[-1].headers["Cookie"] == f"city={value}"


async def test_cookies_keep_to_their_path_and_can_be_deleted(crawl, site):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2; Path=/shop\r\n"
    site.serve(
        {"/": Raw([head + b"Set-Cookie: c=3; Secure\r\nSet-Cookie: d=4; Domain=other.test\r\n\r\n<a href=/shop/>"])}
    )
    site.serve({"/shop/": html("<a href=/last>", Set_Cookie="a=; Max-Age=0; Path=/"), "/last": page()})
    await crawl(sitemaps=False)
    assert [request.headers.get("Cookie") for request in site.requests[2:]] == ["b=2; a=1", None]


@pytest.mark.parametrize(
    ("marked", "is_followed", "is_noindex"),
    [
        (html('<meta name=ROBOTS content="NOINDEX, NOFOLLOW"><a href=/b>'), False, True),
        (html("<meta name=testbot content=none><a href=/b>"), False, True),
        (html("<meta name=otherbot content=none><a href=/b>"), True, False),
        (html("<meta name=robots content='noindex, max-image-preview: none'><a href=/b>"), True, True),
        (html("<a href=/b>", X_Robots_Tag="nofollow"), False, False),
        (html("<a href=/b>", X_Robots_Tag="TestBot: noindex, nofollow"), False, True),
        (html("<a href=/b>", X_Robots_Tag="otherbot: noindex, nofollow"), True, False),
    ],
)
async def test_nofollow_is_honoured_and_noindex_is_stored_and_marked(crawl, site, marked, is_followed, is_noindex):
    site.serve({"/": marked, "/b": page()})
    crawled = await crawl()
    assert (crawled.pages["/"].noindex, crawled.causes("skipped")) == (
        is_noindex,
        {} if is_followed else {"/b": "nofollow"},
    )
    assert "/b" in (await crawl(ignore_robots=True)).pages


async def test_a_url_behind_nofollow_is_still_fetched_when_another_page_links_to_it(crawl, site):
    site.serve({"/": page("/closed", "/1"), "/closed": html("<meta name=robots content=nofollow><a href=/b>")})
    site.serve({"/1": page("/2"), "/2": page("/b"), "/b": page()})
    record = (await crawl()).pages["/b"]
    assert (record.depth, record.found_on) == (3, site.url("/2"))


async def test_an_export_can_leave_out_copies_but_never_the_last_one(crawl, site, tmp_path):
    def pointing_at(canonical, text):
        return html(f'<link rel=canonical href="{canonical}"><p>{text}')

    routes = {"/print": pointing_at("/story", "Story"), "/story": pointing_at("/story", "Story")}
    routes |= {
        "/twin1": page(text="Same"),
        "/twin2": page(text="Same"),
        "/sorted": html("Sorted", Link="</story>; rel=canonical"),
    }
    routes |= {
        "/orphan": pointing_at("/gone", "Orphan"),
        "/ping": pointing_at("/pong", "Ping"),
        "/pong": pointing_at("/ping", "Pong"),
    }
    site.serve({"/": page(*routes), **routes})
    crawled = await crawl()

    copies = {path: record.duplicate_of for path, record in crawled.pages.items() if record.duplicate_of}
    assert copies == {"/print": site.url("/story"), "/sorted": site.url("/story"), "/twin2": site.url("/twin1")}
    assert len(crawled.home.json_lines("export", "--no-duplicates")) == len(crawled.pages) - 3


async def test_every_page_behind_one_cookie_gate_is_fetched(crawl, site):
    def guarded():
        return page() if site.current.headers.get("Cookie") else redirect("/gate")

    site.serve({"/": page("/a", "/b", "/c"), **dict.fromkeys(["/a", "/b", "/c"], guarded)})
    site.serve({"/gate": Reply(status=302, headers={"Location": "/a", "Set-Cookie": "ok=1"})})
    assert (await crawl(concurrency=1)).pages.keys() == {"/", "/a", "/b", "/c"}


async def test_cookies_never_outgrow_a_header_and_the_users_own_stay(crawl, site):
    site.serve({f"/{n}": html("", Set_Cookie=f"c{n}={'x' * 200}") for n in range(80)} | {"/": page(*range(80))})
    await crawl(concurrency=1, access=Access(cookie=["mine=1"]))
    last = site.requests[-1].headers["Cookie"]
    assert (len(last) < 8000, "mine=1" in last, "c78=" in last, "c0=" in last) == (True, True, True, False)


async def test_pages_are_no_copies_for_naming_the_home_page_or_sharing_a_word(crawl, site):
    routes = {f"/{n}": html(f"<link rel=canonical href=/><title>Shoe {n}</title><p>Buy") for n in range(2)}
    site.serve({"/": page(*routes), **routes})
    assert [record.duplicate_of for record in (await crawl()).pages.values()] == [None] * 3
