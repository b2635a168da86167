import csv
import json
import os
import pty
import subprocess
import sys
import threading

import pytest

import duracrawl
from tests.support.site import page, tree

PAGE_KEYS = "url status state content_type depth found_on fetched_at title text language published links hash fields"
PAGE_KEYS += " noindex canonical duplicate_of"
NOWHERE = "127.0.0.1:1"


def test_help_and_version_import_nothing_heavy(own_home):
    code = "import sys, duracrawl.cli.main; print(*{'temporalio', 'sqlalchemy', 'httpx', 'lxml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
    assert own_home.run("--version").stdout == f"duracrawl {duracrawl.__version__}\n"
    assert "--max-pages" in own_home.run("start", "--help").stdout
    assert not own_home.path.exists()


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["start", "not a url"], 2, "is not a URL"),
        (["start", NOWHERE, "--exclude", "(a"], 2, "not a valid regular expression"),
        (["start", NOWHERE, "--max-time", "soon"], 2, "--max-time takes a duration"),
        (["start", NOWHERE, "--id", "../up"], 2, "cannot be a crawl's id"),
        (["start", NOWHERE, "-o", "/no/such/folder/out.jsonl"], 1, "folder does not exist"),
        (["start", NOWHERE, "-o", "/"], 1, "It is a folder"),
        (["start", NOWHERE, "--detach", "-o", "x.jsonl"], 2, "--detach"),
        (["resume", "nope"], 2, "no crawl 'nope'"),
        (["status"], 2, "no crawls yet"),
        (["export", "--format", "xml"], 2, "--format takes"),
    ],
)
def test_bad_input_gets_one_sentence_and_starts_nothing(own_home, arguments, code, words):
    result = own_home.run(*arguments, expect=code)
    [sentence] = result.stderr.splitlines()
    assert words in sentence
    assert (result.stdout, own_home.stack) == ("", None)


def test_a_home_that_cannot_be_written_is_named(own_home, tmp_path):
    (tmp_path / "file").touch()
    [sentence] = own_home.run(
        "start", NOWHERE, env={"DURACRAWL_HOME": str(tmp_path / "file/home")}, expect=1
    ).stderr.splitlines()
    assert "set DURACRAWL_HOME" in sentence


def test_an_id_cannot_be_used_twice(home, site):
    site.serve(tree(1))
    home.run("start", site.url(), "--id", f"Twice-{site.port}")
    assert "already exists" in home.run("start", site.url(), "--id", f"twice-{site.port}", expect=2).stderr


def test_start_reports_on_stderr_and_exports_what_it_stored(home, site, tmp_path):
    site.serve({"/": page("/a", "/gone", "http://other.test/"), "/a": page(text="Grüße\u2028")})
    crawl_id = f"report-{site.port}"
    result = home.run("start", site.url(), "--id", crawl_id, "-o", tmp_path / "out.jsonl")

    assert result.stdout == ""
    for words in (
        f"Scope    127.0.0.1:{site.port}/",
        "no delay, 8 connections",
        "2 pages",
        "1 out of scope",
        "1 HTTP 404",
    ):
        assert words in result.stderr
    assert "\x1b" not in result.stderr
    pages = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [list(record) for record in pages] == [[*PAGE_KEYS.split(), "description", "open_graph", "json_ld"]] * 2
    assert pages == home.json_lines("export", crawl_id)
    everything = {record["url"]: record for record in home.json_lines("export", crawl_id, "--all")}
    assert (everything[site.url("/gone")]["attempts"], everything[site.url("/gone")]["reason"]) == (
        1,
        "HTTP 404 Not Found",
    )
    assert everything["http://other.test/"]["state"] == "skipped"


def test_csv_opens_as_utf_8_and_holds_no_formula(home, site, tmp_path):
    site.serve({"/": page(title="=cmd|'/c calc'!A0", text='Grüße, "all"</p><p>Second')})
    home.run("start", site.url(), "-o", tmp_path / "out.CSV")
    assert (tmp_path / "out.CSV").read_bytes().startswith(b"\xef\xbb\xbfurl,")
    with (tmp_path / "out.CSV").open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["title"], row["text"]) == ("'=cmd|'/c calc'!A0", 'Grüße, "all"\n\nSecond')


async def test_an_export_that_fails_leaves_the_old_file(home, site, tmp_path):
    site.serve(tree(3))
    status = await home.crawl(site.url())
    (tmp_path / "out.jsonl").write_text("good")
    home.query(
        "UPDATE pages SET links = 'broken' WHERE url_id = (SELECT max(id) FROM urls WHERE crawl_id = ?)", status.id
    )
    with pytest.raises(ValueError, match="Expecting value"):
        await home.client.export(status.id, tmp_path / "out.jsonl")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"out.jsonl": "good"}


async def test_export_into_a_closed_pipe_ends_quietly(home, site):
    site.serve(tree(300))
    export = home.spawn("export", (await home.crawl(site.url())).id)
    export.stdout.readline()
    export.stdout.close()
    assert (export.stderr.read(), export.wait()) == ("", 0)


def test_a_terminal_gets_live_progress(home, site):
    site.serve(tree(25))
    is_watching = threading.Event()
    site.intercept = lambda path: is_watching.wait(60) and None
    ours, theirs = pty.openpty()
    follower = home.spawn("start", site.url(), "--delay", "0.1", stderr=theirs, env={"TERM": "xterm", "COLUMNS": "150"})
    os.close(theirs)
    screen = b""
    with pytest.raises((OSError, EOFError)):  # Which of them ends a terminal depends on the system.
        while chunk := os.read(ours, 65536):
            screen += chunk
            if b"pages done" in screen:
                is_watching.set()
        raise EOFError
    os.close(ours)
    assert follower.wait() == 0
    for words in ("pages done", "queued", "0 failed", "pages/s", "s left", "/workflows/crawl%2F", "crawl export"):
        assert words in screen.decode()


def test_the_demo_crawls_its_own_site(home):
    status = home.json("demo")
    assert (status["counts"]["completed"], status["failed_by_cause"]) == (17, {"HTTP 404": 1, "HTTP 503": 1})
    assert "Grüße aus Saltmere" in [record["title"] for record in home.json_lines("export", status["id"])]


def test_hints_name_the_command_as_it_was_called(own_home):
    assert "`./crawl start" in own_home.run("status", expect=2, env={"DURACRAWL_COMMAND": "./crawl"}).stderr
