"""--resources and --check-links: what is requested beside pages, and how."""

import asyncio
import threading
from collections import Counter

import pytest

from duracrawl import Access, CrawlSettings, InvalidInput
from duracrawl.markup.resources import places_in_css, places_in_script
from duracrawl.store.warc import read_response
from tests.results.test_rendering import needs_chromium
from tests.support.copies import typed
from tests.support.proxies import HttpProxy
from tests.support.site import Reply, one_by_one, page, redirect, robots
from tests.support.waiting import eventually


def html(body):
    return Reply(f'<!doctype html><html lang="en"><title>T</title><p>Harbour opens at nine.</p>{body}')


def css(text):
    return typed(text, "text/css")


PICTURE = typed(b"\x89PNG", "image/png")


def captured(crawled, kind="resource"):
    """The stored responses, by URL."""
    sql = "SELECT url, segment, segment_offset, segment_length FROM captures JOIN urls ON id = url_id WHERE kind = ?"
    return {url: read_response(crawled.home.segments.read(*place)) for url, *place in crawled.home.query(sql, kind)}


def fates(crawled, kind):
    rows = crawled.home.query("SELECT url, state, cause FROM urls WHERE kind = ?", kind)
    assert Counter(state for _, state, _ in rows) == +Counter(getattr(crawled.status, f"{kind}s"))
    return {url: cause or state for url, state, cause in rows}


async def test_all_that_a_page_needs_is_stored_once_on_any_host(each_database, crawl, internet):
    head = """<link rel=stylesheet href=/a.css><link rel="shortcut icon" href=/i.ico><link rel=dns-prefetch href=/no>
        <style>p { background: url("/inline.png") }</style><script type=module src=/m.js></script>"""
    body = """<img src=/1.png srcset="/1.png 1x, /w_2,h_2/2.png 2x"><img data-src=/lazy.png src="data:,"><img src="">
        <picture><source srcset=/3.webp></picture><video src=/v.mp4 poster=/p.png><track src=/t.vtt></video>
        <object data=/o.svg></object><p style="background:url(/s.png)"><svg><use href="/sprite.svg#a"/></svg>
        <img src=//cdn.test/moved.png><iframe src=http://maps.test/embed></iframe><a href=/b>b</a>"""
    plain = ["/i.ico", "/inline.png", "/1.png", "/w_2,h_2/2.png", "/lazy.png", "/3.webp", "/v.mp4", "/p.png", "/t.vtt"]
    plain += ["/o.svg", "/s.png", "/sprite.svg", "/css/bg.png"]
    routes = {"/a.css": css('@import "css/b.css";'), "/m.js": typed('import "./n.js"', "text/javascript")}
    routes |= {"/css/b.css": css("@import '../a.css'; a{x:url(bg.png);src:url(//cdn.test/f.woff)}")}
    routes |= {"/n.js": typed("x", "text/javascript"), **dict.fromkeys(plain, PICTURE)}
    site = internet.site("a.test", {"/": html(head + body), "/b": html(head + body + "More."), **routes})
    cdn = internet.site("cdn.test", {"/moved.png": redirect("/c.png"), "/c.png": PICTURE, "/f.woff": PICTURE})
    maps = internet.site("maps.test", {"/embed": html("<img src=tile.png><a href=/on>on</a>"), "/tile.png": PICTURE})
    crawled = await crawl("http://a.test/", network=internet, resources=True)

    assert crawled.status.state == "completed" and set(crawled.pages) == {"/", "/b"}
    assert site.page_hits == Counter(["/", "/b", *routes])
    assert [request.path for request in maps.requests] == ["/robots.txt", "/embed", "/tile.png"]
    assert cdn.page_hits == Counter(["/moved.png", "/c.png", "/f.woff"])
    assert {request.headers["Referer"] for request in cdn.requests[1:]} == {"http://a.test/"}
    stored = captured(crawled)
    assert set(stored) == set(fates(crawled, "resource")) and len(stored) == len(routes) + 5
    assert stored["http://cdn.test/c.png"].body == b"\x89PNG"
    assert stored["http://cdn.test/moved.png"].location == "/c.png"
    assert [each.site for each in crawled.status.sites] == ["a.test"] and crawled.status.site_counts["completed"] == 1
    assert (await crawled.home.client.explain(None, "http://maps.test/tile.png")).path == (
        *("http://a.test/", "http://maps.test/embed", "http://maps.test/tile.png"),
    )


