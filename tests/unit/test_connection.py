import gzip
import socket
import time
import zlib
from email.utils import formatdate

import brotli
import pytest
import zstandard

from duracrawl.model.identity import Identity, Secrets
from duracrawl.model.responses import FetchError, Response
from duracrawl.network.body import Limit
from duracrawl.network.connection import Connection
from duracrawl.network.visitor import Visitor
from duracrawl.urls.normal_form import split
from tests.support.ports import unused_port
from tests.support.site import Raw, Reply

PAGE = b"<!doctype html><title>T</title><p>Harbour opens at nine.</p>" * 3
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"


async def get(url, timeout=30, proxies=None, network=None, **options):
    identity = Identity(
        host_key=split(url).host_key, secrets=Secrets(proxies=proxies or {}), private_hosts=["127.0.0.1"]
    )
    connection = Connection(Visitor(identity, network), timeout)
    try:
        return await connection.send(url, lambda: None, **options)
    finally:
        connection.hang_up()


def encoded(name, body):
    return Reply(body, headers={"Content-Encoding": name})


@pytest.mark.parametrize(
    "reply",
    [
        encoded("gzip", gzip.compress(PAGE)),
        encoded("gzip", gzip.compress(PAGE[:20]) + gzip.compress(PAGE[20:])),
        encoded("deflate", zlib.compress(PAGE)),
        encoded("deflate", zlib.compress(PAGE)[2:-4]),
        encoded("deflate", zlib.compress(PAGE) + b"\r\n"),
        encoded("deflate", zlib.compress(PAGE)[:-1]),
        encoded("br", brotli.compress(PAGE)),
        encoded("zstd", zstandard.compress(PAGE[:20]) + zstandard.compress(PAGE[20:])),
        encoded("gzip, br", brotli.compress(gzip.compress(PAGE))),
        encoded("UTF-8", PAGE),
        Raw([OK + b"Content-Length: %d\r\n" % len(PAGE) * 2 + b"\r\n" + PAGE]),
    ],
)
async def test_compression_is_undone_and_a_missing_type_is_sniffed(site, reply):
    site.serve({"/": reply})
    response = await get(site.url())
    assert (response.body, response.is_html) == (PAGE, True)


@pytest.mark.parametrize(
    ("reply", "cause", "is_transient"),
    [
        (Raw([OK + b"Content-Length: 5000\r\n\r\n" + PAGE]), "cut body", True),
        (Raw([OK + b"Transfer-Encoding: chunked\r\n\r\n5\r\n<p>Hi\r\n"]), "cut body", True),
        (encoded("gzip", gzip.compress(PAGE)[:40]), "cut body", True),
        (encoded("br", brotli.compress(PAGE)[:-5]), "cut body", True),
        (encoded("zstd", zstandard.compress(PAGE)[:-5]), "cut body", True),
        *[(encoded(name, PAGE), "bad response", False) for name in ("gzip", "br", "zstd")],
        (encoded("deflate", zlib.compress(PAGE)[:-4] + bytes(4)), "bad response", False),
        (encoded("deflate", zlib.compress(b"x" * 8183, 0)[:-1] + b"!"), "bad response", False),  # Across two steps.
        (Raw([]), "connection error", True),
        (encoded("gzip", gzip.compress(b"") * 100_000), "bad response", False),
        (encoded("gzip, gzip, gzip", gzip.compress(gzip.compress(gzip.compress(PAGE)))), "bad response", False),
    ],
)
async def test_a_broken_response_is_never_taken_for_a_whole_one(site, reply, cause, is_transient):
    site.serve({"/": reply})
    with pytest.raises(FetchError) as failure:
        await get(site.url())
    assert (failure.value.cause, failure.value.transient) == (cause, is_transient)


async def test_a_dripping_response_ends_at_the_timeout_and_a_stream_after_its_headers(site):
    def endless(head):
        yield head + b"\r\n"
        while not site.closing.wait(0.05):
            yield b"x"

    site.serve({"/slow": Raw(endless(OK)), "/radio": Raw(endless(OK.replace(b"text/html", b"audio/mpeg")))})
    with pytest.raises(FetchError, match=r"within 0\.5 s"):
        await get(site.url("/slow"), timeout=0.5)
    assert (await get(site.url("/radio"))).truncated


@pytest.mark.parametrize(("name", "library"), [("gzip", gzip), ("br", brotli), ("zstd", zstandard)])
async def test_a_compression_bomb_is_inflated_no_further_than_the_limit(site, name, library):
    site.serve({"/": encoded(name, library.compress(b"x" * 5_000_000))})
    response = await get(site.url(), limit=Limit(100_000))
    assert (response.truncated, len(response.body)) == (True, 100_001)


async def test_the_request_target_is_sent_byte_for_byte(site):
    await get(site.url(target := "/t/in%252Fout/100%/a|b[1]?q={x}`|%zz"))
    assert site.paths == [target]


async def test_failures_to_connect_are_told_apart(site, monkeypatch):
    def no_such_host(*arguments, **options):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", no_such_host)
    urls = {"DNS": "http://xn--ls8h.test/", "connection refused": f"http://127.0.0.1:{unused_port()}/"}
    for cause, url in urls.items():
        with pytest.raises(FetchError) as failure:
            await get(url)
        assert failure.value.cause == cause


async def test_a_proxy_is_asked_for_the_whole_url(site):
    await get("http://site.test/a?b", proxies={"http": site.url()})
    assert site.paths == ["http://site.test/a?b"]


def test_retry_after_is_seconds_or_a_date_and_is_capped():
    now = int(time.time())
    values = {"2": 2, formatdate(now + 30, usegmt=True): 30, "9" * 400: 604_800, "-5": 0, "soon": 0, "²": 0}
    for value, seconds in values.items():
        assert Response(status=429, headers=[(b"Retry-After", value.encode("latin-1"))]).retry_after(now) == seconds
