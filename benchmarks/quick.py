"""`crawl get` of one page, and `crawl search` of Debian's PostgreSQL manual, copied until it has so many pages.

Usage, with nothing else running: .venv/bin/python -m benchmarks.quick [PAGES] [--postgresql]
"""

import argparse
import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

from sqlmodel import select

from duracrawl.store.inserting import insert_and_number, insert_rows
from duracrawl.store.opening import open_database
from duracrawl.store.rows import fingerprint
from duracrawl.store.tables import Page, Url
from tests.support import servers
from tests.support.home import Home
from tests.support.manual import MANUAL, serving_folder

# Each with the page that answers it, as a model labelled them.
QUESTIONS = {
    "How do I prevent transaction ID wraparound failures?": "routine-vacuuming",
    "build an index without locking out writes": "sql-createindex",
    "max_wal_size": "runtime-config-wal",
    "What is the serializable isolation level?": "transaction-iso",
    "how to restore a dump": "backup-dump",
    "recursive WITH queries": "queries-with",
    "format of the pg_hba.conf file": "auth-pg-hba-conf",
    "insert or update if the row exists, on conflict": "sql-insert",
    "partition pruning": "ddl-partitioning",
    "Which operators test jsonb containment?": "datatype-json",
    "row level security policies": "ddl-rowsecurity",
    "set up synchronous replication": "warm-standby",
}
COMMON = ("the", "table", "function returns the value of a table column")


def seconds_of(home: Home, *arguments: str) -> float:
    started = time.monotonic()
    home.run(*arguments)
    return time.monotonic() - started


def copy_pages(home: Home, total: int) -> int:
    """Under other URLs and hashes, so that each copy is indexed."""
    database = open_database(home.config)
    with database.read() as session:
        rows = session.exec(select(Url, Page).where(Page.url_id == Url.id)).all()
        originals = [(url.model_dump(exclude={"id"}), page.model_dump()) for url, page in rows]
    for copy in range(1, copies := -(-total // len(originals))):
        urls = [url | {"url": f"{url['url']}?{copy}"} for url, _ in originals]
        with database.write() as session:
            ids = insert_and_number(session, Url, [url | {"fingerprint": fingerprint(url["url"])} for url in urls])
            pages = zip(ids, (page for _, page in originals), strict=True)
            insert_rows(session, Page, [page | {"url_id": id, "hash": f"{page['hash']}{copy}"} for id, page in pages])
    home.query("UPDATE crawls SET last_event = last_event + 1")
    return copies * len(originals)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("pages", type=int, nargs="?", default=100_000)
    parser.add_argument("--postgresql", action="store_true")
    options = parser.parse_args()
    os.environ["DURACRAWL_TEST_DATABASE"] = "postgresql" if options.postgresql else "sqlite"
    with (
        servers.RUNNING,
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Home(Path(folder))) as home,
        serving_folder(MANUAL) as site,
    ):
        times = [seconds_of(home, "get", site.url + "sql-select.html") for _ in range(7)]
        print(f"get: {statistics.median(times):.2f} s")
        home.run("start", site.url)
        home.run("down")
        print(f"first search of the manual: {seconds_of(home, 'search', 'x'):.1f} s")
        places = []
        for question, name in QUESTIONS.items():
            urls = [hit["url"] for hit in home.json_lines("search", question, "--json")]
            places.append(next((place for place, url in enumerate(urls, 1) if f"/{name}.html" in url), None))
        print(f"place of the right page: {places}")
        pages = copy_pages(home, options.pages)
        started = time.monotonic()
        home.spawn("search", "x").communicate()
        print(f"first search of {pages:,} pages: {time.monotonic() - started:.0f} s")
        print(f"a word that no page has: {seconds_of(home, 'search', 'zzzzz'):.2f} s")
        for name, queries in (("questions", QUESTIONS), ("the commonest words", COMMON)):
            times = [seconds_of(home, "search", query) for query in queries]
            print(f"{name}: {statistics.median(times):.2f} s at the median, {max(times):.2f} s at worst")


if __name__ == "__main__":
    main()
