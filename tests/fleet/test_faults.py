"""Everything at once: split roles on PostgreSQL, Redis and S3, while workers and servers come and go."""

import asyncio
import contextlib

import pytest

from duracrawl.store.warc import read_response
from tests.support import servers
from tests.support.fleet import Fleet
from tests.support.site import tree
from tests.support.waiting import eventually

DELAY = 1
ROLES = [("workflow", "store"), ("fetch",), ("parse",)]


def hits_of(sites):
    return {site.url(path): hits for site in sites for path, hits in site.page_hits.items()}


@pytest.mark.thorough
async def test_twenty_sites_lose_nothing_and_stay_polite(tmp_path, many_sites):
    sites, pages, s3 = many_sites(20), tree(45, fanout=20), servers.shared(servers.S3)
    for site in sites:
        site.serve(pages)
    with contextlib.ExitStack() as stack:
        postgresql, redis, temporal = (
            stack.enter_context(kind()) for kind in (servers.Postgresql, servers.Redis, servers.Temporal)
        )
        settings = {"DURACRAWL_FRONTIER_URL": redis.url, **s3.environment}
        fleet = Fleet(tmp_path, temporal, postgresql.new_database(), s3.new_url(), **settings)
        stack.callback(fleet.close)
        workers = {roles: fleet.launch(roles=roles) for roles in ROLES}
        follower = fleet.spawn("start", *(site.url() for site in sites), "--id=c", "--delay", DELAY, "--until-done")

        def replace(roles):
            workers[roles].kill()
            workers[roles] = fleet.launch(roles=roles)

        faults = [lambda: replace(ROLES[1]), postgresql.restart, lambda: replace(ROLES[0]), redis.restart]
        faults += [lambda: replace(ROLES[2]), temporal.restart, fleet.launch]
        hits_when_stored = {}
        for fault in faults:
            enough = sum(len(site.requests) for site in sites) + 50
            await eventually(lambda: sum(len(site.requests) for site in sites) >= enough, 150)  # noqa: B023
            assert follower.poll() is None
            stored_urls = {url for (url,) in fleet.query("SELECT url FROM urls JOIN pages ON id = url_id")}
            hits = hits_of(sites)
            for url in stored_urls - hits_when_stored.keys():
                hits_when_stored[url] = hits[url]
            await asyncio.to_thread(fault)

        await eventually(lambda: follower.poll() is not None, 300)
        assert follower.returncode == 0
        await fleet.finish("c")
        records = [record async for record in fleet.client.pages("c", all_urls=True)]
        assert sorted(record.url for record in records) == sorted(site.url(path) for site in sites for path in pages)
        assert {(record.state, record.attempts) for record in records} == {("completed", 1)}
        await fleet.assert_only_archives_are_left("c")
        assert redis.client.keys() == []
        stored = "SELECT url, segment, segment_offset, segment_length FROM urls JOIN pages ON id = url_id LIMIT 50"
        for url, *place in fleet.query(stored):
            assert f"page {url.rpartition('/')[2] or 0}." in read_response(fleet.segments.read(*place)).body.decode()
    # The sites' threads note a request a little after it was sent, and not always equally so.
    gaps = [site.smallest_gap for site in sites]
    print(f"{sum(len(site.requests) for site in sites)} requests; shortest gap {min(gaps):.3f} s")
    assert hits_when_stored and hits_when_stored.items() <= hits_of(sites).items()
    # A batch of each site is lost with the fetch worker, and another if Temporal is away for longer than a heartbeat.
    assert all(max(site.page_hits.values()) <= 3 and site.page_hits.total() <= len(pages) + 44 for site in sites)
    assert min(gaps) > DELAY - 0.3
