"""What can be told from the sitemaps."""

from collections import defaultdict
from collections.abc import Iterator

from sqlmodel import col, select

from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.results.audit.addresses import Addresses
from duracrawl.results.audit.findings import Finding
from duracrawl.results.audit.page_checks import Pages
from duracrawl.store.database import Database
from duracrawl.store.rows import any_url, site_ids_of
from duracrawl.store.surveys import sitemap_list_in
from duracrawl.store.tables import SitemapFile, Url


def check_sitemaps(
    database: Database, crawl_id: str, addresses: Addresses, pages: Pages, linked: set[int] | None
) -> Iterator[Finding]:
    """`linked` is None if the crawl has not seen every link, so that no page can be called an orphan."""
    found = defaultdict[tuple[str, str, str], list[str]](list)
    starts = {addresses.end_of(seed) for seed in addresses.seeds}
    for sitemap, problem, urls in _sitemaps(database, crawl_id):
        if problem:
            yield Finding("sitemap-error", sitemap, f"It cannot be read in full: {problem}.")
        for url in dict.fromkeys(urls):
            number = addresses.numbers.get(url, -1)
            if fault := addresses.fault_of(url) or _why_not_indexed(number, addresses, pages):
                found["sitemap-error", url, f"It is in the sitemap, and {fault}."].append(sitemap)
            if linked is not None and number in addresses.pages and not (number in linked or number in starts):
                found["orphan", url, ""].append(sitemap)
    yield from (Finding(*facts, sitemaps) for facts, sitemaps in found.items())


def lacks_lists(database: Database, crawl_id: str) -> bool:
    read = (Url.state == UrlState.SKIPPED, Url.cause == Cause.SITEMAP, Url.reason == "it is a sitemap")
    has_list = select(SitemapFile).where(SitemapFile.site_id == Url.site_id, SitemapFile.url_id == Url.id).exists()
    with database.read() as session:
        return any_url(session, col(Url.site_id).in_(site_ids_of(crawl_id)), *read, ~has_list)


def _why_not_indexed(number: int, addresses: Addresses, pages: Pages) -> str | None:
    if number in pages.canonicals:
        return f"names {pages.canonicals[number]} as canonical"
    if number in addresses.forbidden:
        return "is forbidden by robots.txt"
    return "is marked noindex" if number in pages.noindex else None


def _sitemaps(database: Database, crawl_id: str) -> Iterator[tuple[str, str, list[str]]]:
    of_crawl = col(Url.site_id).in_(site_ids_of(crawl_id))
    with database.read() as session:
        failed = session.exec(
            select(Url).where(of_crawl, Url.state == UrlState.FAILED, Url.kind == UrlKind.SITEMAP)
        ).all()
        read = session.exec(
            select(Url).where(of_crawl, Url.state == UrlState.SKIPPED, Url.cause == Cause.SITEMAP)
        ).all()
    yield from ((row.url, row.reason, []) for row in failed)
    for row in read:
        with database.read() as session:
            file = session.get(SitemapFile, (row.site_id, row.id))
        if file:
            urls, problem = sitemap_list_in(file.listed)
            yield row.url, problem, [*urls]
        elif row.found_on_id and row.reason == "it is no sitemap":  # One that was only guessed need not be there.
            yield row.url, "it is in no known format", []
