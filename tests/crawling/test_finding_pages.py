import hashlib
from collections import Counter

from duracrawl.store.warc import read_response
from tests.support.site import Raw, Reply, page, redirect, robots, tree


async def test_every_page_is_requested_once_and_stored_with_its_fields(home, site):
    site.serve(tree(120))
    status = await home.crawl(site.url())

    assert (status.state, status.counts["completed"]) == ("completed", 120)
    assert Counter(site.paths) == dict.fromkeys(["/robots.txt", *tree(120)], 1)
    assert site.requests[0].headers["User-Agent"].startswith("duracrawl/")
    record = (await home.records(status.id))["/17"]
    assert (record.title, record.language, record.depth, record.found_on) == ("T", "en", 2, site.url("/2"))
    assert record.text.startswith("This is page 17.")
    assert (record.links, record.hash) == ([site.url()], hashlib.sha256(record.text.encode()).hexdigest())
    await home.assert_only_archives_are_left(status.id)


async def test_a_file_that_is_not_html_is_recorded_and_archived_but_not_parsed(home, site):
    body = b'%PDF <a href="/hidden">\xff\x00'
    site.serve({"/": page("/a.pdf"), "/a.pdf": Reply(body, headers={"Content-Type": "application/pdf"})})
    status = await home.crawl(site.url())

    record = (await home.records(status.id))["/a.pdf"]
    assert (record.content_type, record.text, record.links) == ("application/pdf", None, [])
    assert record.hash == hashlib.sha256(body).hexdigest()
    [(key, offset, length)] = home.query(
        "SELECT segment, segment_offset, segment_length FROM pages WHERE hash = ?", record.hash
    )
    assert read_response((home.path / "segments" / key).read_bytes()[offset : offset + length]).body == body


async def test_refused_urls_are_never_requested_and_keep_their_reason(home, site, other_site):
    links = ["/docs/a", "/docs/old/a", "/docs/b.zip", "/docs/private/a", "/blog/a", other_site.url("/x/a")]
    site.serve(
        {
            "/docs": page(*links),
            "/docs/a": page(),
            "/robots.txt": robots("\ufeffUser-agent: *\nDisallow: /docs/private"),
        }
    )
    status = await home.crawl(site.url("/docs"), include=["/a$"], exclude=["/old/", "docs$"])

    assert (site.paths, other_site.paths) == (["/robots.txt", "/docs", "/docs/a"], [])
    assert status.skipped_by_cause == {"out of scope": 2, "excluded": 1, "not included": 1, "robots.txt": 1}
    assert (await home.records(status.id, all_urls=True))["/docs/old/a"].reason == "matches --exclude /old/"


async def test_a_page_is_stored_once_under_its_final_url(home, site, other_site):
    site.serve({"/": page("/old/x", "/also", "/out", "/latin"), "/old/x": redirect("../new/dir/", 301)})
    site.serve({"/also": redirect("/new/dir/#top", 308), "/new/dir/": page("next"), "/new/dir/next": page()})
    site.serve({"/out": redirect(other_site.url()), "/caf%E9": page()})
    site.serve(
        {"/latin": Raw([b"HTTP/1.1 302 Found\r\nLocation: /caf\xe9\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"])}
    )
    status = await home.crawl(site.url())

    pages = await home.records(status.id)
    assert {path: record.depth for path, record in pages.items()} == {
        "/": 0,
        "/new/dir/": 1,
        "/caf%E9": 1,
        "/new/dir/next": 2,
    }
    assert pages["/new/dir/"].found_on == site.url()
    assert (set(site.page_hits.values()), other_site.paths) == ({1}, [])


async def test_bad_redirects_each_end_in_one_failure(home, site):
    site.serve({"/": page("/x", "/self", "/mail", "/far0", "/ok"), "/x": redirect("/y"), "/y": redirect("/x")})
    site.serve({"/self": redirect("/self"), "/mail": redirect("mailto:info@site.test"), "/ok": page()})
    site.serve({f"/far{hop}": redirect(f"/far{hop + 1}") for hop in range(40)})
    status = await home.crawl(site.url())

    assert {record.url async for record in home.client.failed(status.id)} == set(
        map(site.url, ("/y", "/self", "/mail", "/far20"))
    )
    assert (status.failed_by_cause, status.counts["completed"]) == ({"bad redirect": 4}, 2)


async def test_a_seed_that_redirects_elsewhere_moves_the_scope_visibly(home, site, other_site):
    site.serve({"/": redirect(other_site.url("/en/"))})
    other_site.serve(
        {"/en/": page("a", "b", "/fr/"), "/en/a": page(), "/robots.txt": robots("User-agent: *\nDisallow: /en/b")}
    )
    status = await home.crawl(site.url())

    assert status.state == "completed"
    assert other_site.paths == ["/robots.txt", "/en/", "/en/a"]
    assert f"the scope is now 127.0.0.1:{other_site.port}/en/" in status.notes[0]


async def test_a_link_to_another_site_of_the_crawl_is_followed_even_after_that_site_finished(home, site, other_site):
    other_site.serve({"/": page(), "/orphan": page(text="Linked from elsewhere.")})
    site.serve({"/": page("/late")})
    has_finished = f"SELECT 1 FROM sites WHERE key = '127.0.0.1:{other_site.port}' AND state = 'completed'"
    site.serve({"/late": lambda: page(other_site.url("/orphan")) if home.query(has_finished) else Reply(status=503)})
    status = await home.crawl([site.url(), other_site.url()], retry_delays=[0.2], max_attempts=100)

    assert (status.state, status.counts["completed"]) == ("completed", 4)
    assert other_site.paths == ["/robots.txt", "/", "/orphan"]


async def test_robots_txt_is_found_behind_a_redirect(home, site):
    site.serve({"/robots.txt": redirect("/rules"), "/rules": robots("User-agent: duracrawl\nDisallow: /no")})
    site.serve({"/": page("/no", "/yes"), "/yes": page()})
    await home.crawl(site.url())
    assert site.paths == ["/robots.txt", "/rules", "/", "/yes"]


async def test_priority_rules_come_before_depth(home, site):
    site.serve({"/": page("/late", "/plain", "/urgent"), "/late": page(), "/plain": page(), "/urgent": page()})
    await home.crawl(site.url(), priority=["urgent=5", "late=-1"], concurrency=1)
    assert site.paths[2:] == ["/urgent", "/plain", "/late"]
