import csv
import io
import json
from datetime import UTC, datetime

import pytest

from duracrawl import Access, Audit, Finding
from duracrawl.results.audit.findings import CHECKS
from duracrawl.results.audit.report import report_parts
from tests.agents.test_map import sitemap
from tests.support.browser import browser_tab
from tests.support.serving import serving
from tests.support.site import Reply, redirect, robots


def sound(name, *links, head="", body="", title=None, h1=True, description=True):
    """A page with no fault but those that it is given."""
    head += (
        f"<title>{name if title is None else title}</title>"
        + '<meta name="description" content="On it.">' * description
    )
    anchors = "".join(f'<a href="{link}">To {link}</a> ' for link in links)
    return Reply(
        f'<html lang="en">{head}<main>{f"<h1>{name}</h1>" * h1}<p id="part">All of {name}.</p>{body}</main>'
        f"<nav>{anchors}</nav>"
    )


def link(rel, href, more=""):
    return f'<link rel="{rel}" href="{href}" {more}>'


def faulty_site(site):
    def slow():
        site.closing.wait(0.5)
        return sound("slow")

    routes = {
        "/a": sound("a", "/dead", "/b#part", "/b#none", "#top", "/b#caf%C3%A9", "/b#old", "/b#:~:text=All"),
        "/b": sound(
            "b", "/dead#x", "/moved#part", "/staff", "http://outside.test/", body='<i id="café"></i><a name="old"></a>'
        ),
        "/c": sound(
            "c",
            "/dead",
            "/hop",
            "/round",
            "/to-dead",
            "/b?utm_source=c",
            body='<img src="x.png"><img src="y.png" alt="">',
        ),
        "/untitled": sound("untitled", title=""),
        "/headless": sound("headless", h1=False),
        "/undescribed": sound("undescribed", description=False),
        "/twin-1": sound("twin-1", title="Twin"),
        "/twin-2": sound("twin-2", title="Twin"),
        "/copy-1": sound("copy"),
        "/copy-2": sound("copy"),
        "/declared": sound("a", head=link("canonical", "/a")),
        "/canonical": sound("canonical", head=link("canonical", "/moved")),
        "/en": sound(
            "en", head=link("alternate", "/de", 'hreflang="de-CH"') + link("alternate", "/en", 'hreflang="en"')
        ),
        "/de": sound("de", head=link("alternate", "/en", 'hreflang="x-default"')),
        "/uk": sound("uk", head=link("alternate", "/uk", 'hreflang="en-UK"')),
        "/fr": sound("fr", head=link("alternate", "/en", 'hreflang="en"')),
        "/1": sound("1", "/2"),
        "/slow": slow,
    }
    site.serve(routes | {"/": sound("home", *routes), "/2": sound("2", "/3"), "/3": sound("3", "/4"), "/4": sound("4")})
    site.serve(
        {
            "/moved": redirect("/b"),
            "/hop": redirect("/moved"),
            "/to-dead": redirect("/dead"),
            "/staff": Reply(status=403),
        }
    )
    site.serve({"/round": redirect("/about"), "/about": redirect("/round"), "/alone": sound("alone", "/alone")})
    site.serve({"/sitemap.xml": sitemap(site, ["/", "/4", "/alone", "/dead"])})
    site.serve({"/robots.txt": robots("Sitemap: /sitemap.xml\nSitemap: /lost.xml")})


def named(findings, site):
    return {
        (each.check, each.url.removeprefix(site.url(""))): [url.removeprefix(site.url("")) for url in each.pages]
        for each in findings
    }


async def test_it_names_the_planted_faults_and_no_others(each_database, crawl, site, internet):
    faulty_site(site)
    site.serve({"/y.png": Reply(b"", headers={"Content-Type": "image/png"})})
    internet.site("outside.test", {"/": Reply(status=403)})
    internet.admit(site)
    home = (await crawl(check_links=True, network=internet)).home
    assert ("slow-page", "/slow") in named((await home.client.audit(slow=0.4)).findings, site)
    # On a busy machine others take that long too.
    home.query("UPDATE urls SET finished_at = finished_at + 60 WHERE url = ?", site.url("/slow"))
    audit = await home.client.audit(slow=60)
    found = named(audit.findings, site)
    assert sorted(found.pop(("broken-link", "/dead"))) == ["/a", "/b", "/c"]
    assert found == {
        ("broken-link", "/to-dead"): ["/c"],
        ("broken-anchor", "/b#none"): ["/a"],
        ("redirect-chain", "/hop"): ["/c"],
        ("redirect-chain", "/round"): ["/c"],
        ("missing-alt", "/x.png"): ["/c"],
        ("broken-image", "/x.png"): ["/c"],
        ("missing-title", "/untitled"): [],
        ("missing-h1", "/headless"): [],
        ("missing-description", "/undescribed"): [],
        **{("duplicate-title", f"/twin-{number}"): [] for number in (1, 2)},
        **{("duplicate-content", f"/copy-{number}"): [] for number in (1, 2)},
        ("bad-canonical", "/canonical"): [],
        ("bad-hreflang", "/uk"): [],
        ("bad-hreflang", "/fr"): [],
        ("orphan", "/alone"): ["/sitemap.xml"],
        ("sitemap-error", "/dead"): ["/sitemap.xml"],
        ("sitemap-error", "/lost.xml"): [],
        ("deep-page", "/4"): [],
        ("slow-page", "/slow"): [],
    }
    assert [check for check, number in audit.counts.items() if not number] == ["mixed-content"]
    assert audit.findings[0].url == site.url("/dead") and audit.notes[-2].startswith("2 URLs could not be checked: ")
    assert audit.notes[-1].endswith("outside.test (HTTP 403).")


