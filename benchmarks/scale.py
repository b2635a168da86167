"""One large crawl of a made-up site on the embedded stack, killed three times on the way, and then its export.

Usage, with nothing else running: .venv/bin/python -m benchmarks.scale [PAGES] [--text] [--postgresql] [--chart FILE]
"""

import argparse
import asyncio
import contextlib
import json
import os
import signal
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.chart import Sample, draw, rate_between
from benchmarks.nginx import Nginx
from benchmarks.usage import MB, measure, megabytes_of, stack_of
from tests.support import servers
from tests.support.home import ROOT, Home

GROWTH = 1.1  # So that new URLs keep turning up until the last tenth.
KILLS = {0.35: "everything", 0.55: "worker_pid", 0.75: "temporal_pid"}
STATUS_EVERY_SECONDS = 20


def size_of(home: Home, pattern: str) -> float:
    total = 0
    for path in home.path.glob(pattern):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / MB


def memory_of(server: servers.Server) -> float:
    """By proportional size, because PostgreSQL's processes share their buffers."""
    total, top = 0, psutil.Process(server.process.pid)
    for process in (top, *top.children()):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / MB


class Run:
    def __init__(self, home: Home, pages: int, back_ends: list[servers.Server]) -> None:
        self.home, self.pages, self.back_ends = home, pages, back_ends
        self.back_end_megabytes = 0.0
        self.samples: list[Sample] = []
        self.status_seconds: list[float] = []
        self.killed_at: list[int] = []
        self.temporal_megabytes = 0.0

    def crawl(self, seed: str, extract: str) -> None:
        home, started, kills = self.home, time.monotonic(), list(KILLS.items())
        follower = home.spawn("start", seed, "--id=c", "--concurrency=16", f"--extract={extract}")
        assert any(line.startswith("Started crawl") for line in follower.stderr)
        while follower.poll() is None:
            stored, processes = self._stored(), [psutil.Process(follower.pid), *stack_of(home)]
            self.samples.append(Sample(seconds := time.monotonic() - started, stored, megabytes_of(processes)))
            self.temporal_megabytes = max(self.temporal_megabytes, size_of(home, "temporal.db*"))
            if seconds > STATUS_EVERY_SECONDS * (len(self.status_seconds) + 1):
                home.run("status")
                self.status_seconds.append(time.monotonic() - started - seconds)
                self.back_end_megabytes = max(self.back_end_megabytes, sum(map(memory_of, self.back_ends)))
                print(f"{seconds:.0f} s, {stored:,} pages, {self.samples[-1].megabytes:.0f} MB", end="\r", flush=True)
            if kills and stored >= kills[0][0] * self.pages:
                self.killed_at.append(stored)
                if (victim := kills.pop(0)[1]) == "everything":
                    follower.kill()
                    home.kill_stack()
                    follower = home.spawn("resume")
                else:
                    os.kill(getattr(home.stack, victim), signal.SIGKILL)
            time.sleep(0.5)
        assert follower.returncode == 0, follower.stderr.read()
        self.samples.append(Sample(time.monotonic() - started, self._stored(), self.samples[-1].megabytes))

    def _stored(self) -> int:
        [(tally,)] = self.home.query("SELECT CAST(tally AS text) FROM crawls")
        return sum(json.loads(tally).get("completed", {}).values())

    def report(self) -> None:
        samples, tenth = self.samples, self.pages // 10
        rates = [rate_between(samples, number * tenth, (number + 1) * tenth) for number in range(10)]
        peak = max(sample.megabytes for sample in samples)
        early = max(sample.megabytes for sample in samples if sample.pages <= tenth)
        print(f"\n{samples[-1].pages:,} pages in {samples[-1].seconds:.0f} s, killed at {self.killed_at}")
        print(f"Pages/s by tenth: {[round(rate) for rate in rates]}; last to second {rates[9] / rates[1]:.0%}")
        print(f"Memory: {peak:.0f} MB at most, {peak / early:.2f} times the most in the first tenth")
        if self.back_ends:
            print(f"PostgreSQL and Redis, besides: {self.back_end_megabytes:.0f} MB at most")
        print(f"Temporal's files: {self.temporal_megabytes:.0f} MB at most")
        if times := self.status_seconds:
            slow = f"{sum(seconds > 1 for seconds in times)} of {len(times)} over a second"
            print(f"crawl status: median {statistics.median(times):.2f} s, worst {max(times):.2f} s, {slow}")


async def check_and_report_histories(home: Home) -> None:
    await home.finish("c")
    await home.assert_only_archives_are_left("c")
    lengths = [run.history_length async for run in (await home.temporal()).list_workflows()]
    print(f"Histories: {len(lengths)} runs, the longest of {max(lengths):,} events")


def check_and_report_export(home: Home, seed: str, pages: int, *, has_text: bool) -> None:
    database = size_of(home, "crawls.db*") or home.query("SELECT pg_database_size(current_database())")[0][0] / MB
    print(f"On disk: {database:,.0f} MB of database, {size_of(home, 'segments/**/*'):,.0f} MB of segments")
    output, started = home.path / "pages.jsonl", time.perf_counter()
    usage = measure(home.spawn("export", "-o", output), started)
    print(f"Export: {output.stat().st_size / MB:,.0f} MB in {usage.seconds:.0f} s, in {usage.megabytes:.0f} MB")
    numbers = []
    with output.open() as lines:
        for record in map(json.loads, lines):
            numbers.append(int(record["url"].removeprefix(seed) or 0))
            assert record["title"] == f"Page {numbers[-1]}" and (not has_text or len(record["text"]) > 8000)
    assert sorted(numbers) == list(range(pages))
    print("The export has every page once.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="?", type=int, default=1_000_000)
    parser.add_argument("--text", action="store_true", help="With main text.")
    parser.add_argument("--postgresql", action="store_true", help="On PostgreSQL, with the queue on Redis.")
    parser.add_argument("--chart", type=Path, help="An SVG file to write.")
    arguments = parser.parse_args()
    with contextlib.ExitStack() as stack:
        seed, settings, back_ends = stack.enter_context(Nginx()).made_up(arguments.pages, GROWTH), {}, []
        if arguments.postgresql:
            back_ends = postgresql, redis = [
                stack.enter_context(kind()) for kind in (servers.Postgresql, servers.Redis)
            ]
            settings = {"DURACRAWL_DATABASE_URL": postgresql.new_database(), "DURACRAWL_FRONTIER_URL": redis.url}
        home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory())), **settings)
        stack.callback(home.close)
        home.command = [str(ROOT / "crawl")]
        run = Run(home, arguments.pages, back_ends)
        run.crawl(seed, "markdown" if arguments.text else "none")
        run.report()
        if arguments.chart:
            arguments.chart.write_text(draw(run.samples, run.killed_at))
        asyncio.run(check_and_report_histories(home))
        check_and_report_export(home, seed, arguments.pages, has_text=arguments.text)


if __name__ == "__main__":
    main()
