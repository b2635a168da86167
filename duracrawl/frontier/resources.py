"""Letting resources, and links to check, into the frontier.

Each goes to the site of its own host, so it has that host's pace and robots.txt. For a host that the crawl has no pages
on, that is an outside site.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam
from sqlmodel import col, select

from duracrawl.frontier.ledger import Ledger, most_skipped
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.model.wording import count_of
from duracrawl.store.inserting import insert_and_number
from duracrawl.store.queries import Query
from duracrawl.store.rows import fingerprint, in_chunks
from duracrawl.store.tables import Url
from duracrawl.store.tally import count
from duracrawl.urls.normal_form import MAX_URL_LENGTH, split, without_fragment
from duracrawl.urls.requests import Details, mark_of
from duracrawl.urls.scope import Verdict, site_key

_DEEPEST = 10  # Frames in frames, and imports of imports.
_RULES = {UrlKind.RESOURCE: "a page needs it (--resources)", UrlKind.CHECK: "a page names it (--check-links)"}
_CAUSES = Query(
    select(Url.fingerprint, Url.state, Url.cause).where(
        Url.crawl_id == bindparam("crawl"), col(Url.fingerprint).in_(bindparam("fingerprints", expanding=True))
    )
)


class Wanted(NamedTuple):
    url: str
    found_on: Url
    depth: int = 1  # From the page.
    hops: int = 0
    request: Details | None = None


def wanted_by(finder: Url, urls: Iterable[str]) -> list[Wanted]:
    """Asked for as a browser would, since some hosts serve an image only to the pages of their own site."""
    depth = 1 if finder.kind == UrlKind.PAGE else finder.depth + 1
    request = {"headers": {"accept": "*/*", "referer": f"{split(finder.url).origin}/"}}
    return [Wanted(url, finder, depth, request=request) for url in urls if not mark_of(url)]


def links_to_check(found: Iterable[tuple[str, Url | None]]) -> list[Wanted]:
    return [Wanted(without_fragment(url), finder) for url, finder in found if finder and not mark_of(url)]


def admit_beside_pages(ledger: Ledger, kind: UrlKind, wanted: Sequence[Wanted]) -> None:
    first = {each.url: each for each in reversed(wanted) if len(each.url) <= MAX_URL_LENGTH}
    for urls in in_chunks([*reversed(first)]):
        for known_as in dict.fromkeys((kind, UrlKind.RESOURCE)):  # A resource needs no check.
            known = _rows_of(ledger, urls, known_as)
            urls = [url for url in urls if url not in known]
        if urls:
            _insert(ledger, kind, [first[url] for url in urls])


def _rows_of(ledger: Ledger, urls: Sequence[str], kind: UrlKind) -> dict[str, Any]:
    by_fingerprint = {fingerprint(url, kind): url for url in urls}
    rows = _CAUSES(ledger.session, crawl=ledger.crawl.id, fingerprints=[*by_fingerprint]) if urls else ()
    return {by_fingerprint[row.fingerprint]: row for row in rows}


def _within_bounds(ledger: Ledger, kind: UrlKind, new: list[Wanted]) -> tuple[list[Wanted], dict[str, Verdict]]:
    """Those that get a row at all, and why some of them are skipped."""
    ledger.flush()
    most, skipped = ledger.settings.max_urls, count(ledger.crawl.tally, UrlState.SKIPPED, Cause.TOO_MANY_URLS, kind)
    room = max(most + skipped - sum(count(ledger.crawl.tally, state, kind=kind) for state in UrlState), 0)
    new = new[: room + most_skipped(ledger.settings) - skipped]
    too_many = Verdict(f"the crawl already has {count_of(most, kind)} (--max-urls)", Cause.TOO_MANY_URLS)
    too_deep = Verdict(f"more than {_DEEPEST} frames or imports lead to it", Cause.NESTED)
    nested = {each.url: too_deep for each in new if each.depth > _DEEPEST}
    return new, {each.url: too_many for each in new[room:]} | nested


def _insert(ledger: Ledger, kind: UrlKind, new: list[Wanted]) -> None:
    new, past_bounds = _within_bounds(ledger, kind, new)
    keys = {each.url: site_key(each.url, ledger.settings.scope) for each in new}
    ledger.add_sites([*keys.values()], are_outside=True)
    pages, rows = _rows_of(ledger, [*keys], UrlKind.PAGE), list[dict[str, Any]]()
    for each in new:
        site, page = ledger.site_named(keys[each.url], or_outside=True), pages.get(each.url)
        assert site
        place = {"state": UrlState.PENDING, "cause": Cause.NONE, "rule": _RULES[kind], "reason": ""}
        if refused := past_bounds.get(each.url) or ledger.rules.refusal_beside_pages(each.url):
            place = {"state": UrlState.SKIPPED, "cause": str(refused.refusal), "rule": refused.rule}
            place["reason"] = refused.rule
        elif page and (page.state != UrlState.SKIPPED or page.cause == Cause.REDIRECT):
            place["cause"] = Cause.AWAITING_PAGE  # So that it is requested once.
            ledger.sites_with_new_work.add(site.id)
        rows.append(
            {
                **place,
                **{name: getattr(each, name) for name in ("url", "depth", "hops", "request")},
                "crawl_id": ledger.crawl.id,
                "site_id": site.id,
                "fingerprint": fingerprint(each.url, kind),
                "kind": kind,
                "found_on_id": each.found_on.id,
            }
        )
    for url_id, values in zip(insert_and_number(ledger.session, Url, rows), rows, strict=True):
        ledger.added(url_id, values)
