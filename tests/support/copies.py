"""Making a crawl's archives and mirrors, and reading them."""

import io

from warcio.archiveiterator import ArchiveIterator

from duracrawl import Client
from tests.support.home import seeing
from tests.support.site import Reply

PICTURE = Reply(
    '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>', headers={"Content-Type": "image/svg+xml"}
)
PDF = b"%PDF-1.4\n\xff\x00 not much of one"
AWKWARD = [
    *("/..%2F..%2Fout", "/%2e%2e%5cout/x", "/nul%00l", "/CON", "/con", "/Con.", "/.git/config", "/index.html"),
    *("/a", "/a/", "/A", "/a.html", "/a.html/b", "/a?b=1", "/a?b=2", "/a?b=%2F..%2F..", "/a%2Cb/", "/a:b*%3C%3E|"),
    *("/" + "%C3%A9" * 300, "/" + "%C3%A9" * 301, "/e%CC%81", "/%C3%A9", "/x//y", "/a~0123", "/q?z=1&a-b=2&a=%7E"),
]


def typed(body, media_type):
    return Reply(body, headers={"Content-Type": media_type})


async def export(crawled, output, **choices):
    """Returns what it said."""
    said = []
    with seeing(crawled.home.environment):
        client = Client(on_message=said.append)
    await client.export(None, output, **choices)
    return " ".join(said)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".duracrawl-files")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def records_in(data):
    found = ArchiveIterator(io.BytesIO(data), check_digests="raise")
    return [(record, record.content_stream().read()) for record in found]


def targets_in(data):
    responses = (record for record, _ in records_in(data) if record.rec_type == "response")
    return sorted(record.rec_headers["WARC-Target-URI"] for record in responses)


def watch(tab):
    """The requests that fail from now on. The icon's may be called off, since going to the next page does not wait."""
    failed = []
    tab.on("requestfailed", lambda request: request.failure != "net::ERR_ABORTED" and failed.append(request.url))
    tab.on("response", lambda response: response.status >= 400 and failed.append((response.url, response.status)))
    return failed
