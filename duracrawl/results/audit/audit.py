"""Running all the checks on a crawl, and holding them against an earlier one's."""

import dataclasses
from collections import Counter
from collections.abc import Iterator

from duracrawl.model.states import Cause, CrawlState, UrlState
from duracrawl.model.wording import count_of, printable
from duracrawl.results.audit.addresses import Addresses
from duracrawl.results.audit.findings import CHECKS, Audit, Finding
from duracrawl.results.audit.link_checks import MOST_COUNTED, Links
from duracrawl.results.audit.page_checks import Pages
from duracrawl.results.audit.sitemap_checks import check_sitemaps, lacks_lists
from duracrawl.results.times import as_datetime
from duracrawl.store.database import Database
from duracrawl.store.rows import get_crawl
from duracrawl.store.tables import Crawl
from duracrawl.store.tally import count

_ORDER = {check: place for place, check in enumerate(CHECKS)}
_LEFT_OUT = (
    Cause.EXCLUDED,
    Cause.NOT_INCLUDED,
    Cause.NOT_FOLLOWED,
    Cause.NOFOLLOW,
    Cause.SKIPPED_BY_HOOK,
    Cause.SLOW_PATTERN,
)
_HOSTS_NAMED = 10
_BY_ALL_LINKS = ("orphan", "deep-page")
_BY_SURVEYS = ("broken-anchor", "mixed-content", "missing-title", "missing-h1", "missing-alt", "bad-hreflang")


def audit(database: Database, crawl_id: str | None, since: str | None, max_clicks: int, slow: float) -> Audit:
    with database.read() as session:
        crawl = get_crawl(session, crawl_id)
        earlier = get_crawl(session, since or crawl.since) if since or crawl.since else None
    before = _audit(database, earlier, max_clicks, slow)[0] if earlier else None
    now, addresses, pages, links = _audit(database, crawl, max_clicks, slow)
    if before is None:
        return now
    old, new = ({(each.check, each.url) for each in side.findings} for side in (before, now))

    def is_mended(finding: Finding) -> bool:
        """Only if all that it rests on was read again, or is gone from a site that was read whole."""
        numbers = [addresses.numbers.get(url.partition("#")[0]) for url in (finding.url, *finding.pages)]
        if (finding.check, finding.url) in new or finding.check in now.skipped:
            return False
        if finding.check == "slow-page" and numbers[0] in pages.unchanged:  # A 304 is always quick.
            return False
        if finding.check in ("broken-link", "broken-image", "redirect-chain") and links.has_not_checked(finding.url):
            return False
        if _has_every_link(crawl):
            return addresses.unread.isdisjoint(numbers)
        return all(number in addresses.pages or number in addresses.working for number in numbers)

    def is_new(finding: Finding) -> bool:
        return (finding.check, finding.url) not in old and finding.check not in before.skipped

    return dataclasses.replace(
        now,
        since=before.crawl,
        findings=[dataclasses.replace(each, change="new") if is_new(each) else each for each in now.findings],
        mended=[dataclasses.replace(each, change="mended") for each in before.findings if is_mended(each)],
    )


def _audit(database: Database, crawl: Crawl, max_clicks: int, slow: float) -> tuple[Audit, Addresses, Pages, Links]:
    addresses = Addresses(database, crawl)
    pages = Pages(database, crawl.id, addresses)
    links, is_whole = Links(database, crawl.id, addresses, pages), _has_every_link(crawl)
    findings, clicks = [*pages.findings, *links.findings()], links.clicks()
    findings += check_sitemaps(database, crawl.id, addresses, pages, links.linked() if is_whole else None)
    deep = {number: f"It is {count_of(number, 'click')} from the start." for number in {*clicks.values()}}
    findings += (
        Finding("deep-page", addresses.urls[page], deep[far])
        for page, far in clicks.items()
        if far > max_clicks and is_whole
    )
    findings += (
        Finding("slow-page", addresses.urls[page], f"It took {addresses.seconds[page]:.1f} s.")
        for page in sorted(pages.html, key=lambda page: -addresses.seconds[page])
        if addresses.seconds[page] > slow
    )
    findings.sort(key=lambda each: (_ORDER[each.check], -len(each.pages)))
    skipped = [*_BY_ALL_LINKS * (not is_whole), *_BY_SURVEYS * bool(pages.without_survey)]
    skipped += ["broken-image"] * (not (crawl.crawl_settings.check_links or crawl.crawl_settings.resources))
    notes = [*_notes(crawl, addresses, pages, links, has_orphans=any(each.check == "orphan" for each in findings))]
    if lacks_lists(database, crawl.id):
        skipped += ("orphan", "sitemap-error")
        notes.append("An earlier release read the sitemaps and did not keep their lists, so those need a new crawl.")
    result = Audit(
        crawl=crawl.id,
        seeds=crawl.seeds,
        crawled_at=as_datetime(crawl.created_at),
        pages=len(addresses.pages),
        findings=[_printable(each) for each in findings],
        pages_by_clicks=dict(sorted(Counter(clicks.values()).items())) if is_whole else {},
        skipped=[check for check in CHECKS if check in skipped],
        notes=notes,
    )
    return result, addresses, pages, links


def _notes(crawl: Crawl, addresses: Addresses, pages: Pages, links: Links, *, has_orphans: bool) -> Iterator[str]:
    if not _has_every_link(crawl):
        yield "The crawl has not read the whole site, so orphans and deep pages were not looked for."
    if has_orphans and (closed := len(addresses.unread) + len(addresses.forbidden)):
        yield f"{count_of(closed, 'URL')} of the site could not be read. An orphan may be linked from there."
    if links.unchecked:
        number = "At least " * (links.unchecked == MOST_COUNTED) + count_of(links.unchecked, "URL")
        settings = crawl.crawl_settings
        remedies = ["--check-links asks for outside links and images"] * (
            links.lacks_checks and not settings.check_links
        )
        remedies += ["--resources fetches scripts, style sheets and media"] * (
            links.lacks_parts and not settings.resources
        )
        remedy = f" In a crawl, {', and '.join(remedies)}." if remedies else ""
        lead = ":" if links.unchecked == len(links.unchecked_examples) else ", such as"
        yield f"{number} could not be checked{lead} {', '.join(links.unchecked_examples)}.{remedy}"
    if refused := [f"{host} ({cause})" for host, cause in addresses.refused.items()]:
        rest = f" and {len(refused) - _HOSTS_NAMED:,} more" if refused[_HOSTS_NAMED:] else ""
        hosts = ", ".join(refused[:_HOSTS_NAMED]) + rest
        yield f"Could not check links to hosts that refuse crawlers or may not be asked: {hosts}."
    if pages.without_survey:
        old = count_of(pages.without_survey, "page")
        yield f"{old} from an earlier release had only some of the checks; `crawl reparse {crawl.id}` mends that."


def _has_every_link(crawl: Crawl) -> bool:
    is_narrowed = crawl.crawl_settings.scope == "page" or any(
        count(crawl.tally, UrlState.SKIPPED, cause) for cause in _LEFT_OUT
    )
    return crawl.state == CrawlState.COMPLETED and not (crawl.stopped_by or is_narrowed)


def _printable(finding: Finding) -> Finding:
    """A fragment or a language's code is as the page wrote it."""
    if finding.url.isprintable() and finding.detail.isprintable():
        return finding
    return dataclasses.replace(finding, url=printable(finding.url), detail=printable(finding.detail))
