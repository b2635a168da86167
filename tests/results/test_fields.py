import io

import pypdf
import pytest

from duracrawl import Conflict, CrawlSettings, InvalidInput
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.page import parse
from tests.support.histories import replay_all
from tests.support.home import ROOT
from tests.support.site import Raw, Reply, one_by_one, page, tree
from tests.support.waiting import eventually

PRODUCT = """<title>Kettle</title><meta name=description content=" Boils  water. ">
<meta property="og:title" content=Kettle>
<script type="application/ld+json">/*<![CDATA[*/ [{"@type": "Product", "offers": {"price": "19.50"}}] /*]]>*/</script>
<script type="application/ld+json">{not json</script>
<div class=product><span class=price> 19<sup>.50</sup> €</span><div class=about>Steel<br>1 l<style>p{}</style></div>
<img src="../k.png"><img><ul><li>red<li>blue</ul><a href="mailto:a@b.test">m</a><button class=buy>Buy</button></div>"""


def parsed(html, *rules):
    return parse(ParseJob(url="http://shop.test/p/1", body=html.encode(), fields=[*CrawlSettings(field=rules).field]))


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ("x=.product .price", "19.50 €"),
        ("x=.about", "Steel 1 l"),
        ("x[]=li", ["red", "blue"]),
        ("x[]=img@src", ["http://shop.test/k.png"]),
        ("x = img::attr(SRC)", "http://shop.test/k.png"),
        ("x=a[href$='@b.test']", "m"),
        ("x=.absent", None),
        ("x[]=.absent", []),
    ],
)
def test_field_rules(rule, value):
    assert parsed(PRODUCT, rule).fields == {"x": value}


@pytest.mark.parametrize("rule", ["price", "=p", "a b=p", "x=", "x=p[", "x=//div/text()"])
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(InvalidInput, match="--field"):
        CrawlSettings(field=[rule])


def test_description_open_graph_and_json_ld():
    found = parsed(PRODUCT)
    assert (found.description, found.open_graph) == ("Boils water.", {"og:title": "Kettle"})
    assert found.json_ld == [{"@type": "Product", "offers": {"price": "19.50"}}]


async def test_json_ld_that_json_or_a_database_could_not_hold_stops_nothing(each_database, crawl, site):
    blocks = [
        '{"a": NaN, "b": "\\ud800\\u0000", "c": 1e999, "d": 99999999999999999999999}',
        "[" * 300 + "]" * 300,
        "[" * 9999,
    ]
    site.serve({"/": Reply("".join(f'<script type="application/ld+json">{block}</script>' for block in blocks))})
    assert (await crawl()).pages["/"].json_ld == [{"a": None, "b": "?\ufffd", "c": None, "d": "9" * 23}]


def test_the_example_hook_returns_fields_rejects_a_busy_page_and_fails_one_page_alone(own_home, site):
    broken = Reply('<script type="application/ld+json">{"@type": "Product"}</script>')
    site.serve(
        {
            "/": page("/kettle", "/broken"),
            "/kettle": one_by_one(page(title="Try again later"), Reply(PRODUCT)),
            "/broken": broken,
        }
    )
    assert "There is no hook products" in own_home.run("start", site.url(), "--hook=products", expect=2).stderr
    hooks = {"DURACRAWL_HOOKS": "products=examples/products.py:read_product"}
    status = own_home.json("start", site.url(), "--hook=products", "--field=name=title", env=hooks, cwd=ROOT)

    records = {line["url"]: line for line in own_home.json_lines("export", "--all")}
    assert records[site.url("/kettle")]["fields"] == {"name": "Kettle", "price": 19.5, "in_stock": True}
    assert [records[site.url(path)]["attempts"] for path in ("/kettle", "/broken")] == [2, 1]
    assert (status["failed_by_cause"], "KeyError: 'offers'" in records[site.url("/broken")]["reason"]) == (
        {"hook error": 1},
        True,
    )


async def test_a_hook_from_an_entry_point_that_cannot_be_loaded_fails_no_page(own_home, site, tmp_path):
    site.serve(tree(2))
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[duracrawl.hooks]\nsize = mine:size\n")
    (tmp_path / "mine.py").write_text("import a_missing_library")
    own_home.run("start", site.url(), "--hook=size", "--id=c", "--detach", env={"PYTHONPATH": str(tmp_path)})
    await own_home.until("c", lambda status: "a_missing_library" in (status.waiting_for or ""))
    (tmp_path / "mine.py").write_text("def size(page): return {'type': page.headers['content-type'][:9]}")
    await own_home.finish("c")
    assert [record.fields for record in (await own_home.records("c")).values()] == [{"type": "text/html"}] * 2


def pdf(text, password=None):
    writer = pypdf.PdfWriter()
    sheet, content = writer.add_blank_page(300, 300), pypdf.generic.DecodedStreamObject()
    content.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
    sheet.replace_contents(content)
    fonts = b"<< /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>"
    sheet[pypdf.generic.NameObject("/Resources")] = pypdf.generic.read_object(io.BytesIO(fonts), writer)
    writer.add_metadata({"/Title": "Tide tables"})
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


