import contextlib
import gzip
import io
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from duracrawl import InvalidInput, StorageError
from duracrawl.crawls import backup, cleaning, control
from duracrawl.crawls.checking import check
from duracrawl.store.segments import FolderSegments
from tests.support import servers
from tests.support.frontier import Frontier, open_migrated
from tests.support.home import Home
from tests.support.site import Reply, tree


def largest_segment(home, crawl_id):
    [(key, pages), *_] = home.query(
        "SELECT segment, count(*) FROM pages WHERE crawl_id = ? GROUP BY 1 ORDER BY 2 DESC", crawl_id
    )
    return key, pages


def spoil(segments, key, how):
    whole = segments.read(key)
    spoilt = {"cut": whole[:-10], "emptied": b"", "changed": whole[:99] + bytes([whole[99] ^ 1]) + whole[100:]}
    segments.delete([key]) if how == "deleted" else segments.write(key, io.BytesIO(spoilt[how]))


@pytest.mark.parametrize("how", ["cut", "emptied", "changed", "deleted"])
@pytest.mark.parametrize("store", ["folder", servers.case("s3")])
async def test_a_spoilt_segment_fails_a_warc_export_and_is_found_by_check(
    crawl, site, tmp_path, monkeypatch, how, store
):
    if store == "s3":
        server = servers.shared(servers.S3)
        for name, value in (server.environment | {"DURACRAWL_SEGMENTS_URL": server.new_url()}).items():
            monkeypatch.setenv(name, value)
    site.serve(tree(9))
    home = (await crawl(crawl_id="c", extract="none")).home
    assert (await home.client.check()).problems == []
    key, pages = largest_segment(home, "c")
    spoil(home.segments, key, how)

    problem = "missing" if how == "deleted" else "damaged"
    with pytest.raises(StorageError, match=f"{key}.* is {problem}; `crawl check c`"):
        await home.client.export("c", tmp_path / "out.warc.gz")
    assert not (tmp_path / "out.warc.gz").exists()
    report = await home.client.check("c")
    assert [(bad.segment, bad.problem, bad.pages) for bad in report.problems] == [
        (key, problem, 1 if how in ("cut", "changed") else pages)
    ]
    assert report.pages == 9


async def test_check_fetches_the_lost_pages_again_also_of_a_recrawl(home, site):
    site.serve(tree(9))
    first = (await home.crawl(site.url(), extract="none")).id
    second = home.json("start", site.url(), "--extract=none", "--since", first)["id"]
    key, pages = largest_segment(home, first)
    spoil(home.segments, key, "emptied")
    found = home.run("check", second, expect=1)
    assert key in found.stdout and f"crawl check {second} --refetch" in found.stderr

    site.requests.clear()
    assert home.json("check", second, "--refetch")["refetched"] == {second: pages}
    assert list(site.page_hits.values()) == [1] * pages
    assert (await home.finish(second)).unchanged == 9 - pages
    assert "all are whole" in home.run("check", second).stderr
    parts = [part async for part in home.client.export_bytes(second, format="warc")]
    assert gzip.decompress(b"".join(parts)).count(b"WARC-Type: response") == 9


async def test_a_page_that_cannot_be_fetched_again_keeps_its_text(tmp_path, site):
    site.serve(tree(2))
    frontier = Frontier(tmp_path, site)
    await frontier.finish(await frontier.past_the_seed())
    frontier.segments.delete(
        key for (key,) in frontier.home.query("SELECT segment FROM pages WHERE text LIKE '%page 1%'")
    )
    site.serve({"/1": Reply(status=404)})
    lost = check(frontier.database, frontier.segments, "c", is_up=False)[1]["c"]
    control.change(frontier.database, "c", lambda ledger: control.fetch_again(ledger, lost))
    record = (await frontier.finish(frontier.step().batches))["/1"]
    assert (record.state, record.text.startswith("This is page 1.")) == ("failed", True)
    assert (await frontier.home.client.check()).problems == []


