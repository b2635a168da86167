"""Peak memory of the worker and its parsers while a site serves a gzip bomb, an endless stream and a deep page.

Usage, with nothing else running: .venv/bin/python -m benchmarks.hostile_pages
"""

import itertools
import json
import re
import zlib
from pathlib import Path

import psutil

from benchmarks.latency import fresh
from tests.support.site import Raw, Reply, page


def gzip_bomb() -> bytes:
    compressor, megabyte = zlib.compressobj(wbits=31), b"x" * 2**20
    return b"".join(compressor.compress(megabyte) for _ in range(1024)) + compressor.flush()


def peak_megabytes(process: psutil.Process) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) // 1024


def main() -> None:
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    routes = {
        "/bomb": Reply(gzip_bomb(), headers={"Content-Type": "text/html", "Content-Encoding": "gzip"}),
        "/endless": Raw(itertools.chain([head], itertools.repeat(b"x" * 65536))),
        "/deep": Reply("<div>" * 100_000),
        "/fine": page(),
    }
    with fresh() as (home, site):
        site.serve({"/": page(*routes), **routes})
        status = json.loads(home.run("start", site.url(), "--json").stdout)
        print(f"{status['counts']['completed']} pages in {status['elapsed']} s")
        for failure in home.json_lines("failed", "--json"):
            print(f"{failure['url']}: {failure['reason']}, after {failure['attempts']} attempt")
        worker = psutil.Process(home.stack.worker_pid)
        print(f"peak: worker {peak_megabytes(worker)} MB, parsers {list(map(peak_megabytes, worker.children()))} MB")


if __name__ == "__main__":
    main()
