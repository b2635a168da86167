import gzip
from urllib.parse import quote

import pytest

from duracrawl.frontier import admission
from duracrawl.hosts.robots import decode_robots, parse_robots
from duracrawl.model.parsing import MAX_SITEMAP_BYTES
from duracrawl.parse.sitemaps import read_sitemap
from duracrawl.store.rows import CHUNK
from tests.support.site import Reply, one_by_one, page, redirect, robots

RULES = b"User-agent: *\nDisallow: /private\n"
NAMESPACE = "http://www.sitemaps.org/schemas/sitemap/0.9"
ENTITY_BOMB = '<!DOCTYPE urlset [<!ENTITY a0 "ha">' + "".join(
    f'<!ENTITY a{n + 1} "{f"&a{n};" * 10}">' for n in range(12)
)


def urlset(*urls, root="urlset", entry="url", namespace=NAMESPACE):
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return f'<?xml version="1.0" encoding="UTF-8"?><{root} xmlns="{namespace}">{entries}</{root}>'


def index(*urls):
    return urlset(*urls, root="sitemapindex", entry="sitemap")


def xml(body, **headers):
    return Reply(body, headers={"Content-Type": "application/xml", **headers})


@pytest.mark.parametrize(
    ("reply", "is_obeyed"),
    [
        (robots(b"\xef\xbb\xbf" + RULES), True),
        (robots("USER-AGENT: TESTBOT\ndisallow: /private\nDISALLOW: /Open\n"), True),
        (robots(b"# Gr\xfc\xdfe\n" + RULES), True),
        (robots(RULES.replace(b"\n", b"\r")), True),
        (robots(RULES + b"# padding\n" * 100_000), True),
        (Reply(RULES, headers={}), True),
        (Reply(RULES), True),
        (robots("User-agent: test\nUser-agent: bot\nUser-agent: duracrawl\nDisallow: /private"), False),
        (page(), False),
        (Reply(status=410), False),
        (Reply(status=403), False),
    ],
)
async def test_robots_txt_as_sites_serve_it(crawl, site, reply, is_obeyed):
    site.serve({"/robots.txt": reply, "/sitemap.xml": page(), "/": page("/private", "/open"), "/open": page()})
    crawled = await crawl()
    assert ("/open" in crawled.pages, "/private" in site.paths, crawled.status.notes) == (True, not is_obeyed, [])
    assert site.requests[0].headers["User-Agent"] == "TestBot/1.0"


async def test_wildcards_and_queries_in_rules(crawl, site):
    site.serve({"/robots.txt": robots("User-agent: *\nDisallow: /*sort=\nDisallow: /c/\nAllow: /c/*/p=*/$\n")})
    site.serve({"/": page("/l?sort=up", "/c/1/p=2/", "/c/1/p=2/x", "/sort/")})
    await crawl()
    assert set(site.page_hits) == {"/", "/c/1/p=2/", "/sort/"}


@pytest.mark.parametrize("status", [503, 429])
async def test_nothing_is_fetched_while_robots_txt_is_unavailable_unless_it_is_ignored(crawl, site, status):
    site.serve({"/robots.txt": Reply("<h1>Back soon</h1>", status), "/": page()})
    assert f"robots.txt cannot be read (HTTP {status}" in (await crawl(max_attempts=2)).status.reason
    assert set(site.paths) == {"/robots.txt"}
    assert list((await crawl(ignore_robots=True)).pages) == ["/"]


async def test_rules_belong_to_one_origin(crawl, site, other_site):
    for served in (site, other_site):
        served.serve({"/": page("/private"), "/private": page()})
    site.serve({"/robots.txt": robots(RULES)})
    await crawl([site.url(), other_site.url()])
    assert ("/private" in site.paths, "/private" in other_site.paths) == (False, True)


@pytest.mark.parametrize(
    ("second", "expected"), [(robots("User-agent: *\nDisallow: /later"), "/private"), (Reply(status=503), "/later")]
)
async def test_robots_txt_is_read_again_after_a_day_and_stands_if_that_fails(crawl, site, second, expected):
    site.serve({"/robots.txt": one_by_one(robots(RULES), second), "/": page("/private", "/busy")})
    site.serve({"/busy": one_by_one(Reply(status=500), page("/later")), "/later": page(), "/private": page()})
    crawled = await crawl(retry_delays=["25h"])
    assert (crawled.pages.keys(), site.paths.count("/robots.txt")) == ({"/", "/busy", expected}, 2)


