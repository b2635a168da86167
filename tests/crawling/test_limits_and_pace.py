import asyncio

import pytest

from tests.support.site import Reply, one_by_one, page, redirect, robots, tree


@pytest.mark.parametrize("limit", [1, 37])
async def test_max_pages_is_exact_over_sites_failures_and_redirects(home, site, other_site, limit):
    for served in (site, other_site):
        served.serve(tree(100, fanout=30))
        served.serve({f"/{n}": Reply(status=404) if n % 2 else redirect("/") for n in range(4, 100, 3)})
    status = await home.crawl([site.url(), other_site.url()], max_pages=limit)

    assert (status.state, status.limit, status.counts["completed"]) == ("completed", "max-pages", limit)
    assert status.counts["pending"] > 0
    answers = [served.routes.get(path) for served in (site, other_site) for path in served.page_hits]
    assert sum(answer.status == 200 for answer in answers if answer) == limit


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "3600"}])
async def test_max_pages_does_not_wait_for_another_site_that_sleeps(home, site, other_site, headers):
    other_site.serve({"/": Reply(status=503, headers=headers), "/2": Reply(status=503)})
    site.serve(tree(5))
    crawl_id = await home.start(
        [other_site.url(), other_site.url("/2")], max_pages=3, retry_delays=[3600], concurrency=1
    )
    await home.until(crawl_id, lambda status: status.waiting_until)
    await home.client.update(crawl_id, seeds=site.url())
    status = await home.finish(crawl_id)
    assert (status.state, status.counts["completed"], status.counts["retrying"]) == ("completed", 3, 0)


async def test_what_max_depth_leaves_stays_pending(home, site):
    site.serve(tree(40, fanout=3))
    status = await home.crawl(site.url(), max_depth=1)
    assert set(site.page_hits) == {"/", "/1", "/2", "/3"}
    assert (status.state, status.limit, status.counts["pending"], status.queued) == ("completed", "max-depth", 9, 0)
    assert status.sites[0].queued == 0


async def test_max_time_ends_a_crawl(home, site):
    site.serve(tree(500))
    status = await home.crawl(site.url(), max_time=12, delay=0.1)
    assert (status.state, status.limit) == ("completed", "max-time")
    assert status.elapsed >= 12
    assert len(site.requests) <= 121


async def test_the_delay_holds_across_batches_and_across_two_crawls(home, site):
    site.serve(tree(7, fanout=2))
    statuses = await asyncio.gather(*(home.crawl(site.url(), delay=0.4) for _ in range(2)))
    assert [status.counts["completed"] for status in statuses] == [7, 7]
    assert site.smallest_gap >= 0.3


async def test_crawl_delay_in_robots_txt_is_obeyed(home, site):
    site.serve(tree(4) | {"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.5")})
    await home.crawl(site.url())
    assert site.smallest_gap >= 0.4


async def test_concurrency_is_used_and_never_exceeded_by_two_crawls(home, site):
    site.serve(tree(60, fanout=30))
    site.take(0.05)
    statuses = await asyncio.gather(*(home.crawl(site.url(), concurrency=3) for _ in range(2)))
    assert [status.counts["completed"] for status in statuses] == [60, 60]
    assert 2 <= max(request.concurrent for request in site.requests) <= 3


async def test_a_small_crawl_gets_its_share_of_a_host_that_a_large_one_is_using(home, site):
    site.serve(tree(5000) | {"/small/": page()})
    large = await home.start(site.url(), delay=0.05)
    await home.until(large, lambda status: status.counts["completed"] > 5)
    assert (await home.crawl(site.url("/small/"), delay=0.05)).state == "completed"
    assert (await home.client.cancel(large)).state == "cancelled"


async def test_retry_after_slows_the_whole_host(home, site):
    site.serve(tree(6) | {"/2": one_by_one(Reply(status=429, headers={"Retry-After": "3"}), page())})
    status = await home.crawl(site.url(), concurrency=1, sitemaps=False)
    refused = site.paths.index("/2")
    assert site.requests[refused + 1].at - site.requests[refused].at >= 3
    assert status.counts["completed"] == 6


async def test_one_slow_url_holds_back_no_other_batch(home, site):
    site.serve(tree(100) | {"/8": lambda: site.closing.wait(100) and page()})
    crawl_id = await home.start(site.url(), timeout=100, concurrency=4)
    status = await home.until(crawl_id, lambda status: status.counts["completed"] > 15)
    assert status.counts["in_progress"] > 0
    site.closing.set()
    assert (await home.finish(crawl_id)).state == "completed"


async def test_a_crawl_that_was_cancelled_keeps_no_place_in_a_hosts_line(home, site):
    site.serve(tree(3))
    slow = await home.start(site.url(), delay=600)
    await home.until(slow, lambda status: status.waiting_until)
    await home.client.cancel(slow)
    assert (await home.crawl(site.url())).counts["completed"] == 3


async def test_a_crawl_whose_time_runs_out_before_any_page_has_failed(home, site):
    site.serve({"/": Reply(status=503)})
    status = await home.crawl(site.url(), max_time=12, retry_delays=[60])
    assert (status.state, status.reason) == (
        "failed",
        "no page was fetched within --max-time (HTTP 503 Service Unavailable)",
    )
