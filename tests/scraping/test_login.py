import json

import pytest
from selectolax.lexbor import LexborHTMLParser

from duracrawl import Access, InvalidInput
from duracrawl.crawls import control
from duracrawl.crawls.inputs.access import capture
from duracrawl.markup.base import Base
from duracrawl.markup.forms import Form
from tests.support.frontier import Frontier
from tests.support.members import FIELDS, FORM, PASSWORD, Members, with_cookie
from tests.support.site import Reply, one_by_one, page, redirect, tree

WALLS = {
    "redirect": lambda path: redirect(f"/gate?next={path}"),
    "form": lambda path: Reply(FORM.format(notice="")),
    "401": lambda path: Reply(status=401),
    "words": lambda path: Reply("<title>Harbour</title><p>Your session has expired.</p>"),
}
REFUSALS = {
    "401 with JSON": Reply('{"error": "No such sailor"}', 401, {"Content-Type": "application/json"}),
    "words alone": Reply("<p>Invalid password. No such sailor.</p>"),
    "nothing that is understood": Reply("<p>No such sailor</p>"),
    "the form with a plain line": Reply(FORM.format(notice="<b>No such sailor</b>")),
}


@pytest.fixture
def logged_in(crawl):
    return lambda *seeds, fields=FIELDS, **settings: crawl(
        *seeds, **{"login": "/gate", "access": Access(login_field=fields), **settings}
    )


async def test_the_form_is_sent_once_before_anything_else_and_is_stored_nowhere(each_database, logged_in, site):
    site.serve(tree(30) | {"/": Reply("<meta name=robots content=none>" + tree(30)["/"].body)})
    members = Members(site)
    crawled = await logged_in()
    assert (crawled.pages.keys(), len(members.attempts)) == (tree(30).keys(), 1)
    assert site.paths[:4] == ["/gate", "/gate", "/welcome", "/robots.txt"]
    assert site.requests[1].headers["Referer"] == site.url("/gate")
    assert PASSWORD not in repr((crawled.status, crawled.records))


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("wall", WALLS)
async def test_sessions_that_keep_ending_lose_no_page_and_no_attempt(logged_in, site, wall, concurrency):
    site.serve(tree(120))
    members = Members(site, lasts=45, public=["/"], wall=WALLS[wall])
    crawled = await logged_in(concurrency=concurrency)
    assert {path: (page.title, page.attempts) for path, page in crawled.pages.items()} == dict.fromkeys(
        tree(120), ("T", 1)
    )
    assert (crawled.causes("failed"), len(members.attempts)) == ({}, 3)


async def test_pages_that_anyone_may_see_do_not_hide_that_the_session_has_ended(logged_in, site):
    site.serve(tree(20) | {"/19": page("/mine"), "/mine": page(title="Mine")})
    Members(site, lasts=2, public=[*tree(20), "/welcome"]).spend = lambda sid: sid and site.paths.count("/gate") > 2
    assert (await logged_in()).pages["/mine"].title == "Mine"


async def test_logged_in_tells_a_guests_page_from_a_members(logged_in, site):
    site.serve({path: Reply(reply.body + "<b id=me>ada</b>") for path, reply in tree(40).items()})
    Members(site, lasts=15, wall=lambda path: page(title="For guests", text="Prices are shown to members. " * 90))
    crawled = await logged_in(logged_in="#me")
    assert {path: page.title for path, page in crawled.pages.items()} == dict.fromkeys(tree(40), "T")


async def test_pages_without_the_right_fail_and_cost_few_logins(logged_in, site):
    shut = {f"/staff/{n}": Reply(status=403) for n in range(30)}
    site.serve(tree(30) | {"/3": page(*shut, *(f"/{n}" for n in range(25, 30)))} | shut)
    members = Members(site)
    crawled = await logged_in()
    assert (crawled.status.state, crawled.causes("failed")) == ("completed", dict.fromkeys(shut, "HTTP 403"))
    assert len(members.attempts) <= 3


async def test_a_link_that_ends_the_session_fails_alone(logged_in, site):
    site.serve(tree(40) | {"/": page("/leave", *tree(9))})
    members = Members(site)
    site.serve({"/leave": lambda: members.sessions.clear() or redirect("/gate?next=/leave")})
    crawled = await logged_in(concurrency=1, max_attempts=2)
    assert (crawled.pages.keys(), crawled.causes("failed")) == (tree(40).keys(), {"/leave": "login page"})


