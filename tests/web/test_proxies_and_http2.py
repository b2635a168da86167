import contextlib
import socket
import ssl

import hpack
import pytest
import trustme
from fastwarc.warc import ArchiveIterator as FastIterator
from warcio.archiveiterator import ArchiveIterator

from duracrawl import Access
from duracrawl.model.identity import Secrets
from duracrawl.model.responses import FetchError
from duracrawl.network.proxies import capture_proxies, for_libcurl, proxy_for
from tests.support.ports import unused_port
from tests.support.proxies import Http2Server, HttpProxy, SocksProxy
from tests.support.site import Raw, Reply, Site, one_by_one, page
from tests.unit.test_untidy_http import PAGE, connected, get

AUTHORITY = trustme.CA()
BUNDLE = AUTHORITY.cert_pem.bytes().decode()
TARGET = "//t/../in%252Fout/100%/a|b[1]?q={x}`|%zz"


def tls():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert("127.0.0.1", "site.test").configure_cert(context)
    return context


def through(proxy, **others):
    return Secrets(proxies=capture_proxies(proxy), **{"ca_bundle": BUNDLE} | others)


async def failure_of(url, secrets):
    with pytest.raises(FetchError) as failure:
        await get(url, secrets=secrets)
    assert "hunter2" not in failure.value.reason
    return f"{failure.value.cause}: {failure.value.reason}"


@pytest.fixture
def secure_site():
    with contextlib.closing(Site(tls())) as served:
        served.serve({"/": Reply(PAGE), TARGET: Reply(PAGE)})
        yield served


async def test_a_tunnel_carries_the_request_as_it_is_and_the_proxy_sees_no_secret(secure_site):
    secure_site.serve({"/late": one_by_one(Raw([]), Reply(PAGE, 201))})
    sendings = []
    async with HttpProxy(secure_site.port) as proxy, connected(through(f"me:p%40w@127.0.0.1:{proxy.port}")) as line:
        response = await line.send(
            f"https://site.test{TARGET}", lambda: sendings.append(len(proxy.asked)), headers={b"x-key": b"hunter2"}
        )
        resent = await line.send("https://site.test/late", lambda: None)
    assert (response.header(b"via"), resent.status, resent.body, sendings) == (None, 201, PAGE, [1])
    assert b"Basic bWU6cEB3" in proxy.asked[0] and b"hunter2" not in proxy.asked[0]
    assert "Proxy-Authorization" not in secure_site.requests[0].headers
    assert secure_site.paths[0].lstrip("/") == TARGET.lstrip("/")  # Python's server drops one of the slashes.


async def test_a_failed_handshake_through_a_proxy_is_the_sites_and_blocks_nothing(site, secure_site):
    async with HttpProxy(site.port) as proxy, connected(through(f"127.0.0.1:{proxy.port}")) as connection:
        with pytest.raises(FetchError, match=r"no TLS connection to site\.test"):
            await connection.send("https://site.test/", lambda: None)
        proxy.leads_to = secure_site.port
        assert (await connection.send("https://site.test/", lambda: None)).body == PAGE


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_trust_reaches_an_https_proxy(site, secure_site, scheme):
    site.serve({"http://site.test/": Reply(PAGE)})
    async with HttpProxy((site if scheme == "http" else secure_site).port, tls()) as proxy:
        address, url = f"https://127.0.0.1:{proxy.port}", f"{scheme}://site.test/"
        for secrets in (through(address), through(address, ca_bundle=None, insecure=True)):
            assert (await get(url, secrets=secrets)).body == PAGE
        assert "proxy: the certificate of the proxy" in await failure_of(url, through(address, ca_bundle=None))


async def test_an_ipv6_host_goes_to_a_proxy_in_brackets(site, secure_site):
    async with HttpProxy(site.port) as proxy:
        secrets = through(f"127.0.0.1:{proxy.port}", insecure=True)
        await get("http://[2600::1]:81/a", secrets=secrets)
        proxy.leads_to = secure_site.port
        await get("https://[2600::1]/", secrets=secrets)
    assert [head.split()[1] for head in proxy.asked] == [b"http://[2600::1]:81/a", b"[2600::1]:443"]


