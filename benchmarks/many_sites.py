"""1,000 small sites at the 1 s delay: pages a second against the most that politeness allows.

Usage: python -m benchmarks.many_sites [SITES [PAGES [MAX_SITES [WORKERS [CONNECTIONS]]]]].
Linux only, for its many loopback addresses.
"""

import asyncio
import contextlib
import json
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

import psutil

from tests.support import servers
from tests.support.fleet import Fleet
from tests.support.ports import unused_port

DELAY = 1
SITES, PAGES, MAX_SITES, WORKERS, CONNECTIONS = [
    *map(int, sys.argv[1:]),
    *(1000, 10, 200, 1, 1000)[len(sys.argv) - 1 :],
]
PROSE = "<p>The harbour opens at nine, and the first boats leave with the tide for the islands.</p>" * 20


async def serve_sites(stack, port, log):
    async def answer(reader, writer):
        with (
            contextlib.suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError),
            contextlib.closing(writer),
        ):
            while path := (await reader.readuntil(b"\r\n\r\n")).split()[1].decode():
                log[writer.get_extra_info("sockname")[0]].append(time.time())
                links = "".join(f'<a href="/{number}">go</a>' for number in range(1, PAGES))
                body = "" if "." in path else f'<html lang="en"><title>{path}</title>{PROSE}{links}'
                head = f"HTTP/1.1 {200 if body else 404} X\r\nContent-Type: text/html\r\nContent-Length: {len(body)}"
                writer.write(f"{head}\r\n\r\n{body}".encode())

    hosts = [f"127.1.{number // 250}.{number % 250 + 1}" for number in range(SITES)]
    stack.callback((await asyncio.start_server(answer, hosts, port)).close)
    return [f"{host}:{port}" for host in hosts]


def cpu_seconds(process):
    times = psutil.Process(process).cpu_times()
    return times.user + times.system + times.children_user + times.children_system


def family_seconds(pid):
    total = 0
    for child in psutil.Process(pid).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += cpu_seconds(child.pid)
    return total


async def main():
    log = defaultdict(list)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgresql, temporal = stack.enter_context(servers.Postgresql()), stack.enter_context(servers.Temporal())
        fleet = Fleet(folder, temporal, postgresql.new_database(), folder / "segments")
        stack.callback(fleet.close)
        seeds = await serve_sites(stack, unused_port(), log)
        workers = [await fleet.worker(f"--max-connections={CONNECTIONS}") for _ in range(WORKERS)]
        started = time.time()
        crawl_id = await fleet.start(seeds, delay=DELAY, concurrency=2, max_sites=MAX_SITES, sitemaps=False)
        while fleet.query("SELECT finished_at FROM crawls") == [(None,)]:
            await asyncio.sleep(1)
        seconds, status = time.time() - started, await fleet.finish(crawl_id)
        cpu = {
            "Temporal": cpu_seconds(temporal.process.pid),
            "workers": sum(cpu_seconds(worker.pid) for worker in workers),
            "parsers": sum(family_seconds(worker.pid) for worker in workers),
            "PostgreSQL": cpu_seconds(postgresql.process.pid) + family_seconds(postgresql.process.pid),
            "sites": time.process_time(),
        }
        batches, warnings = (
            [batch for worker in workers for batch in worker.said("Fetched a batch")],
            Counter(x["message"][:90] for worker in workers for x in worker.log() if x["level"] != "info"),
        )
    # robots.txt and the pages are PAGES delays apart, in as many rounds as the slots take.
    least_seconds = SITES / min(MAX_SITES, SITES) * PAGES * DELAY
    times = sorted(at for each in log.values() for at in each)
    middle = times[len(times) // 4 : -len(times) // 4]
    report = {
        "pages": status.counts["completed"],
        "requests": sum(map(len, log.values())),
        "batches": len(batches),
        "empty batches": sum(not batch["urls"] for batch in batches),
        "seconds": round(seconds),
        "pages/s": round(status.counts["completed"] / seconds, 1),
        "requests/s in the middle half": round(len(middle) / (middle[-1] - middle[0]), 1),
        "pages/s allowed": round(SITES * PAGES / least_seconds),
        "shortest gap": round(min(b - a for times in log.values() for a, b in pairwise(times)), 3),
        "cores": {name: round(used / seconds, 2) for name, used in cpu.items()},
        "warnings": warnings,
    }
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    asyncio.run(main())
