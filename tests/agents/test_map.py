"""`crawl map`."""

import signal

from duracrawl import CrawlSettings
from tests.support.site import Reply, page, redirect, robots, tree


def sitemap(site, paths):
    urls = "".join(f"<url><loc>{site.url(path)}</loc></url>" for path in paths)
    return Reply(f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{urls}</urlset>', headers={})


def maps_of(home, site):
    return [crawl for crawl in home.json("list") if crawl["seeds"] == [site.url()]]


def test_it_lists_the_pages_of_links_and_sitemaps_and_keeps_nothing(home, site):
    site.serve(
        {"/": page("/a", "/dead", "/old", "/no", "http://other.test/"), "/a": page("/"), "/old": redirect("/new")}
    )
    site.serve({"/new": page(), "/orphan": page(), "/sitemap.xml": sitemap(site, ["/orphan", "/no"])})
    site.serve({"/robots.txt": robots("User-agent: *\nDisallow: /no")})
    mapped = home.run("map", site.url())
    assert sorted(mapped.stdout.split()) == [site.url(path) for path in ("/", "/a", "/new", "/orphan")]
    assert "1 URL gave no page" in mapped.stderr
    assert maps_of(home, site) == []


def test_a_sitemap_is_listed_without_waiting_for_its_pages(home, site):
    paths = [f"/{number}" for number in range(1500)]
    site.serve({"/sitemap.xml": sitemap(site, paths), "/": page(), **{path: page() for path in paths}})
    mapping = home.spawn("map", site.url(), "--delay", "0.5")
    listed = {mapping.stdout.readline().strip() for _ in range(1501)}
    assert site.url() not in home.spawn("status", "--json").communicate()[0]  # It is not the latest crawl.
    mapping.send_signal(signal.SIGINT)
    assert "Traceback" not in mapping.communicate()[1]
    assert listed == {site.url(path) for path in ("/", *paths)} and len(site.requests) < 500
    assert maps_of(home, site) == []


async def test_a_limit_is_kept_and_said(home, site):
    site.serve(tree(60))
    notes = []
    found = [each async for each in home.client.map(site.url(), CrawlSettings(max_pages=10), on_note=notes.append)]
    assert len(found) == 10 and found[0].title == "T"
    assert notes == ["The map stopped at --max-pages, so the site may have more."]


async def test_when_time_is_up_the_links_that_were_found_are_given_too(home, site):
    site.serve(tree(500, fanout=499))
    found = [each async for each in home.client.map(site.url(), CrawlSettings(max_time=12, delay=0.5, sitemaps=False))]
    assert len(found) == 500 and 0 < sum(each.has_answered for each in found) < 30


def test_a_site_without_a_page_is_an_error(home, site):
    failed = home.run("map", site.url(), expect=1)
    assert "HTTP 404" in failed.stderr and not failed.stdout


def test_it_says_when_a_folder_was_all_that_it_looked_at(home, site):
    site.serve({"/docs/intro": page("/docs/more")})
    assert "--scope host" in home.run("map", site.url("/docs/intro")).stderr
