"""Firecrawl's own client against `crawl serve`."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from firecrawl import Firecrawl
from firecrawl.v2.types import ScrapeOptions
from firecrawl.v2.utils.error_handler import FirecrawlError

from duracrawl.api.firecrawl.paths import pattern_for_path
from duracrawl.urls import patterns
from tests.results.test_rendering import needs_chromium
from tests.support.serving import TOKEN, serving
from tests.support.site import Reply, page, redirect, robots, tree

ARTICLE = Reply(
    '<html lang="en"><title>Tides</title><meta name="description" content="When."><meta property="og:site_name" '
    'content="Harbour"><meta property="og:locale:alternate" content="de">'
    '<script>var x</script><nav><a href="/map">Map</a></nav><main><h1>Tides</h1>'
    '<p>High water is at <a href="six">six</a>.<p class="ad">Buy rope.<img src="/tide.png" alt="A chart"></main>'
)


def client_of(server, key=TOKEN):
    return Firecrawl(api_key=key, api_url=server.url)


@pytest.fixture(scope="module")
def server(home):
    with serving(home, "--allow-private", "--token", TOKEN) as running:
        yield running


@pytest.fixture
def firecrawl(server):
    return client_of(server)


def paths(site, documents):
    return sorted(document.metadata.url.removeprefix(site.url("")) for document in documents)


def until(condition):
    give_up_at = time.monotonic() + 200
    while not (value := condition()):
        assert time.monotonic() < give_up_at
        time.sleep(0.2)
    return value


def test_scrape(firecrawl, site):
    site.serve({"/tides": ARTICLE, "/old": redirect("/tides")})
    plain = firecrawl.scrape(site.url("/old"), headers={"X-Key": "k", "User-Agent": "Mine/1"})
    assert plain.markdown.startswith(f"# Tides\n\nHigh water is at [six]({site.url('/six')}).") and not plain.html
    facts = plain.metadata
    assert (facts.title, facts.description, facts.og_site_name, facts.status_code) == ("Tides", "When.", "Harbour", 200)
    assert (facts.source_url, facts.url) == (site.url("/old"), site.url("/tides"))
    assert site.requests[-1].headers.items() >= {"X-Key": "k", "User-Agent": "Mine/1"}.items()

    whole = firecrawl.scrape(site.url("/tides"), formats=["html", "rawHtml", "links", "images"])
    assert (whole.markdown, whole.raw_html, whole.images) == (None, ARTICLE.body, [site.url("/tide.png")])
    assert site.url("/six") in whole.html and not re.search("script|<nav", whole.html)
    assert whole.links == [site.url("/map"), site.url("/six")]
    assert "Map" in firecrawl.scrape(site.url("/tides"), only_main_content=False).markdown
    part = firecrawl.scrape(site.url("/tides"), formats=["markdown", "html"], include_tags=["p"], exclude_tags=[".ad"])
    assert not re.search("Tides|rope", part.markdown + part.html) and "High water" in part.html
    with pytest.raises(FirecrawlError, match="HTTP 404"):
        firecrawl.scrape(site.url("/none"))
    assert firecrawl.get_credit_usage().remaining_credits > 0


@needs_chromium
def test_scripts_are_run_where_a_page_needs_them(firecrawl, site):
    script = "setTimeout(() => document.querySelector('#root').innerHTML = '<p>{}</p>', {})"
    site.serve({"/": Reply(f'<div id="root"></div><script>{script.format("Drawn at once.", 0)}</script>')})
    site.serve(
        {"/late": Reply(f'<p>A frame.<div id="root"></div><script>{script.format("Drawn late.", 3000)}</script>')}
    )
    assert firecrawl.scrape(site.url()).markdown == "Drawn at once."
    assert "Drawn late." in firecrawl.scrape(site.url("/late"), wait_for=3500).markdown


def test_what_cannot_be_honoured_is_refused_by_name(firecrawl, server, site):
    url = site.url()
    for name, call in {
        "mobile": lambda: firecrawl.scrape(url, mobile=True),
        "actions": lambda: firecrawl.scrape(url, actions=[{"type": "wait", "milliseconds": 1}]),
        "summary": lambda: firecrawl.scrape(url, formats=["summary"]),
        "proxy": lambda: firecrawl.scrape(url, proxy="stealth"),
        "removeBase64Images": lambda: firecrawl.scrape(url, remove_base64_images=False),
        "allowExternalLinks": lambda: firecrawl.start_crawl(url, allow_external_links=True),
        "webhook": lambda: firecrawl.start_crawl(url, webhook=url),
        "screenshot": lambda: firecrawl.start_crawl(url, scrape_options=ScrapeOptions(formats=["screenshot"])),
        "includePaths": lambda: firecrawl.start_crawl(url, include_paths=["("]),
        "sitemap": lambda: firecrawl.map(url, sitemap="only"),
        "does not support this route": lambda: firecrawl.search("boats"),
        "no crawl 'none'": lambda: firecrawl.get_crawl_status("none"),
        "token": lambda: client_of(server, "wrong").scrape(url),
    }.items():
        with pytest.raises(FirecrawlError, match=name):
            call()
    assert site.requests == []


def test_private_addresses_need_the_operators_leave(home, site):
    with serving(home) as server:
        firecrawl = client_of(server)
        for call in (firecrawl.scrape, firecrawl.map, firecrawl.start_crawl, lambda url: firecrawl.batch_scrape([url])):
            with pytest.raises(FirecrawlError, match="--allow-private"):
                call(site.url())
    assert site.requests == []


def test_map(firecrawl, site):
    site.serve({"/": page("/fees", "/tides", "/?sort=1"), "/?sort=1": page(), "/fees": page(), "/tides": ARTICLE})
    assert sorted(link.url for link in firecrawl.map(site.url()).links) == [*map(site.url, ("/", "/fees", "/tides"))]
    assert [(link.url, link.title) for link in firecrawl.map(site.url(), search="tide").links] == [
        (site.url("/tides"), "Tides")
    ]
    assert len(firecrawl.map(site.url(), limit=2).links) == 2


def test_a_crawl_keeps_its_limit_and_filters_and_names_its_errors(firecrawl, site):
    links = ("/blog/a", "/blog/a/", "/blog/draft", "/blog/dead", "/blog/no", "/shop/blog/b", "/shop?from=/blog/")
    site.serve({link: page(text=link.strip("/")) for link in links if link != "/blog/dead"} | {"/": page(*links)})
    site.serve({"/robots.txt": robots("User-agent: *\nDisallow: /blog/no")})
    options = ScrapeOptions(formats=["markdown", "rawHtml"])
    job = firecrawl.crawl(
        site.url(), include_paths=["^/blog/.*"], exclude_paths=["draft$"], scrape_options=options, poll_interval=1
    )
    assert (job.status, paths(site, job.data)) == ("completed", ["/", "/blog/a"])
    assert (job.data[1].markdown, job.data[1].raw_html) == ("blog/a", site.routes["/blog/a"].body)
    problems = firecrawl.get_crawl_errors(job.id)
    assert [(error.url, error.error) for error in problems.errors] == [(site.url("/blog/dead"), "HTTP 404 Not Found")]
    assert problems.robots_blocked == [site.url("/blog/no")] and "1 URL failed" in job.warning
    limited = firecrawl.crawl(site.url(), limit=3, deduplicate_similar_urls=False, poll_interval=1)
    assert (limited.completed, limited.total, len(limited.data)) == (3, 3, 3)


@pytest.mark.parametrize(
    "pattern",
    ["^/blog", "blog/.*", r"\.html$", "(^/a|^/b)$", "^/$", "(?i)^/BLOG/", "[^/]+/x$", "^/blog/.+", "test", "[$^.]"],
)
def test_a_pattern_is_held_against_the_path_alone(pattern):
    for path in ("/", "/a", "/b/a", "/blog", "/blog/", "/blog/x", "/x/blog/y.html"):
        for query in ("", "?next=/blog/x.html"):
            found = patterns.search(pattern_for_path(pattern), f"https://blog.test{path}{query}")
            assert found == bool(re.search(pattern, path)), path + query


def test_a_crawl_is_cancelled(firecrawl, site):
    site.serve(tree(200))
    job = firecrawl.start_crawl(site.url(), delay=1)
    until(lambda: firecrawl.get_crawl_status(job.id).completed)
    assert job.id in [each.id for each in firecrawl.get_active_crawls().crawls]
    assert firecrawl.cancel_crawl(job.id)
    ended = firecrawl.get_crawl_status(job.id)
    assert ended.status == "cancelled" and 0 < len(ended.data) == ended.completed < 200


def test_batch_scrape(firecrawl, site, other_site):
    site.serve(tree(5) | {"/old": redirect("/3")})
    other_site.serve({"/": ARTICLE})
    urls = [site.url("/1"), site.url("/old"), site.url("/3"), other_site.url()]
    job = firecrawl.start_batch_scrape([*urls, site.url("/none"), "http://bad host/"])
    assert job.invalid_urls == ["http://bad host/"]

    def ended():
        return (status := firecrawl.get_batch_scrape_status(job.id)).status == "completed" and status

    assert sorted(document.metadata.source_url for document in until(ended).data) == sorted(urls)
    assert [error.url for error in firecrawl.get_batch_scrape_errors(job.id).errors] == [site.url("/none")]
    firecrawl.start_batch_scrape([site.url("/2")], append_to_id=job.id)
    assert len(until(ended).data) == 5 and "/" not in site.paths


def test_fifty_callers_share_a_hosts_pace(firecrawl, site):
    site.serve(tree(51) | {"/robots.txt": robots("User-agent: *\nCrawl-delay: 0.2")})
    with ThreadPoolExecutor(50) as callers:
        texts = list(callers.map(lambda number: firecrawl.scrape(site.url(f"/{number}")).markdown, range(1, 51)))
    assert all(text.startswith(f"This is page {number}.") for number, text in enumerate(texts, 1))
    assert len(site.requests) == 51 and max(request.concurrent for request in site.requests) == 1
    assert min(later - earlier for earlier, later in pairwise(sorted(request.at for request in site.requests))) > 0.1


def test_a_job_ends_whole_after_the_server_and_the_stack_are_killed(own_home, site):
    site.serve(routes := tree(300))
    released = site.hold_after(40)
    with serving(own_home, "--allow-private") as server:
        job = client_of(server).start_crawl(site.url(), max_concurrency=2)
        until(lambda: client_of(server).get_crawl_status(job.id).completed > 10)
    own_home.kill_stack()
    with serving(own_home, "--allow-private") as server:
        assert client_of(server).get_crawl_status(job.id).status == "scraping"
        own_home.kill_stack()  # This time the server stays, and has to start it again.
        released.set()
        ended = until(lambda: (now := client_of(server).get_crawl_status(job.id)).status != "scraping" and now)
        assert len(server.get(f"/v2/crawl/{job.id}").json()["data"]) < 300
    assert (ended.status, ended.total, paths(site, ended.data)) == ("completed", 300, sorted(routes))
