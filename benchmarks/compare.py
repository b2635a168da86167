"""duracrawl beside Scrapy and Crawlee, and beside the most that a site allows. The runs of a case alternate.

Usage, with nothing else running: .venv/bin/python -m benchmarks.compare [CASE...] [--runs N] [--alone]
"""

import argparse
import contextlib
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from benchmarks.nginx import Nginx
from benchmarks.usage import Usage, cpu_of, measure, stack_of
from tests.support.home import ROOT, Home

HANDBOOK = Path("/usr/share/doc/debian-handbook/html")
PEERS = Path(__file__).with_name("peers")
RUNNING, STOPPED, TRAFILATURA = "duracrawl, stack running", "duracrawl, stack stopped", "trafilatura alone"


@dataclass(frozen=True)
class Case:
    made_up: tuple[int, float, int] | None = None  # For `Nginx.made_up`. None means the handbook.
    work: str = "links"
    connections: int = 16
    delay: float = 0
    sites: int = 1
    allowed_rate: float | None = None  # Such a case is measured against that rate, and not against the peers.


CASES = {
    "three": Case((3, 10, 0)),
    "chain": Case((300, 0, 0)),
    "sites": Case((10, 10, 0), sites=200),
    "links": Case(),
    "text": Case(work="text"),
    "slow": Case((20_000, 10, 200), connections=64, allowed_rate=320),
    "paced": Case((100, 10, 0), delay=1, allowed_rate=1),
}


@cache
def peers_python() -> Path:
    python = PEERS / ".venv" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS / ".venv"], check=True)
    subprocess.run([python, "-m", "pip", "install", "-qq", "-r", PEERS / "requirements.txt"], check=True)
    return python


def expected_pages(case: Case, seeds: list[str]) -> list[str]:
    if case.made_up:
        paths = map(str, range(1, case.made_up[0]))
    else:
        files = [str(path.relative_to(HANDBOOK)) for path in HANDBOOK.rglob("*.html")]
        paths = (*files, *(f"{folder.name}/" for folder in HANDBOOK.iterdir()))
    return sorted(seed + path for path in ("", *paths) for seed in seeds)


def run_peer(script: str, case: Case, seeds: list[str], folder: Path) -> tuple[Usage, list[dict]]:
    command = [peers_python(), PEERS / script, ",".join(seeds), output := folder / "pages.jsonl", case.work]
    started = time.perf_counter()
    usage = measure(subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE), started)
    return usage, [json.loads(line) for line in output.read_text().splitlines()]


def run_ours(case: Case, seeds: list[str], folder: Path, *, is_running: bool) -> tuple[Usage, list[dict]]:
    with contextlib.closing(Home(folder)) as home:
        home.command = [str(ROOT / "crawl")]
        if is_running:
            home.run("up")
            time.sleep(2)  # Its parsers may still be starting.
        flags = ["--extract", "markdown" if case.work == "text" else "none", "--concurrency", case.connections]
        cpu_before, started = cpu_of(stack_of(home)), time.perf_counter()
        usage = measure(home.spawn("start", *seeds, *flags, "--delay", case.delay), started, home, cpu_before)
        records = home.json_lines("export", "--columns", "url,text,content_type")
    return usage, [record for record in records if record["content_type"] == "text/html"]


def compare(name: str, case: Case, runs: int, *, is_alone: bool) -> None:
    crawlers = {RUNNING: partial(run_ours, is_running=True)}
    if not (is_alone or case.allowed_rate):
        crawlers[STOPPED] = partial(run_ours, is_running=False)
        crawlers |= {peer: partial(run_peer, f"with_{peer.lower()}.py") for peer in ("Scrapy", "Crawlee")}
    usages = defaultdict(list)
    with Nginx(None if case.made_up else HANDBOOK, case.sites) as nginx:
        seed = nginx.made_up(*case.made_up) if case.made_up else nginx.url
        pages = expected_pages(case, seeds := [seed.replace(nginx.url, url) for url in nginx.urls])
        for _ in range(runs):
            for crawler, run in crawlers.items():
                with tempfile.TemporaryDirectory() as folder:
                    usage, records = run(case, seeds, Path(folder))
                urls = sorted(record["url"] for record in records)
                assert urls == pages, (
                    f"{crawler} has {len(urls)} pages, and differs in {sorted({*urls} ^ {*pages})[:9]}"
                )
                assert usage.seconds >= len(pages) / (case.allowed_rate or math.inf), f"{crawler} was not polite."
                assert case.work != "text" or sum(bool(record["text"]) for record in records) > 0.95 * len(pages)
                usages[crawler].append(usage)
            if case.work == "text" and not is_alone:
                command = [peers_python(), PEERS / "trafilatura_alone.py", HANDBOOK, "", "text"]
                usages[TRAFILATURA].append((float(subprocess.check_output(command)),))
    report(name, case, len(pages), usages)


def report(name: str, case: Case, pages: int, usages: dict[str, list[Usage]]) -> None:
    print(f"\n{name}: {pages:,} pages")
    ours = statistics.median(usage.seconds for usage in usages[RUNNING])
    for crawler, runs in usages.items():
        seconds, *resources = map(statistics.median, zip(*runs, strict=True))
        line = f"  {crawler}: {seconds:.1f} s ({', '.join(f'{run[0]:.1f}' for run in runs)}), {seconds / ours:.2f}×"
        line += ", {:.1f} s of CPU, {:.0f} MB".format(*resources) if resources else ""
        line += f", {pages / seconds / case.allowed_rate:.1%} of the allowed rate" if case.allowed_rate else ""
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Of {', '.join(CASES)}. Default: all.")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="Only duracrawl, from a running stack.")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"There is no case {unknown.pop()}.")
    for name in arguments.cases or CASES:
        compare(name, CASES[name], arguments.runs, is_alone=arguments.alone)


if __name__ == "__main__":
    main()