async def test_documents_get_their_text_and_one_that_cannot_be_read_is_still_a_page(crawl, site):
    files = {
        "/a.pdf": (pdf("High water at six"), "application/pdf"),
        "/download": (pdf("High water at six", password=""), "application/octet-stream"),
        "/locked.pdf": (pdf("Secret", password="x"), "application/pdf"),
        "/cut.pdf": (pdf("Cut")[:200], "application/pdf"),
        "/notes.txt": ("Café\r\nau lait\0".encode("latin-1"), "text/plain; charset=iso-8859-1"),
    }
    site.serve(
        {"/": page(*files)}
        | {path: Reply(body, headers={"Content-Type": kind}) for path, (body, kind) in files.items()}
    )
    crawled = await crawl()
    assert [crawled.pages[path].text for path in files] == ["High water at six"] * 2 + [None, None, "Café\nau lait"]
    assert crawled.pages["/a.pdf"].title == "Tide tables"
    assert sorted(note.rpartition(": ")[2] for note in crawled.status.notes) == [
        "it is damaged.",
        "it needs a password.",
    ]


GATE_HOOK = """
import pathlib, time
def gate(page):
    while page.url.endswith("/899") and not pathlib.Path(__file__).with_name("open").exists():
        time.sleep(0.05)
"""


async def test_reparse_fills_a_new_field_on_every_page_with_the_site_off_and_the_stack_killed(own_home, site, tmp_path):
    site.serve(tree(900, fanout=30))
    (tmp_path / "gate.py").write_text(GATE_HOOK)
    own_home.environment["DURACRAWL_HOOKS"] = f"{tmp_path}/gate.py:gate"
    own_home.run("start", site.url(), "--id=c", "--extract=none", "--field=title=title")
    site.switch_off()
    requests, before = len(site.requests), await own_home.records("c")
    own_home.run("reparse", "c", "--field=words=p", "--extract=text", "--hook=gate", "--detach")
    await eventually(lambda: own_home.query("SELECT 1 FROM pages WHERE text IS NOT NULL LIMIT 1"))
    own_home.kill_stack()
    assert (await own_home.client.status("c")).reparse["left"]
    (tmp_path / "open").touch()
    own_home.run("up")

    assert (await own_home.finish("c")).reparse == {"done": 900, "failed": 0, "left": 0}
    for path, record in (await own_home.records("c")).items():
        assert record.fields == {"title": "T", "words": f"This is page {path[1:] or 0}."}
        assert record.fields["words"] in record.text and record.links == before[path].links
    assert len(site.requests) == requests
    await eventually(lambda: not list(own_home.segments.keys("_reparse")))
    await replay_all(await own_home.temporal(), {"ReparseWorkflow"})


async def test_a_page_that_cannot_be_reparsed_stays_as_it_was(home, site):
    site.serve(tree(3))
    released = site.hold_after(0)
    crawl_id = (await home.client.start(site.url(), start_at="+1h")).id
    with pytest.raises(Conflict, match="still pending"):
        await home.client.reparse(crawl_id)
    await home.client.delete(crawl_id)
    released.set()

    crawl_id = (await home.crawl(site.url())).id
    await home.assert_only_archives_are_left(crawl_id)
    [(seeds_segment,)] = home.query("SELECT segment FROM pages WHERE crawl_id = ? ORDER BY url_id LIMIT 1", crawl_id)
    home.segments.delete([seeds_segment])
    assert "2 pages reparsed, 1 kept as they were" in home.run("reparse", crawl_id, "--field=t=title").stderr
    assert [(bool(record.text), record.fields) for record in (await home.records(crawl_id)).values()] == [
        (True, {}),
        *[(True, {"t": "T"})] * 2,
    ]


async def test_no_keep_raw_leaves_no_file(home, site):
    site.serve(tree(20))
    first = home.json("start", site.url(), "--no-keep-raw")["id"]
    second = home.json("start", site.url(), "--no-keep-raw", "--since", first)
    assert (list(home.segments.keys(first)), second["unchanged"]) == ([], 20)
    for arguments in (["reparse"], ["export", "--format=warc"]):
        assert "--no-keep-raw" in home.run(*arguments, first, expect=2).stderr
    home.run("delete", second["id"], "--yes")


async def test_a_reparse_that_waits_for_a_broken_hook_can_be_replaced(own_home, site, tmp_path):
    site.serve({"/": page("/gone")})
    (tmp_path / "broken.py").write_text("import a_missing_library")
    own_home.environment["DURACRAWL_HOOKS"] = f"{tmp_path}/broken.py:read"
    own_home.run("start", site.url(), "--id=c")
    own_home.run("reparse", "--hook=read", "--detach")
    await own_home.until("c", lambda status: "a_missing_library" in (status.waiting_for or ""))
    with pytest.raises(Conflict, match="being reparsed"):
        await own_home.client.retry("c")
    assert own_home.json("reparse", "--clear=hook", "--field=t=title")["reparse"] == {"done": 1, "failed": 0, "left": 0}


def test_a_documents_text_is_no_markup():
    job = ParseJob(url="http://a.test/", body=rb"\<img src=x> ![x](y) C:\dir [1]", is_html=False, is_document=True)
    assert parse(job).text == r"\\\<img src=x> ![x\](y) C:\dir [1]"


async def test_a_reparse_does_not_take_a_document_that_was_too_large_for_a_broken_one(home, site):
    huge = Raw([b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\nContent-Length: 9900000000\r\n\r\n"])
    site.serve({"/": page("/huge.pdf"), "/huge.pdf": huge})
    crawl_id = (await home.client.reparse((await home.crawl(site.url())).id, extract="text")).id
    status = await home.finish(crawl_id)
    assert (status.reparse["done"], status.failed_by_cause, status.notes) == (1, {"too large": 1}, [])
