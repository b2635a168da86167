import json

import pytest

from tests.support.ports import unused_port
from tests.support.site import Raw, Reply, one_by_one, page, redirect, robots, tree


async def test_transient_failures_are_retried_and_lasting_ones_are_not(home, site):
    transient = {f"/{status}": Reply(status=status) for status in (408, 429, 500, 503)}
    transient |= {"/dropped": Raw([]), "/cut": Raw([b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n<p>"])}
    transient |= {"/slow": None}
    routes = {path: one_by_one(reply, page()) for path, reply in transient.items()}
    routes["/slow"] = lambda: (site.page_hits["/slow"] == 1 and site.closing.wait(60)) or page()
    routes |= {"/403": Reply(status=403), "/410": one_by_one(Reply(status=410), page())}
    site.serve({"/": page(*routes, "/404"), **routes})
    status = await home.crawl(site.url(), retry_delays=[0.1], retry_status=[410], timeout=10)

    records = await home.records(status.id, all_urls=True)
    assert [(records[path].state, site.page_hits[path]) for path in (*transient, "/410")] == [("completed", 2)] * 8
    assert [(records[path].state, site.page_hits[path]) for path in ("/403", "/404")] == [("failed", 1)] * 2
    assert status.state == "completed"


async def test_a_broken_section_is_not_taken_for_a_host_that_is_down(home, site):
    broken = [f"/broken{number}" for number in range(25)]
    site.serve({"/": page(*broken, "/fine"), "/fine": page()} | dict.fromkeys(broken, Reply(status=500)))
    status = await home.crawl(site.url(), retry_delays=[0.1], concurrency=1)
    assert (status.state, status.counts["completed"], status.failed_by_cause) == ("completed", 2, {"HTTP 500": 25})
    assert {site.page_hits[path] for path in broken} == {2}


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ({"/robots.txt": robots("User-agent: *\nDisallow: /")}, "forbidden by"),
        ({"/robots.txt": Reply("Back soon", 503)}, "robots.txt cannot be read (HTTP 503"),
        ({}, "HTTP 404"),
    ],
)
def test_a_crawl_that_gets_no_page_fails_with_the_cause(home, site, routes, cause):
    site.serve(routes)
    result = home.run("start", site.url(), "--retry-delays", "0.1", expect=1)
    assert cause in result.stderr.splitlines()[-1]
    assert not (routes and site.page_hits)


def test_a_host_that_refuses_connections_fails_a_foreground_crawl_but_a_detached_one_waits(home):
    seed = f"127.0.0.1:{unused_port()}"
    assert f"{seed} refused the connection" in home.run("start", seed, expect=1).stderr
    crawl_id = home.run("start", seed, "--detach", "--retry-delays", "0.1,0.1,0.1,0.1,1h").stdout.strip()
    assert "refused the connection" in home.json("resume", crawl_id, expect=3)["waiting_for"]
    home.run("cancel", crawl_id)


def test_start_returns_when_only_far_retries_are_left_and_status_says_what_they_wait_for(home, site):
    site.serve({"/": page("/busy"), "/busy": Reply(status=503)})
    result = home.run("start", site.url(), "--retry-delays", "1h", "--json", expect=3)
    crawl_id = json.loads(result.stdout)["id"]
    assert "go on in the background" in result.stderr
    assert f"Waiting for the retry of 1 URL, first {site.url('/busy')} (HTTP 503" in home.run("status", crawl_id).stdout
    assert home.json("explain", crawl_id, "/busy")["retry_at"] == home.json("status", crawl_id)["waiting_until"]
    home.run("cancel", crawl_id)


def test_failed_lists_dead_letters_with_their_links_and_retry_requeues_the_chosen_ones(home, site):
    site.serve({"/": page("/a"), "/a": page("/gone", "/x1", "/x2"), "/x1": Reply(status=500), "/x2": Reply(status=500)})
    crawl_id = home.json("start", site.url(), "--max-attempts", "1")["id"]
    listing = home.run("failed", crawl_id).stdout
    assert listing.startswith("HTTP 500: 2 URLs\n")
    assert (
        f"HTTP 404: 1 URL\n  {site.url('/gone')}\n    HTTP 404 Not Found, after 1 attempt; linked from {site.url('/a')}"
        in listing
    )

    site.serve({"/gone": page(), "/x1": page("/new"), "/x2": page(), "/new": page()})
    assert "No failed URL" in home.run("retry", crawl_id, "--status", "403").stderr
    assert home.json("retry", crawl_id, "--status", "500", "--match", "1$")["counts"]["completed"] == 4
    assert {failure["url"] for failure in home.json_lines("failed", crawl_id, "--json")} == {
        site.url("/gone"),
        site.url("/x2"),
    }
    assert home.json("retry", crawl_id)["counts"] == {
        "pending": 0,
        "in_progress": 0,
        "retrying": 0,
        "completed": 6,
        "failed": 0,
        "skipped": 0,
    }
    assert site.page_hits["/a"] == 1


async def test_retry_works_in_a_running_crawl(home, site):
    site.serve(tree(3) | {"/1": one_by_one(Reply(status=404), page()), "/2": Reply(status=503)})
    crawl_id = await home.start(site.url(), retry_delays=[3600])
    await home.until(crawl_id, lambda status: status.state == "retrying")
    assert await home.client.retry(crawl_id, status=[404]) == 1
    await home.until(crawl_id, lambda status: status.counts["completed"] == 2)
    await home.client.cancel(crawl_id)


async def test_explain_gives_the_path_the_rule_and_each_attempt(home, site):
    site.serve({"/": page("/a"), "/a": page("/b", "/c.zip"), "/b": one_by_one(Reply(status=502), page())})
    crawl_id = (await home.crawl(site.url(), exclude=[r"\.zip$"], retry_delays=[0.1])).id

    found = await home.client.explain(crawl_id, site.url("/b#part"))
    assert found.path == (site.url(), site.url("/a"), site.url("/b"))
    assert [(attempt.status, attempt.error) for attempt in found.attempts] == [
        (502, "HTTP 502 Bad Gateway"),
        (200, None),
    ]
    assert found.rule == "within --scope prefix"
    assert r"matches --exclude \.zip$" in home.run("explain", crawl_id, "/c.zip").stdout
    assert "not seen" in home.run("explain", crawl_id, "/never").stdout


async def test_a_page_that_knocks_its_server_over_does_not_hold_the_crawl_for_ever(home, site):
    site.serve(tree(20, fanout=20))
    site.intercept = lambda path: Reply(status=502) if "/3" in site.paths[-6:] else None
    status = await home.crawl(site.url(), concurrency=1, retry_delays=[0.1], max_attempts=8)
    assert status.state in ("completed", "failed")
    assert site.page_hits["/3"] <= 10


async def test_a_site_is_not_given_up_because_the_page_that_is_probed_broke(home, site):
    site.serve(tree(30, fanout=30) | {f"/{number}": Reply(status=500) for number in range(1, 7)})
    site.serve({"/": one_by_one(site.routes["/"], Reply(status=500))})
    status = await home.crawl(site.url(), concurrency=1, retry_delays=[0.1], max_attempts=3)
    assert (status.state, status.counts["completed"], status.counts["failed"]) == ("completed", 24, 6)


def test_a_retry_that_a_limit_would_stop_is_refused_and_keeps_the_dead_letters(home, site):
    site.serve(tree(9) | {"/1": Reply(status=404)})
    crawl_id = home.json("start", site.url(), "--max-pages", "3")["id"]
    assert "reached --max-pages" in home.run("retry", crawl_id, expect=2).stderr
    assert home.json("status", crawl_id)["counts"]["failed"] == 1


async def test_resume_takes_up_a_lost_site_of_a_crawl_that_completed(home, site, other_site):
    site.serve({"/": page("/old"), "/old": redirect("/gone")})
    other_site.serve(tree(2))
    other_site.switch_off()
    status = await home.crawl([site.url(), other_site.url()])
    assert (status.state, status.counts["completed"]) == ("completed", 1)
    assert "refused the connection" in (await home.client.explain(status.id, other_site.url())).reason
    assert f"linked from {site.url()} as {site.url('/old')}" in home.run("failed", status.id).stdout

    other_site.switch_on()
    assert home.json("resume", status.id)["counts"]["completed"] == 3


async def test_urls_that_wait_for_a_retry_are_shown_and_can_be_tried_now(home, site):
    late = {path: one_by_one(Reply(status=500), page(text=path)) for path in ("/a", "/b")}
    site.serve({"/robots.txt": one_by_one(Reply(status=500), robots("")), "/": page(*late), **late})
    crawl_id = await home.start(site.url(), retry_delays=[3600])
    await home.until(crawl_id, lambda status: status.state == "retrying")
    assert await home.client.retry(crawl_id) == 1
    status = await home.until(crawl_id, lambda status: status.counts["retrying"] == 2)
    assert status.retrying_by_cause == {"HTTP 500": 2}
    listed = home.run("failed", crawl_id)
    assert listed.stdout.count("next attempt at") == 2 and "has failed" not in listed.stderr
    assert not home.run("failed", crawl_id, "--json").stdout
    assert all(each["retry_at"] for each in home.json_lines("failed", crawl_id, "--json", "--retrying"))

    home.run("retry", crawl_id, "--url", "/a", expect=3)
    assert (site.page_hits["/a"], site.page_hits["/b"]) == (2, 1)
    assert home.json("retry", crawl_id)["counts"]["completed"] == 3


async def test_a_retry_leaves_a_cancelled_crawl_cancelled(home, site):
    site.serve({"/": page("/a", "/b"), "/a": one_by_one(Reply(status=404), page()), "/b": Reply(status=500)})
    crawl_id = await home.start(site.url(), retry_delays=[3600])
    await home.until(crawl_id, lambda status: status.state == "retrying")
    await home.client.cancel(crawl_id)
    said = home.run("retry", crawl_id, "--url", site.url("/a"), expect=3).stderr
    assert "Requeued 1 URL" in said and "is cancelled" in said and f"resume {crawl_id}" in said
    assert site.page_hits["/a"] == 1
    await home.client.resume(crawl_id)
    await home.until(crawl_id, lambda status: status.counts["completed"] == 2)
    await home.client.cancel(crawl_id)


async def test_a_retry_of_one_url_leaves_the_other_sites_as_they_are(home, site, other_site):
    site.serve({"/": page("/a")})
    other_site.serve({"/robots.txt": Reply(status=500)})
    crawl_id = (await home.crawl([site.url(), other_site.url()], max_attempts=1)).id
    assert "is empty" in home.run("retry", crawl_id, "--url", "", expect=2).stderr
    assert await home.client.retry(crawl_id, url="/a") == 1
    await home.finish(crawl_id)
    assert (site.page_hits["/a"], other_site.paths) == (2, ["/robots.txt"])
