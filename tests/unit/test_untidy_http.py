"""Servers that browsers get on with, though they are untidy or old."""

import asyncio
import contextlib
import gzip
import socket
import ssl
import struct
import subprocess
import zlib

import pytest
import trustme

from duracrawl import Access
from duracrawl.crawls.inputs.access import capture
from duracrawl.model.identity import Identity, Secrets
from duracrawl.model.responses import FetchError, Response
from duracrawl.network.connection import Connection
from duracrawl.network.cookie_jar import CookieJar
from duracrawl.network.sockets import Network
from duracrawl.network.visitor import Visitor
from tests.support.site import Raw, Reply, Site, one_by_one

PAGE = b"<!doctype html><title>T</title><p>Harbour opens at nine.</p>"
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
SIZED = b"Content-Length: %d\r\n\r\n%s" % (len(PAGE), PAGE)
CHUNKED = b"\r\n%x\r\n%s\r\n0\r\n" % (len(PAGE), PAGE)


@contextlib.asynccontextmanager
async def connected(secrets=None, network=None, timeout=30):
    identity = Identity(host_key="", secrets=secrets or Secrets(), private_hosts=["127.0.0.1", "site.test"])
    connection = Connection(Visitor(identity, network), timeout)
    try:
        yield connection
    finally:
        connection.hang_up()


async def get(url, **options):
    async with connected(**options) as connection:
        return await connection.send(url, lambda: None)


def kept_open(site, answer):
    def chunks():
        yield answer
        site.closing.wait()

    return Raw(chunks())


@pytest.mark.parametrize(
    "answer",
    [
        OK + b"X-Frame-Options : DENY\r\n" + SIZED,
        OK + b"Cache Control: no-cache\r\n" + SIZED,
        OK + b"cache/status: miss\r\n: no name\r\nX-Odd: a\x0bb\xff\r\n" + SIZED,
        OK + b"X-Folded: a\r\n b\r\n" + SIZED,
        OK + b"Transfer-Encoding: chunked\r\n" * 2 + CHUNKED + b"\r\n",
        OK + b"Transfer-Encoding: chunked\r\n" + CHUNKED + b"Content-Type: image/png\r\n\r\n",
        OK + b"Transfer-Encoding: identity\r\n" + SIZED,
        OK + SIZED.replace(b"Length:", b"Length :"),
        OK + SIZED.replace(b"Length:", b"Length : %d," % len(PAGE)) + b"more",
        OK + b"Transfer-Encoding: identity\r\n" + SIZED.replace(b"Length: ", b"Length: %d, " % len(PAGE) + b"0" * 30),
        b"HTTP/1.1 200\nContent-Type : text/html\n" + SIZED.replace(b"\r", b""),
        b"HTTP/1.1 200  OK\r\nContent-Type:text/html\r\n" + SIZED,
    ],
)
async def test_an_untidy_head_is_read(site, answer):
    site.serve({"/": kept_open(site, answer)})
    response = await get(site.url())
    assert (response.status, response.declared_type, response.body) == (200, "text/html", PAGE)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (OK + b"no colon\r\n" + SIZED, "without colon, in the line after 'Content-Type'"),
        (OK + b"Set-Cookie: s=hunter2\r\nno colon\r\n" + SIZED, "after 'Set-Cookie'"),
        (OK + b"X-Token: hunter2\r\nno colon\r\n" + SIZED, "after 'X-Token'"),
        (OK + b"X-Token: a\r\n hunter2: b\r\nno colon\r\n" + SIZED, "after 'X-Token'"),
        (b"HTTP/1.1 200 hunter2\r\nno colon\r\n" + SIZED, "after the status line"),
        (OK + b"Location: /?key=hunter2\r\nLocation: /b\r\n" + SIZED, "Multiple Location headers"),
        pytest.param(OK + b"X: " + b"a" * 110_000 + b"\r\n" + SIZED, "a header is too long", id="long header"),
        (OK.replace(b"1.1", b"1.2") + SIZED, "its status line is not like"),
        (b"X-Token: hunter2\r\n" + SIZED, "it begins with 'X-Token ...'"),
        (OK.replace(b" 200", b"  200") + SIZED, "its status line is not like"),
        (b"\r\n" + OK + SIZED, r"it begins with '\r\nHTTP/1.1 200 OK'"),
        (b"Set-Cookie: s=hunter2\r\n" + SIZED, "it begins with 'Set-Cookie ...'"),
        (OK + b"Content-Length : 5, 6\r\n\r\n", "Content-Length values differ"),
        (OK + b"Content-Length : 5\r\n" + SIZED, "Content-Length values differ"),
        (OK + b"Content-Length: 5, 6\r\n\r\n", "Invalid Content-Length"),
        (OK + b"Content-Length: " + b"9" * 30 + b"\r\n\r\n", "Content-Length is impossibly large"),
        (OK + b"Content-Length : " + b"9" * 5000 + b"\r\n\r\n", "Content-Length is impossibly large"),
        (OK + b"Transfer-Encoding : chunked\r\n" + CHUNKED + b"\r\n", "a space before the colon of Transfer-Encoding"),
    ],
)
async def test_a_head_that_libcurl_cannot_read_is_pointed_out(site, answer, words):
    site.serve({"/": kept_open(site, answer)})
    with pytest.raises(FetchError) as failure:
        await get(site.url())
    assert (failure.value.cause, failure.value.transient, site.paths) == ("bad response", False, ["/"])
    assert words in failure.value.reason and "hunter2" not in failure.value.reason


