"""WARC and WACZ files, and what holds for every kind of copy."""

import gzip
import hashlib
import io
import json
import subprocess
import zipfile
from pathlib import Path

import httpx
import pytest

from duracrawl import Access, InvalidInput
from duracrawl.results.copies.index_keys import body_as_query, index_keys
from tests.support import servers
from tests.support.browser import browser_tab
from tests.support.copies import AWKWARD, PDF, export, files_in, records_in, targets_in, typed, watch
from tests.support.examples import run_commands
from tests.support.frontier import Frontier
from tests.support.manual import serving_folder
from tests.support.site import Reply, page
from tests.support.spa import SHELL, script

PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")
UNUSUAL_PAGES = (
    "/turtle.html",
    "/pathlib.html",
    "/py-modindex.html",
    "/search.html",
)  # With pictures or requests.


async def test_a_warc_has_requests_redirects_and_resources_and_no_secrets(crawl, site, harbour, tmp_path):
    access = Access(auth="me:s3cret-auth", header=["X-Key: s3cret-header"], cookie=["given=s3cret-cookie"])
    await export(await crawl(resources=True, access=access), tmp_path / "c.warc")
    assert "s3cret-header" in site.requests[-1].headers.values()
    data = (tmp_path / "c.warc").read_bytes()
    assert not [word for word in (b"s3cret", b"cookie", b"authorization") if word in data.lower()]
    assert targets_in(data) == sorted(map(site.url, site.routes))
    _, *records = (record for record, _ in records_in(data))
    for response, request in zip(records[::2], records[1::2], strict=True):
        assert request.rec_headers["WARC-Concurrent-To"] == response.rec_headers["WARC-Record-ID"]
        assert request.rec_headers["WARC-Date"] == response.rec_headers["WARC-Date"]
        assert request.http_headers["User-Agent"] == "TestBot/1.0"
    assert b"HTTP/1.1 301 " in data
    assert b"GET /css/site?v=2 HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n" % site.port in data


async def test_a_filter_keeps_what_its_pages_need_and_the_redirects_to_them(crawl, site, harbour, tmp_path):
    await export(await crawl(resources=True), tmp_path / "c.warc.gz", match="fees")
    wanted = ["/docs/fees", "/frame", "/img/a,b.svg", "/img/b.svg", "/old"]
    assert targets_in((tmp_path / "c.warc.gz").read_bytes()) == [*map(site.url, wanted)]


async def test_a_hook_s_post_is_in_the_warc_without_its_own_headers(crawl, site, hook, tmp_path):
    code = """
def choose_links(page):
    from duracrawl import Request
    return [Request("/api", method="POST", json={"n": 1}, headers={"x-key": "s3cret"})] if page.html else []
"""
    site.serve({"/": page(), "/api": typed("{}", "application/json")})
    await export(await crawl(resources=True, hook=hook(code)), tmp_path / "c.warc")
    data = (tmp_path / "c.warc").read_bytes()
    assert "s3cret" in site.requests[-1].headers.values() and b"s3cret" not in data
    assert targets_in(data) == [site.url(), site.url("/api")]
    request, body = records_in(data)[-1]
    assert (request.http_headers.protocol, request.http_headers["Content-Type"]) == ("POST", "application/json")
    assert body == site.requests[-1].body


async def test_a_wacz_has_all_that_its_specification_asks_for(crawl, site, harbour, monkeypatch):
    monkeypatch.setattr("duracrawl.results.copies.cdxj._LINES_IN_A_BLOCK", 4)
    client = (await crawl(resources=True)).home.client
    archive = zipfile.ZipFile(io.BytesIO(b"".join([part async for part in client.export_bytes(None, format="wacz")])))
    package = json.loads(archive.read("datapackage.json"))
    assert (package["profile"], package["wacz_version"], package["mainPageUrl"]) == (
        "data-package",
        "1.1.1",
        site.url(),
    )
    listed = [*package["resources"], json.loads(archive.read("datapackage-digest.json"))]
    assert [*(file["path"] for file in listed), "datapackage-digest.json"] == archive.namelist()
    for file in listed:
        assert file["hash"] == f"sha256:{hashlib.sha256(archive.read(file['path'])).hexdigest()}"
        assert archive.getinfo(file["path"]).extra  # Or ReplayWeb.page would look for its data 20 bytes early.
        assert (archive.getinfo(file["path"]).compress_type == zipfile.ZIP_STORED) == file["path"].endswith(".gz")

    head, first, *_ = map(json.loads, archive.read("pages/pages.jsonl").splitlines())
    assert (head["format"], first["url"], first["title"]) == ("json-pages-1.0", site.url(), "Harbour")
    assert (first["ts"], "Harbour" in first["text"]) == (package["mainPageDate"], True)

    lines, blocks, warc = [], archive.read("indexes/index.cdx.gz"), archive.read("archive/data.warc.gz")
    for entry in archive.read("indexes/index.idx").decode().splitlines()[1:]:
        place = json.loads(entry.split(" ", 2)[2])
        lines += (block := gzip.decompress(blocks[place["offset"] :][: place["length"]]).decode().splitlines())
        assert block[0].split()[:2] == entry.split()[:2]
    assert lines == sorted(lines)
    facts = [json.loads(line.split(" ", 2)[2]) for line in lines]
    assert sorted({each["url"] for each in facts}) == targets_in(warc)
    for each in facts:
        assert targets_in(warc[int(each["offset"]) :][: int(each["length"])]) == [each["url"]]


