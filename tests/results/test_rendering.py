import contextlib
import os
import shutil

import psutil
import pytest

from duracrawl import Access
from duracrawl.parse.empty_shells import is_empty_shell
from duracrawl.render.chromium import Chromium
from tests.support.frontier import crawl_by_hand
from tests.support.site import Reply, one_by_one, page, redirect, robots, tree
from tests.support.spa import application, running, script
from tests.support.waiting import eventually

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on PATH")


def browsers(pid):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "--remote-debugging-pipe" in (line := " ".join(child.cmdline())) and "--type=" not in line:
                found.append(child)
    return found


@needs_chromium
@pytest.mark.thorough
async def test_an_application_is_crawled_whole_while_its_browser_and_worker_are_killed(fleet, site, other_site):
    site.serve(application(22))
    other_site.serve({path: Reply(f"{reply.body}<script>track()</script>") for path, reply in tree(10).items()})
    await fleet.worker(roles=["workflow", "store", "fetch", "parse"])
    static = fleet.run("start", other_site.url(), "--render=auto")
    assert "No worker has the role browser" in static.stderr and "completed: 10 pages" in static.stderr

    workers = [await fleet.worker(roles=["browser"]) for _ in range(2)]
    crawl_id = await fleet.start(site.url(), render="auto", concurrency=2)
    await fleet.until(crawl_id, lambda status: status.counts["completed"] >= 4)
    [first] = [worker for worker in workers if worker.said("Started a browser")]

    async def once_it_renders():
        seen = len(data_requests(site))
        await eventually(lambda: len(data_requests(site)) > seen)

    await once_it_renders()
    [browser] = browsers(first.pid)
    browser.kill()
    await eventually(lambda: len(first.said("Started a browser")) > 1)
    await once_it_renders()
    orphans = browsers(first.pid)
    first.kill()

    status, records = await fleet.finish(crawl_id), await fleet.records(crawl_id, all_urls=True)
    assert {record.title for record in records.values()} == {f"Screen {n}" for n in range(22)}
    assert all(record.title in record.text and record.attempts == 1 for record in records.values())
    assert [site.page_hits[path] for path in records] == [1] * status.counts["completed"]
    assert all(worker.said("Rendered a batch") for worker in workers)
    # The second browser went on with the first one's storage and cookies, and so did the plain requests.
    assert len({request.body for request in data_requests(site)}) == 1
    assert {request.headers.get("Cookie") for request in site.requests if request.path[-1].isdigit()} == {"basket=full"}
    await fleet.assert_only_archives_are_left(crawl_id)
    await eventually(lambda: not any(orphan.is_running() and orphan.status() != "zombie" for orphan in orphans))

    site.switch_off()
    fleet.run("reparse", crawl_id, "--field", "heading=#root h1")
    assert all(record.fields == {"heading": record.title} for record in (await fleet.records(crawl_id)).values())


def data_requests(site):
    return [request for request in site.requests if request.path.startswith("/api")]


@needs_chromium
async def test_the_embedded_stack_renders_and_opens_no_browser_for_a_static_site(own_home, site, other_site):
    other_site.serve(tree(5))
    site.serve(application(2))
    own_home.run("start", other_site.url(), "--render=auto")
    assert browsers(own_home.stack.worker_pid) == []
    own_home.run("start", site.url(), "--render=auto")
    assert len(browsers(own_home.stack.worker_pid)) == 1
    own_home.run("down")
    assert own_home.processes() == []


@needs_chromium
async def test_what_a_page_requests_is_under_the_guard_and_gets_no_secret_elsewhere(tmp_path, internet):
    targets = ["/own", "http://cdn.test/x", "http://shop.test:81/x", "http://inside.test/x", "/bounce", "/away"]
    code = f"Promise.allSettled({targets}.map((url) => fetch(url, {{credentials: 'include'}})))"
    code += ".then(() => root.append('Done.'))"
    shop = internet.site(
        "shop.test",
        {"/": running(code), "/bounce": redirect("http://10.0.0.9/"), "/away": redirect("http://cdn.test/y")},
    )
    others = [internet.site("cdn.test", {}), internet.site("shop.test", {}, port=81)]
    internet.site("inside.test", {}, address="10.0.0.9")
    access = Access(header={"X-Key": "hunter2"}, cookie=["session=hunter2"])
    crawled = await crawl_by_hand(tmp_path, "http://shop.test/", network=internet, access=access, render="always")

    [own] = [request.headers for request in shop.requests if request.path == "/own"]
    assert (crawled.pages["/"].text, own["X-Key"], own["Cookie"]) == ("Done.", "hunter2", "session=hunter2")
    assert [sorted(other.paths) for other in others] == [["/x", "/y"], ["/x"]]
    assert "hunter2" not in str([other.requests for other in others]) and "10.0.0.9" not in internet.attempts


