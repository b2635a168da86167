"""Copies in a folder: the mirror, and the original files."""

import gzip
import hashlib
import html
import zipfile
from urllib.parse import unquote

import pytest
from selectolax.lexbor import LexborHTMLParser

from duracrawl.results.copies.rewriting import OfflinePage, rewrite_css, rewrite_script
from tests.support.browser import browser_tab
from tests.support.copies import AWKWARD, PDF, PICTURE, export, files_in, records_in, targets_in, typed, watch
from tests.support.site import Reply, page
from tests.support.spa import SHELL, script


async def test_a_mirror_opens_offline_with_its_styles_pictures_frames_and_links(crawl, site, harbour, tmp_path):
    assert await export(await crawl(resources=True), tmp_path / "out", format="mirror") == ""
    async with browser_tab() as tab:
        await tab.context.set_offline(True)
        failed, widths = watch(tab), "[...document.images].map((picture) => picture.naturalWidth)"
        await tab.goto((tmp_path / "out/index.html").as_uri())
        await tab.wait_for_url(f"**/127.0.0.1_{site.port}/index.html")
        assert await tab.evaluate("getComputedStyle(document.querySelector('h1')).color") == "rgb(1, 2, 3)"
        assert await tab.evaluate(f"[window.hasRun, {widths}]") == [True, [7, 7]]
        assert await tab.evaluate("window.tides") == [6, 18]
        assert await tab.get_attribute("a:last-of-type", "href") == site.url("/gone")
        await tab.click("text=Fees")
        await tab.wait_for_url("**/docs/fees.html#times")
        assert await tab.inner_text("h1") == "Café"
        assert [await frame.evaluate(widths) for frame in tab.frames] == [[7], [7]]
        assert failed == []


async def test_a_mirror_of_several_sites_lists_them_and_links_between_them(crawl, site, other_site, tmp_path):
    site.serve({"/": Reply(f'<p>With the logo of another site.<img src="{other_site.url("/logo")}">')})
    other_site.serve({"/": page(site.url()), "/logo": PICTURE})
    await export(await crawl([site.url(), other_site.url()], resources=True), tmp_path / "out", format="mirror")
    files, one, other = files_in(tmp_path / "out"), f"127.0.0.1_{site.port}", f"127.0.0.1_{other_site.port}"
    links = [link.attributes["href"] for link in LexborHTMLParser(files["index.html"]).css("a")]
    assert (links, b"refresh" in files["index.html"]) == ([f"{one}/index.html", f"{other}/index.html"], False)
    assert f'src="../{other}/logo.svg"' in files[links[0]].decode()
    assert f'href="../{one}/index.html"' in files[links[1]].decode()


async def test_an_application_is_mirrored_as_rendered_and_archived_with_its_posts(crawl, site, tmp_path):
    code = """fetch("/api", {method: "POST", headers: {"x-key": "k" + 42, "content-type": "application/json"},
        body: JSON.stringify({at: location.hash})}).then((answer) => answer.text())
        .then((text) => root.innerHTML = `<h1>${text}</h1><a href="#/cart">Cart</a>`)"""
    site.serve({"/": SHELL, "/app.js": script(code), "/api": lambda: typed(site.current.body, "application/json")})
    async with browser_tab():  # Skips if there is none.
        crawled = await crawl(resources=True, render="always")
    await export(crawled, tmp_path / "out", format="mirror")
    files = {name.partition("/")[2]: body.decode() for name, body in files_in(tmp_path / "out").items()}
    assert 'href="index@cart.html"' in files["index.html"] and "<script" not in files["index.html"]
    assert '<h1>{"at":"#/cart"}</h1>' in files["index@cart.html"]

    await export(crawled, tmp_path / "c.wacz")
    archive = zipfile.ZipFile(tmp_path / "c.wacz")
    warc = archive.read("archive/data.warc.gz")
    assert targets_in(warc) == [*map(site.url, ["/", "/api", "/api", "/app.js"])]
    assert b'{"at":"#/cart"}' in [body for record, body in records_in(warc) if record.rec_type == "request"]
    assert b"k42" not in gzip.decompress(warc)
    assert site.url("/#/cart") in archive.read("pages/pages.jsonl").decode()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('<meta http-equiv="Refresh" content="3; URL=\'a\'">', "content=\"3; URL='/at/a'\""),
        (
            '<base href="/b/" target="_top"><form action="a"></form>',
            '<base target="_top"></head><body><form action="/b/a">',
        ),
        ('<script src="a" integrity="x" crossorigin charset="koi8-r"></script>', '<script src="/at/a">'),
        ('<style>a > b { background: url( "a" ) }</style>', 'a > b { background: url( "/at/a" ) }'),
        ('<p style="background: url(a)">', 'style="background: url(/at/a)"'),
        (
            '<meta http-equiv="content-security-policy" content="x"><meta charset="gbk">',
            '<head><meta charset="utf-8"></head>',
        ),
        ('<head><noscript><img src="a"></noscript><title>T</title></head>', "<title>T</title></head><body></body>"),
        (
            '<link rel="canonical" href="a"><link rel="next" href="a">',
            'href="http://s/at/a"><link rel="next" href="/at/a">',
        ),
        ('<iframe srcdoc="<img src=a>"></iframe>', "src=&quot;/at/a&quot;"),
        ('<svg><use xlink:href="a"/></svg>', '<use xlink:href="/at/a">'),
        ('<!DOCTYPE html PUBLIC "-//W3C//DTD HTML 4.01 Transitional//EN"><p>', 'Transitional//EN"><html>'),
    ],
)
def test_a_page_is_rewritten_for_a_disk(before, after):
    def relink(address, base):
        return base.removeprefix("http://s") + address

    assert after in OfflinePage(before, "http://s/at/", relink).rewritten()


