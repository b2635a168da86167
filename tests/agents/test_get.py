"""`crawl get` and `Client.get`: one page, with a crawl's guards."""

import asyncio
import json
import os
import subprocess
import sys
from itertools import pairwise

import pytest

from duracrawl import Access, CrawlSettings, PageFailed
from duracrawl.model.identity import Secrets
from duracrawl.one_page.getting import get_page
from duracrawl.one_page.workshop import open_workshop
from duracrawl.parse.pool import ParserPool
from tests.support.site import Reply, chain, one_by_one, page, redirect, robots
from tests.support.waiting import eventually

SHOP = Reply(
    '<html lang="en"><title>Shop</title><nav><a href="/about">About</a></nav><main><h1>Boats</h1>'
    '<ul><li class="boat"><b>Skiff</b> <i>$99</i><li class="boat"><b>Punt</b> <i>$49</i></ul></main>'
)
NOT_FOUND = Reply("<title>Page not found</title><h1>Page not found</h1><p>Sorry, there is no such page.")
SHELL = Reply(
    '<title>App</title><div id="root"></div><noscript>Enable JavaScript.</noscript><script src="/a.js"></script>'
)


async def failure(client, url, **settings):
    with pytest.raises(PageFailed) as raised:
        await client.get(url, CrawlSettings(**settings))
    return raised.value.record


def test_it_prints_markdown_and_leaves_nothing_behind(own_home, site, tmp_path):
    site.serve({"/": SHOP})
    (scratch := tmp_path / "scratch").mkdir()
    printed = own_home.run("get", site.url(), env={"TMPDIR": str(scratch)})
    assert printed.stdout.startswith("# Boats\n\n- **Skiff** *$99*\n") and "About" not in printed.stdout
    assert site.paths == ["/robots.txt", "/"]
    assert not (own_home.path.exists() or any(scratch.iterdir()) or own_home.processes())


def test_it_loads_neither_the_database_nor_temporal(site):
    site.serve({"/": SHOP})
    command = [sys.executable, "-X", "importtime", "-m", "duracrawl", "get", site.url()]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert [name for name in ("httpx", "sqlalchemy", "temporalio", "fastapi") if f" {name}\n" in loaded] == ["httpx"]


async def test_its_record_is_the_one_that_a_crawl_exports(home, site):
    site.serve({"/": SHOP})
    crawl = await home.crawl(site.url(), scope="page", field=["name[]=b"])
    [exported] = home.json_lines("export", crawl.id)
    got = home.json("get", site.url(), "--field", "name[]=b")
    assert got["fields"] == {"name": ["Skiff", "Punt"]}
    assert {**got, "fetched_at": 0} == {**exported, "items": [], "fetched_at": 0}


def test_selectors_can_be_tried_from_flags_or_a_crawls_file(own_home, site, tmp_path):
    site.serve({"/": SHOP})
    (tmp_path / "shop.toml").write_text(
        'seeds = ["x.test"]\nmax-pages = 5\nitem = ".boat"\nfield = ["price=i", "tax=u"]'
    )
    tried = own_home.run("get", site.url(), "--config", tmp_path / "shop.toml")
    assert [json.loads(line)["price"] for line in tried.stdout.splitlines()] == ["$99", "$49"]
    assert tried.stderr == "--field tax matched nothing.\n"
    assert own_home.run("get", site.url(), "--content", "nav", "--no-links").stdout == "About\n"
    (tmp_path / "mine.py").write_text("def read_fields(page):\n    return {'first': page.get('b')}\n")
    assert json.loads(own_home.run("get", site.url(), "--hook", tmp_path / "mine.py").stdout) == {"first": "Skiff"}


def test_a_failure_is_a_sentence_and_an_exit_code(own_home, site):
    failed = own_home.run("get", site.url("/none"), "--json", expect=1)
    assert failed.stderr == f"Cannot get {site.url('/none')}: HTTP 404 Not Found.\n"
    assert json.loads(failed.stdout)["status"] == 404
    site.switch_off()
    assert "refused" in own_home.run("get", site.url(), expect=1).stderr
    site.switch_on()
    own_home.run("get", "file:///etc/passwd", expect=2)


def test_a_page_cannot_steer_the_terminal(own_home, site):
    site.serve({"/": page(text="Red \x1b[31m alert \x9b2J and <code>\x07\x1b]0;x</code>.")})
    assert not {"\x1b", "\x9b", "\x07"} & set(own_home.run("get", site.url()).stdout)


