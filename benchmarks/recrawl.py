"""The PostgreSQL manual, crawled and then crawled again after a few edits. Whole commands, from a running stack."""

import contextlib
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.home import Home
from tests.support.manual import MANUAL, edit_manual, serving_folder


def timed(home, *arguments):
    started = time.monotonic()
    home.run("start", *arguments)
    return time.monotonic() - started


def main():
    times = []
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Home(Path(folder, "home"))) as home:
        home.run("up")
        for run in range(3):
            with serving_folder(copy := shutil.copytree(MANUAL, Path(folder, str(run)))) as server:
                first = timed(home, server.url)
                edit_manual(copy)
                times.append((first, timed(home, server.url, "--since", "last")))
    first, second = map(statistics.median, zip(*times, strict=True))
    print(f"First crawl {first:.1f} s, recrawl {second:.1f} s: {first / second:.1f} times faster")


if __name__ == "__main__":
    main()