def variants_listing(url):
    plain = urlset(url).encode()
    image = '<i:image xmlns:i="http://www.google.com/schemas/sitemap-image/1.1"><i:loc>/i.jpg</i:loc></i:image></url>'
    return {
        "gzip file": xml(gzip.compress(plain)),
        "gzip encoding": xml(gzip.compress(plain), **{"Content-Encoding": "gzip"}),
        "both": xml(gzip.compress(gzip.compress(plain)), **{"Content-Encoding": "gzip"}),
        "neither": Reply(plain, headers={"Content-Type": "application/x-gzip"}),
        "served as html": Reply(plain),
        "white space": xml(b"\n\n  " + plain),
        "byte order mark": xml(b"\xef\xbb\xbf" + plain),
        "zipped byte order mark": xml(gzip.compress(b"\xef\xbb\xbf" + plain)),
        "utf-16": xml(urlset(url).replace("UTF-8", "UTF-16").encode("utf-16")),
        "prefix": xml(f'<m:urlset xmlns:m="{NAMESPACE}"><m:url><m:loc>{url}</m:loc></m:url></m:urlset>'),
        "no namespace": xml(f"<urlset><url><loc>\n <![CDATA[{url}]]> </loc></url></urlset>"),
        "old namespace": xml(urlset(url, namespace="http://www.google.com/schemas/sitemap/0.84")),
        "image": xml(urlset(url).replace("</url>", image)),
        "text": xml(gzip.compress(f"{url}\r\n".encode())),
        "rss": xml(f'<rss version="2.0"><channel><link>/no</link><item><link>{url}</link></item></channel></rss>'),
        "atom": xml(
            f'<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="{url}"/>'
            '<link rel="edit" href="/no"/></entry></feed>'
        ),
    }


@pytest.mark.parametrize("variant", variants_listing(""))
async def test_a_page_that_only_a_sitemap_lists_is_fetched(crawl, site, variant):
    site.serve(
        {"/robots.txt": robots("sitemap: /maps/s.gz\n"), "/maps/s.gz": variants_listing(site.url("/p1"))[variant]}
    )
    site.serve({"/": page(), "/p1": page()})
    crawled = await crawl()
    assert ({path: record.depth for path, record in crawled.pages.items()}, crawled.status.notes) == (
        {"/": 0, "/p1": 1},
        [],
    )
    assert len(crawled.records) == 2


def test_a_bad_entity_never_shortens_a_url_and_no_entity_is_expanded():
    body = urlset("/caf&eacute;", "/q?a=1&b=2&copy=3", "/r?a=1&amp;b=2", "&a12;", "&secret;", "/p2")
    body = body.replace("?>", f'?>{ENTITY_BOMB}<!ENTITY secret SYSTEM "file:///etc/hostname">]>', 1)
    sitemap = read_sitemap(body.encode(), "http://site.test/s.xml")
    assert [url.removeprefix("http://site.test") for url in sitemap.pages] == [
        "/caf%C3%A9",
        "/q?a=1&b=2&copy=3",
        "/r?a=1&b=2",
        "/p2",
    ]
    assert sitemap.problem == "2 of its entries are not URLs"


