import csv
import gzip
import io
import re
import subprocess
import sys

import duckdb
import pytest
import yaml
from fastwarc.warc import ArchiveIterator, WarcRecordType

from duracrawl import InvalidInput, StorageError
from duracrawl.results.selection import Selection
from duracrawl.store.tables import Table
from tests.support.home import ROOT
from tests.support.site import Reply, page, tree

AWKWARD = [
    "/a/../%2e%2e%2f%2e%2e/x",
    "/CON",
    "/con",
    "/Con.",
    "/a?b=1",
    "/a?b=2",
    "/" + "é" * 900,
    "/a:b*<>|",
    "/a",
    "/a/",
]
TITLE = '---: "x" #\u2028=1'


@pytest.fixture
async def crawled(crawl, site):
    site.serve(
        {
            "/": page(*AWKWARD, "/gone", "/long", title=TITLE),
            "/gone": Reply(status=404),
            "/long": page(text="😀 word " * 9000),
        }
    )
    site.intercept = lambda path: (
        None if path in site.routes or path.endswith((".txt", ".xml")) else page(text=path[:20])
    )
    return await crawl(field=["title=title", "all[]=p"])


async def test_warc_and_parquet_of_a_crawl_that_was_killed_and_resumed(own_home, site, tmp_path):
    site.serve(tree(150))
    released = site.hold_after(40)
    own_home.run("start", site.url(), "--id=c", "--detach", "--concurrency=2", "--field=words=p")
    await own_home.until("c", lambda status: status.counts["completed"] > 10 and status.counts["in_progress"])
    assert 10 < await own_home.client.export("c", tmp_path / "so-far.warc") < 150
    own_home.kill_stack()
    released.set()
    own_home.run("resume", "c", "-o", tmp_path / "c.warc.gz")

    for name in ("c.warc.gz", "so-far.warc"):
        check = subprocess.run(
            [sys.executable, "-m", "warcio.cli", "check", "-v", tmp_path / name], capture_output=True, text=True
        )
        assert (check.returncode, "digest pass" in check.stdout) == (0, True), check.stdout
    with (tmp_path / "c.warc.gz").open("rb") as file:
        found = [
            (r.headers["WARC-Target-URI"], r.reader.read().decode())
            for r in ArchiveIterator(file, WarcRecordType.response)
        ]
    assert sorted(found) == sorted((site.url(path), reply.body) for path, reply in tree(150).items())
    assert (
        gzip.decompress((tmp_path / "c.warc.gz").read_bytes())[:8]
        == (tmp_path / "so-far.warc").read_bytes()[:8]
        == b"WARC/1.1"
    )

    own_home.run("export", "c", "-o", tmp_path / "c.parquet")
    query = (
        "SELECT count(DISTINCT url), count(DISTINCT fields->>'words'), max(len(links)), min(year(fetched_at)) > 2000"
    )
    assert duckdb.sql(f"{query} FROM '{tmp_path}/c.parquet'").fetchall() == [(150, 150, 9, True)]


async def test_markdown_files_have_safe_distinct_names_and_front_matter(crawled, tmp_path):
    folder = tmp_path / "out"
    for _ in range(2):
        assert await crawled.home.client.export(None, f"{folder}/") == len(crawled.pages) == 12
    files = list(folder.iterdir())
    assert len({file.name.lower() for file in files}) == 12
    assert all(file.is_file() and file.name.isascii() and len(file.name) < 130 for file in files)
    for file in files:
        _, head, text = file.read_text().split("---\n", 2)
        record = crawled.records[(front := yaml.safe_load(head))["url"]]
        assert (front["title"], front["fields"], text.strip()) == (record.title, record.fields, record.text)

    (folder / "mine.md").write_text("My notes")
    with pytest.raises(StorageError, match=r"mine\.md"):
        await crawled.home.client.export(None, folder)
    assert len(list(folder.iterdir())) == 13


async def test_filters_and_columns(crawled, site):
    async def rows(**choices):
        await crawled.home.client.export(None, text := io.StringIO(newline=""), format="csv", **choices)
        return list(csv.DictReader(io.StringIO(text.getvalue(), newline="")))

    assert await rows(status=[404], columns="url,reason") == [
        {"url": site.url("/gone"), "reason": "HTTP 404 Not Found"}
    ]
    assert await rows(match="b=2", columns=["fields.all"]) == [{"fields.all": '["/a?b=2"]'}]
    first, *_, long = await rows()
    assert first["fields.title"].startswith("'---")
    assert (len(long["text"].encode("utf-16-le")) // 2 in (32_766, 32_767), long["text"][-1]) == (True, "…")
    with pytest.raises(InvalidInput, match=r"no column 'fields\.price'"):
        await rows(columns="fields.price")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.parquet", "out.warc.gz", "out/"])
async def test_a_failed_export_leaves_the_good_one(crawled, tmp_path, monkeypatch, name):
    (folder := tmp_path / "exports").mkdir()
    await crawled.home.client.export(None, f"{folder}/{name}")
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    chunks = Selection.chunks

    def failing(*arguments):
        yield next(chunks(*arguments))[:3]
        raise StorageError("The database went away.")

    monkeypatch.setattr(Selection, "chunks", failing)
    with pytest.raises(StorageError, match="went away"):
        await crawled.home.client.export(None, f"{folder}/{name}")
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before


async def test_the_documented_queries_run_and_every_table_is_named(crawled):
    doc = (ROOT / "docs" / "tables.md").read_text()
    assert [name for name in Table.metadata.tables if f"`{name}`" not in doc] == []
    for query in re.search(r"```sql\n(.*?)```", doc, re.DOTALL)[1].split(";")[:-1]:
        assert crawled.home.query(query.replace("'shop'", f"'{crawled.status.id}'"))
