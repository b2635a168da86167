import json
import re
import shlex
import sys
from itertools import count

import pytest

from duracrawl import Access, InvalidInput
from duracrawl.plugins.hooks import allow_hook_file, load_hook
from duracrawl.urls.requests import marked
from tests.support.examples import as_json, example
from tests.support.members import PASSWORD, Members
from tests.support.serving import serving
from tests.support.site import Reply, one_by_one, page, redirect, robots, tree

IMPORTS = "from duracrawl import *"


def documented(*seams):
    return [example("hooks", seam) for seam in seams]


async def test_fields_and_items(crawl, hook, site):
    product = Reply("<li class=product><h2>Boot</h2><i class=size>8</i><i class=size>9</i><b class=price>$9.50</b>")
    site.serve({"/": one_by_one(page(title="Too busy"), product)})
    found = (await crawl(hook=hook(*documented("read_fields", "read_items")))).pages["/"]
    assert (found.fields, found.attempts) == ({"price": "9.50", "in_stock": False}, 2)
    assert found.items == [{"name": "Boot", "size": "8"}, {"name": "Boot", "size": "9"}]


async def test_a_post_search_is_paged_through_with_a_secret_that_is_not_stored(
    each_database, crawl, hook, site, monkeypatch
):
    def search():
        cursor = json.loads(site.current.body).get("cursor", 0)
        is_let_in = site.current.headers["Authorization"] == "Bearer t0ken" and next(calls) != 2
        return as_json({"hits": [cursor], "next": cursor < 4 and cursor + 1}) if is_let_in else Reply(status=503)

    calls = count()
    monkeypatch.setenv("SHOP_TOKEN", "t0ken")
    site.serve({"/": page("/about", "/other"), "/about": page(), "/api/search": search, "/sitemap.xml": Reply()})
    rows = "def read_items(page): return [] if page.html else [page.context | {'hit': page.json()['hits'][0]}]"
    code = [
        part.replace("https://shop.example.com/", site.url()) for part in documented("choose_links", "change_request")
    ]
    crawled = await crawl(hook=hook(*code, rows))
    assert [item for each in crawled.records.values() for item in each.items] == [
        {"query": "kettle", "hit": n} for n in range(5)
    ]
    assert site.page_hits == {"/": 1, "/about": 1, "/api/search": 6}
    last = list(crawled.records)[-1]
    assert re.fullmatch(r".*/api/search#POST-\w{16}", last)
    assert len((await crawled.home.client.explain(None, last)).path) == 6
    assert "t0ken" not in str(crawled.home.query("SELECT * FROM urls"))


async def test_requests_are_under_the_scope_and_robots_txt_and_go_through_redirects(crawl, hook, site, other_site):
    targets = ["/shut", other_site.url(), "/see", "/again"]
    code = (
        f"def choose_links(page): return [Request(url, form={{'q': 'é'}}, context={{'to': url}}) for url in {targets}]"
    )
    site.serve({"/": page(), "/robots.txt": robots("User-agent: *\nDisallow: /shut"), "/a": page(), "/b": page()})
    site.serve({"/see": redirect("/a", 303), "/again": redirect("/b", 307)})
    crawled = await crawl(hook=hook(IMPORTS, code, "def read_fields(page): return page.context"))
    assert {path: each.fields for path, each in crawled.pages.items()} == {
        "/": {},
        "/a": {"to": "/see"},
        "/b": {"to": "/again"},
    }
    assert {request.path: request.body for request in site.requests if request.path in ("/a", "/b")} == {
        "/a": b"",
        "/b": b"q=%C3%A9",
    }
    assert (crawled.causes("skipped")["/shut"], other_site.requests) == ("robots.txt", [])


async def test_a_form_is_submitted_as_a_browser_would(crawl, hook, site):
    form = """<form id=f action=find method=post><input type=hidden name=t value=1><input name=q value=old>
    <input name=off disabled><input type=checkbox name=c checked><input type=radio name=r value=no>
    <select name=s><option>a<option selected value=b>B</select><textarea name=x>y</textarea>
    <button name=go value=1></button><button name=stop></button></form><input form=f name=out value=z>"""
    site.serve({"/": Reply(form.encode(), headers={"Content-Type": "text/html; charset=latin1"})})
    await crawl(hook=hook("def choose_links(page): return [page.form('#f', {'q': 'é'})]"))
    assert (site.requests[-1].path, site.requests[-1].body) == ("/find", b"t=1&c=on&s=b&x=y&go=1&out=z&q=%E9")


