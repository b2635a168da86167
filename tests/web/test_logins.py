import pytest

from duracrawl import Access, InvalidInput
from duracrawl.crawls import control
from duracrawl.crawls.inputs.access import capture
from tests.support.frontier import Frontier
from tests.support.site import Reply, one_by_one, page, redirect, tree
from tests.text.pages import PROSE

FIELDS = "<form method=post><input name=user><input type=password name=word><button>Log in</button></form>"
FORM = Reply(f"<title>Sign in | Harbour</title><nav><a href='/'>Home</a></nav><h1>Sign in</h1>{FIELDS}")
WALLS = {
    "form": lambda path: FORM,
    "form in an unknown language": lambda path: Reply(f"<title>Mewngofnodi</title>{FIELDS}"),
    "redirect": lambda path: redirect(f"/login?next={path}"),
    "redirect to another host": lambda path: redirect("http://sso.harbour.test/x"),
    "redirect to an odd address": lambda path: redirect("/gate"),
    "redirect to the home page": lambda path: redirect("/"),
    "words without a form": lambda path: Reply("<title>Harbour</title><p>Your session has expired.</p>"),
    "form beside much text": lambda path: Reply(f"<title>Log in | Harbour</title>{FIELDS}<p>{PROSE * 20}</p>"),
    "SAML": lambda path: Reply("<body onload='forms[0].submit()'><form><input type=hidden name=SAMLRequest></form>"),
    "script": lambda path: Reply('<script>window.location.href="/users/sign_in"</script>'),
    "401": lambda path: Reply(status=401),
}


def expire_after(site, requests, wall, public=()):
    """`sid=1` is good for that many requests, and `sid=2` for ever."""

    def check(path):
        cookie = site.current.headers.get("Cookie", "")
        if path.startswith(("/login", "/gate")):
            return FORM
        is_in = "sid=2" in cookie or ("sid=1" in cookie and len(site.requests) <= requests)
        return None if is_in or path in ("/robots.txt", "/sitemap.xml", *public) else wall(path)

    site.intercept = check


def frontier_with_a_session(folder, site, **settings):
    frontier = Frontier(folder, site, **settings)
    renew(frontier, "sid=1")
    return frontier


def renew(frontier, cookie):
    with frontier.changing() as ledger:
        control.update(ledger, {}, secrets=capture(Access(cookie=cookie)))


async def run(frontier):
    await frontier.finish(frontier.step().batches)
    return await frontier.home.client.status("c")


@pytest.mark.parametrize("wall", WALLS)
async def test_a_session_that_runs_out_stops_the_site_until_it_is_renewed(tmp_path, site, wall):
    site.serve(tree(60))
    expire_after(site, 20, WALLS[wall], public=["/", "/30"])
    frontier = frontier_with_a_session(tmp_path, site)
    status = await run(frontier)
    assert (status.state, status.counts["failed"]) == ("failed", 0)
    assert "has run out" in status.reason and "crawl update c --cookie" in status.reason

    renew(frontier, "sid=wrong")
    status = await run(frontier)
    assert (status.state, status.counts["failed"]) == ("failed", 0)
    renew(frontier, "sid=2")
    assert (await run(frontier)).state == "completed"
    records = await frontier.home.records("c")
    assert {path: (record.title, record.attempts) for path, record in records.items()} == dict.fromkeys(
        tree(60), ("T", 1)
    )


async def test_credentials_that_are_renewed_under_a_batch_lose_it_no_url(tmp_path, site):
    site.serve(tree(20, fanout=20))
    signed_out = Reply(FORM.body, headers={"Content-Type": "text/html", "Set-Cookie": "sid=guest"})
    expire_after(site, 5, lambda path: signed_out)
    frontier = frontier_with_a_session(tmp_path, site)
    [batch] = await frontier.past_the_seed()
    output = await frontier.work(batch)
    renew(frontier, "sid=2")
    records = await frontier.finish(frontier.step(output).batches)
    assert {(record.state, record.title) for record in records.values()} == {("completed", "T")}


async def test_pages_that_a_good_session_has_no_right_to_fail_and_the_site_goes_on(crawl, site):
    site.serve(
        tree(30) | {"/3": page("/admin", "/staff", "/secret", "/login", "/password", "/how-to", "/boxed", "/forum")}
    )
    site.serve(
        {
            "/admin": redirect("/login?next=/admin"),
            "/staff": FORM,
            "/secret": Reply(status=403),
            "/login": FORM,
            "/login?next=/admin": FORM,
            "/password": Reply("<h1>Password</h1><form><input type=password><input type=password></form>"),
            "/how-to": Reply(f"<title>Logging in</title><h1>Log in</h1><p>{PROSE * 6}</p>{FIELDS}"),
            "/forum": Reply(f"<title>Stalls</title><noscript><p>{PROSE * 4}</p></noscript><div hidden>{FIELDS}</div>"),
            "/boxed": Reply(f"<title>Fees</title><header>{FIELDS}</header><p>Ten pounds.</p>"),
        }
    )
    crawled = await crawl(access=Access(cookie="sid=1"))
    assert crawled.causes("failed") == {"/admin": "login page", "/staff": "login page", "/secret": "HTTP 403"}
    assert (crawled.status.state, crawled.status.queued) == ("completed", 0)
    assert {"/login", "/password", "/how-to", "/boxed", "/forum"} <= {*crawled.pages}
    for anyone in (await crawl(), await crawl(access=Access(cookie="sid=1"), no_guard=["logins"])):
        assert (anyone.causes("failed"), "/staff" in anyone.pages) == ({"/secret": "HTTP 403"}, True)


async def test_a_page_with_a_weak_sign_of_a_login_is_kept_while_the_login_works(crawl, site):
    hint = Reply("<title>Notice</title><p>Please log in before the race.</p>")
    site.serve(tree(10) | {"/3": page("/hint", "/old"), "/hint": hint, "/old": redirect("/")})
    crawled = await crawl(access=Access(cookie="sid=1"))
    assert (crawled.causes("failed"), crawled.pages["/hint"].attempts) == ({}, 1)


async def test_one_earlier_page_that_has_broken_is_no_outage(crawl, site):
    site.serve({"/": one_by_one(page("/a"), Reply(status=500)), "/a": page("/staff"), "/staff": FORM})
    crawled = await crawl(access=Access(cookie="sid=1"))
    assert (crawled.status.state, crawled.causes("failed")) == ("completed", {"/staff": "login page"})


async def test_credentials_that_never_worked_can_be_replaced(tmp_path, site):
    site.serve(tree(5))
    expire_after(site, 0, WALLS["redirect"])
    frontier = frontier_with_a_session(tmp_path, site)
    status = await run(frontier)
    assert (status.state, "login page" in status.reason) == ("failed", True)
    renew(frontier, "sid=2")
    assert (await run(frontier)).counts["completed"] == 5


async def test_only_credentials_can_be_given_again(tmp_path, site):
    with pytest.raises(InvalidInput, match="only header, cookie"):
        await Frontier(tmp_path, site).home.client.update("c", access=Access(insecure=True))