@pytest.mark.parametrize(
    ("scheme", "refusal", "words"),
    [
        ("http", b"407 Who", "proxy: the proxy wants a valid user and password"),
        ("https", b"407 Who", "proxy: the proxy wants a valid user and password"),
        ("http", b"403 No\r\nX-Squid-Error: ERR_ACCESS_DENIED 0", "proxy: the proxy refused the request"),
        ("https", b"403 No", "proxy: the proxy refused the request"),
        ("https", b"502 Bad Gateway", "connection error: the proxy could not reach site.test"),
    ],
)
async def test_a_proxys_refusal_is_not_the_sites_answer(site, scheme, refusal, words):
    async with HttpProxy(site.port) as proxy:
        proxy.refusal = refusal
        assert words in await failure_of(f"{scheme}://site.test/", through(f"me:hunter2@127.0.0.1:{proxy.port}"))


@pytest.mark.parametrize("kind", ["http", "https", "socks5"])
@pytest.mark.parametrize("url", ["http://site.test/", "https://site.test/"])
async def test_a_proxy_that_is_down_is_named(kind, url):
    address = f"127.0.0.1:{unused_port()}"
    failure = await failure_of(url, through(f"{kind}://me:hunter2@{address}"))
    assert failure == f"proxy: the proxy {address} refused the connection"


async def test_a_proxys_407_for_robots_txt_does_not_mean_no_rules(crawl, site):
    site.serve({"http://site.test/robots.txt": Reply(status=407), "http://site.test/": page()})
    crawled = await crawl("http://site.test/", access=Access(proxy=site.url()))
    assert set(site.paths) == {"http://site.test/robots.txt"}
    assert "the proxy wants a valid user and password" in crawled.status.reason


@pytest.mark.parametrize("kind", ["socks5", "socks5h", "socks4", "socks4a"])
async def test_a_socks_proxy_gets_the_name_and_the_site_a_plain_request(site, secure_site, kind):
    async with SocksProxy(site.port) as proxy:
        secrets = through(f"{kind}://127.0.0.1:{proxy.port}")
        await get("http://site.test/a?b", secrets=secrets)
        proxy.leads_to = secure_site.port
        assert (await get("https://site.test/", secrets=secrets)).body == PAGE
        assert "private address" in await failure_of("http://10.0.0.5/", secrets)
    assert (proxy.asked, site.paths) == ([("site.test", 80), ("site.test", 443)], ["/a?b"])


async def test_a_socks_proxys_fault_is_told_from_the_sites(site):
    async with SocksProxy(site.port) as proxy:
        proxy.login, address = (b"me", b"p@w"), f"127.0.0.1:{proxy.port}"
        assert (await failure_of("http://site.test/", through(f"socks5://me:hunter2@{address}"))).startswith("proxy:")
        for proxy.refusal, words in {2: "proxy:", 4: "connection error:", 5: "connection refused: site.test"}.items():
            assert (await failure_of("http://site.test/", through(f"socks5://me:p%40w@{address}"))).startswith(words)


async def test_libcurl_reads_neither_the_workers_variables_nor_its_netrc(site, other_site, monkeypatch, tmp_path):
    (tmp_path / ".netrc").write_text("default login me password hunter2")
    variables = {"http_proxy": other_site.url(), "all_proxy": other_site.url(), "no_proxy": "", "NO_PROXY": ""}
    for name, value in (variables | {"HOME": tmp_path, "NETRC": tmp_path / ".netrc"}).items():
        monkeypatch.setenv(name, str(value))
    await get(site.url())
    monkeypatch.setenv("no_proxy", "*")
    await get(site.url("/a"), secrets=through(other_site.url()))
    assert (site.paths, other_site.paths) == (["/"], [site.url("/a")])
    assert "Authorization" not in site.requests[0].headers


@pytest.mark.parametrize(
    ("entry", "direct", "proxied"),
    [
        ("10.0.0.0/8", "http://10.1.2.3/", "http://11.1.2.3/"),
        ("fd00::/8", "http://[fd00::5]/", "http://10.1.2.3/"),
        ("[fd00::5]:81", "http://[fd00::5]:81/", "http://[fd00::5]/"),
        ("fd00::5", "http://[fd00::5]:81/", "http://[fd00::6]/"),
        ("*.corp.test", "http://a.b.corp.test/", "http://notcorp.test/"),
        (" a.test .Corp.test", "http://corp.test:81/", "http://corp.test.example/"),
        ("host:8080", "http://host:8080/", "http://host/"),
        ("host:80", "http://host/", "http://host:8080/"),
        ("*:81", "http://any.test:81/", "http://any.test/"),
    ],
)
def test_the_forms_of_no_proxy(entry, direct, proxied):
    proxies = {"http": "http://proxy.test/", "no": f"other.test,{entry},"}
    assert (proxy_for(direct, proxies), proxy_for(proxied, proxies)) == (None, "http://proxy.test/")


