"""Answers that only look like pages, and pages that only look like such answers."""

import itertools

import pytest

from duracrawl.crawls import control
from tests.support.frontier import Frontier, crawl_by_hand
from tests.support.site import Reply, one_by_one, page, redirect, robots, tree
from tests.text.pages import PROSE

DEAD = ["/gone", "/old/prices.html", "/a-lost-page"]
CHECK = "<html><head><title>Just a moment...</title></head><body><script>solve()</script></body></html>"


def framed(content, title="Harbour"):
    frame = '<header><a href="/">Harbour</a></header><nav><a href="/fees">Fees</a></nav>'
    return Reply(f"<!doctype html><title>{title}</title>{frame}<main>{content}</main><footer>Since 1874</footer>")


def serve_unknown(site, answer, **routes):
    routes = {"/" + name.replace("_", "-"): reply for name, reply in routes.items()}
    site.serve({"/": page("/fees", *DEAD, *routes), "/fees": framed(f"<p>{PROSE}</p>"), **routes})
    site.intercept = lambda path: None if path in site.routes else answer(path)


def made_up(site):
    return [path for path in site.paths if "no-such-page" in path]


_numbers = itertools.count(1000)
SAYINGS = {
    "plain": lambda path: framed("<p>Sorry, we could not find that page</p>"),
    "echo": lambda path: framed(f"<h1>Hm</h1><p>The page {path} does not exist. Ref {next(_numbers)}</p>", path),
    "suggestions": lambda path: framed(f"<h1>Page not found</h1><p>Try {'abcdefg'[next(_numbers) % 7] * 5}.</p>"),
    "German": lambda path: framed("<h1>Hoppla</h1><p>Diese Seite wurde leider nicht gefunden.</p>"),
    "Japanese": lambda path: framed("<p>お探しのページは見つかりませんでした。</p>"),
    "vague": lambda path: framed("<h1>Hm</h1><p>We couldn't find it.</p>"),
    "names the path": lambda path: framed(f"<h2>Sorry</h2><p>We couldn’t find {path}.</p>"),
    "moved": lambda path: framed(
        "<h1>Awkward</h1><p>The page you were looking for has moved or is no longer here.</p>"
    ),
    "by a script": lambda path: Reply("<title>Harbour</title><script>location.replace('/404.html')</script>"),
    "playful": lambda path: framed("<h1>Oops</h1><p>Our gulls ate it.</p>"),
    "home page": None,
}


@pytest.mark.parametrize("saying", SAYINGS)
async def test_soft_404s_fail_after_one_request_for_an_address_that_cannot_exist(crawl, site, saying):
    serve_unknown(site, SAYINGS[saying] or (lambda path: site.routes["/"]))
    crawled = await crawl()
    assert (crawled.causes("failed"), [*crawled.pages]) == (dict.fromkeys(DEAD, "soft 404"), ["/", "/fees"])
    assert (len(made_up(site)), set(site.page_hits.values())) == (1, {1})
    assert crawled.records[site.url("/gone")].text is None


@pytest.mark.parametrize("target", ["/not-found", "/oops", "/oops?from={}", "/"])
async def test_a_redirect_to_where_every_unknown_address_leads_is_a_soft_404(crawl, site, target):
    def answer(path):
        return (
            framed("<h1>Page not found</h1>") if path.startswith(("/oops", "/not-")) else redirect(target.format(path))
        )

    serve_unknown(site, answer, moved=redirect("/fees", 301), home=redirect("/"))
    site.serve({"/robots.txt": robots(""), "/sitemap.xml": Reply(status=404)})
    crawled = await crawl()
    assert (crawled.causes("failed"), [*crawled.pages]) == (dict.fromkeys(DEAD, "soft 404"), ["/", "/fees"])
    assert len(made_up(site)) == 1


async def test_a_gate_that_unknown_addresses_pass_too_is_no_sign_of_not_found(crawl, site):
    serve_unknown(site, lambda path: redirect("/consent"), consent=page(), short=ABOUT_404["short"])
    site.serve({"/robots.txt": robots(""), "/sitemap.xml": Reply(status=404)})
    assert ((await crawl()).causes("failed"), len(made_up(site))) == ({}, 1)


