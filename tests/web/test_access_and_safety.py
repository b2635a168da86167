import base64
import json

import pytest

from duracrawl import Access, InvalidInput
from duracrawl.crawls.inputs.access import capture
from duracrawl.network.addresses import is_public
from tests.support.site import Reply, page, redirect, robots

SECRET = Access(header=["X-Key: hunter2"], cookie=["id=hunter2; theme=dark"], auth="me:hünter2")
PRIVATE = ["127.0.0.1", "10.0.0.5", "192.168.1.1", "169.254.0.7", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "::"]
PRIVATE += ["fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.5", "64:ff9b::a00:5", "2002:a00:5::1", "::10.0.0.5"]


def got_secrets(served):
    return {bool({"X-Key", "Cookie", "Authorization"} & request.headers.keys()) for request in served.requests}


def test_which_addresses_are_public():
    assert [address for address in PRIVATE if is_public(address)] == []
    assert all(map(is_public, ["8.0.0.1", "2600::1", "::ffff:8.0.0.1"]))


@pytest.mark.parametrize("target", ["10.0.0.5", "[::ffff:a00:5]", "0xa000005", "localhost", "inside.test"])
@pytest.mark.parametrize("way", ["seed redirect", "robots redirect", "sitemap", "seed sitemap"])
async def test_a_public_site_cannot_lead_to_a_private_address(crawl, internet, way, target):
    internet.names |= {"inside.test": ["10.0.0.5"], "localhost": ["127.0.0.1"]}
    url = f"http://{target}/x"
    routes = {
        "seed redirect": {"/": redirect(url)},
        "robots redirect": {"/robots.txt": redirect(url)},
        "sitemap": {"/robots.txt": robots(f"Sitemap: {url}")},
        "seed sitemap": {"/": Reply(url, headers={"Content-Type": "text/plain"})},
    }
    internet.site("site.test", {"/": page(url), **routes[way]})
    status = (await crawl("http://site.test/", network=internet)).status
    assert set(internet.attempts) == {"8.0.0.1"}
    assert "private address" in status.reason + "".join(status.notes)


async def test_a_link_to_a_subdomain_with_a_private_address_is_refused(crawl, internet):
    internet.names["db.site.test"] = ["10.0.0.5"]
    internet.site("site.test", {"/": page("http://db.site.test/", "http://blog.site.test/")})
    internet.site("blog.site.test", {"/": page()})
    internet.names["blog.site.test"] = ["10.0.0.6", *internet.names["blog.site.test"]]
    crawled = await crawl("http://site.test/", network=internet, scope="domain")
    assert "resolves to 10.0.0.5, a private address" in crawled.records["http://db.site.test/"].reason
    assert (crawled.status.counts["completed"], set(internet.attempts)) == (2, {"8.0.0.1", "8.0.0.2"})


async def test_a_public_seed_cannot_change_its_dns_answer_to_a_private_one(crawl, internet):
    def rebind():
        internet.names["site.test"] = ["10.0.0.5"]
        return page("/admin")

    internet.site("site.test", {"/": rebind})
    crawled = await crawl("http://site.test/", network=internet)
    assert (crawled.causes("failed"), set(internet.attempts)) == ({"/admin": "private address"}, {"8.0.0.1"})


async def test_a_private_seed_allows_that_host_alone(crawl, internet):
    internet.site("wiki.test", {"/": page(), "/go": redirect("http://10.0.0.6/")}, address="10.0.0.5")
    crawled = await crawl(["http://wiki.test/", "http://wiki.test/go"], network=internet)
    assert (crawled.records["http://wiki.test/"].state, set(internet.attempts)) == ("completed", {"10.0.0.5"})


async def test_a_hosts_other_addresses_are_tried(crawl, internet):
    internet.site("site.test", {"/": page()})
    internet.names["site.test"] = ["2600::1", "8.0.0.99", "8.0.0.1"]
    assert list((await crawl("http://site.test/", network=internet)).pages) == ["/"]


async def test_a_chosen_proxy_gets_its_password_and_no_private_address(crawl, site):
    site.serve({"http://site.test/": page(), "http://site.test/go": redirect("http://10.0.0.5/")})
    crawled = await crawl(
        ["http://site.test/", "http://site.test/go"], access=Access(proxy=f"me:pw@127.0.0.1:{site.port}")
    )
    assert crawled.records["http://site.test/"].state == "completed"
    assert all(path.startswith("http://site.test/") for path in site.paths)
    assert site.requests[0].headers["Proxy-Authorization"] == "Basic " + base64.b64encode(b"me:pw").decode()


