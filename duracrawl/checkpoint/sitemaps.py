"""Sitemaps in the frontier. Each is a row like a page's, but is neither counted nor exported."""

from duracrawl.frontier.admission import Found, found_in_links, own_request, readmit, widen_scope
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.trust import pass_on_trust
from duracrawl.hosts.robots import RobotsRules
from duracrawl.model.parsing import Sitemap
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.model.wording import PAGES_MISSING
from duracrawl.store.rows import find_url
from duracrawl.store.surveys import SitemapList, pack
from duracrawl.store.tables import Site, SitemapFile, Url
from duracrawl.urls.normal_form import MAX_URL_LENGTH, resolve, split
from duracrawl.urls.scope import is_under, site_key

GUESSED = "the usual place of a sitemap"
_MOST_HOPS = 10  # Through indexes and redirects.
_MOST_SITEMAPS = 50_000  # For one site. As many as one index may list.


def add_sitemaps_of_origin(ledger: Ledger, site: Site, robots: Url, rules: RobotsRules) -> None:
    settings = ledger.settings
    # With --max-depth, they would put every page of the site at depth 1.
    if not settings.sitemaps or settings.max_depth is not None or settings.scope == "page":
        return
    for url in filter(None, (resolve(line, robots.url) for line in rules.sitemaps)):
        _add(ledger, site, url, robots, "listed in robots.txt", depth=1)
    usual = f"{split(robots.url).origin}/sitemap.xml"
    if settings.ignore_robots or rules.allows(usual):
        _add(ledger, site, usual, None, GUESSED, depth=1)


def follow_redirect(ledger: Ledger, site: Site, row: Url, location: str) -> None:
    ledger.move(row, UrlState.SKIPPED, Cause.REDIRECT, "it redirects")
    target = resolve(location, row.url)
    known = find_url(ledger.session, ledger.crawl.id, target, UrlKind.SITEMAP) if target else None
    if known is row and site.cookies and not row.was_looped:
        row.was_looped = True
        readmit(ledger, row)
    elif target is None or (known and known.cause == Cause.REDIRECT and known.hops <= row.hops):
        if row.rule != GUESSED:
            note_unread(ledger, row, "it redirects in a loop or to nowhere")
    # Many sites answer any unknown path with a redirect to some page.
    elif row.rule != GUESSED or "sitemap" in split(target).path.lower():
        _add(ledger, site, target, row, row.rule, depth=row.depth)


def commit_sitemap(ledger: Ledger, site: Site, row: Url, sitemap: Sitemap | None) -> list[Found]:
    """`row` is a sitemap's, or a seed's that turned out to be one."""
    is_seed = row.kind == UrlKind.PAGE
    ledger.move(row, UrlState.SKIPPED, Cause.SITEMAP, "it is a sitemap" if sitemap else "it is no sitemap")
    if sitemap:
        listed = pack(SitemapList(sitemap.pages, sitemap.problem))
        ledger.session.merge(SitemapFile(site_id=site.id, url_id=row.id, listed=listed))
    if sitemap is None or sitemap.problem:
        if sitemap or row.rule != GUESSED:
            note_unread(ledger, row, sitemap.problem if sitemap else "it is in no known format")
        if sitemap is None:
            return []
    for url in sitemap.sitemaps:
        # Behind the pages already listed, so that a crawl with a limit does not read a thousand sitemaps first.
        _add(ledger, site, url, row, "listed in a sitemap index", depth=2)
    is_page_scope = ledger.settings.scope == "page"
    if row.is_seed:
        _open_scope(ledger, row, sitemap, is_seed)
    # Those out of scope get no row: a crawl of one folder would otherwise record a whole site.
    if is_page_scope:
        wanted = [url for url in sitemap.pages if ledger.site_named(site_key(url, "page"))]
        return [Found(url, 1, row, is_seed=True) for url in wanted if not ledger.rules.judge(url, {"/"}).refusal]
    return found_in_links(ledger, row, (url for url in sitemap.pages if _is_in_scope(ledger, url)), depth=1)


def note_unread(ledger: Ledger, row: Url, problem: str) -> None:
    ledger.note(f"{PAGES_MISSING}, because the sitemap {row.url} was not read in full: {problem}.")


def _open_scope(ledger: Ledger, row: Url, sitemap: Sitemap, is_seed: bool) -> None:
    """A sitemap that the user gave stands for its whole site, or for the one it describes if it is hosted elsewhere."""
    if is_seed:
        widen_scope(ledger, split(row.url).origin + "/")
    if sitemap.pages and not any(ledger.site_named(site_key(url, ledger.settings.scope)) for url in sitemap.pages):
        site = widen_scope(ledger, split(sitemap.pages[0]).origin + "/")
        if site:
            pass_on_trust(ledger.site(row.site_id), site, sitemap.pages[0])
        ledger.note(f"{row.url} lists the pages of {site.key if site else 'another site'}, so that is now in scope.")


def _is_in_scope(ledger: Ledger, url: str) -> bool:
    return is_under(split(url).path, ledger.folders(ledger.site_named(site_key(url, ledger.settings.scope))))


def _add(ledger: Ledger, site: Site, url: str, finder: Url | None, rule: str, *, depth: int) -> None:
    hops = finder.hops + 1 if finder else 0
    seed = find_url(ledger.session, ledger.crawl.id, url)
    if finder and (hops > _MOST_HOPS or len(url) > MAX_URL_LENGTH):
        note_unread(ledger, finder, "it leads to too deep or too long a sitemap URL")
    elif finder and site.sitemaps >= min(_MOST_SITEMAPS, ledger.settings.max_urls):
        ledger.note(f"{PAGES_MISSING}, because only the first {site.sitemaps:,} sitemaps of {site.key} are read.")
    elif not (seed and seed.is_seed) and not find_url(ledger.session, ledger.crawl.id, url, UrlKind.SITEMAP):
        site.sitemaps += 1
        found = {"found_on_id": finder.id, "is_seed": finder.is_seed} if finder else {}
        own_request(ledger, site, url, UrlKind.SITEMAP, rule=rule, depth=depth, hops=hops, **found)