ABOUT_404 = {
    "error_404": framed(f"<h1>Error 404</h1><p>{PROSE * 6}</p><a href='/deep'>More</a>", "Error 404"),
    "page_not_found": framed(f"<h1>Page not found</h1><p>{PROSE * 6}</p>"),
    "events": framed("<p>Sorry, no events: nothing found for May.</p>"),
    "short": framed("<p>A 404 means that a server could not find that page</p>"),
}


@pytest.mark.parametrize("saying", ["plain", "suggestions", "honest", "broken"])
async def test_a_page_about_error_404_is_a_page_and_is_requested_once(crawl, site, saying):
    others = {"honest": lambda path: Reply(status=404), "broken": lambda path: Reply(status=500)}
    serve_unknown(site, (SAYINGS | others)[saying], **ABOUT_404)
    site.serve({"/deep": page(), "/robots.txt": robots("")})
    crawled = await crawl(max_attempts=1)
    assert {*crawled.pages} == {"/", "/fees", "/error-404", "/page-not-found", "/events", "/short", "/deep"}
    assert (len(made_up(site)), set(site.page_hits.values())) == (1, {1})
    assert PROSE.strip() in crawled.pages["/error-404"].text


async def test_no_address_is_made_up_without_cause_or_against_robots_txt(crawl, site):
    site.serve(tree(12))
    assert (len((await crawl()).pages), made_up(site)) == (12, [])
    site.serve({"/1": ABOUT_404["short"], "/robots.txt": robots("User-agent: *\nDisallow: /dura")})
    assert ("/1" in (await crawl()).pages, made_up(site)) == (True, [])


async def test_pages_that_are_held_never_overshoot_max_pages(crawl, site):
    site.serve({"/": page(*(f"/{n}" for n in range(9)))})
    site.serve({f"/{n}": ABOUT_404["short"] if n < 4 else page() for n in range(9)})
    crawled = await crawl(max_pages=6)
    assert (len(crawled.pages), crawled.status.limit) == (6, "max-pages")


async def test_a_soft_404_is_removed_in_a_diff_is_explained_and_has_a_guard(tmp_path, site):
    serve_unknown(site, SAYINGS["plain"], gone=page(text="Still here."))
    await crawl_by_hand(tmp_path, site.url(), crawl_id="old")
    del site.routes["/gone"]
    client = (await crawl_by_hand(tmp_path, site.url(), crawl_id="new", since="old")).home.client
    assert [(change.url, change.change) async for change in client.diff("old", "new")] == [
        (site.url("/gone"), "removed")
    ]
    assert "it says 'not find that page'" in (await client.explain("new", "/gone")).reason
    assert "/gone" in (await crawl_by_hand(tmp_path, site.url(), no_guard=["soft-404"])).pages


@pytest.mark.parametrize("answer", [SAYINGS["plain"], lambda path: redirect("/not-found")])
async def test_what_failed_as_a_soft_404_is_fetched_once_the_guard_is_off(tmp_path, site, answer):
    serve_unknown(site, answer, not_found=SAYINGS["plain"](""))
    frontier = Frontier(tmp_path, site)
    assert (await frontier.finish(frontier.step().batches))["/gone"].cause == "soft 404"
    with frontier.changing() as ledger:
        control.update(ledger, {"no_guard": ["soft-404"]})
        control.retry(ledger)
    records = await frontier.finish(frontier.step().batches)
    assert ([path for path, record in records.items() if record.cause == "soft 404"], records["/not-found"].state) == (
        [],
        "completed",
    )


NOT_NOW = [
    (Reply(CHECK), "bot check"),
    (Reply(CHECK, 202), "bot check"),
    (Reply(CHECK, 403), "bot check"),
    (Reply("", 202, {"x-amzn-waf-action": "challenge"}), "bot check"),
    (Reply("<title>harbour.test</title><h1>Verify you are human</h1><form></form>"), "bot check"),
    (Reply("<title>harbour.test</title><script src='//geo.captcha-delivery.com/c.js'></script>"), "bot check"),
    (Reply("<body><p>Checking your browser before accessing harbour.test.</p><script>go()</script>"), "bot check"),
    (Reply("<h4>Enter the characters</h4><form action=/errors/validateCaptcha><input name=k></form>"), "bot check"),
    (
        Reply("<title>Maintenance</title><h1>Briefly unavailable for scheduled maintenance. Check back.</h1>"),
        "maintenance",
    ),
    (Reply("<title>Too many requests</title><p>You are going too fast. Please try again in a minute."), "maintenance"),
    (Reply("<title>Waiting Room</title><h1>Waiting Room</h1><p>You are now in line.</p>"), "maintenance"),
    (Reply("<title>Database Error</title><h1>Error establishing a database connection</h1>"), "maintenance"),
    (framed("<h1>We'll be back soon!</h1><p>We are performing some maintenance at the moment.</p>"), "maintenance"),
    (
        Reply("<title>Maintenance</title><p>Briefly unavailable for scheduled maintenance. Check back.</p>"),
        "maintenance",
    ),
    (Reply("<p>Wegen Wartungsarbeiten ist diese Seite zurzeit nicht erreichbar.</p>"), "maintenance"),
]


