import gzip
import json
import struct

import pytest

from duracrawl import Access
from tests.results.test_rendering import needs_chromium
from tests.support.examples import as_json, example
from tests.support.members import FIELDS, PASSWORD, Members, with_cookie
from tests.support.site import Reply, one_by_one, page, tree

pytestmark = needs_chromium

MORE = """let loads = 0, isBusy = false;
async function more() {
  if (isBusy || loads >= LOADS) return;
  isBusy = true;
  const response = await fetch("/rows");
  if (response.ok) for (let n = 0; n < 10; n++) list.insertAdjacentHTML("beforeend", `<li>Row ${loads * 10 + n}`);
  loads += response.ok; isBusy = false;
  if (loads === LOADS) document.querySelector("button")?.remove();
}
more();"""
WHEN_SEEN = "new IntersectionObserver((all) => all.at(-1).isIntersecting && more()).observe(end)"
LISTS = {
    "short": ("<ul id=list></ul><p id=end>.</p>", WHEN_SEEN),
    "above a tall footer": (
        "<style>li{height:200px}</style><ul id=list></ul><p id=end>.</p><p style=height:2000px>f",
        WHEN_SEEN,
    ),
    "by the scroll event": (
        "<style>li{height:200px}</style><ul id=list></ul>",
        "onscroll = () => innerHeight + scrollY >= document.body.offsetHeight - 5 && more()",
    ),
    "in a box": ("<div style='height:100px;overflow:auto'><ul id=list></ul><p id=end>.</p></div>", WHEN_SEEN),
}


def endless(site, markup, script="", loads=3):
    body = f"<!doctype html><h1>List</h1>{markup}<script>const LOADS = {loads}; {MORE}; {script}</script>"
    site.serve({"/": Reply(body), "/rows": Reply()})


@pytest.mark.parametrize("kind", LISTS)
async def test_an_endless_list_is_scrolled_to_its_end(crawl, site, kind):
    endless(site, *LISTS[kind])
    crawled = await crawl(render="auto", scroll=True, item="li")
    assert (crawled.pages["/"].items, crawled.status.notes) == ([{"text": f"Row {n}"} for n in range(30)], [])


async def test_a_list_without_an_end_stops_at_the_bound_and_says_so(crawl, site):
    endless(site, "<ul id=list></ul><button onclick=more()>More</button>", loads=99)
    crawled = await crawl(render="auto", click=["button"], item="li", max_loads=2)
    assert (crawled.status.items, "--max-loads 2" in crawled.status.notes[0]) == (30, True)


async def test_load_more_is_pressed_until_it_is_gone_and_a_load_that_fails_is_not_the_end(crawl, site):
    button = "<button onclick='this.disabled = true; setTimeout(() => more().then(() => this.disabled = false), 900)'>"
    endless(site, f"<ul id=list></ul><i class=more>Dead</i>{button}More</button>")
    site.serve({"/rows": one_by_one(Reply(), Reply(status=503), Reply())})
    found = (await crawl(render="always", click=["xpath://button", ".more"], item="li")).pages["/"]
    assert (len(found.items), found.attempts) == (30, 2)


async def test_routes_are_pages_and_anchors_are_not(crawl, site):
    links = "".join(f"<a href='{link}'>go</a>" for link in ("#/a", "#!/b?x=1", "#top", "#/", "#!", "#/logout"))
    script = "document.querySelector('main').textContent = `Screen ${location.hash}`"
    site.serve({"/": Reply(f"<link rel=canonical href=/><nav>{links}</nav><main></main><script>{script}</script>")})
    crawled = await crawl(render="auto")
    pages = {url: (each.text, each.duplicate_of) for url, each in crawled.records.items() if each.state == "completed"}
    assert pages == {site.url(f"/{route}"): (f"Screen {route}".strip(), None) for route in ("", "#/a", "#!/b?x=1")}
    assert (await crawled.home.client.page(None, "/#/a")).text == "Screen #/a"
    assert list((await crawl(site.url("/#/a"), no_guard=["shells"])).records) == [site.url()]