@needs_chromium
async def test_a_cookie_outside_ascii_passes_through_the_browser_unchanged(crawl, site):
    city = "city=Zürich".encode().decode("latin-1")
    shell = running("fetch('/api').then(() => root.innerHTML = 'Done. <a href=/next>Next</a>')")
    site.serve({"/": Reply(shell.body, headers={"Set-Cookie": city}), "/api": Reply("."), "/next": shell})
    await crawl(render="always")
    assert {each.headers["Cookie"] for each in site.requests if each.path in ("/api", "/next")} == {city}


@needs_chromium
async def test_a_page_with_untidy_headers_is_rendered_beside_a_large_file(crawl, site):
    untidy = {"Content-Type": "text/html", "Cache Control": "no-cache", "X-Frame-Options ": "DENY"}
    shell = running("fetch('/api').then((answer) => answer.text()).then((text) => root.append(text.trim()))")
    site.serve({"/": Reply(shell.body, headers=untidy), "/api": Reply(" " * 2**21 + "Done.", headers=untidy)})
    site.serve({"/file": Reply(os.urandom(5 * 2**20), headers={"Content-Type": "image/png"})})
    crawled = await crawl([site.url("/file"), site.url()], render="always")
    assert (crawled.pages["/"].text, (await crawled.home.client.check()).problems) == ("Done.", [])


@needs_chromium
async def test_the_browser_reaches_no_other_port_by_any_means(crawl, site, other_site):
    there = other_site.url("/x")
    tries = [
        f"fetch('{there}')",
        f"new WebSocket('ws{there[4:]}')",
        f"navigator.sendBeacon('{there}')",
        f"open('{there}')",
    ]
    tries += [f"new Worker(URL.createObjectURL(new Blob([`fetch('{there}')`])))", f"new EventSource('{there}')"]
    tags = f'<iframe src="{there}"></iframe><img src="{there}"><link rel=prefetch href="{there}">'
    site.serve({"/": Reply(running(";".join([*tries, "root.append('Done.')"])).body + tags)})
    assert "Done." in (await crawl(render="always")).pages["/"].text
    assert other_site.requests == []


@needs_chromium
async def test_a_scripts_navigation_goes_through_robots_txt_and_the_delay(crawl, site):
    site.serve({"/": running("location.replace('/next')"), "/next": running("location = '/private'")})
    site.serve({"/robots.txt": robots("User-agent: *\nDisallow: /private")})
    crawled = await crawl(render="auto", delay=0.5, sitemaps=False)
    assert (site.paths, crawled.causes("skipped")) == (["/robots.txt", "/", "/next"], {"/private": "robots.txt"})
    assert site.smallest_gap > 0.4


@needs_chromium
@pytest.mark.thorough
async def test_a_hung_tab_or_a_failed_script_costs_one_attempt_of_one_url(crawl, site):
    fine = running("root.attachShadow({mode: 'open'}).innerHTML = '<p>Inside a shadow tree, far from all.</p>'")
    site.serve(
        {"/": page("/hangs", "/fine", "/flaky"), "/fine": fine, "/hangs": one_by_one(running("while (true);"), fine)}
    )
    site.serve({"/flaky": Reply('<div id="root"></div><script src="/f.js"></script>')})
    site.serve({"/f.js": one_by_one(Reply(status=503), script("root.append('At last.')"))})
    pages = (await crawl(render="auto", timeout=15)).pages
    assert {path: record.attempts for path, record in pages.items()} == {"/": 1, "/hangs": 2, "/fine": 1, "/flaky": 2}
    assert (pages["/fine"].text, pages["/flaky"].text) == ("Inside a shadow tree, far from all.", "At last.")


@needs_chromium
@pytest.mark.thorough
async def test_wait_for_gets_late_content_and_a_recrawl_renders_again(crawl, site):
    late = "root.append('Early.'); setTimeout(() => root.innerHTML = '<p class=price>Late.</p>', 2000)"
    site.serve({"/": Reply(running(late).body, headers={"Content-Type": "text/html", "ETag": '"1"'})})
    assert (await crawl(render="auto", wait_for=".price")).pages["/"].text == "Late."
    again = await crawl(render="auto", wait_for=".price", since="last")
    assert (again.status.since is not None, again.status.unchanged) == (True, 0)


@needs_chromium
@pytest.mark.thorough
async def test_a_browser_is_replaced_after_its_share_of_pages(crawl, site, monkeypatch, caplog):
    monkeypatch.setattr("duracrawl.render.chromium.PAGES_PER_BROWSER", 2)
    site.serve(application(3, fanout=1))
    with caplog.at_level("INFO", "duracrawl.browser"):
        assert len((await crawl(render="auto")).pages) == 3
    assert (caplog.messages.count("Started a browser"), site.page_hits["/app.js"]) == (2, 1)