@pytest.mark.parametrize(("answer", "cause"), NOT_NOW)
async def test_not_now_is_retried_as_a_503_is_and_then_fails_with_its_name(crawl, site, answer, cause):
    site.serve(
        {"/": page("/later", "/never"), "/later": one_by_one(answer, answer, page(text="Real")), "/never": answer}
    )
    crawled = await crawl(max_attempts=3)
    assert (crawled.causes("failed"), site.page_hits["/never"]) == ({"/never": cause}, 3)
    assert crawled.pages["/later"].text.startswith("Real")


async def test_a_host_that_checks_every_visitor_is_left_alone_and_loses_no_page(tmp_path, site):
    site.serve(tree(60, fanout=60))
    frontier = Frontier(tmp_path, site, concurrency=1)
    [batch] = await frontier.past_the_seed()
    site.intercept = lambda path: Reply(CHECK)
    release, output = await frontier.work(batch)
    assert (release.refusals, release.answers, len(frontier.paths(batch)) > 5) == (5, 5, True)
    [probe] = frontier.step((release, output)).batches
    assert (frontier.paths(probe), frontier.manifest(probe).delay > 0) == (["/"], True)


@pytest.mark.parametrize("notice", [Reply(CHECK), NOT_NOW[-2][0]])
async def test_urls_that_are_sent_to_a_notice_for_a_while_are_retried(crawl, site, notice):
    away = redirect("/notice.html")
    site.serve({"/": page("/a", "/b"), "/a": one_by_one(away, away, page()), "/b": away, "/notice.html": notice})
    crawled = await crawl(max_attempts=4)
    assert ([*crawled.pages], [*crawled.causes("failed")], site.page_hits["/b"]) == (["/", "/a"], ["/b"], 4)


async def test_the_guards_of_not_now_can_be_switched_off(crawl, site):
    site.serve({"/": page("/a", "/b"), "/a": Reply("<title>Robot check</title><form></form>"), "/b": NOT_NOW[-1][0]})
    assert [*(await crawl(no_guard=["bot-checks"], max_attempts=1)).pages] == ["/", "/a"]
    assert [*(await crawl(no_guard=["maintenance"], max_attempts=1)).pages] == ["/", "/b"]


SCRIPT = "<script src='/app.js'></script>"
REAL = [
    f"<title>Just a moment...</title><h1>Just a moment</h1><p>{PROSE}</p>{SCRIPT}",
    f"<title>Are you a robot?</title><h1>How captchas work</h1><p>Verify you are human. {PROSE * 3}{SCRIPT}",
    "<title>Contact</title><h1>Contact</h1><p>Write to us.</p><form><textarea></textarea>Prove you are human</form>",
    "<title>Maintenance</title><h1>Maintenance</h1><p>Grease the winch in May.</p>",
    "<title>News</title><h1>Lock three is under maintenance</h1><p>Use lock two.</p>",
    f"<title>Our site is down for maintenance on Sunday</title><p>{PROSE * 3}</p>",
    "<title>503</title><h1>Down for maintenance</h1><pre>return 503;</pre>",
    f"<title>Photo</title><main><img src=a.jpg></main>{SCRIPT}",
    f"<title>Index</title><main><a href='/'>Home</a></main>{SCRIPT}",
    f"<title>Short</title><p>Closed today.</p><div id=app></div>{SCRIPT}",
    f"<title>Loading</title><h1>Loading a boat</h1><p>Heavy things go low.</p>{SCRIPT}",
    f"<title>Loading a boat</title><h1>Loading a boat</h1>{SCRIPT}",
    f"<meta http-equiv=refresh content='0;url=/'>{SCRIPT}",
    "<title>Empty</title>",
    f"<title>Strip 12</title><h1>Please Wait</h1><img src=strip-12.png>{SCRIPT}",
    f"<title>Just a moment</title><a href=/><b>One</b> {PROSE}</a>{SCRIPT}",
    f"<html role=dialog><title>Hours</title><p>Closed today.</p>{SCRIPT}",
    "<title>Waiting room</title><h1>Waiting room</h1><p>It is on the first floor.</p>",
    "<title>429 Too Many Requests</title><h1>429 Too Many Requests</h1><p>A status for rate limits.</p>",
    "<title>Pool</title><h1>The pool</h1><p>Closed for maintenance.</p>",
    "<title>News</title><p>The site will be down for maintenance on Monday.</p>",
    "<title>Angles</title><p>Maintenance" + "<a " * 100_000,
]