async def test_verdicts(crawl, hook, site):
    gone = Reply("<title>Not found</title><p class=discontinued>" + "No more. " * 20_000, 404)
    site.serve(
        {
            "/": page("/gone", "/busy", "/absent"),
            "/gone": gone,
            "/busy": one_by_one(as_json({"error": "slow down"}), page()),
        }
    )
    crawled = await crawl(hook=hook(*documented("judge_response")))
    assert (crawled.pages["/gone"].status, crawled.pages["/gone"].text.count("No more")) == (404, 20_000)
    assert (crawled.pages["/busy"].attempts, crawled.causes("failed")) == (2, {"/absent": "HTTP 404"})

    site.serve({"/": page("/skip", "/fail", "/odd")})
    crawled = await crawl(hook=hook("def judge_response(page): return page.url.rpartition('/')[2] or None"))
    assert crawled.causes("failed") == {"/fail": "rejected by a hook", "/odd": "hook error"}
    assert crawled.causes("skipped") == {"/skip": "skipped by a hook"}


async def test_a_token_is_fetched_again_when_it_has_run_out(crawl, hook, site):
    def token():
        sent = json.loads(site.current.body)
        return (
            as_json({"token": members.new_session()})
            if sent == {"key": PASSWORD}
            else as_json({"error": f"Bad {sent['key']}"}, 400)
        )

    members = Members(site, lasts=12)
    site.serve(tree(20) | {"/token": token})
    site.intercept = lambda path: (
        None
        if path == "/token" or members.spend(site.current.headers.get("Authorization", "")[7:])
        else Reply(status=401)
    )
    settings = {"hook": hook(*documented("log_in")), "login": "/token"}
    assert (await crawl(access=Access(login_field={"key": PASSWORD}), **settings)).pages.keys() == tree(20).keys()
    assert "Bad ***" in (await crawl(access=Access(login_field={"key": "hunter2"}), **settings)).status.reason


async def test_a_hook_that_fails_on_the_login_form_costs_no_page(crawl, hook, site):
    site.serve(tree(30))
    members = Members(site, lasts=12, wall=lambda path: members.form)
    settings = {"login": "/gate", "access": Access(login_field={"user": "ada", "word": PASSWORD})}
    crawled = await crawl(hook=hook("def read_fields(page): return {'n': page.get('p').split()[-1]}"), **settings)
    assert (len(crawled.pages), crawled.causes("failed")) == (30, {})


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def change_request(request): request.url = 'http://other.test/'", "only the query"),
        ("def change_request(request): request.headers['x'] = 'a\\r\\nb: c'", "cannot have that header"),
        ("def change_request(request): __import__('threading').Event().wait(60)", "took more than 3 s"),
        ("def judge_response(page): raise SystemExit(3)", "failed at mine.py:2: SystemExit"),
        ("def choose_links(page): return '/a'", "not a list"),
        ("def choose_links(page): return [Request('/', body='x' * 70_000)]", "64 KiB"),
        ("def read_items(page): return [1]", "not a dict"),
    ],
)
async def test_a_hook_that_goes_wrong_fails_its_url_with_the_cause(crawl, hook, site, code, words):
    site.serve(tree(1))
    [record] = (await crawl(hook=hook(IMPORTS, code), timeout=3)).records.values()
    assert (record.cause, words in record.reason) == ("hook error", True), record.reason


async def test_a_file_that_cannot_be_loaded_holds_the_crawl_until_it_is_mended(home, site, tmp_path):
    site.serve(tree(3))
    for code, words in (("def read_items(:", "not valid Python"), ("def parse(page): pass", "no function named")):
        (file := tmp_path / "a,b.py").write_text(code)
        assert words in home.run("start", site.url(), "--hook", file, expect=2).stderr
    file.write_text("import a_missing_library\ndef change_request(request): pass")
    crawl_id = home.json("start", site.url(), "--hook", file, "--detach")["id"]
    await home.until(crawl_id, lambda status: "a_missing_library" in (status.waiting_for or ""))
    assert not site.requests
    with serving(home, "--allow-private") as api:
        assert api.post("/crawls", json={"seeds": [site.url()], "hook": [str(file)]}).status_code == 422
        assert api.post("/crawls", json={"seeds": [site.url()], "login_env": ["a=HOME"]}).status_code == 403
    file.write_text("def change_request(request): request.url += '?'")
    site.serve({f"{path}?": reply for path, reply in tree(3).items()})
    assert (await home.finish(crawl_id)).counts["completed"] == 3


async def test_a_fetch_worker_that_lacks_the_hook_is_noticed(fleet, site, tmp_path):
    site.serve(tree(1))
    (tmp_path / "a.py").write_text("def change_request(request): pass\ndef size(page): return {'n': 1}")
    await fleet.worker(roles=["workflow", "store", "fetch"])
    await fleet.worker(roles=["parse"], env={"DURACRAWL_HOOKS": f"{tmp_path}/a.py,{tmp_path}/a.py:size"})
    assert (await fleet.crawl(site.url(), hook=["size"])).state == "completed"
    assert "has no hook a" in (await fleet.crawl(site.url(), hook=["a"])).reason