async def test_a_wrong_password_is_tried_once_and_a_new_one_goes_on(tmp_path, site):
    site.serve(tree(5))
    members = Members(site)
    frontier = Frontier(
        tmp_path, site, login="/gate", retry_status=[403], access=Access(login_field=FIELDS | {"word": "hunter 2"})
    )
    await frontier.finish(frontier.step().batches)
    status = await frontier.home.client.status("c")
    assert (status.state, len(members.attempts), site.paths) == ("failed", 1, ["/gate", "/gate"])
    assert 'the site says "No, *** is wrong."' in status.reason and "crawl update c --login-field" in status.reason

    with frontier.changing() as ledger:
        control.update(ledger, {}, secrets=capture(Access(login_field=f"word={PASSWORD}")))
    assert len(await frontier.finish(frontier.step().batches)) == 5


@pytest.mark.parametrize("refusal", REFUSALS)
async def test_other_refusals_stop_it_with_the_sites_words(logged_in, site, refusal):
    site.serve(tree(5))
    members = Members(site)
    members.refusal = lambda sent: REFUSALS[refusal]
    status = (await logged_in(fields=FIELDS | {"word": "hunter2"})).status
    assert (status.state, len(members.attempts), "No such sailor" in status.reason) == ("failed", 1, True)


async def test_a_login_that_stops_working_half_way_stops_the_site(logged_in, site):
    site.serve(tree(60))
    members = Members(site, lasts=20, public=["/welcome"])
    members.new_session = lambda first=members.new_session: first() if len(members.attempts) == 1 else "locked"
    status = (await logged_in()).status
    assert (status.state, status.counts["failed"], len(members.attempts)) == ("failed", 0, 2)
    assert "did not work" in status.reason


async def test_a_login_page_that_is_down_is_waited_for(logged_in, site):
    site.serve(tree(3))
    members = Members(site)
    outage = one_by_one(Reply(status=503), Reply(status=502), None)
    site.intercept = lambda path: outage() or members.answer(path)
    assert len((await logged_in()).pages) == 3


async def test_a_form_in_two_steps(logged_in, site):
    site.serve(tree(3))
    members = Members(site)
    members.form = with_cookie(Reply("<form method=post><input name=user></form>"), "pre=1")
    members.refusal = lambda sent: Reply(
        "<form method=post><input type=hidden name=s value=2><input type=password name=word>"
    )
    members.is_right = lambda sent: members.attempts == [{"user": "ada"}, {"s": "2", "word": PASSWORD}]
    assert len((await logged_in()).pages) == 3


async def test_a_misspelt_field_costs_no_attempt(logged_in, site):
    members = Members(site)
    status = (await logged_in(fields={"username": "ada", "word": PASSWORD})).status
    assert ("has no field username; it has user, word" in status.reason, members.attempts) == (True, [])


@pytest.mark.parametrize("way", ["action", "307", "page"])
async def test_the_values_go_to_no_other_site(logged_in, site, other_site, way):
    members = Members(site)
    if way == "action":
        members.form = Reply(members.form.body.replace('"/gate"', other_site.url()))
    elif way == "page":
        members.form = redirect(other_site.url())
    else:
        members.is_right, members.refusal = lambda sent: False, lambda sent: redirect(other_site.url(), 307)
    assert ((await logged_in()).status.state, other_site.requests) == ("failed", [])


async def test_the_values_do_not_leave_https(logged_in, internet):
    secure, plain = (internet.site("shop.test", {}, port=port) for port in (443, 80))
    secure.serve({"/gate": Reply(FORM.format(notice="").replace('"/gate"', "http://shop.test/gate"))})
    access = Access(login_field=FIELDS, ca_bundle=internet.ca_bundle)
    status = (await logged_in("https://shop.test/", network=internet, access=access)).status
    assert ("without HTTPS" in status.reason, plain.requests) == (True, [])


async def test_a_login_on_another_host_of_the_domain(logged_in, internet):
    shop, accounts = internet.site("app.shop.com", {"/": page()}), internet.site("id.shop.com", {})
    members = Members(accounts, public=["/welcome"])
    members.new_session = lambda: "good; Domain=shop.com"
    shop.intercept = lambda path: None if "sid=good" in shop.current.headers.get("Cookie", "") else Reply(status=401)
    crawled = await logged_in("http://app.shop.com/", network=internet, login="http://id.shop.com/gate", scope="domain")
    assert list(crawled.pages) == ["/"]