async def test_what_is_no_page_fails_as_in_a_crawl(own_home, site):
    site.serve({"/robots.txt": robots("User-agent: *\nDisallow: /no"), "/no": page(), "/app": SHELL})
    site.serve({"/round": redirect("/round"), "/via": redirect("/no"), "/about-404": page(title="Error 404 explained")})
    site.intercept = lambda path: None if path in site.routes else NOT_FOUND
    client = own_home.client
    causes = [(await failure(client, site.url(path))).cause for path in ("/no", "/via", "/app", "/round", "/gone")]
    assert causes == ["robots.txt", "robots.txt", "empty shell", "bad redirect", "soft 404"]
    assert "/no" not in site.paths and site.paths.count("/robots.txt") == 1
    assert (await client.get(site.url("/about-404"))).title == "Error 404 explained"
    assert (await client.get(site.url("/no"), CrawlSettings(ignore_robots=True))).status == 200
    assert (await client.get(site.url("/gone"), CrawlSettings(no_guard=["soft-404"]))).title == "Page not found"


async def test_a_redirect_home_is_a_soft_404_only_where_any_address_gets_it(own_home, site, other_site):
    site.serve({"/": page(), "/robots.txt": robots("")})
    site.intercept = lambda path: None if path in site.routes else redirect("/")
    other_site.serve({"/": page(), "/old-name": redirect("/")})
    assert (await failure(own_home.client, site.url("/gone"))).cause == "soft 404"
    moved = await own_home.client.get(other_site.url("/old-name"))
    assert (moved.url, moved.linked_as) == (other_site.url(), other_site.url("/old-name"))


async def test_credentials_stay_with_their_site_and_cookies_pass_a_gate(own_home, site, other_site):
    def gate():
        is_let_in = "seen=1" in site.current.headers.get("Cookie", "")
        return redirect(other_site.url()) if is_let_in else Reply("", 302, {"Location": "/", "Set-Cookie": "seen=1"})

    site.serve({"/": gate})
    other_site.serve({"/": page()})
    got = await own_home.client.get(site.url(), access=Access(header={"X-Key": "k"}, cookie="id=7"))
    assert got.url == other_site.url()
    assert site.requests[-1].headers["X-Key"] == "k" and "id=7" in site.requests[-1].headers["Cookie"]
    assert not any({"X-Key", "Cookie"} & request.headers.keys() for request in other_site.requests)


async def test_an_untrusted_caller_reaches_no_private_address(own_home, site):
    site.serve({"/": page()})
    await own_home.client.get(site.url())
    site.requests.clear()
    with pytest.raises(PageFailed, match="private address"):
        await own_home.client.get(site.url(), access=Access(allow_private=False))
    assert site.requests == []


async def test_a_public_page_cannot_redirect_to_a_private_one(internet, site):
    site.serve({"/": page()})
    internet.site("harbour.test", {"/": redirect(site.url())})
    async with open_workshop(ParserPool(30), internet) as workshop:
        with pytest.raises(PageFailed, match="private address"):
            await get_page("http://harbour.test/", CrawlSettings(), Secrets(), workshop)
    assert site.requests == []


async def test_the_pace_holds_between_pages_and_a_crawl_of_the_same_host(either_home, site):
    site.serve(chain(30) | {f"/single/{number}": page() for number in range(6)})
    site.serve({"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.2")})
    crawl_id = await either_home.start(site.url(), sitemaps=False)
    await either_home.until(crawl_id, lambda status: status.counts["completed"])
    clients = either_home.client, either_home.client
    await asyncio.gather(*(clients[number % 2].get(site.url(f"/single/{number}")) for number in range(6)))
    assert (await either_home.finish(crawl_id)).counts["completed"] == 30
    times = sorted(request.at for request in site.requests if request.path != "/robots.txt")
    assert min(later - earlier for earlier, later in pairwise(times)) > 0.1
    assert either_home.query("SELECT count(*) FROM batches") == [(0,)]


