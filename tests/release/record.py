"""Records what a release promises. In a checkout of it: `.venv/bin/python -m tests.release.record FOLDER`."""

import asyncio
import contextlib
import sqlite3
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.release.harbour import ORIGIN, harbour
from tests.release.surface import surface
from tests.support.home import Home
from tests.support.site import Site
from tests.support.waiting import eventually


async def fill(home, site):
    site.serve(harbour())
    flags = [ORIGIN, "--proxy", site.url(), "--delay=0", "--field=first=p", "--header=X-Key: open", "--exclude=/zip"]
    home.run("start", *flags, "--id=finished", "--label=customer=acme")
    home.run("start", *flags, "--id=recrawl", "--since=finished")
    home.run("schedule", "add", "nightly", *flags, "--cron=0 3 29 2 *", "--keep=3")
    for crawl_id in ("finished", "recrawl"):
        await eventually(lambda: home.query("SELECT closed FROM crawls WHERE id = ?", crawl_id) == [(1,)])  # noqa: B023

    site.take(0.3)
    for crawl_id in ("paused", "running"):
        home.run("start", *flags, "--concurrency=2", f"--id={crawl_id}", "--detach")
        await home.until(crawl_id, lambda status: status.counts["completed"] > 5 and status.counts["in_progress"])
        home.run("pause", crawl_id) if crawl_id == "paused" else home.kill_stack()


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def record(folder):
    (folder / "surface.txt").write_text("".join(f"{line}\n" for line in surface()))
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Site()) as site,
        contextlib.closing(Home(Path(scratch))) as home,
    ):
        asyncio.run(fill(home, site))
        with contextlib.closing(sqlite3.connect(home.path / "crawls.db", isolation_level=None)) as database:
            database.execute("VACUUM INTO ?", [str(home.path / "whole.db")])
        with tarfile.open(folder / "home.tar.xz", "w:xz") as archive:
            archive.add(home.path / "whole.db", "crawls.db", filter=anonymous)
            archive.add(home.path / "segments", "segments", filter=anonymous)
            for crawl_id in ("finished", "recrawl", "paused", "running"):
                home.run("export", crawl_id, "--all", "-o", home.path / f"{crawl_id}.jsonl")
                archive.add(home.path / f"{crawl_id}.jsonl", f"exports/{crawl_id}.jsonl", filter=anonymous)
            home.run("export", "recrawl", "-o", home.path / "recrawl.warc.gz")
            archive.add(home.path / "recrawl.warc.gz", "exports/recrawl.warc.gz", filter=anonymous)


if __name__ == "__main__":
    record(Path(sys.argv[1]))