async def test_without_the_flags_nothing_else_is_requested(crawl, site):
    site.serve({"/": html("<img src=/1.png><link rel=stylesheet href=/a.css><a href=/r>r</a>"), "/r": redirect("/b")})
    site.serve({"/b": page()})
    crawled = await crawl()
    assert set(site.page_hits) == {"/", "/r", "/b"} and not captured(crawled, "page") and not crawled.status.resources


@pytest.mark.parametrize("scope", ["host", "domain"])
async def test_the_last_pages_of_a_limit_get_their_resources(crawl, internet, scope):
    many = {f"/{number}.png": PICTURE for number in range(60)}
    pictures = "".join(f"<img src={path}>" for path in many)
    site = internet.site("a.test", {"/": page("/a", "/b", "/c"), "/b": page(), "/c": page(), **many})
    site.serve({"/a": html(f"{pictures}<link rel=stylesheet href=//cdn.test/a.css><a href=/0.png>0</a>")})
    site.serve({"/back.png": one_by_one(Reply(status=500), PICTURE)})
    internet.site("cdn.test", {"/a.css": css("a{b:url(//a.test/back.png)}")})
    crawled = await crawl("http://a.test/", network=internet, resources=True, max_pages=2, scope=scope)
    assert (set(crawled.pages), crawled.status.limit) == ({"/", "/a"}, "max-pages")
    assert crawled.status.resources["completed"] == 62 == len(captured(crawled))
    assert site.page_hits == Counter(["/", "/a", "/back.png", "/back.png", *many])


async def test_a_url_that_is_a_page_too_is_requested_once(crawl, internet):
    both = "".join(f"<a href={path}><img src={path}></a>" for path in ("/big.png", "/gone.png", "/away.png"))
    routes = {"/": html(both + "<iframe src=/f></iframe>"), "/big.png": PICTURE, "/f": html("<img src=/in.png>")}
    site = internet.site("a.test", {**routes, "/in.png": PICTURE, "/away.png": redirect("//cdn.test/x.png")})
    internet.site("cdn.test", {"/x.png": PICTURE})
    crawled = await crawl("http://a.test/", network=internet, resources=True)
    assert [site.page_hits[path] for path in ("/big.png", "/gone.png", "/f")] == [1, 1, 1]
    assert set(captured(crawled)) == {"http://a.test/in.png", "http://a.test/away.png", "http://cdn.test/x.png"}
    assert captured(crawled, "page")["http://a.test/away.png"].status == 302
    assert crawled.status.missing_resources == {"HTTP 404": 1}


async def test_resources_are_held_to_robots_txt_the_guards_and_exclude(crawl, internet):
    paths = ["//cdn.test/no/a.png", "//cdn.test/a.png", "//inside.test/a.png", "//10.0.0.7/a.png", "/film.mp4"]
    paths += ["/logout", "//cdn.test/inwards.png", "//cdn.test/loop.png", "//nowhere.test/a.png"]
    site = internet.site("a.test", {"/": html("".join(f"<img src={path}>" for path in paths))})
    routes = {"/robots.txt": robots("User-agent: *\nDisallow: /no/"), "/inwards.png": redirect("//10.0.0.7/b.png")}
    cdn = internet.site("cdn.test", {**routes, "/a.png": PICTURE, "/loop.png": redirect("/loop.png")})
    internet.names["inside.test"] = ["10.0.0.8"]
    access = Access(header=["X-Key: secret"], cookie=["sid=secret"])
    crawled = await crawl("http://a.test/", network=internet, resources=True, exclude=["mp4"], access=access)
    assert crawled.status.state == "completed" and set(site.page_hits) == {"/"}
    assert crawled.status.missing_resources == {
        **{"private address": 3, "robots.txt": 1, "excluded": 1, "link that acts": 1, "bad redirect": 1, "DNS": 1}
    }
    assert not [address for address in internet.attempts if address.startswith("10.")]
    assert "secret" in str(site.requests) and "secret" not in str(cdn.requests)
    failed = {record.url: record async for record in crawled.home.client.failed_resources()}
    assert len(failed) == 5 and failed["http://nowhere.test/a.png"].found_on == "http://a.test/"


