"""How long a user waits: for a three-page site, for a dead host, and for a crawl to move again after a kill.

Usage, with nothing else running: .venv/bin/python -m benchmarks.latency
"""

import asyncio
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from tests.support.home import ROOT, Home
from tests.support.ports import unused_port
from tests.support.site import Site, page, robots, tree
from tests.support.waiting import eventually

RUNS = 3
THREE_PAGES = {"/": page("/a", "/b"), "/a": page("/"), "/b": page("/")}


@contextmanager
def fresh() -> Iterator[tuple[Home, Site]]:
    with tempfile.TemporaryDirectory() as folder, closing(Home(Path(folder))) as home, closing(Site()) as site:
        home.command = [str(ROOT / "crawl")]
        yield home, site


def timed(home: Home, *arguments: str, expect: int = 0) -> float:
    started = time.perf_counter()
    home.run(*arguments, expect=expect)
    return time.perf_counter() - started


def three_pages(*, is_running: bool) -> float:
    with fresh() as (home, site):
        site.serve(THREE_PAGES)
        if is_running:
            home.run("up")
        return timed(home, "start", site.url())


def refused_host() -> float:
    with fresh() as (home, _):
        return timed(home, "start", f"127.0.0.1:{unused_port()}", expect=1)


def forbidden_seed() -> float:
    with fresh() as (home, site):
        site.serve({"/robots.txt": robots("User-agent: *\nDisallow: /")})
        return timed(home, "start", site.url(), expect=1)


def recovery(victim: str) -> float:
    """From the kill until the first request made by new processes, at five-second batches."""
    with fresh() as (home, site):
        site.serve(tree(20_000))
        site.take(0.1)
        follower = home.spawn("start", site.url())
        asyncio.run(eventually(lambda: len(site.requests) > 900))
        killed_at, old_worker = time.time(), home.stack.worker_pid
        if victim.endswith("_pid"):
            os.kill(getattr(home.stack, victim), signal.SIGKILL)
        else:
            follower.kill()
            home.kill_stack()
            if victim == "everything and Temporal's file":
                home.files.temporal_database.unlink()
            home.spawn("resume")
        asyncio.run(eventually(lambda: home.stack and home.stack.worker_pid not in (None, old_worker)))
        requests = len(site.requests)
        asyncio.run(eventually(lambda: len(site.requests) > requests))
        return site.requests[requests].at - killed_at


def main() -> None:
    cases: dict[str, Callable[[], float]] = {
        "three pages, stopped stack": partial(three_pages, is_running=False),
        "three pages, running stack": partial(three_pages, is_running=True),
        "refused host, stopped stack": refused_host,
        "forbidden seed, stopped stack": forbidden_seed,
    }
    for victim in ("everything", "everything and Temporal's file", "worker_pid", "temporal_pid"):
        cases[f"moving again after killing {victim.removesuffix('_pid')}"] = partial(recovery, victim)
    for name, measure in cases.items():
        seconds = [measure() for _ in range(RUNS)]
        print(f"{name}: median {statistics.median(seconds):.1f} s, worst {max(seconds):.1f} s", flush=True)


if __name__ == "__main__":
    main()