def test_a_cut_or_oversized_sitemap_keeps_what_came_first_and_says_so():
    whole = urlset("/a", "/bcdef").encode()
    cut = read_sitemap(whole[: whole.index(b"def<")], "http://site.test/")
    assert (cut.pages, cut.problem) == (["http://site.test/a"], "it ends early or is not well-formed")
    bomb = gzip.compress(whole.replace(b"</urlset>", b"<x/>".ljust(1024) * (MAX_SITEMAP_BYTES // 1024)), 1)
    assert read_sitemap(bomb, "http://site.test/").problem == "it is larger than 64 MiB"


@pytest.mark.thorough
async def test_a_sitemap_of_the_protocols_full_size_is_read_whole(crawl, site):
    body = urlset(*(site.url(f"/p/{number}") for number in range(50_000))).replace(
        "</url>", f"<x>{'x' * 970}</x></url>"
    )
    assert 50_000_000 < len(body) <= 50 * 1024 * 1024
    site.serve({"/sitemap.xml": xml(body), "/": page("/a"), "/a": page(), "/p/0": page()})
    status = (await crawl(max_pages=3, concurrency=1)).status
    assert (sum(status.counts.values()), status.notes) == (50_002, [])


async def test_a_long_sitemap_keeps_its_transaction_from_falling_silent(crawl, site, monkeypatch):
    steps = []
    for name in ("_new_row", "_insert"):
        real = getattr(admission, name)
        monkeypatch.setattr(admission, name, lambda *given, name=name, real=real: steps.append(name) or real(*given))
    site.serve({"/sitemap.xml": xml(urlset(*(site.url(f"/{number}") for number in range(2500)))), "/": page()})
    site.serve({"/0": page()})
    assert sum((await crawl(max_pages=2, concurrency=1)).status.counts.values()) == 2501
    assert max(rows.count("_new_row") for rows in "".join(steps).split("_insert")) <= CHUNK


async def test_indexes_are_followed_once_and_a_missing_part_is_reported(crawl, site, other_site):
    site.serve({"/sitemap.xml": redirect("/sitemap_index.xml"), "/docs/": page(), "/docs/a": page()})
    site.serve({"/sitemap_index.xml": xml(index(other_site.url("/one.xml"), "/gone.xml", "/sitemap_index.xml"))})
    other_site.serve({"/one.xml": xml(urlset(site.url("/docs/a"), site.url("/docs/x.zip"), site.url("/blog/")))})
    crawled = await crawl(site.url("/docs/"), scope="prefix", exclude=["zip$"])

    assert (crawled.pages.keys(), crawled.causes("skipped")) == ({"/docs/", "/docs/a"}, {"/docs/x.zip": "excluded"})
    assert set(site.page_hits.values()) == {1}
    assert crawled.status.notes == [
        f"Pages may be missing, because the sitemap {site.url('/gone.xml')} was not read in full: HTTP 404 Not Found."
    ]


@pytest.mark.parametrize("settings", [{"sitemaps": False}, {"max_depth": 5}, {"scope": "page"}])
async def test_when_sitemaps_are_not_looked_for(crawl, site, settings):
    site.serve({"/robots.txt": robots("Sitemap: /s.xml"), "/sitemap.xml": xml(urlset("/p1")), "/": page()})
    await crawl(**settings)
    assert site.paths == ["/robots.txt", "/"]


async def test_the_usual_place_is_not_tried_if_forbidden_nor_retried_for_long(crawl, site, other_site):
    site.serve({"/robots.txt": robots("User-agent: *\nDisallow: /*.xml"), "/sitemap.xml": xml(urlset()), "/": page()})
    other_site.serve({"/sitemap.xml": Reply(status=500), "/": page()})
    assert (await crawl([site.url(), other_site.url()])).status.notes == []
    assert (site.page_hits["/sitemap.xml"], other_site.page_hits["/sitemap.xml"]) == (0, 2)


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, {"/p1", "/linked"}), ({"max_depth": 1}, {"/p1"}), ({"scope": "page"}, {"/p1"})]
)
async def test_a_sitemap_can_be_a_seed(crawl, site, settings, expected):
    site.serve(
        {
            "/maps/all": xml(index("/maps/s.xml")),
            "/maps/s.xml": xml(urlset("/p1")),
            "/p1": page("/linked"),
            "/linked": page(),
        }
    )
    site.serve({"/robots.txt": robots("Sitemap: /maps/all")})
    crawled = await crawl(site.url("/maps/all"), **{"scope": "prefix", **settings})
    assert (crawled.status.state, crawled.pages.keys(), site.page_hits["/maps/all"]) == ("completed", expected, 1)


async def test_a_seed_sitemap_that_is_hosted_elsewhere_brings_its_site_into_scope(crawl, site, other_site):
    other_site.serve({"/s.xml": xml(urlset(site.url("/p1")))})
    site.serve({"/p1": page()})
    assert list((await crawl(other_site.url("/s.xml"))).pages) == ["/p1"]


def test_comments_and_permalinks_are_read_and_broken_markup_is_reported():
    def read(text):
        return read_sitemap(text.encode(), "http://site.test/")

    assert read(urlset("<!-- c -->/a")).pages == ["http://site.test/a"]
    assert read('<rss><channel><item><guid isPermaLink="true">/a</guid></item></channel></rss>').pages == [
        "http://site.test/a"
    ]
    assert read(urlset("/a</x>", "/b", "/c")).problem
    assert read(urlset("/a") * 2).problem


async def test_a_sitemap_that_redirects_in_a_loop_is_reported(crawl, site):
    site.serve(
        {
            "/": page(),
            "/robots.txt": robots("Sitemap: /a.xml"),
            "/a.xml": redirect("/b.xml"),
            "/b.xml": redirect("/a.xml"),
        }
    )
    assert "redirects in a loop" in (await crawl()).status.notes[0]


@pytest.mark.parametrize(
    ("declared", "codec", "word"),
    [
        *[
            ("Shift_JIS", "cp932", "日本"),
            ("GB2312", "gbk", "北京"),
            ("koi8-r", "koi8-r", "да"),
            ("latin1", "cp1252", "é"),
        ],
        *[("UTF-16", "utf-8", "é"), ("UTF-16", "utf-16", "é"), ("US-ASCII", "utf-8", "é"), ("nonsense", "utf-8", "é")],
    ],
)
def test_a_sitemap_is_read_in_the_encoding_that_it_has(declared, codec, word):
    text = f'<?xml version="1.0" encoding="{declared}"?><urlset><url><loc>http://site.test/{word}</loc></url></urlset>'
    assert read_sitemap(text.encode(codec), "http://site.test/").pages == [f"http://site.test/{quote(word)}"]


@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\n"])
def test_a_robots_txt_that_is_too_long_keeps_its_first_rules(end):
    text = decode_robots(end.join([b"User-agent: *", b"Disallow: /p", *[b"# padding"] * 100_000]))
    assert not parse_robots(text, None).allows("http://site.test/p")