async def test_an_outside_host_has_its_own_pace(crawl, internet):
    pictures = {f"/{number}.png": PICTURE for number in range(4)}
    site = internet.site("a.test", {"/": html("".join(f"<img src=//cdn.test{path}>" for path in pictures))})
    cdn = internet.site("cdn.test", {"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.3"), **pictures})
    crawled = await crawl("http://a.test/", network=internet, resources=True)
    assert len(cdn.requests) == 5 and cdn.smallest_gap > 0.28
    assert crawled.status.sites[0].delay == 0 and "/sitemap.xml" in [request.path for request in site.requests]


async def test_frames_and_imports_without_end_are_cut_off_with_a_reason(crawl, site):
    site.serve({"/": html("<link rel=stylesheet href=/0.css>")})
    site.serve({f"/{number}.css": css(f"@import '{number + 1}.css';") for number in range(40)})
    crawled = await crawl(resources=True)
    assert crawled.status.resources["completed"] == 10 and crawled.status.missing_resources == {"nested too deep": 1}
    crawled = await crawl(resources=True, max_urls=3)
    assert crawled.status.resources["completed"] == 3 and crawled.status.limit == "max-urls"
    assert "already has 3 resources" in (await crawled.home.client.explain(None, "/3.css")).reason


async def test_an_outside_site_that_a_seed_leads_to_becomes_a_site(crawl, internet):
    internet.site("a.test", {"/": html("<img src=//b.test/1.png>")})
    internet.site("c.test", {"/": redirect("//d.test/")})
    internet.site("d.test", {"/": redirect("//b.test/")})
    routes = {"/": page(), "/1.png": PICTURE, "/robots.txt": robots("Sitemap: /map.txt"), "/listed": page(text="L.")}
    other = internet.site("b.test", {**routes, "/map.txt": robots("http://b.test/listed")})
    crawled = await crawl(["http://a.test/", "http://c.test/"], network=internet, resources=True)
    assert other.paths[:2] == ["/robots.txt", "/1.png"]
    assert {"http://b.test/", "http://b.test/listed"} <= set(crawled.records)
    assert crawled.status.site_counts["completed"] == 4


async def test_a_recrawl_stores_the_resources_of_unchanged_pages(crawl, site):
    site.serve({"/": html("<img src=/1.png>"), "/1.png": PICTURE})
    await crawl(resources=True, crawl_id="old")
    crawled = await crawl(resources=True, since="old")
    assert (crawled.status.unchanged, crawled.status.resources["completed"]) == (1, 1)


@needs_chromium
async def test_what_a_browser_asks_for_is_kept_and_not_asked_for_again(crawl, site):
    script = """const post = body => fetch("/api", {method: "POST", body}).then(reply => reply.text());
        const data = fetch("/data").then(reply => reply.text());
        Promise.all([data, post("list"), post("t=secret-session")]).then(([text]) =>
            document.body.innerHTML = `<p>${text}</p><div class=a></div>` + (new Image().src = "/made.png"))"""
    site.serve({"/": html("<script src=/app.js></script><link rel=stylesheet href=/a.css>"), "/made.png": PICTURE})
    site.serve(
        {"/app.js": typed(script, "text/javascript"), "/data": redirect("/data2"), "/api": typed("x", "text/plain")}
    )
    site.serve({"/data2": typed("Tides.", "text/plain"), "/a.css": css("b:hover{x:url(h.png)}"), "/h.png": PICTURE})
    crawled = await crawl(resources=True, render="always", access=Access(cookie=["sid=secret-session"]))
    assert site.page_hits == Counter(
        ["/", "/app.js", "/a.css", "/data", "/data2", "/api", "/api", "/made.png", "/h.png"]
    )
    stored = {url.removeprefix(site.url("")).partition("-")[0]: each for url, each in captured(crawled).items()}
    assert set(stored) == {"/app.js", "/a.css", "/data", "/data2", "/api#POST", "/made.png", "/h.png"}
    assert len(captured(crawled)) == 7 and stored["/data2"].body == b"Tides."
    assert "secret-session" not in str(crawled.home.query("SELECT request FROM urls"))