def test_a_missing_browser_is_explained_before_anything_starts(own_home, tmp_path):
    nowhere = {"PATH": str(tmp_path), "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
    assert (
        "playwright install chromium"
        in own_home.run("start", "127.0.0.1:1", "--render=auto", env=nowhere, expect=1).stderr
    )
    assert own_home.processes() == []


@pytest.mark.parametrize(
    ("body", "is_shell"),
    [
        ('<div id="app"></div><script src=a.js></script>', True),
        ("<p>Loading...</p><script type=module src=a.js></script>", True),
        ('<nav><a href="/">Home</a></nav><main><span>Loading</span></main><script src=a.js></script>', True),
        ('<noscript>Please enable JavaScript.</noscript><a href="/help">Help</a><script src=a.js></script>', True),
        ('<div id="app"></div>', False),
        ('<p>Hi</p><script type="application/ld+json">{}</script>', False),
        ('<p>Page 2</p><a href="/3">Next</a><script src=analytics.js></script>', False),
        ('<div id="root"><h1>Made on the server</h1><a href="/a">A</a></div><script src=a.js></script>', False),
        (f'<article>{"Long prose. " * 200}</article><div id="app"></div><script src=chat.js></script>', False),
    ],
    ids=range(9),
)
def test_which_pages_are_empty_shells(body, is_shell):
    assert is_empty_shell(body) == is_shell


@needs_chromium
async def test_redirects_and_errors_of_a_pages_requests_work_as_in_a_browser(crawl, site):
    me = Reply('{"user": "nobody"}', 401, {"Content-Type": "application/json"})
    show = "import {word} from './word.js'; const me = await (await fetch('/login')).json();"
    show += "root.append(`${word} ${me.user} ${document.cookie}`)"
    site.serve({"/": Reply('<div id="root"></div><script type=module src="/latest.js"></script>'), "/me": me})
    site.serve({"/latest.js": redirect("/v2/app.js"), "/v2/app.js": script(show)})
    site.serve({"/v2/word.js": script("export const word = 'Hello'")})
    site.serve({"/login": Reply(status=302, headers={"Location": "/me", "Set-Cookie": "hop=1"})})
    site.serve({"/robots.txt": Reply(headers={"Set-Cookie": "sid=hunter2; httponly"})})
    crawled = await crawl(render="auto", access=Access(cookie=["given=hunter2"]))
    assert crawled.pages["/"].text == "Hello nobody hop=1"
    [sent] = [request.headers["Cookie"] for request in site.requests if request.path == "/me"]
    assert sorted(sent.split("; ")) == ["given=hunter2", "hop=1", "sid=hunter2"]


@needs_chromium
async def test_a_shell_whose_script_is_refused_fails_and_is_not_stored_empty(crawl, site):
    shell = Reply('<div id="root"></div><iframe src="/"></iframe><script src="/app.js"></script>')
    site.serve(
        {
            "/": page("/app", "/throws"),
            "/throws": running("throw Error('boom')"),
            "/app": shell,
            "/app.js": Reply(status=403),
        }
    )
    crawled = await crawl(render="auto")
    assert crawled.causes("failed") == {"/app": "rendering", "/throws": "rendering"}
    assert "app.js (HTTP 403)" in crawled.records[site.url("/app")].reason


@needs_chromium
@pytest.mark.thorough
async def test_a_frozen_browser_is_replaced(monkeypatch):
    monkeypatch.setattr("duracrawl.render.chromium.CLOSE_SECONDS", 5)
    chromium = Chromium()
    async with chromium.context(1):
        [frozen] = browsers(psutil.Process().pid)
    frozen.suspend()
    with monkeypatch.context() as patch, pytest.raises(TimeoutError):
        patch.setattr("duracrawl.render.chromium.ANSWER_SECONDS", 1)
        async with chromium.context(1):
            pass
    async with chromium.context(1) as context:
        assert await context.cookies() == []
    await chromium.close()
    await eventually(lambda: not frozen.is_running() or frozen.status() == "zombie")


@needs_chromium
async def test_links_follow_a_route_change_and_a_wait_in_vain_is_noted(crawl, site):
    site.serve({"/": running("history.replaceState({}, '', '/new/'); root.innerHTML = '<a href=child>Child</a>'")})
    crawled = await crawl(render="auto", wait_for=".typo", timeout=8, scope="page")
    assert crawled.pages["/"].links == [site.url("/new/child"), site.url("/new/")]
    assert "--wait-for never matched" in crawled.status.notes[0]


@needs_chromium
async def test_a_rendered_page_keeps_the_encoding_of_its_queries(crawl, site):
    html = '<meta charset=windows-1251><p><a href="/s?q=я#я">x</a><form><input name=action></form>'
    site.serve({"/": Reply(html.encode("cp1251"), headers={"Content-Type": "text/html"}), "/s?q=%FF": page()})
    pages = (await crawl(render="always", field=["to=a@href"])).pages
    assert pages["/"].fields == {"to": site.url("/s?q=%FF#%D1%8F")}
    assert sorted(pages) == ["/", "/s?q=%FF"]
