"""`crawl audit` of a made-up site whose pages have 20 links each.

Usage, with nothing else running: .venv/bin/python -m benchmarks.audit [PAGES]
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.nginx import Nginx
from benchmarks.scale import GROWTH
from benchmarks.usage import measure
from tests.support.home import Home


def main(pages: int = 100_000) -> None:
    with Nginx() as site, tempfile.TemporaryDirectory() as folder, contextlib.closing(Home(Path(folder))) as home:
        crawl = home.spawn("start", site.made_up(pages, GROWTH), "--extract=none", "--concurrency=16")
        print(f"Crawl: {measure(crawl, time.perf_counter()).seconds:.0f} s")
        home.run("down")
        usage = measure(home.spawn("audit", "-o", home.path / "report.html"), time.perf_counter())
        print(f"Audit: {usage.seconds:.0f} s in {usage.megabytes:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