async def test_links_are_checked_once_and_no_further(each_database, crawl, internet):
    links = ["//b.test/ok#part", "//b.test/ok", "//b.test/gone", "//b.test/moved", "//b.test/staff", "//b.test/no/x"]
    links += ["//b.test/logout", "//nowhere.test/", "//b.test/down", "/out", "/outside-the-folder", "//wall.test/a"]
    body = "".join(f"<a href={link} rel=nofollow>a</a>" for link in links) + "<a href=/in/go>go</a><a href=two>2</a>"
    body += (
        "<img alt=a src=/1.png><img alt=a src=//b.test/gone.png><img alt=a src=/html.png><script src=/s.js></script>"
    )
    routes = {"/in/": html(body), "/in/two": html(body + "Two."), "/1.png": PICTURE, "/html.png": page()}
    site = internet.site("a.test", {**routes, "/out": page("/further"), "/in/go": redirect("//b.test/lost")})
    routes = {
        "/ok": page("/further"),
        "/moved": redirect("/ok"),
        "/staff": Reply(status=403),
        "/down": Reply(status=500),
    }
    other = internet.site("b.test", {**routes, "/robots.txt": robots("User-agent: *\nDisallow: /no/")})
    internet.site("wall.test", {"/robots.txt": Reply(status=503)})
    crawled = await crawl("http://a.test/in/", network=internet, check_links=True, scope="prefix")

    assert crawled.status.state == "completed" and not captured(crawled, "check")
    assert other.page_hits == Counter(["/ok", "/gone", "/moved", "/staff", "/gone.png", "/lost", *["/down"] * 3])
    assert site.page_hits == Counter(
        ["/in/", "/in/two", "/in/go", "/1.png", "/html.png", "/out", "/outside-the-folder"]
    )
    audit = await crawled.home.client.audit()
    broken = {(each.check, each.url): len(each.pages) for each in audit.findings if each.check.startswith("broken")}
    gone = ["b.test/gone", "b.test/down", "nowhere.test/", "a.test/in/go", "a.test/outside-the-folder"]
    assert broken == {
        **{("broken-link", f"http://{url}"): 2 for url in gone},
        **{("broken-image", f"http://{url}"): 2 for url in ("b.test/gone.png", "a.test/html.png")},
    }
    assert audit.notes[0].startswith("5 URLs could not be checked, such as http://")
    assert audit.notes[0].endswith(". In a crawl, --resources fetches scripts, style sheets and media.")
    assert "b.test (HTTP 403), wall.test (robots.txt unreadable)" in audit.notes[-1]


@pytest.mark.parametrize("headers", [{"Retry-After": "3000"}, {}])
async def test_a_host_that_wants_fewer_requests_does_not_hold_up_an_audit(crawl, internet, monkeypatch, headers):
    monkeypatch.setattr("duracrawl.hosts.throttle._LONGEST_DELAY", 0.01)
    internet.site("a.test", {"/": page(*(f"//b.test/{number}" for number in range(100)))})
    other = internet.site("b.test", {f"/{number}": Reply(status=429, headers=headers) for number in range(100)})
    crawled = await asyncio.wait_for(crawl("http://a.test/", network=internet, check_links=True), 200)
    assert crawled.status.checks["failed"] == 100 and len(other.requests) < 40
    assert not (await crawled.home.client.audit()).counts["broken-link"]


@pytest.mark.parametrize(("headers", "is_given_up"), [({}, False), ({"Retry-After": "3000"}, True)])
async def test_in_a_domain_only_a_long_pause_ends_checks_at_once(crawl, internet, monkeypatch, headers, is_given_up):
    monkeypatch.setattr("duracrawl.hosts.throttle._LONGEST_DELAY", 0.01)
    internet.site("a.test", {"/": page(*(f"//docs.b.test/{number}" for number in range(100)))})
    routes = {f"/{number}": page() for number in range(100)}
    internet.site("docs.b.test", routes | {"/0": one_by_one(Reply(status=429, headers=headers), page())})
    settings = {"check_links": True, "scope": "domain", "concurrency": 1}
    crawled = await asyncio.wait_for(crawl("http://a.test/", network=internet, **settings), 200)
    assert ("host refuses" in fates(crawled, "check").values()) == is_given_up
    assert (crawled.status.checks["completed"] < 99) == is_given_up