async def test_credentials_go_to_the_seeds_own_site_and_nowhere_else(crawl, site, other_site):
    site.serve({"/": page(), "/go": redirect(other_site.url()), "/robots.txt": redirect(other_site.url("/robots.txt"))})
    other_site.serve({"/": page(), "/robots.txt": robots("Sitemap: " + other_site.url("/s.xml"))})
    await crawl([site.url(), site.url("/go")], access=SECRET)

    headers = site.requests[-1].headers
    assert (headers["X-Key"], headers["Cookie"]) == ("hunter2", "id=hunter2; theme=dark")
    assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")).decode() == "me:hünter2"
    assert (got_secrets(site), got_secrets(other_site)) == ({True}, {False})
    assert {"/", "/s.xml"} <= set(other_site.paths)


async def test_credentials_for_https_reach_neither_http_nor_a_subdomain(crawl, internet):
    secure = internet.site("site.test", {"/": page("http://site.test/a", "https://blog.site.test/")}, port=443)
    others = [internet.site("site.test", {"/a": page()}), internet.site("blog.site.test", {"/": page()}, port=443)]
    access = Access(**vars(SECRET) | {"ca_bundle": internet.ca_bundle})
    assert len((await crawl("site.test", network=internet, access=access, scope="domain")).records) == 3
    assert [got_secrets(served) for served in (secure, *others)] == [{True}, {False}, {False}]


async def test_an_unknown_certificate_is_refused_unless_insecure(crawl, internet):
    internet.site("site.test", {"/": page()}, port=443)
    assert "certificate of site.test is not trusted" in (await crawl("site.test", network=internet)).status.reason
    assert list((await crawl("site.test", network=internet, access=Access(insecure=True))).pages) == ["/"]


@pytest.mark.parametrize(
    "text",
    [
        "# Netscape HTTP Cookie File\r\n\r\n#HttpOnly_.site.test\tTRUE\t/\tFALSE\t0\tid\t1\r\n"
        "other.test\tFALSE\t/\tFALSE\t0\tno\t1",
        "\ufeffwww.site.test  FALSE  /  FALSE  4102444800  id  1\nwww.site.test FALSE / FALSE 1 expired 1\n",
        json.dumps([{"name": "id", "value": "1", "domain": ".site.test", "expirationDate": 4102444800.5}]),
        json.dumps({"cookies": [{"name": "id", "value": "1", "domain": "www.site.test", "path": "/", "expires": -1}]}),
    ],
)
async def test_cookies_files_as_browsers_export_them(crawl, internet, tmp_path, text):
    (tmp_path / "cookies").write_text(text)
    served = internet.site("www.site.test", {"/": page()})
    await crawl("http://www.site.test/", network=internet, access=Access(cookies_file=tmp_path / "cookies"))
    assert served.requests[-1].headers["Cookie"] == "id=1"


@pytest.mark.parametrize(
    ("access", "words"),
    [
        ({"header": ["hunter2"]}, "--header takes"),
        ({"header": ["A: hunter2\r\nB: c"]}, "on one line"),
        ({"header": ["Host: hunter2"]}, "cannot set Host"),
        ({"cookie": ["hunter2"]}, "--cookie takes"),
        ({"auth": "hunter2"}, "--auth takes"),
        ({"proxy": "ftp://me:hunter2@proxy.test"}, "--proxy is not"),
        ({"cookies_file": "FILE"}, "line 2"),
        ({"ca_bundle": "FILE"}, "no valid certificate"),
    ],
)
def test_bad_access_is_refused_without_repeating_the_secret(tmp_path, access, words):
    (tmp_path / "file").write_text("\nhunter2\n")
    with pytest.raises(InvalidInput, match=words) as refusal:
        capture(Access(**{name: tmp_path / "file" if value == "FILE" else value for name, value in access.items()}))
    assert "hunter2" not in str(refusal.value)


async def test_a_public_seed_cannot_borrow_a_private_seeds_exception(crawl, internet):
    internet.names["www.gone.test"] = ["10.0.0.6"]
    internet.site("wiki.test", {"/": page()}, address="10.0.0.5")
    hidden = internet.site("wiki.test", {"/secret": page()}, port=9200)
    sitemaps = robots("Sitemap: http://www.gone.test/s.xml\nSitemap: http://wiki.test:9200/s.xml")
    internet.site("site.test", {"/": redirect("http://wiki.test:9200/secret"), "/robots.txt": sitemaps})
    await crawl(["http://site.test/", "http://wiki.test/", "http://gone.test/"], network=internet)
    assert (hidden.requests, "10.0.0.6" in internet.attempts) == ([], False)
