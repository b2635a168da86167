"""Peak memory of the worker and its parsers while a site serves a gzip bomb, an endless stream and a deep page,
and what a parser keeps after each of some large pages.

Usage, with nothing else running: .venv/bin/python -m benchmarks.hostile_pages
"""

import asyncio
import itertools
import json
import re
import time
import zlib
from pathlib import Path

import psutil

from benchmarks.latency import fresh
from duracrawl.model.parsing import ParseJob, Refused
from duracrawl.parse.pool import ParserPool
from tests.support.site import Raw, Reply, page


def gzip_bomb() -> bytes:
    compressor, megabyte = zlib.compressobj(wbits=31), b"x" * 2**20
    return b"".join(compressor.compress(megabyte) for _ in range(1024)) + compressor.flush()


def peak_megabytes(process: psutil.Process) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) // 1024


def large_pages() -> dict[str, str]:
    numbers = range(100_000)
    return {
        "a small page": "<p>A few plain words, of which the language has to be told.</p>",
        "100,000 links": "".join(f'<li><a href="/page/{n}">link number {n}</a></li>' for n in numbers),
        "100,000 links under an 8 KB base": f'<base href="/{"x" * 8000}/">'
        + "".join(f'<a href="{n}">.</a>' for n in numbers),
        "15 MB of prose": "".join(f"<p>Paragraph {n}. {'It goes on and on. ' * 80}</p>" for n in range(10_000)),
    }


async def parse_large_pages() -> None:
    pool = ParserPool(120)
    try:
        for name, markup in large_pages().items():
            started = time.monotonic()
            answer = await pool.parse(ParseJob(url="http://site.test/", body=markup.encode()))
            seconds, outcome = time.monotonic() - started, answer.reason if isinstance(answer, Refused) else "parsed"
            kept = sum(parser.memory_info().rss for parser in psutil.Process().children()) >> 20
            print(f"{name}: {outcome}, in {seconds:.1f} s; its parser {f'keeps {kept} MB' if kept else 'has ended'}")
    finally:
        await pool.close()


def main() -> None:
    asyncio.run(parse_large_pages())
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