async def test_an_image_is_not_called_mended_by_a_crawl_that_did_not_ask(crawl, site):
    site.serve({"/": html("<img alt=a src=/1.png>")})
    old = await crawl(resources=True)
    client = old.home.client
    assert (await client.audit()).counts["broken-image"] == 1
    await crawl()
    assert not (await client.audit(since=old.status.id)).mended
    site.serve({"/1.png": PICTURE})
    await crawl(check_links=True)
    assert [each.check for each in (await client.audit(since=old.status.id)).mended] == ["broken-image"]


async def test_resources_are_retried_checked_and_deleted_with_their_crawl(own_home, site):
    site.serve({"/": html("<img src=/1.png><img src=/2.png>"), "/1.png": PICTURE})
    said = own_home.run("start", site.url(), "--id", "c", "--resources").stderr
    assert "1 resource; missing: 1 (1 HTTP 404)" in said
    assert f"linked from {site.url()}" in own_home.run("failed", "--resources").stdout
    site.serve({"/2.png": PICTURE})
    own_home.run("retry", "c", "--status", "404")
    await own_home.until("c", lambda status: status.state == "completed" and status.resources["completed"] == 2)
    await own_home.assert_only_archives_are_left("c")

    [(lost,)] = own_home.query("SELECT segment FROM captures JOIN urls ON id = url_id WHERE url LIKE '%/1.png'")
    own_home.segments.delete([lost])
    assert lost in own_home.run("check", "c", expect=1).stdout
    await own_home.client.check("c", refetch=True)
    await own_home.until("c", lambda status: status.state == "completed" and site.page_hits["/1.png"] == 2)
    own_home.run("check", "c")
    await own_home.client.delete("c")
    assert not own_home.query("SELECT * FROM captures") and not [*own_home.segments.keys("c")]


async def test_a_robots_txt_that_only_a_check_waited_for_costs_no_page(crawl, internet):
    def second():
        return page("//blog.a.test/post") if len(blog.requests) >= 3 else Reply(status=500)

    internet.site("a.test", {"/": html("<img src=//blog.a.test/1.png><a href=/2>2</a>"), "/2": second})
    late = one_by_one(*[Reply(status=500)] * 3, robots(""))
    blog = internet.site("blog.a.test", {"/robots.txt": late, "/post": page(), "/1.png": PICTURE})
    crawled = await crawl("http://a.test/", network=internet, check_links=True, scope="domain")
    assert "/post" in crawled.pages and crawled.status.checks["completed"] == 1


async def test_what_works_in_a_browser_is_not_called_broken(crawl, internet):
    def article():
        return page() if "Cookie" in other.current.headers else redirect("/gate")

    as_html = {"/empty": Reply(), "/none": Reply(status=204), "/png": Reply(b"\x89PNG\0\0")}
    body = "".join(f'<img alt="" src={path}>' for path in as_html) + "<a href=//b.test/art>a</a><a href=//c.test/>c</a>"
    internet.site("a.test", {"/": html(body + "<a href=//slow.test/>s</a>"), **as_html})
    gate = Reply(status=302, headers={"Location": "/art", "Set-Cookie": "seen=1"})
    other = internet.site("b.test", {"/art": article, "/gate": gate})
    internet.site("c.test", {"/": page(), "/robots.txt": redirect("//gone.test/robots.txt")})
    slow = internet.site("slow.test", {"/robots.txt": robots("User-agent: *\nCrawl-delay: 600")})
    audit = await (await crawl("http://a.test/", network=internet, check_links=True)).home.client.audit(slow=60)
    assert {each.check for each in audit.findings} == {"missing-h1", "missing-description"}
    assert "2 URLs could not be checked: http://c.test/, http://slow.test/." in audit.notes
    assert slow.paths == ["/robots.txt"]


async def test_other_hosts_do_not_choose_what_the_login_is_used_for(crawl, internet):
    body = "<iframe src=//b.test/f></iframe><img src=//b.test/r><link rel=stylesheet href=//b.test/a.css>"
    site = internet.site("a.test", {"/": html(body + "<img src=/mine.png>"), "/mine.png": redirect("/login?next=/")})
    routes = {"/f": html("<img src=//a.test/admin/x>"), "/r": redirect("//a.test/admin/y")}
    internet.site("b.test", {**routes, "/a.css": css("a{b:url(//a.test/f.woff)}")})
    crawled = await crawl("http://a.test/", network=internet, resources=True, access=Access(cookie=["sid=secret"]))
    assert set(site.page_hits) == {"/", "/mine.png", "/f.woff"} and "to protect the login" in crawled.status.notes[0]
    assert crawled.status.missing_resources == {"login page": 1, "HTTP 404": 1}