def quote(n):
    return f"""<div class=quote><span class=text>Q{n}</span><small class=author>A{n % 2}</small>
    <a href=/author/{n % 2}>about</a><a class=tag href=/tag>x</a><a class=tag href=/tag>y</a></div>"""


QUOTES = {
    "/": Reply(quote(1) + quote(2) + "<li class=next><a href=/page/2/>Next</a>"),
    "/page/2/": Reply(quote(3)),
    "/mine": Reply(quote(4)),
    **{
        f"/author/{n}": Reply(
            f"<div class=author-details><h3>A{n}</h3><i class=author-born-date>19</i><p class=author-description>B"
        )
        for n in (0, 1)
    },
    **{f"/api/quotes?page={n}": as_json({"page": n, "has_next": n < 2, "quotes": [{"text": f"Q{n}"}]}) for n in (1, 2)},
    "/shop/": page("category.php", "subsection.php/category.php"),
    "/shop/category.php": Reply("<a href=item.php>Kettles</a>"),
    "/shop/item.php": Reply(
        "<table><td id=item_id>ID: 7<td id=item_name>Kettle"
        "<td id=item_description>Steel<td id=additional_data href=more>"
    ),
    "/shop/more": Reply("<p id=additional_data>1 l"),
}
JOBS = {
    "Rows from a paged list": [{"text": f"Q{n}", "author": f"A{n % 2}", "tags": ["x", "y"]} for n in (1, 2, 3)],
    "A row from each detail page": [{"name": f"A{n}", "born": "19", "bio": "B"} for n in (1, 0)],
    "A list behind a login": [{"text": "Q4"}],
    "A JSON API": [{"quote": "Q1"}, {"quote": "Q2"}],
    "One row from several pages": [
        {"link_text": "Kettles", "id": "7", "name": "Kettle", "description": "Steel", "more": "1 l"}
    ],
}


@pytest.mark.parametrize("job", JOBS)
def test_the_jobs_from_scrapy(home, site, tmp_path, job):
    def login():
        if site.current.body == b"csrf=1&username=ada&password=secret":
            return Reply(status=302, headers={"Location": "/", "Set-Cookie": "sid=1"})
        return Reply(
            "<form method=post><input type=hidden name=csrf value=1>"
            "<input name=username><input type=password name=password>"
        )

    site.serve(QUOTES | {"/login": login})
    site.intercept = lambda path: (
        redirect("/login") if path == "/mine" and "Cookie" not in site.current.headers else None
    )
    code, command = example("from-scrapy", job), example("from-scrapy", job, "sh")
    (tmp_path / "spider.py").write_text(code)
    home.run(*shlex.split(command.replace("\\\n", "").replace("quotes.example.com", site.url("")))[1:], cwd=tmp_path)
    assert [json.loads(line)["fields"] for line in (tmp_path / "rows.jsonl").read_text().splitlines()] == JOBS[job]


async def test_a_link_with_a_context_is_guarded_like_any_other(crawl, site, hook):
    site.serve({"/": page("/a", "/logout"), "/a": page(), "/logout": page()})
    code = (
        "from duracrawl import Request",
        "def choose_links(page): return [Request(x, context={'a': 1}) for x in page.links]",
    )
    assert (await crawl(hook=hook(*code))).pages.keys() == {"/", "/a"}


def test_requests_that_differ_only_in_their_token_are_one():
    marks = [
        marked("http://a.test/", {"method": "POST", "body": body})
        for body in ("csrf=1&q=a", "csrf=2&q=a", "csrf=2&q=b")
    ]
    assert marks[0] == marks[1] != marks[2]


def test_two_hooks_each_import_their_own_neighbour(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "neighbour.py").write_text(f"NAME = '{name}'")
        (tmp_path / name / "hook.py").write_text("import neighbour\ndef read_fields(page): return neighbour.NAME")
    monkeypatch.setenv("DURACRAWL_HOOKS", f"a={tmp_path}/a/hook.py,b={tmp_path}/b/hook.py")
    assert [load_hook(name).seams["read_fields"](None) for name in "aba"] == ["a", "b", "a"]


async def test_a_misspelt_function_and_a_request_outside_the_folder_are_named(crawl, site, hook, tmp_path):
    (file := tmp_path / "typo.py").write_text("def choose_links(page): pass\ndef read_item(page): pass")
    with pytest.raises(InvalidInput, match="did you mean read_items"):
        allow_hook_file(str(file), tmp_path)
    site.serve({"/shop/": page()})
    code = "from duracrawl import Request", "def choose_links(page): return [Request('/api', json={})]"
    assert "--scope host" in (await crawl(site.url("/shop/"), scope="prefix", hook=hook(*code))).status.notes[0]
