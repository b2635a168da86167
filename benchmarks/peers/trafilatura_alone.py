"""Prints the seconds that trafilatura takes on all cores for the HTML files in a folder, once it has warmed up."""

import multiprocessing
import time
from pathlib import Path

from common import SEEDS, record


def extract(path: Path) -> None:
    record(path.name, path.read_bytes())


if __name__ == "__main__":
    paths = sorted(Path(SEEDS[0]).rglob("*.html"))
    extract(paths[0])
    with multiprocessing.get_context("fork").Pool() as pool:
        started = time.perf_counter()
        pool.map(extract, paths, chunksize=8)
        print(time.perf_counter() - started)