def test_a_proxy_without_a_port_is_at_that_of_its_scheme():
    assert for_libcurl(capture_proxies("proxy.test:80")["http"]) == "http://proxy.test:80"


async def test_http2_uses_one_connection_and_sends_the_target_as_it_is():
    async with Http2Server(tls(), PAGE) as server, connected(Secrets(ca_bundle=BUNDLE)) as connection:
        for target in ("/", TARGET):
            response = await connection.send(f"https://127.0.0.1:{server.port}{target}", lambda: None)
            assert (response.http_version, response.body, len(response.headers)) == ("HTTP/2", PAGE, 1)
    assert ([request[":path"] for request in server.requests], server.connections) == (["/", TARGET], 1)


@pytest.mark.parametrize(("error", "sendings"), [(1, 1), (7, 2)], ids=["protocol error", "refused stream"])
async def test_a_server_that_fails_at_http2_is_not_pressed_and_then_gets_http1(error, sendings):
    async with Http2Server(tls(), PAGE) as server:
        server.error, url, secrets = error, f"https://127.0.0.1:{server.port}/", Secrets(ca_bundle=BUNDLE)
        assert (await failure_of(url, secrets)).startswith("connection error")
        assert ((await get(url, secrets=secrets)).http_version, len(server.requests)) == ("HTTP/1.1", sendings)


async def test_the_warc_of_an_http2_crawl_is_read_by_other_tools(crawl, tmp_path):
    async with Http2Server(tls(), PAGE) as server:
        crawled = await crawl(f"https://127.0.0.1:{server.port}/", access=Access(insecure=True), sitemaps=False)
    await crawled.home.client.export(crawled.status.id, path := tmp_path / "tides.warc.gz")
    with path.open("rb") as file:
        records = ArchiveIterator(file, verify_http=True, check_digests="raise")
        assert next(records).rec_headers["WARC-Filename"] == "tides.warc.gz"
        record = next(records)
        assert (record.rec_headers["WARC-Protocol"], record.content_stream().read()) == ("h2", PAGE)
    with path.open("rb") as file:
        found = [(each.http_headers.status_code, each.reader.read()) for each in FastIterator(file) if each.is_http]
    assert found == [(200, PAGE)]


class Unfinished(Http2Server):
    """Sends a body and never ends its stream: it resets that with NO_ERROR, or else drops the connection."""

    headers, resets = (), False

    async def serve(self, reader, writer):
        def send(kind, flags, stream, payload=b""):
            writer.write(len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload)

        data, headers, reset, settings, ends_headers = 0, 1, 3, 4, 4
        await reader.readuntil(b"SM\r\n\r\n")
        send(settings, 0, 0)
        while True:
            frame = await reader.readexactly(9)
            await reader.readexactly(int.from_bytes(frame[:3]))
            if frame[3] == headers:
                break
        send(headers, ends_headers, 1, hpack.Encoder().encode([(":status", "200"), *self.headers]))
        send(data, 0, 1, self.body)
        if self.resets:
            send(reset, 0, 1, bytes(4))
        else:
            writer.get_extra_info("socket").shutdown(socket.SHUT_WR)
        await reader.read()


async def test_an_unfinished_http2_stream_is_whole_only_if_it_is_reset_without_error_and_lacks_nothing():
    async with Unfinished(tls(), PAGE) as server:
        url, secrets = f"https://127.0.0.1:{server.port}/", Secrets(ca_bundle=BUNDLE)
        assert (await failure_of(url, secrets)).startswith("cut body")
        server.resets = True
        assert (await get(url, secrets=secrets)).body == PAGE
        server.headers = [("content-length", "5000")]
        assert (await failure_of(url, secrets)).startswith("cut body")