async def test_a_resource_on_a_site_that_is_lost_has_failed(crawl, internet):
    internet.site("a.test", {"/": html("<img src=//dead.test/1.png>")})
    crawled = await crawl(["http://a.test/", "http://dead.test/"], network=internet, resources=True)
    assert crawled.status.missing_resources == {"DNS": 1}


async def test_at_a_limit_a_site_sleeps_until_its_resources_retry(home, site):
    site.serve({"/": html("<img src=/1.png><img src=/2.png><a href=/a>a</a><a href=/b>b</a><a href=/c>c</a>")})
    site.serve({"/1.png": Reply(status=500), "/b": page(), "/c": page()})
    crawl_id = await home.start(site.url(), resources=True, max_pages=2, retry_delays=[600], concurrency=1)
    status = await home.until(crawl_id, lambda status: status.state == "retrying")
    assert "1.png" in status.waiting_for and status.counts["failed"] == 1
    assert await home.client.retry(crawl_id, status=[404]) == 1
    await home.client.update(crawl_id, max_time=0.001)
    assert (await home.finish(crawl_id)).limit == "max-pages"


async def test_the_resources_of_many_hosts_outlast_a_kill(own_home, site):
    """The proxy leads every host to the one site."""
    hosts = [f"cdn{number}.test" for number in range(12)]
    sheets = {f"/{number}": f"<link rel=stylesheet href=//{host}/a.css>" for number, host in enumerate(hosts)}
    routes = {"/": page(*sheets), **{path: html(path + sheet) for path, sheet in sheets.items()}}
    routes |= {"/a.css": css("a { b: url(1.png), url(//a.test/own.png) }"), "/1.png": PICTURE, "/own.png": PICTURE}
    released = threading.Event()

    def answer(url):
        if url.endswith("cdn6.test/1.png"):
            released.wait(200)
        return routes.get("/" + url.split("/", 3)[3])

    site.intercept = answer
    async with HttpProxy(site.port) as proxy:
        flags = ["--resources", "--delay", 0, "--max-sites", 3, "--proxy", f"http://127.0.0.1:{proxy.port}", "--detach"]
        await asyncio.to_thread(own_home.run, "start", "http://a.test/", "--id", "c", *flags)
        await eventually(lambda: "http://cdn6.test/1.png" in site.paths)
        own_home.kill_stack()
        released.set()
        await asyncio.to_thread(own_home.run, "up")
        status = await own_home.finish("c")
    assert (status.state, status.counts["completed"], status.resources["completed"]) == ("completed", 13, 25)
    assert own_home.query("SELECT count(*) FROM captures") == [(25,)]
    await own_home.assert_only_archives_are_left("c")  # What the kill left behind goes only with the clean-up.
    assert not (await own_home.client.check("c")).problems


def test_resources_need_the_responses():
    with pytest.raises(InvalidInput, match="--no-keep-raw"):
        CrawlSettings(resources=True, keep_raw=False)


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ('@import /* c */ "a.css" screen; @import url( b.css );', ["a.css", "b.css"]),
        ("/* url(no) */ a { content: \"url(no)\"; b: URL('c d.png'), url(e\\).png); c: url() }", ["c d.png", "e).png"]),
        ('a { b: image-set("f.png" 1x, "g.avif" type("image/avif")) }', ["f.png", "g.avif"]),
        ('@namespace svg url(http://w3.test/); a { src: url("i\\2e woff") format("woff") }', ["i.woff"]),
    ],
)
def test_the_addresses_in_a_style_sheet(text, addresses):
    assert [place.address for place in places_in_css(text)] == addresses


def test_the_addresses_in_a_module():
    text = """import a from "./a.js";import{b}from'../b.js'\nexport * from "/c.js"; import("./d.js"); import "react"
        const text = "import e from './no.js'"; import("./" + name)"""
    assert [place.address for place in places_in_script(text)] == ["./a.js", "../b.js", "/c.js", "./d.js"]
    text = "import a, * as b from './a.js'\nimport c, {\n  d as e,\n} from './b.js'\nexport { f } from './c.js'"
    assert [place.address for place in places_in_script(text)] == ["./a.js", "./b.js", "./c.js"]