@pytest.mark.parametrize(
    ("url", "body", "keys"),
    [
        ("https://www.example.com/A?b=1&a=2", None, {"com,example)/a?a=2&b=1"}),
        ("http://example.com:81/a%2Cb/", None, {"com,example:81)/a,b", "com,example:81)/a%2cb/"}),
        (
            "http://a.test/",
            ("application/json", b'{"n":[1.0,null]}'),
            {"test,a)/?__wb_method=post&n=1&n.2_=null", "test,a)/?__wb_method=post&n.2_=null&n=1"},
        ),
        ("http://a.test/?z", ("text/plain", b"hey"), {"test,a)/?__wb_method=post&__wb_post_data=agv5&z"}),
    ],
)
def test_a_request_is_indexed_under_the_key_of_each_replay_tool(url, body, keys):
    assert (index_keys(url, "POST", body_as_query(*body)) if body else index_keys(url)) == keys


async def test_an_export_says_what_its_copy_lacks(crawl, site, harbour, tmp_path):
    plain = await crawl()
    assert "had no --resources" in await export(plain, tmp_path / "c.wacz")
    assert "had no --resources" in await export(plain, tmp_path / "out", format="mirror")
    text = (tmp_path / f"out/127.0.0.1_{site.port}/index.html").read_text()
    assert 'href="docs/fees.html#times"' in text and f'src="{site.url("/app.js")}"' in text
    assert await export(plain, tmp_path / "c.warc") == ""
    assert b"WARC-Type: request" not in (tmp_path / "c.warc").read_bytes()
    del site.routes["/css/more.css"]
    said = await export(await crawl(resources=True), tmp_path / "c.wacz")
    assert "lacks 1 resource" in said and site.url("/css/more.css") in said


@pytest.mark.parametrize("kind", ["wacz", "mirror", "files"])
async def test_what_cannot_be_copied_is_refused(crawl, site, tmp_path, kind):
    site.serve({"/": page()})
    crawled = await crawl()
    for choices, problem in [({"columns": "url"}, "no --columns"), ({"all_urls": True}, "neither --all")]:
        with pytest.raises(InvalidInput, match=problem):
            await export(crawled, tmp_path / "out", format=kind, **choices)
    with pytest.raises(InvalidInput, match=r"opened for bytes|writes a folder"):
        await export(crawled, io.StringIO(), format=kind)
    with pytest.raises(InvalidInput, match="--no-keep-raw"):
        await export(await crawl(keep_raw=False), tmp_path / "out", format=kind)


async def test_a_secret_that_the_server_repeats_in_a_header_is_not_archived(crawl, site, tmp_path):
    site.serve(
        {"/": Reply("<p>Tides.", headers={"Content-Type": "text/html", "X-Seen": "key=s3cret-key", "X-Id": "7"})}
    )
    await export(await crawl(access=Access(header=["X-Key: s3cret-key", "Accept: text/html"])), tmp_path / "a.warc")
    stored = (tmp_path / "a.warc").read_bytes()
    assert b"s3cret" not in stored and b"X-Id: 7" in stored and b"Content-Type: text/html" in stored


def test_the_commands_of_the_docs_run(own_home, site, harbour, tmp_path):
    said = run_commands(own_home, "archive", "The commands", tmp_path, {"example.com": site.url()}).stderr
    assert "Wrote 2 files to documents/." in said
    assert [*files_in(tmp_path / "documents").values()] == [PDF, PDF]
    assert (tmp_path / "site/index.html").exists()
    warc = zipfile.ZipFile(tmp_path / "site.wacz").read("archive/data.warc.gz")
    assert targets_in(warc) == targets_in((tmp_path / "site.warc.gz").read_bytes())


