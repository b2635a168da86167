"""What one page costs PostgreSQL, with the queue in the database and on Redis; and what 100,000 seeds cost."""

import asyncio
import contextlib
import tempfile
import time
from pathlib import Path

from tests.support import servers
from tests.support.fleet import Fleet
from tests.support.site import Site, page

PAGES = 20_000
TEXT = "The harbour opens at nine. " * 10


def links_of(number):
    return [f"/{(number * 10 + step) % PAGES}" for step in range(10)] + [f"/{step}" for step in range(10)]


async def crawl(postgresql, temporal, site, queue_url):
    with contextlib.ExitStack() as stack:
        folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), postgresql.new_database()
        fleet = Fleet(folder, temporal, url, folder / "segments", DURACRAWL_FRONTIER_URL=queue_url)
        stack.callback(fleet.close)
        worker = await fleet.worker()
        postgresql.execute("CHECKPOINT")
        before, [(log_start,)] = postgresql.statements(url), postgresql.execute("SELECT pg_current_wal_lsn()")
        started, crawl_id = time.time(), await fleet.start(site.url("/0"), scope="host", extract="none")
        while not worker.said("A crawl has ended"):  # Asking the database would add to its count.
            await asyncio.sleep(0.5)
        seconds, statements = time.time() - started, postgresql.statements(url) - before
        [(log_bytes,)] = postgresql.execute(f"SELECT pg_current_wal_lsn() - '{log_start}'")
        [(size, busy)] = postgresql.execute(
            "SELECT pg_database_size(dbid), sum(total_exec_time) FROM pg_stat_statements JOIN pg_database "
            f"ON oid = dbid WHERE datname = '{url.rpartition('/')[2]}' GROUP BY dbid"
        )
        assert (await fleet.finish(crawl_id)).counts["completed"] == PAGES
    print(
        f"{'Redis' if queue_url else 'SQL'} queue: {PAGES / seconds:.0f} pages/s; per page {statements / PAGES:.3f} "
        f"statements, {busy / PAGES:.3f} ms in them, {log_bytes / PAGES:.0f} B of log, {size / PAGES:.0f} B stored"
    )


def many_seeds(postgresql, temporal):
    """No worker runs, so the made-up names are never looked up."""
    for name, url in (("SQLite", ""), ("PostgreSQL", postgresql.new_database())):
        with tempfile.TemporaryDirectory() as folder:
            seeds, fleet = Path(folder, "seeds.txt"), Fleet(Path(folder), temporal, url, "")
            seeds.write_text("".join(f"site-{number}.test\n" for number in range(100_000)))
            for command in (["start", "--seeds-file", seeds, "--detach", "--id", name], ["status"]):
                started = time.time()
                fleet.run(*command)
                print(f"100,000 seeds on {name}: {command[0]} in {time.time() - started:.1f} s")


async def main():
    with servers.Postgresql() as postgresql, servers.Temporal() as temporal, servers.Redis() as redis:
        with contextlib.closing(Site()) as site:
            site.serve({f"/{number}": page(*links_of(number), text=TEXT) for number in range(PAGES)})
            for queue_url in ("", redis.url):
                await crawl(postgresql, temporal, site, queue_url)
        many_seeds(postgresql, temporal)


if __name__ == "__main__":
    asyncio.run(main())