def test_a_script_needs_no_event_loop_and_a_notebook_may_have_one(home, site):
    site.serve({"/": page("/fees"), "/fees": page(text="Mooring costs ten crowns.")})
    code = f"""
import asyncio
from duracrawl import BlockingClient, Client

async def notebook():
    client = BlockingClient()
    print(client.get("{site.url("/fees")}").text, len(list(client.map("{site.url()}"))))
    crawl = client.wait(client.start("{site.url()}").id)
    print(client.search("mooring", crawl.id)[0].url, next(client.pages(crawl.id)).depth)

asyncio.run(notebook())
client = Client()
print(*(asyncio.run(client.get("{site.url()}")).status for _ in range(2)))
"""
    ran = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | home.environment, text=True, capture_output=True
    )
    assert (ran.stdout, ran.stderr) == (f"Mooring costs ten crowns. 2\n{site.url('/fees')} 0\n200 200\n", "")


async def test_a_stub_with_a_refresh_is_followed_and_a_page_with_one_is_not(own_home, site):
    refresh = '<meta http-equiv="refresh" content="0; url=/new"><html lang="en"><p>'
    site.serve(
        {
            "/old": Reply(refresh + "Redirecting" + f"<a href=/{'x' * 90}>x</a> " * 12),
            "/long": Reply(refresh + "News of the day. " * 60),
            "/new": page(),
        }
    )
    for settings in (CrawlSettings(), CrawlSettings(extract="none"), CrawlSettings(content=["h1"])):
        got = [(await own_home.client.get(site.url(path), settings)).url for path in ("/old", "/long")]
        assert got == [site.url("/new"), site.url("/long")]


def test_data_files_keep_their_values(own_home, site):
    values = {"a": "<meta charset='iso-8859-1'>café", "b": "one\u2028two\x85\u202ethree"}
    site.serve({"/j": Reply(json.dumps(values, ensure_ascii=False), headers={"Content-Type": "application/json"})})
    site.serve({"/t": Reply("abc\tb c\r\n\x1bd\t\r\n", headers={"Content-Type": "text/tab-separated-values"})})
    printed = own_home.run("get", site.url("/j")).stdout
    assert json.loads(printed) == values and "\u202e" not in printed
    assert own_home.run("get", site.url("/t")).stdout == "abc\tb c\n d\t\n"


async def test_one_callers_headers_lift_no_rules_for_another(own_home, site):
    site.serve({"/no": page(), "/robots.txt": robots("User-agent: *\nDisallow: /no")})
    site.intercept = lambda path: Reply(status=400) if "X-Odd" in site.current.headers else None
    client = own_home.client
    with pytest.raises(PageFailed, match="HTTP 400"):
        await client.get(site.url("/no"), access=Access(header={"X-Odd": "1"}))
    assert (await failure(client, site.url("/no"))).cause == "robots.txt"


async def test_a_host_that_asked_to_slow_down_is_sped_up_again(own_home, site):
    site.serve({"/": one_by_one(Reply(status=429), page())})
    client = own_home.client
    assert (await failure(client, site.url())).status == 429
    assert own_home.query("SELECT strain_delay > 0 FROM hosts") == [(True,)]
    for _ in range(4):
        await client.get(site.url())
    assert own_home.query("SELECT strain_delay FROM hosts") == [(0,)]


async def test_callers_who_leave_keep_no_lease(own_home, site):
    site.serve({"/": page()})
    client = own_home.client
    await client.get(site.url())
    for turns in range(1, 40):
        getting = asyncio.create_task(client.get(site.url()))
        await asyncio.wait([getting], timeout=turns / 2000)
        getting.cancel()
    await eventually(lambda: own_home.query("SELECT count(*) FROM batches") == [(0,)])
    assert (await client.get(site.url())).status == 200


def test_json_is_printed_and_nothing_to_print_is_a_failure(own_home, site):
    site.serve({"/a": Reply('{"é":\n\x1b1}', headers={"Content-Type": "application/json"}), "/": SHOP})
    site.serve({"/mine": redirect("/login?next=/mine"), "/login?next=/mine": page()})
    assert own_home.run("get", site.url("/a")).stdout == '{"é":\n 1}\n'
    assert "--content matched nothing" in own_home.run("get", site.url(), "--content", ".none", expect=1).stderr
    assert "looks like a login page" in own_home.run("get", site.url("/mine")).stderr


async def test_a_text_file_is_bounded_by_its_size_and_not_by_how_well_it_packs(own_home, site):
    plain = {"Content-Type": "text/csv"}
    site.serve({"/small": Reply("Tides.", headers=plain), "/large": Reply(b"a" * (21 << 20), headers=plain)})
    assert (await own_home.client.get(site.url("/small"))).text == "Tides."
    large = await own_home.client.get(site.url("/large"))
    assert not large.text and large.notes == ["No text is taken from text/csv."]
