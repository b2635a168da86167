import csv
import io
import json

import pyarrow.parquet
import pytest

from duracrawl import CrawlSettings, InvalidInput
from duracrawl.model.parsing import ParseJob, parse_choices
from duracrawl.parse.page import parse
from tests.support.site import Reply, page, redirect

LIST = """<title>Kettles</title><h1>Steel</h1><nav><a href=/about>About</a></nav>
<table><tr data-id=1 @click=x><td><a href="k/1">One</a><td>$9\x0c<o:p>each</o:p><td><i>a</i><i>b</i>
<tr data-id=2><td><a href="k/2">Two</a><td>$19</table><p class=pager><a href="?page=2">Next</a>"""


def parsed(**settings):
    choices = parse_choices(CrawlSettings(**settings))
    return parse(ParseJob(url="http://shop.test/p/", body=LIST.encode(), **choices))


@pytest.mark.parametrize("item", ["tr", "xpath://tbody/tr"])
@pytest.mark.parametrize(
    ("rule", "values"),
    [
        ("x=a", ["One", "Two"]),
        ("x=@data-id", ["1", "2"]),
        ("x=::text", ["One $9 each ab", "Two $19"]),
        ("x[]=i", [["a", "b"], []]),
        ("x=xpath:td[2]/text()", ["$9", "$19"]),
        ("x=xpath://a/@href", ["http://shop.test/p/k/1", "http://shop.test/p/k/2"]),
        ("x=xpath:count(//i)", [2, 0]),
        ("x=xpath:boolean(i | //i)", [True, False]),
        ("x=xpath:concat('(//', /html//h1)", ["(//Steel"] * 2),
        (r"x=xpath:td[re:test(., '^\$\d\d')]", [None, "$19"]),
    ],
)
def test_fields_are_read_inside_each_item(item, rule, values):
    assert parsed(item=item, field=[rule]).items == [{"x": value} for value in values]


@pytest.mark.parametrize("selector", [".pager", ".pager a", "xpath://a[.='Next']", "xpath://p/a/@href"])
def test_follow_takes_the_links_in_or_of_its_matches(selector):
    found = parsed(follow=[selector])
    assert (list(found.follows), len(found.links)) == (["http://shop.test/p/?page=2"], 4)


def test_xpath_chooses_the_text_too():
    assert parsed(content=["xpath://tr[2]"], remove=["xpath://a"], extract="text").text == "$19"


@pytest.mark.parametrize("bad", ["xpath://a[", "xpath://a[has-class('x')]", "xpath://a[$x]", "xpath:count(//a)", "//a"])
def test_a_bad_path_is_refused(bad):
    with pytest.raises(InvalidInput, match=r"^--item"):
        CrawlSettings(item=bad)


def listing(*names, links=()):
    return Reply(page(*links).body + "".join(f"<li><b>{name}</b></li>" for name in names))


async def exported(crawled, **choices):
    await crawled.home.client.export(crawled.status.id, file := io.BytesIO(), items=True, **choices)
    return file.getvalue()


async def test_each_item_is_one_row_in_each_format(each_database, crawl, site):
    site.serve(
        {
            "/": listing("=1+1", "b", links=["/?page=2"]),
            "/?page=2": listing("c", "b", links=["/?page=1", "/other"]),
            "/?page=1": listing("=1+1", "b", links=["/?page=2", "/"]),
            "/other": Reply("<h1>Another list</h1>" + listing("c", "b").body),
        }
    )
    crawled = await crawl(item="li", field=["name=b", "price=.price"])
    assert (crawled.status.items, crawled.status.never_matched) == (8, ["--field price"])
    rows = [json.loads(line) for line in (await exported(crawled)).splitlines()]
    assert rows[0] == {"url": site.url(), "fields": {"name": "=1+1", "price": None}}
    assert [row["fields"]["name"] for row in rows] == ["=1+1", "b", "c", "b", "c", "b"]
    lines = list(csv.reader((await exported(crawled, format="csv", duplicates=False)).decode().splitlines()))
    assert lines == [
        ["url", "fields.name", "fields.price"],
        [site.url(), "'=1+1", ""],
        [site.url(), "b", ""],
        [site.url("/?page=2"), "c", ""],
    ]
    table = pyarrow.parquet.read_table(io.BytesIO(await exported(crawled, format="parquet")))
    assert table["fields.name"].to_pylist() == [row["fields"]["name"] for row in rows]


async def test_only_chosen_links_are_followed_and_the_others_are_explained(crawl, site):
    top = Reply(
        "<meta name=robots content=nofollow><a href=/about>a</a><main><a href=/old>b</a><a href=/out>c</a></main>"
    )
    sitemap = Reply(f"<urlset><url><loc>{site.url('/listed')}</loc></url></urlset>")
    site.serve({"/": top, "/old": redirect("/new"), "/new": page("/more"), "/sitemap.xml": sitemap})
    crawled = await crawl(follow=["main"], exclude=["/out"], item=".absent")
    assert (list(crawled.pages), crawled.status.never_matched) == (["/", "/new"], ["--item"])
    assert crawled.causes("skipped") == {
        "/about": "not followed",
        "/more": "not followed",
        "/old": "redirect",
        "/out": "excluded",
    }


def test_a_reparse_finds_items_and_the_summary_names_what_never_matched(home, site):
    site.serve({"/": listing("a", "b")})
    started = home.run("start", site.url(), "--field=name=.name", "--json")
    crawl_id = json.loads(started.stdout)["id"]
    assert "No match on any page: --field name" in started.stderr
    assert "has no items" in home.run("export", crawl_id, "--items", expect=2).stderr
    rows = home.json_lines("reparse", crawl_id, "--item=li", "--field=name=b", "-o", "-")
    assert [row["fields"] for row in rows] == [{"name": "a"}, {"name": "b"}]
    assert [home.json("status", crawl_id)[key] for key in ("items", "never_matched")] == [2, []]
    assert home.json_lines("export", crawl_id)[0]["items"] == [{"name": "a"}, {"name": "b"}]


async def test_a_costly_pattern_in_xpath_holds_up_nothing(crawl, site):
    site.serve({"/": Reply("<a href=/b>b</a>"), "/b": Reply(f"<p>{'ab-' * 40}!</p>")})
    costly = r"'^(\w+-?|[a-z-]+)+$'"
    crawled = await crawl(field=[f"x=xpath://p[re:test(., {costly})]"])
    assert "/" in crawled.pages and crawled.status.state == "completed"
    assert CrawlSettings(field=[f"x=xpath:re:test('{'a' * 60}!', '(a+)+$')"]).field_names == ["x"]