@pytest.mark.thorough
async def test_pywb_finds_awkward_urls_and_posts_by_the_index(crawl, site, awkward, tmp_path):
    bodies = {
        "application/json": '{"a": [1, 2.0, true], "b": {"a": "x y&é"}}',
        "application/x-www-form-urlencoded": "q=a+b%2Fc&n=1",
        "application/octet-stream": "some bytes",
    }
    posts = [{"method": "POST", "headers": {"content-type": kind}, "body": body} for kind, body in bodies.items()]
    code = f"Promise.all({json.dumps(posts)}.map((post) => fetch('/api', post))).then(() => root.append('Done.'))"
    site.serve({"/app": SHELL, "/app.js": script(code), "/api": lambda: typed(site.current.body, "text/plain")})
    crawled = await crawl([site.url(), site.url("/app")], resources=True, render="auto", no_guard=["all"])
    await export(crawled, tmp_path / "c.wacz")
    with servers.Pywb(tmp_path / "c.wacz") as pywb, httpx.Client(follow_redirects=True) as browser:
        for path in AWKWARD:
            found = browser.get(pywb.url("", "cdx").rstrip("/"), params={"url": site.url(path), "allowFuzzy": "false"})
            assert json.dumps(site.url(path)) in found.text
        for kind, body in bodies.items():
            assert (
                browser.post(pywb.url(site.url("/api"), "id_"), content=body, headers={"content-type": kind}).text
                == body
            )


@pytest.mark.thorough
async def test_the_python_manual_replays_in_pywb_and_opens_from_its_mirror(home, tmp_path):
    if not PYTHON_MANUAL.exists():
        pytest.skip("needs Debian's python3.11-doc")
    validator, wacz = servers.replay_tool("wacz"), tmp_path / "manual.wacz"
    with serving_folder(PYTHON_MANUAL) as server:
        crawl_id = (await home.crawl(f"{server.url}index.html", resources=True, delay=0, extract="none")).id
    home.run("export", crawl_id, "-o", wacz)
    home.run("export", crawl_id, "--format=mirror", "-o", tmp_path / "mirror")
    verdict = subprocess.run([validator, "validate", "-f", wacz], capture_output=True, text=True)
    assert (verdict.returncode, "Validation succeeded" in verdict.stdout) == (0, True), verdict.stdout + verdict.stderr

    _, *pages = map(json.loads, zipfile.ZipFile(wacz).read("pages/pages.jsonl").splitlines())
    assert len(pages) > 500
    pages.sort(key=lambda each: each["url"])  # The order in which they were found differs from run to run.
    sample = [each for each in pages[::75] if each["url"].endswith(".html")]
    sample += [each for each in pages if each["url"].endswith(UNUSUAL_PAGES)]
    top = (tmp_path / "mirror" / f"127.0.0.1_{server.server_port}").as_uri() + "/"
    with servers.Pywb(wacz) as pywb, httpx.Client() as client:
        for url in targets_in(zipfile.ZipFile(wacz).read("archive/data.warc.gz")):
            original = PYTHON_MANUAL / url.removeprefix(server.url).partition("?")[0]
            assert client.get(pywb.url(url, "id_")).content == original.read_bytes(), url
        async with browser_tab() as tab:
            failed = watch(tab)
            for start in (pywb.url(server.url), top):
                for each in sample:
                    await tab.goto(each["url"].replace(server.url, start))
                    assert await tab.title() == each["title"]
                    assert await tab.evaluate("[...document.images].every((picture) => picture.naturalWidth)")
                assert failed == []
            await tab.goto(f"{top}index.html")
            await tab.fill("form[action$='search.html'] [name=q] >> visible=true >> nth=0", "bisect_left")
            await tab.keyboard.press("Enter")
            await tab.click("ul.search a >> nth=0")
            await tab.wait_for_url(f"{top}library/bisect.html*")


async def test_a_copy_says_when_resources_have_yet_to_come(tmp_path, site):
    site.serve({"/": Reply("<title>T</title><p>Boats<img src=/1.png><img src=/2.png>")})
    frontier = Frontier(tmp_path, site, resources=True)
    await frontier.past_the_seed()
    assert "with 2 URLs still to fetch" in frontier.home.run("export", "-o", tmp_path / "a.wacz").stderr
    assert "still to fetch" not in frontier.home.run("export", "-o", tmp_path / "a.jsonl").stderr