async def test_check_finds_what_a_database_without_its_wal_has_forgotten(crawl, site, tmp_path, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    site.serve(tree(9))
    home = (await crawl(crawl_id="old", extract="none")).home
    cleaning.close(database := open_migrated(home), home.segments, None, "old")
    home.query("PRAGMA wal_checkpoint(TRUNCATE)")
    await crawl(crawl_id="new", extract="none")
    (restored := Home(tmp_path / "restored")).path.mkdir()
    shutil.copy(home.path / "crawls.db", restored.path)
    shutil.copytree(home.path / "segments", restored.path / "segments")
    database.close()

    problems = restored.json("check", expect=1)["problems"]
    assert {(bad["problem"], bad["segment"]) for bad in problems} == {
        ("orphaned", key) for key in home.segments.keys("new")
    }
    assert restored.json("check", "--delete-orphans")["deleted"] == len(problems) > 0
    assert restored.json("check") == {"crawls": 1, "pages": 9, "problems": [], "refetched": {}, "deleted": 0}


async def test_the_files_of_batches_in_flight_are_never_deleted_as_orphans(tmp_path, site):
    site.serve(tree(9))
    frontier = Frontier(tmp_path, site, concurrency=1, extract="none")
    [batch] = await frontier.past_the_seed()
    output = await frontier.work(batch)
    assert check(frontier.database, frontier.segments, None, is_up=True)[0].problems == []
    assert (await frontier.home.client.check(delete_orphans=True)).deleted == 0
    assert frontier.step(output).done
    assert (await frontier.home.client.check()).problems == []


async def test_a_backup_from_the_middle_of_a_crawl_is_a_home_in_which_it_goes_on(tmp_path, site, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    site.serve(tree(40))
    frontier = Frontier(tmp_path / "home", site, extract="none")
    outputs = [await frontier.work(batch) for batch in await frontier.past_the_seed()]
    with frontier.database.write():  # A writer keeps no backup waiting.
        made = frontier.home.json("backup", tmp_path / "backups" / "monday")
    assert (made["crawls"], made["segments"], made["missing"]) == (1, 1, [])
    assert len(await frontier.finish(frontier.step(*outputs).batches)) == 40

    frontier.home = Home(Path(made["folder"]))
    assert (frontier.home.path.stat().st_mode & 0o777, frontier.home.query("PRAGMA journal_mode")) == (
        0o700,
        [("wal",)],
    )
    frontier.database, frontier.segments = open_migrated(frontier.home), frontier.home.segments
    frontier.epoch, frontier.sequence = "restored", 0
    frontier.home.query("UPDATE batches SET window_end = 0")
    assert {record.state for record in (await frontier.finish(frontier.step().batches)).values()} == {"completed"}
    report = await frontier.home.client.check()
    assert (report.pages, report.problems) == (40, [])
    with pytest.raises(InvalidInput, match="exists already"):
        await frontier.home.client.backup(made["folder"])


async def test_a_backup_starts_again_if_a_crawl_is_deleted_under_it(crawl, site, tmp_path, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    site.serve(tree(2))
    await crawl(crawl_id="goes", extract="none")
    home = (await crawl(crawl_id="stays", extract="none")).home
    copy_segments = backup._copy_segments

    def delete_first(database, source, target):
        cleaning.erase(open_migrated(home), source, None, "goes")
        return copy_segments(database, source, target)

    monkeypatch.setattr(backup, "_copy_segments", delete_first)
    report = await Home(Path((await home.client.backup(tmp_path / "copy")).folder)).client.check()
    assert (report.crawls, report.pages, report.problems) == (1, 2, [])


@pytest.mark.thorough
async def test_a_backup_of_postgresql_is_restored_by_pg_restore(crawl, site, tmp_path, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "postgresql")
    programs = Path(servers.program("postgresql", "pg_dump")).parent
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    site.serve(tree(3))
    crawled = await crawl(extract="none")
    folder = Path((await crawled.home.client.backup(tmp_path / "copy")).folder)
    with contextlib.closing(Home(folder)) as restored:
        url = restored.environment["DURACRAWL_DATABASE_URL"]
        subprocess.run([programs / "pg_restore", "--dbname", url, folder / "crawls.dump"], check=True)
        assert {record.url: record async for record in restored.client.pages()} == crawled.records
        assert (await restored.client.check()).problems == []


async def test_a_backup_has_no_segment_that_was_committed_after_its_moment(tmp_path, site, monkeypatch):
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", "sqlite")
    site.serve(tree(3))
    frontier = Frontier(tmp_path / "home", site, extract="none")
    outputs = [await frontier.work(batch) for batch in await frontier.past_the_seed()]
    copy_segments = backup._copy_segments
    monkeypatch.setattr(backup, "_copy_segments", lambda *stores: frontier.step(*outputs) and copy_segments(*stores))
    report = await Home(Path((await frontier.home.client.backup(tmp_path / "copy")).folder)).client.check()
    assert (report.pages, report.problems) == (1, [])


async def test_a_backup_has_the_resources_too(crawl, site, tmp_path):
    site.serve(
        {"/": Reply("<p>Tides.<img src=/1.png>"), "/1.png": Reply(b"PNG", headers={"Content-Type": "image/png"})}
    )
    backup = await (await crawl(resources=True)).home.client.backup(tmp_path / "copy")
    report = await Home(tmp_path / "copy").client.check()
    assert (backup.segments, report.pages, report.problems) == (2, 2, [])


async def test_what_a_crawls_clean_up_deletes_meanwhile_is_no_orphan(crawl, site, monkeypatch):
    site.serve(tree(1))
    crawled = await crawl()
    home, list_keys = crawled.home, FolderSegments.keys
    leftover = home.query("SELECT segment FROM pages")[0][0].replace(".warc", "0.warc")
    home.segments.write(leftover, io.BytesIO(b"x"))
    assert [each.segment for each in (await home.client.check()).problems] == [leftover]

    def list_and_then_clean_up(self, *arguments):
        keys = list(list_keys(self, *arguments))
        self.delete([leftover])
        return keys

    monkeypatch.setattr(FolderSegments, "keys", list_and_then_clean_up)
    assert (await home.client.check()).problems == []
