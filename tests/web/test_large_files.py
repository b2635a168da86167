import gzip
import hashlib
import io
import random
import tracemalloc
import zipfile

import brotli
import docx
import pypdf
import pytest
import zstandard
from warcio.archiveiterator import ArchiveIterator

from tests.results.test_documents import pdf
from tests.support.frontier import Frontier
from tests.support.site import Raw, Reply, page, robots

MB = 2**20


def noise(size):
    return random.Random(1).randbytes(size)


def file(body, media_type="application/octet-stream", **headers):
    return Reply(body, headers={"Content-Type": media_type, **headers})


def large_pdf(text, size):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(text)))
    writer.add_attachment("soundings", noise(size))
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def endless(site, head, piece=b"x" * 1000, pause=0.0):
    yield b"HTTP/1.1 200 OK\r\n%s\r\n\r\n" % head
    while not site.closing.wait(pause):
        yield piece


async def stored_bodies(crawled, path):
    await crawled.home.client.export(crawled.status.id, path)
    with path.open("rb") as archive:
        records = ArchiveIterator(archive, check_digests="raise")
        return [record.content_stream().read() for record in records if record.rec_type == "response"]


async def test_a_pdf_of_22_mb_is_stored_and_has_its_text(crawl, site, tmp_path):
    body = large_pdf("High water", 22 * MB)
    site.serve({"/": page("/tides.pdf"), "/tides.pdf": file(body, "application/pdf")})
    crawled = await crawl(crawl_id="first")
    assert crawled.pages["/tides.pdf"].text == "High water"
    for name in ("out.warc.gz", "out.warc"):
        assert body in await stored_bodies(crawled, tmp_path / name)
    assert (await crawled.home.client.check()).problems == []
    assert (await crawl(since="first")).status.unchanged == 2


async def test_a_large_office_file_is_known_by_its_bytes(crawl, site):
    document = docx.Document()
    document.add_paragraph("Low water")
    document.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved, "a") as package:
        package.writestr("word/media/chart.png", noise(3 * MB))
    site.serve({"/": file(saved.getvalue())})
    assert (await crawl()).pages["/"].text == "Low water"


@pytest.mark.parametrize(("name", "library"), [("gzip", gzip), ("br", brotli), ("zstd", zstandard)])
async def test_a_large_compressed_file_is_stored_whole(crawl, site, name, library):
    body = noise(2 * MB) + bytes(22 * MB)
    packed = library.compress(body, **({"quality": 1} if library is brotli else {}))
    site.serve({"/": page("/a"), "/a": file(packed, **{"Content-Encoding": name})})
    assert (await crawl()).pages["/a"].hash == hashlib.sha256(body).hexdigest()


async def test_no_step_holds_a_large_file_in_memory(tmp_path, site):
    class Elsewhere:
        size, answers, longest_silence = 1, 0, 600

        async def parse(self, job):
            """A parser is another process."""

    piece = noise(MB)
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/pdf\r\nContent-Length: %d\r\n\r\n" % (64 * MB)
    site.serve({"/": page("/a"), "/a": Raw([head, *[piece] * 64])})
    frontier = Frontier(tmp_path, site, timeout=600)
    batches, frontier.pool = await frontier.past_the_seed(), Elsewhere()
    tracemalloc.start()
    try:
        records = await frontier.finish(batches)
        assert (await frontier.home.client.check()).problems == []
        await frontier.home.client.export("c", tmp_path / "out.warc")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [record.state for record in records.values()] == ["completed"] * 2
    assert peak < 40 * MB < (tmp_path / "out.warc").stat().st_size


async def test_a_body_over_the_limit_fails_and_names_the_flag(crawl, site):
    routes = {
        "/declared": file(bytes(3 * MB), "video/mp4"),
        "/endless": Raw(endless(site, b"Content-Type: application/zip")),
        "/bomb": file(gzip.compress(bytes(9 * MB)), **{"Content-Encoding": "gzip"}),
        "/html": Reply("<p>" + "x" * 3 * MB),
    }
    site.serve({"/": page(*routes, "/fits"), "/fits": file(bytes(2 * MB), "audio/mpeg"), **routes})
    crawled = await crawl(max_size="2MB")
    assert crawled.causes("failed") == dict.fromkeys(routes, "too large")
    assert all("larger than --max-size (2 MB)" in crawled.records[site.url(path)].reason for path in routes)
    assert crawled.records[site.url("/declared")].reason.startswith("3 MB")
    assert crawled.pages["/fits"].hash == hashlib.sha256(bytes(2 * MB)).hexdigest()


async def test_a_higher_limit_and_a_retry_get_the_file(home, site):
    site.serve({"/": page("/a"), "/a": file(large_pdf("High water", 2 * MB), "application/pdf")})
    crawl_id = f"large-{site.port}"
    assert "--max-size" in home.run("start", site.url(), "--id", crawl_id, "--max-size", "1MB").stderr
    assert "--max-size" in home.run("failed", crawl_id).stdout
    await home.client.update(crawl_id, max_size="3MB")
    await home.client.retry(crawl_id)
    await home.client.wait(crawl_id)
    assert (await home.client.page(crawl_id, "/a")).text == "High water"


@pytest.mark.parametrize("media_type", [b"audio/mpeg", b"text/event-stream"])
async def test_a_stream_is_left_out_at_once_and_says_so(crawl, site, media_type):
    site.serve({"/": page("/live"), "/live": Raw(endless(site, b"Content-Type: " + media_type, pause=3600))})
    record = (await crawl(timeout=3600)).records[site.url("/live")]
    assert (record.state, record.attempts, "is left out" in record.reason) == ("failed", 1, True)


async def test_a_file_that_outlasts_the_timeout_names_that_flag(crawl, site):
    head = b"Content-Type: application/zip\r\nContent-Length: %d" % (50 * MB)
    site.serve({"/": page("/slow"), "/slow": lambda: Raw(endless(site, head, pause=0.01))})
    record = (await crawl(timeout=2, max_attempts=1)).records[site.url("/slow")]
    assert record.reason.endswith("of 50 MB arrived within 2 s; raise --timeout")


async def test_the_start_of_a_huge_robots_txt_is_obeyed(crawl, site):
    rules = "User-agent: *\nDisallow: /drafts\n" + "# more\n" * 3_200_000
    site.serve({"/robots.txt": robots(rules), "/": page("/drafts"), "/drafts": page()})
    assert (await crawl()).causes("skipped") == {"/drafts": "robots.txt"}