def test_style_sheets_and_scripts_are_relinked_and_become_utf_8():
    css = '@charset "iso-8859-1"; /* url(a) */ p::after { content: "é" url(a) }'
    wanted = '@charset "utf-8"; /* url(a) */ p::after { content: "é" url(A) }'
    assert rewrite_css(css.encode("latin-1"), "text/css", str.upper) == wanted
    assert rewrite_script(b'import "/a.js"; "\xe9"', "text/javascript", lambda _: "b.js") == 'import "./b.js"; "é"'


@pytest.mark.parametrize("kind", ["mirror", "files"])
async def test_no_url_writes_outside_the_folder_or_over_another(crawl, site, awkward, tmp_path, kind):
    crawled = await crawl(no_guard=["all"])
    assert crawled.pages.keys() == site.routes.keys(), crawled.records
    (parent := tmp_path / "deep" / "down").mkdir(parents=True)
    await export(crawled, parent / "out", format=kind)
    files = files_in(tmp_path / "deep")
    assert len({name.casefold() for name in files}) == len(AWKWARD) + 1 + (kind == "mirror")
    assert all(name.startswith("down/out/") and "/." not in name and name.endswith(".html") for name in files)
    top = parent / f"out/127.0.0.1_{site.port}"
    if kind == "files":
        assert sorted(files.values()) == sorted(reply.body.encode() for reply in site.routes.values())
        return
    for path, link in zip(AWKWARD, LexborHTMLParser((top / "index.html").read_text()).css("a"), strict=True):
        assert f"It is {path}." in html.unescape((top / unquote(link.attributes["href"])).read_text())


async def test_files_are_the_original_bytes_of_whatever_matches(crawl, site, harbour, tmp_path):
    site.serve({"/map.pdf": typed(large := hashlib.shake_128().digest(9_000_000), "application/octet-stream")})
    crawled, host = await crawl(resources=True), f"127.0.0.1_{site.port}"
    await export(crawled, tmp_path / "out", format="files", match=r"\.pdf$|get|sea|v=2")
    assert files_in(tmp_path / "out") == {
        f"{host}/map.pdf": large,
        f"{host}/get.php@id=7.pdf": PDF,
        f"{host}/img/sea.svg": PICTURE.body.encode(),
        f"{host}/css/site@v=2.css": site.routes["/css/site?v=2"].body.encode(),
    }
    await export(crawled, tmp_path / "c.wacz")
    assert large in [body for _, body in records_in(zipfile.ZipFile(tmp_path / "c.wacz").read("archive/data.warc.gz"))]


def test_xhtml_keeps_its_cdata_and_its_scripts():
    source = '<html><script src="a.js"/><script>b = "<b/>"</script><p><![CDATA[1 < 2]]></p></html>'
    written = OfflinePage(source, "http://a.test/", lambda address, _base: address, is_xml=True).rewritten()
    assert '<script>b = "<b/>"</script>' in written and "<p>1 &lt; 2</p>" in written