async def test_copies_that_link_to_each_other_and_links_that_are_no_urls(crawl, site):
    home = sound("home", body='<p>See <a href="/index.html">this</a> or <a href="http://[bad/">that</a>.</p>')
    site.serve({"/": home, "/index.html": home})
    found = named((await (await crawl()).home.client.audit(slow=60)).findings, site)
    assert set(found) == {
        ("broken-link", "http://[bad/"),
        *(("duplicate-content", url) for url in ("/", "/index.html")),
    }


async def test_mixed_content(crawl, internet):
    parts = '<script src="http://cdn.test/a.js"></script><img alt="" srcset="/s.png 1x, http://cdn.test/b,c.png 2x">'
    internet.site("shop.test", {"/": sound("home", "http://cdn.test/", body=parts)}, port=443)
    crawled = await crawl("https://shop.test/", network=internet, access=Access(ca_bundle=internet.ca_bundle))
    assert [(each.check, each.url) for each in (await crawled.home.client.audit(slow=60)).findings] == [
        ("mixed-content", "http://cdn.test/a.js"),
        ("mixed-content", "http://cdn.test/b,c.png"),
    ]


async def test_a_recrawl_shows_what_is_new_and_what_was_mended(crawl, site):
    site.serve({"/": sound("home", "/a", "/b", "/c"), "/c": sound("c", h1=False)})
    first = await crawl()
    site.serve({"/a": sound("a", "/d")})
    audit = await (await crawl(since=first.status.id)).home.client.audit(slow=60)
    assert {(each.url[-2:], each.change) for each in (*audit.findings, *audit.mended)} == {
        ("/a", "mended"),
        ("/b", None),
        ("/c", None),
        ("/d", "new"),
    }
    partial = await (await crawl(max_pages=1)).home.client.audit(since=first.status.id, slow=60)
    assert (partial.findings, partial.mended) == ([], []) and "not read the whole site" in partial.notes[0]


async def test_pages_of_an_earlier_release_still_show_their_broken_links(crawl, site):
    site.serve({"/": sound("home", "/dead", "/#none")})
    home = (await crawl()).home
    home.query("UPDATE pages SET survey = NULL")
    audit = await home.client.audit(slow=60)
    assert named(audit.findings, site) == {("broken-link", "/dead"): ["/"]} and "crawl reparse" in audit.notes[-1]
    assert [row["target"] for row in home.json_lines("export", "--links")] == [site.url("/dead"), site.url()]


async def test_the_command_its_reports_and_its_exit_code(crawl, site, tmp_path):
    hostile = "=1+1 </title><script>alert(1)</script>\x1b[31m"
    title = hostile.replace("<", "&lt;")
    site.serve(
        {
            "/": sound("home", "/a", "/dead", "/#&quot;><img src=x>\x1b".replace("=", ""), title=title),
            "/a": sound("a", "/dead", title=title),
        }
    )
    home = (await crawl()).home
    summary = home.run("audit", "--slow=60", "-o", tmp_path / "r.csv").stdout
    assert (
        f"broken-link (1): {CHECKS['broken-link'].why}\n  {site.url('/dead')}  HTTP 404" in summary
        and "\x1b" not in summary
    )
    rows = list(csv.DictReader(io.StringIO((tmp_path / "r.csv").read_text("utf-8-sig"))))
    findings = home.json_lines("audit", "--slow=60", "--json")
    assert [(row["check"], row["pages"].split()) for row in rows] == [
        (each["check"], each["pages"]) for each in findings
    ]
    for flag, code in {"broken-link": 1, "orphan,broken-image": 0, "error": 1, "broken-lnik": 2}.items():
        said = home.run("audit", "--fail-on", flag, expect=code).stderr
        assert ("does not allow a whole check of broken-image" in said) == flag.startswith("orphan")
    home.run("audit", "-o", tmp_path / "r.html")
    async with browser_tab() as tab:
        requests = []
        tab.on("request", lambda request: requests.append(request.url))
        await tab.goto((tmp_path / "r.html").as_uri())
        assert (await tab.locator("h2").first.inner_text(), len(requests)) == ("Broken links 1", 1)
        assert await tab.locator("script, img").count() == 0 and "<script>alert(1)" in await tab.inner_text("main")


