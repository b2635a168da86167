import io
import subprocess
import sys

import pytest

from duracrawl.model.errors import SegmentMissing
from duracrawl.model.messages import BatchOutput
from duracrawl.model.responses import Response
from duracrawl.parse.pool import ParserPool
from duracrawl.parse.step import parse_batch
from duracrawl.store.batch_files import Results, StoredResponse, UrlResult, read_batch_file, write_batch_file
from duracrawl.store.sealed_segments import SealedSegments
from duracrawl.store.segment_reading import local_path
from duracrawl.store.segments import FolderSegments
from duracrawl.store.warc import response_record

PAGES = 60


@pytest.fixture(params=["folder", "remote"])
def segments(request, tmp_path):
    store = SealedSegments(FolderSegments(tmp_path))
    if request.param == "remote":
        store.name = "s3://bucket/folder"
    return store


async def parsed(segments, *, damaged=None, is_reparse=False):
    warc, urls = bytearray(), []
    for number in range(PAGES):
        url = f"http://site.test/{number}"
        record = b"".join(response_record(url, Response(status=200, body=b"<title>%d</title>" % number)))
        body_hash = None if is_reparse and number != damaged else "known"
        stored = StoredResponse(offset=len(warc), length=len(record), is_html=True, body_hash=body_hash)
        urls.append(UrlResult(url_id=number, url=url, started_at=0, finished_at=0, stored=stored))
        warc += record
        warc[-6] ^= number == damaged
    segments.write("c/pages.warc.gz", io.BytesIO(warc))
    results = Results(urls=urls, warc="c/pages.warc.gz", text_format="none", is_reparse=is_reparse)
    fetched = BatchOutput(batch_id=1, results=write_batch_file(segments, "c/results.json", results), to_parse=PAGES)
    pool = ParserPool(30)
    try:
        return read_batch_file(segments, (await parse_batch(fetched, segments, pool)).results, Results).urls
    finally:
        await pool.close()


async def test_parsers_read_the_records_of_any_store(segments):
    assert [result.page.title for result in await parsed(segments)] == [str(number) for number in range(PAGES)]
    assert (local_path(segments, "c/pages.warc.gz") is None) == segments.name.startswith("s3:")


async def test_a_damaged_record_fails_its_batch(segments):
    with pytest.raises(SegmentMissing, match="damaged"):
        await parsed(segments, damaged=7)


async def test_a_reparse_goes_on_past_a_damaged_record(segments):
    results = await parsed(segments, damaged=7, is_reparse=True)
    assert [result.url_id for result in results if not result.page] == [7]
    assert all(result.stored.body_hash and not result.failure for result in results)


def test_a_parser_for_links_loads_no_heavy_library():
    program = """
import sys
from duracrawl.parse.page import ParseJob, parse
from duracrawl.parse.parser_process import serve
parse(ParseJob(url="http://site.test/", body=b"<!doctype html><html>Hi", text_format="none", may_be_sitemap=True))
print({"trafilatura", "lxml", "numpy", "pydantic", "sqlalchemy"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