async def test_a_content_type_without_its_semicolon_still_names_html(crawl, site):
    site.serve({"/": Reply("<title>Tides</title>", headers={"Content-Type": "text/html charset=utf-8"})})
    assert (await crawl()).pages["/"].title == "Tides"


async def test_real_pages_get_no_verdict(crawl, site):
    site.serve({"/": page(*(f"/{n}" for n in range(len(REAL))))} | {f"/{n}": Reply(h) for n, h in enumerate(REAL)})
    crawled = await crawl(max_attempts=1)
    assert {REAL[int(path[1:])]: cause for path, cause in crawled.causes("failed").items()} == {}
    assert len(crawled.pages) == len(REAL) + 1


@pytest.mark.parametrize(
    "shell",
    [
        "<div id=root></div>",
        "<main><p>Loading...</p></main>",
        "<noscript>You need to enable JavaScript to run this app.</noscript><app-root></app-root>",
        "<nav><a href='/b'>B</a></nav><div id=app></div><footer>Since 1874</footer>",
    ],
)
async def test_a_shell_is_no_page_and_the_summary_names_the_flag(crawl, site, shell):
    site.serve({"/": page("/a", "/b"), "/a": Reply(f"<title>App</title><body>{shell}{SCRIPT}"), "/b": page()})
    crawled = await crawl()
    assert crawled.causes("failed") == {"/a": "empty shell"}
    assert "--render auto" in crawled.records[site.url("/a")].reason
    assert "/a" in (await crawl(no_guard=["shells"])).pages


async def test_a_shells_links_are_followed_and_its_fields_make_it_a_page(crawl, site):
    shell = f"<nav><a href='/b'>B</a></nav><div id=app data-price=49></div>{SCRIPT}"
    site.serve({"/": Reply(shell), "/b": page()})
    crawled = await crawl()
    assert ([*crawled.pages], "--render auto" in crawled.home.run("status").stdout) == (["/b"], True)
    assert (await crawl(field=["price=#app@data-price"])).pages["/"].fields == {"price": "49"}


@pytest.mark.parametrize(
    "streamed",
    [
        '<main><!--$?--><template id="B:0"></template><p>Loading...</p><!--/$--></main>'
        '<div hidden id="S:0"><h1>Tides</h1><p>{}</p></div><script>$RC("B:0","S:0")</script>',
        '<main><!--$?--><template id="B:0"></template><!--$--><b>Wait</b><!--/$-->more<!--/$--></main>'
        '<div hidden id="S:0"><template id="P:1"></template><!--$?--><template id="B:a"></template>…<!--/$--></div>'
        '<div hidden id="S:1"><h1>Tides</h1></div><div hidden id="S:a"><p>{}</p></div><script>$RC()</script>',
        '<main><template id="pl-0-1"></template>Loading...<!--pl-0-1--></main>'
        '<template id="0-1"><h1>Tides</h1><p>{}</p></template><script>$df("0-1")</script>',
    ],
)
async def test_a_streamed_page_is_read_without_a_browser(crawl, site, streamed):
    site.serve({"/": Reply(f"<!doctype html><body>{streamed.format(PROSE)}")})
    record = (await crawl(render="auto", field=["name=main h1"])).pages["/"]
    assert (record.text, record.fields) == (f"# Tides\n\n{PROSE.strip()}", {"name": "Tides"})