@pytest.mark.parametrize(
    ("settings", "access", "words"),
    [
        ({"login": "http://other.test/"}, {"login_field": FIELDS}, "site of a seed"),
        ({"login": "/gate"}, {}, "needs the form's values"),
        ({}, {"login_field": FIELDS}, "goes with --login"),
        ({"login": "/gate"}, {"login_field": ["hunter2"]}, "^--login-field takes NAME=VALUE.$"),
        ({"login": "/gate"}, {"login_env": ["word=hunter2"]}, "names for word is not set"),
    ],
)
async def test_flags_that_cannot_work_are_refused(crawl, settings, access, words):
    with pytest.raises(InvalidInput, match=words):
        await crawl(access=Access(**access), **settings)


async def test_one_script_may_be_the_form_and_the_pages_behind_it(logged_in, site):
    paths = [f"/gate?page={number}" for number in range(12)]
    site.serve({"/": page(paths[0])} | {path: page(*paths[at + 1 : at + 2]) for at, path in enumerate(paths)})
    members = Members(site, lasts=8)
    site.intercept = lambda path: (
        (None if members.spend(members.cookies.get("sid")) else members.form) if path in paths else members.answer(path)
    )
    assert {path: each.title for path, each in (await logged_in()).pages.items()} == dict.fromkeys(["/", *paths], "T")


async def test_a_form_that_is_moved_to_plain_http_is_not_sent(logged_in, internet):
    secure, plain = (internet.site("shop.test", {}, port=port) for port in (443, 80))
    secure.serve({"/gate": redirect("http://shop.test/gate", 301)})
    members, access = Members(plain), Access(login_field=FIELDS, ca_bundle=internet.ca_bundle)
    status = (await logged_in("https://shop.test/", network=internet, access=access)).status
    assert ("without HTTPS" in status.reason, members.attempts) == (True, [])


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("<form><input name=user><input type=password name=word></form>", "--render auto"),
        (
            "<form method=post><input name=user></form><form method=post><input name=a><input type=password name=word>",
            "no field user",
        ),
    ],
)
async def test_a_scripts_form_and_a_newsletters_are_not_sent(logged_in, site, form, words):
    Members(site).form = Reply(form)
    assert (words in (await logged_in()).status.reason, site.paths) == (True, ["/gate"])


@pytest.mark.parametrize(
    "answer",
    [
        Reply('{"token": "s3cr3t"}', headers={"Content-Type": "application/json"}),
        Reply(json.dumps({"wrong": PASSWORD}), 401, {"Content-Type": "application/json"}),
        Reply("<p class=flash>Invalid password.</p><p>" + "Welcome to the harbour. " * 50),
    ],
)
async def test_a_refusal_is_tried_once_and_quotes_no_secret(logged_in, site, answer):
    members = Members(site)
    members.is_right, members.refusal = lambda sent: False, lambda sent: answer
    status = (await logged_in()).status
    assert (status.state, len(members.attempts)) == ("failed", 1)
    assert "s3cr3t" not in status.reason and "tide" not in status.reason


async def test_new_values_make_a_new_session(tmp_path, site):
    site.serve({"/": page("/staff"), "/staff": Reply(status=403)})
    members = Members(site)
    frontier = Frontier(tmp_path, site, login="/gate", access=Access(login_field=FIELDS))
    await frontier.finish(frontier.step().batches)
    members.is_right = lambda sent: site.serve({"/staff": page()}) or True
    with frontier.changing() as ledger:
        control.update(ledger, {}, secrets=capture(Access(login_field="user=boss")))
    assert len(await frontier.finish(frontier.step().batches)) == 2


async def test_a_bot_check_in_the_place_of_the_form_is_named(logged_in, site):
    Members(site).form = Reply("<title>Just a moment...</title>", 403, {"cf-mitigated": "challenge"})
    assert "bot check" in (await logged_in(max_attempts=2)).status.reason


async def test_a_wrong_logged_in_is_suspected_and_no_private_page_is_quoted(logged_in, site):
    site.serve({"/": page(), "/welcome": page(text="Your order of rope.")})
    Members(site)
    reason = (await logged_in(logged_in="a.logot")).status.reason
    assert "--logged-in CSS" in reason and "rope" not in reason


@pytest.mark.parametrize("encoding", ["replacement", "x-user-defined"])
def test_a_form_in_an_encoding_that_cannot_be_written_is_sent_as_utf_8(encoding):
    document = LexborHTMLParser("<form method=post><input name=user></form>")
    form = Form(document.css_first("form"), document)
    assert form.submit({"user": "é"}, "http://site.test/", Base("http://site.test/", encoding)).body == b"user=%C3%A9"