async def test_the_api_gives_the_audit(home, site):
    site.serve({"/": sound("home", "/dead")})
    crawl_id = (await home.crawl(site.url())).id
    with serving(home) as api:
        first = json.loads(api.get(f"/crawls/{crawl_id}/audit").text.splitlines()[0])
        assert (first["check"], first["pages"]) == ("broken-link", [site.url()])
        assert "Broken links" in api.get(f"/crawls/{crawl_id}/audit?format=html").text


@pytest.mark.parametrize("name", ["links.jsonl", "links.csv", "links.parquet"])
async def test_every_link_is_exported_with_its_text_and_kind(crawl, site, tmp_path, name):
    html = (
        '<meta charset="windows-1252"><base href="/b/"><link rel="stylesheet" href="s.css">'
        '<a href="x?q=é#é" rel="nofollow">'
        'Two\n words</a><a href="y"><img src="i.png" alt="Logo"></a>'
        '<a href="mailto:a@b.test">m</a><iframe src="/f"></iframe>'
    )
    site.serve({"/": Reply(html.encode("cp1252"), headers={"Content-Type": "text/html"})})
    home = (await crawl()).home
    assert await home.client.export(None, tmp_path / name, links=True) == 5
    assert [[*row.values()][1:] for row in home.json_lines("export", "--links")] == [
        [site.url("/b/x?q=%E9#%C3%A9"), "Two words", "link", True],
        [site.url("/b/y"), "Logo", "link", False],
        [site.url("/b/s.css"), "", "style", False],
        [site.url("/f"), "", "frame", False],
        [site.url("/b/i.png"), "Logo", "image", False],
    ]


async def test_a_link_that_robots_txt_forbids_is_named_and_no_flag_is_advised(crawl, site):
    site.serve({"/": sound("home", "/private"), "/robots.txt": Reply("User-agent: *\nDisallow: /private")})
    audit = await (await crawl(resources=True)).home.client.audit(slow=60)
    assert audit.notes == [f"1 URL could not be checked: {site.url('/private')} (robots.txt forbids it)."]


async def test_odd_markup_costs_no_page(crawl, site):
    odd = f'<svg><a xlink:href="/b"><text>B</text></a></svg><img alt="" srcset="a.png,b 1x, c.png{"," * 20_000}">'
    site.serve({"/": Reply('<meta http-equiv="refresh" content="0; /a">'), "/a": sound("a", "/#part", body=odd)})
    site.serve({"/b": sound("b")})
    home = (await crawl()).home
    audit = await home.client.audit(slow=60)
    assert (audit.findings, audit.pages_by_clicks) == ([], {0: 1, 1: 1, 2: 1})
    targets = [row["target"].removeprefix(site.url("")) for row in home.json_lines("export", "--links")]
    assert targets == ["/a", "/b", "/#part", "/a.png,b", "/c.png"]


async def test_what_could_not_be_read_again_is_not_mended(crawl, site):
    site.serve({"/": sound("home", "/a", "/dead"), "/a": sound("a", h1=False)})
    first = await crawl()
    site.serve({"/a": Reply(status=429), "/dead": Reply(status=403)})
    assert (await (await crawl(since=first.status.id, max_attempts=1)).home.client.audit(slow=60)).mended == []


def test_a_report_keeps_every_page_and_calls_no_skipped_check_clean():
    pages = [f"http://a.test/{number}" for number in range(5000)]
    facts = {"crawl": "c", "seeds": pages[:1], "crawled_at": datetime.now(UTC), "pages": 5000, "skipped": ["orphan"]}
    audit = Audit(findings=[Finding("broken-link", pages[0], pages=pages)], **facts)
    rows = csv.DictReader(io.StringIO(b"".join(report_parts(audit, ".csv")).decode("utf-8-sig")))
    assert [page for row in rows for page in row["pages"].split()] == pages
    html = b"".join(report_parts(audit, ".html")).decode()
    assert "deep pages" in html and "orphan" not in html
