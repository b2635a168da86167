"""Programs written against a release keep working, and what users stored with it opens and goes on."""

import contextlib
import gzip
import json
import tarfile
from pathlib import Path

import pytest

from tests.release.harbour import ORIGIN, PAGES, harbour
from tests.release.surface import surface
from tests.support.home import Home
from tests.support.site import Reply

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.fixture
def old_home(release, tmp_path, site, monkeypatch):
    monkeypatch.delenv("DURACRAWL_TEST_DATABASE", raising=False)
    with tarfile.open(release / "home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    site.serve(harbour())
    with contextlib.closing(Home(tmp_path)) as home:
        home.query("PRAGMA journal_mode = WAL")  # As the release left it. Packing it into one file undid that.
        proxies = json.dumps(dict.fromkeys(("http", "https", "loopback"), site.url()))
        for table in ("crawls", "schedules"):
            home.query(f"UPDATE {table} SET secrets = json_set(secrets, '$.proxies', json(?))", proxies)
        yield home


def exported_then(home, crawl_id):
    return [json.loads(line) for line in (home.path / "exports" / f"{crawl_id}.jsonl").read_text().splitlines()]


def responses(path):
    """Without the record at the start, which describes the file."""
    return gzip.decompress(path.read_bytes()).split(b"WARC/1.1\r\n")[2:]


def test_every_public_name_flag_route_and_signal_is_still_there(release):
    assert set((release / "surface.txt").read_text().splitlines()) - set(surface()) == set()


def test_its_home_opens_and_exports_the_same_records(old_home, tmp_path):
    states = {"finished": "completed", "recrawl": "completed", "paused": "paused", "running": "interrupted"}
    assert {crawl["id"]: crawl["state"] for crawl in old_home.json("list")} == states
    for crawl_id in states:
        then, now = exported_then(old_home, crawl_id), old_home.json_lines("export", crawl_id, "--all")
        assert [{key: record[key] for key in then[0]} for record in now] == then

    old_home.run("export", "recrawl", "-o", tmp_path / "now.warc.gz")
    assert len(responses(tmp_path / "now.warc.gz")) == PAGES
    assert responses(tmp_path / "now.warc.gz") == responses(old_home.path / "exports" / "recrawl.warc.gz")
    assert old_home.json_lines("diff", "finished", "recrawl", "--json") == []


async def test_its_unfinished_crawls_and_its_schedule_go_on(old_home, site):
    await old_home.client.resume("paused")
    everything = {record["url"]: record["state"] for record in exported_then(old_home, "finished")}
    requests_needed = 0
    for crawl_id in ("paused", "running"):
        assert (await old_home.finish(crawl_id)).state == "completed"
        now = {record["url"]: record for record in old_home.json_lines("export", crawl_id, "--all")}
        assert {url: record["state"] for url, record in now.items()} == everything
        stored = [record for record in exported_then(old_home, crawl_id) if record["state"] == "completed"]
        assert [now[record["url"]]["fetched_at"] for record in stored] == [record["fetched_at"] for record in stored]
        requests_needed += PAGES - len(stored)

    pages = [request for request in site.requests if request.path.removeprefix(f"{ORIGIN}/").isdigit()]
    assert len(pages) == requests_needed > 0
    assert {(request.headers["X-Key"], request.headers["Cookie"]) for request in pages} == {("open", "berth=12")}

    schedule = await old_home.client.schedules.status("nightly")
    assert (schedule.cron, schedule.keep) == ("0 3 29 2 *", 3)
    run = await old_home.finish(await old_home.client.schedules.run("nightly"))
    assert (run.counts["completed"], run.settings.field) == (PAGES, ("first=p",))
    assert (await old_home.client.schedules.status("nightly")).next_run_at.month == 2


async def test_a_better_text_is_no_change_of_the_site(old_home, site):
    def edit(path, old, new):
        page = site.routes[ORIGIN + path]
        site.routes[ORIGIN + path] = Reply(page.body.replace(old, new), headers=page.headers)

    edit("/1", "</title>", "</title><!-- served at noon -->")
    edit("/2", "This is", "That was")
    then = {record["url"]: record["text"] for record in exported_then(old_home, "finished")}
    flags = "--since", "finished", "--id", "now", "--field", "first=p", "--proxy", site.url(), "--delay", 0
    old_home.run("start", f"{ORIGIN}/", *flags)

    now = {record["url"]: record["text"] for record in old_home.json_lines("export", "now")}
    assert all(now[ORIGIN + path] != then[ORIGIN + path] for path in ("/", "/1"))
    assert [(each["url"], each["change"]) for each in old_home.json_lines("diff", "finished", "now", "--json")] == [
        (f"{ORIGIN}/2", "changed")
    ]
    assert [record["url"] for record in old_home.json_lines("export", "now", "--changed")] == [f"{ORIGIN}/2"]
    lines = (await old_home.client.text_diff("finished", "now", "/2")).splitlines()
    assert [line for line in lines[2:] if line.startswith(("+", "-"))] == ["-This is page 2.", "+That was page 2."]

    old_home.query("UPDATE pages SET segment = '' WHERE crawl_id = 'finished'")  # As with --no-keep-raw.
    unsure = [change async for change in old_home.client.diff("finished", "now", unchecked=True)]
    # Neither text can be compared any more, but the field of the second page still can.
    assert sorted((each.url, each.change, [*each.fields]) for each in unsure) == [
        (f"{ORIGIN}/1", "unchecked", []),
        (f"{ORIGIN}/2", "changed", ["first"]),
    ]