async def get_over_tls(answer, *, resets=False):
    """From a server that ends without TLS's close_notify."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)

    def serve():
        with tls.wrap_socket(server.accept()[0], server_side=True) as peer:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
            peer.recv(65536)
            peer.sendall(answer)

    with socket.create_server(("127.0.0.1", 0)) as server:
        url, secrets = f"https://127.0.0.1:{server.getsockname()[1]}/", Secrets(insecure=True)
        return (await asyncio.gather(get(url, secrets=secrets), asyncio.to_thread(serve)))[0]


@pytest.mark.parametrize("head", [OK, OK.replace(b"1.1", b"1.0"), OK + b"Transfer-Encoding: identity\r\n"])
@pytest.mark.parametrize("times", [0, 1, 10_000])
async def test_a_body_that_ends_with_its_connection_needs_no_close_notify(head, times):
    assert (await get_over_tls(head + b"\r\n" + PAGE * times)).body == PAGE * times


@pytest.mark.parametrize(
    ("rest", "resets"),
    [
        (b"\r\n" + PAGE, True),
        (SIZED[:-1], False),
        (SIZED.replace(b"Length:", b"Length :")[:-1], False),
        (b"Transfer-Encoding: chunked\r\n" + CHUNKED[:-3], False),
    ],
)
async def test_a_body_over_tls_is_cut_by_a_reset_or_before_its_stated_end(rest, resets):
    with pytest.raises(FetchError) as failure:
        await get_over_tls(OK + rest, resets=resets)
    assert failure.value.cause == "cut body"


@pytest.mark.parametrize(
    ("name", "body"),
    [*[("gzip", gzip.compress(PAGE, mtime=0)[:-cut]) for cut in (8, 4, 1)], ("deflate", zlib.compress(PAGE)[:-4])],
)
async def test_a_compressed_body_is_whole_without_its_trailer(site, name, body):
    site.serve({"/": Reply(body, headers={"Content-Encoding": name})})
    assert (await get(site.url())).body == PAGE


async def test_a_request_is_sent_once_more_if_a_kept_alive_connection_closes_under_it(site):
    site.serve({"/": Reply(PAGE), "/late": one_by_one(Raw([]), Reply(PAGE)), "/never": Raw([])})
    sendings = []
    async with connected() as connection:
        await connection.send(site.url(), lambda: None)
        assert (await connection.send(site.url("/late"), lambda: sendings.append(1))).body == PAGE
        for _ in ("on a kept-alive connection", "on a new one"):
            with pytest.raises(FetchError, match="closed without an answer"):
                await connection.send(site.url("/never"), lambda: None)
    assert (site.page_hits, len(sendings)) == ({"/": 1, "/late": 2, "/never": 3}, 2)


async def test_a_dead_ipv6_address_does_not_use_up_the_timeout(site):
    class Both(Network):
        async def resolve(self, host, port):
            return ["::1", "127.0.0.1"]

    site.serve({"/": Reply(PAGE)})
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Without IPv6, the address is dead anyway.
            stack.enter_context(socket.create_server(("::1", site.port), family=socket.AF_INET6, backlog=0))
            for _ in range(3):  # With its queue full, it answers no further connection.
                waiting = stack.enter_context(socket.socket(socket.AF_INET6))
                waiting.setblocking(False)
                waiting.connect_ex(("::1", site.port))
        assert (await get(f"http://site.test:{site.port}/", network=Both())).body == PAGE


@pytest.mark.parametrize("cipher", ["AES128-SHA", "AES256-GCM-SHA384", "ECDHE-RSA-AES128-SHA"])
async def test_a_server_with_only_older_ciphers_is_accepted(cipher):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(tls)
    tls.maximum_version = ssl.TLSVersion.TLSv1_2
    tls.set_ciphers(cipher)
    with contextlib.closing(Site(tls)) as site:
        secrets = Secrets(ca_bundle=authority.cert_pem.bytes().decode())
        assert (await get(f"https://127.0.0.1:{site.port}/", secrets=secrets)).status == 404


async def test_a_plain_openssl_authority_is_trusted_by_its_own_crawl_and_for_its_own_names(tmp_path):
    new = "openssl req -newkey rsa:2048 -nodes"
    (tmp_path / "names").write_text("subjectAltName=IP:127.0.0.1")
    for command in (
        f"{new} -x509 -subj /CN=ca -keyout ca.key -out ca.pem",
        f"{new} -subj /CN=site -keyout site.key -out site.csr",
        "openssl x509 -req -in site.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names -out site.pem",
    ):
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.pem", tmp_path / "site.key")

    class Local(Network):
        async def resolve(self, host, port):
            return ["127.0.0.1"]

    secrets = capture(Access(ca_bundle=tmp_path / "ca.pem"))
    with contextlib.closing(Site(tls)) as site:
        url = f"https://127.0.0.1:{site.port}/"
        for trusting in (secrets, Secrets(insecure=True)):
            assert (await get(url, secrets=trusting)).status == 404
        with pytest.raises(FetchError, match="is not trusted"):
            await get(url)
        with pytest.raises(FetchError, match="is not trusted"):
            await get(
                url.replace("127.0.0.1", "site.test"), secrets=Secrets(ca_bundle=secrets.ca_bundle), network=Local()
            )


@pytest.mark.parametrize("has_bundle", [False, True])
@pytest.mark.parametrize("name", ["missing.pem", ""], ids=["missing", "folder"])
async def test_authorities_that_cannot_be_read_are_pointed_out_each_time(monkeypatch, tmp_path, name, has_bundle):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    secrets = Secrets(ca_bundle=authority.cert_pem.bytes().decode()) if has_bundle else None
    with contextlib.closing(Site(tls)) as site:
        for _ in range(2):
            with pytest.raises(FetchError, match="authorities cannot be read; see SSL_CERT_FILE"):
                await get(f"https://127.0.0.1:{site.port}/", secrets=secrets)


async def test_an_errors_body_is_kept_as_far_as_it_can_be_had(site):
    packed = {"Content-Encoding": "gzip"}
    cut = b"HTTP/1.1 503 Busy\r\nContent-Length: 5000\r\n\r\n" + PAGE
    expected = {
        "/packed": (Reply(gzip.compress(PAGE), 503, packed), PAGE),
        "/long": (Reply(b"x" * 30_000_000, 503), b"x" * 65536),
        "/bomb": (Reply(gzip.compress(b"x" * 5_000_000), 503, packed), b"x" * 65536),
        "/garbled": (Reply(PAGE, 503, packed), b""),
        "/cut": (Raw([cut]), PAGE),
    }
    for path, (reply, body) in expected.items():
        site.serve({path: reply})
        response = await get(site.url(path))
        assert (path, response.status, response.body) == (path, 503, body)
    site.serve({"/stalled": kept_open(site, cut)})
    assert (await get(site.url("/stalled"), timeout=2)).body == PAGE


async def test_libcurl_adds_no_header_and_no_header_adds_a_line(site):
    async with connected() as connection:
        await connection.request("POST", site.url(), {b"x-empty": b""}, body := b"a\0b" * 400_000)
        await connection.request("POST", site.url(), {}, None)
        await connection.send(site.url(), lambda: None)
        with pytest.raises(FetchError, match="line break") as failure:
            await connection.request("GET", site.url(), {b"x-key": b"hunter2\r\nHost: other"}, None)
    usual = {"Host", "Accept", "Accept-Encoding", "User-Agent"}
    assert [(set(request.headers) - usual, request.body) for request in site.requests] == [
        ({"X-Empty", "Content-Length"}, body),
        ({"Content-Length"}, b""),
        (set(), b""),
    ]
    assert "hunter2" not in failure.value.reason


@pytest.mark.parametrize(
    ("host", "domain", "is_kept"),
    [
        ("localhost:8000", "Domain=localhost", True),
        ("localhost", "domain = .LocalHost", True),
        ("wiki", "Domain=wiki", True),
        ("127.0.0.1", "Domain=127.0.0.1", True),
        ("site.test", "Domain=", True),
        ("site.test", "Domain", True),
        ("site.test", "Domain=localhost", False),
        ("site.test", "Domain=test", False),
    ],
)
def test_a_cookie_for_localhost_or_for_no_domain_is_its_hosts_own(host, domain, is_kept):
    jar = CookieJar([])
    jar.learn(f"http://{host}/", Response(status=200, headers=[(b"Set-Cookie", f"a=1; {domain}; Path=/".encode())]))
    assert jar.header_for(f"http://{host}/x") == (b"a=1" if is_kept else None)
    assert jar.header_for("http://www.site.test/") is None