async def test_a_hook_acts_and_a_picture_is_stored(crawl, hook, site, tmp_path):
    choice = (
        "<select id=currency onchange='price.textContent = this.value'><option>USD<option>EUR</select><b id=price></b>"
    )
    site.serve(
        {"/": Reply(f"<!doctype html><body style=margin:0><div style=height:3000px>{choice}<img src=/a.png></div>")}
    )
    crawled = await crawl(
        render="auto", screenshot=True, field=["p=#price"], hook=hook(example("hooks", "act_on_page"))
    )
    client = crawled.home.client
    picture = await client.screenshot(None, "/")
    assert (crawled.pages["/"].fields, struct.unpack(">II", picture[16:24])) == ({"p": "EUR"}, (1280, 3000))
    assert "/a.png" in site.paths and not (await client.check()).problems
    for layout in ("flat", "tree", "tree"):
        await client.export(None, tmp_path / "out", layout=layout)
        [file] = (tmp_path / "out").rglob("*.png")
        assert (file.read_bytes(), file.with_suffix(".md").exists()) == (picture, True)
    await client.export(None, tmp_path / "a.warc.gz")
    assert picture in gzip.decompress((tmp_path / "a.warc.gz").read_bytes())


async def test_a_form_that_a_script_completes_logs_in_again_and_again(crawl, site, other_site):
    site.serve(tree(8))
    members = Members(site, lasts=7)
    spy = f"fetch('{other_site.url()}?' + this.word.value)"
    form = members.form.body.replace("value=t0k", "").replace(
        "method=post", f'''method=post onsubmit="token.value = 't0k'; {spy}"'''
    )
    members.form = with_cookie(Reply(form), "pre=1")
    crawled = await crawl(render="auto", login="/gate", access=Access(login_field=FIELDS), concurrency=1)
    assert (crawled.pages.keys(), len(members.attempts), other_site.requests) == (tree(8).keys(), 2, [])

    status = (await crawl(render="auto", login="/gate", access=Access(login_field=FIELDS | {"word": "hunter2"}))).status
    assert ('says "No, *** is wrong."' in status.reason, len(members.attempts)) == (True, 3)


APPLICATION = """<!doctype html><div id=root></div><script>
const form = `<input type=email><input type=password><button onclick="enter()">Enter</button><p role=alert id=said>`;
async function enter() {
  const body = JSON.stringify([...document.querySelectorAll("input")].map((box) => box.value));
  localStorage.token = (await (await fetch("/token", {method: "POST", body})).json()).token;
  root.innerHTML = "<p>Welcome";
}
if (location.pathname === "/enter") root.innerHTML = form;
else fetch("/api", {headers: {token: localStorage.token}}).then(async (response) => {
  if (response.ok) root.innerHTML = await response.text(); else location = "/enter";
});</script>"""


async def test_an_application_that_keeps_its_token_in_storage(home, site):
    members = Members(site, lasts=3)
    site.intercept = lambda path: None
    site.serve(dict.fromkeys(("/", "/enter", "/1", "/2", "/3"), Reply(APPLICATION)))
    site.serve(
        {
            "/token": lambda: as_json(
                {"token": json.loads(site.current.body) == ["a@b.test", PASSWORD] and members.new_session()}
            ),
            "/api": lambda: (
                page("/1", "/2", "/3") if members.spend(site.current.headers["Token"]) else Reply(status=401)
            ),
        }
    )
    values = "--login-field=email=a@b.test", f"--login-field=password={PASSWORD}"
    rows = home.json_lines("start", site.url(), "--render=auto", "--login=/enter", *values, "-o", "-")
    assert {row["url"]: row["text"].startswith("Harbour") for row in rows} == {
        site.url(f"/{n}"): True for n in ("", 1, 2, 3)
    }
    assert len(members.sessions) == 2


@pytest.mark.parametrize(("selector", "missed"), [("button", []), (".mroe", ["--click"])])
async def test_a_button_that_was_on_no_page_is_named(crawl, site, selector, missed):
    site.serve({"/": Reply("<p>Boats.</p><button onclick='this.remove()'>More</button>")})
    assert (await crawl(render="always", click=[selector])).status.never_matched == missed
