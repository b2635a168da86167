"""Letting URLs into the frontier. Refused ones get a row too, so that every URL can be explained."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam
from sqlmodel import col, select

from duracrawl.frontier.ledger import Ledger, most_skipped
from duracrawl.frontier.resources import admit_beside_pages, links_to_check
from duracrawl.frontier.screening import screen
from duracrawl.frontier.trust import pass_on_trust, trust_seeds
from duracrawl.model.parsing import Follows
from duracrawl.model.states import BESIDE_PAGES, GUARD_OF_CAUSE, Cause, UrlKind, UrlState
from duracrawl.model.wording import PAGES_MISSING
from duracrawl.store.inserting import insert_and_number
from duracrawl.store.queries import Query
from duracrawl.store.rows import find_url, fingerprint, in_chunks, load_urls, urls_where
from duracrawl.store.tables import Page, Site, Url
from duracrawl.urls.normal_form import split, without_fragment
from duracrawl.urls.requests import after_redirect, mark_of
from duracrawl.urls.scope import Verdict, describe_scope, is_under, seed_folder, site_key

SLOW_PATTERN_NOTE = "on some URLs, which are skipped; simplify it with `crawl update`."
# The refusals that another setting, or another link to the URL, can lift.
RULE_CAUSES = (
    Cause.OUT_OF_SCOPE,
    Cause.EXCLUDED,
    Cause.NOT_INCLUDED,
    Cause.SLOW_PATTERN,
    Cause.NOFOLLOW,
    Cause.NOT_FOLLOWED,
    Cause.TOO_MANY_URLS,
    *GUARD_OF_CAUSE,
)
_KNOWN = Query(
    select(Url.fingerprint, Url.id, Url.depth, Url.is_seed, Url.barrier).where(  # type: ignore[call-overload]
        Url.crawl_id == bindparam("crawl"), col(Url.fingerprint).in_(bindparam("fingerprints", expanding=True))
    )
)


class Found(NamedTuple):
    """A URL, and the way by which the crawl came to it."""

    url: str
    depth: int = 0
    found_on: Url | None = None
    hops: int = 0
    is_seed: bool = False
    barrier: str = Cause.NONE
    request: dict[str, Any] | None = None  # What a hook gave with it.

    @property
    def merit(self) -> tuple[bool, int, bool]:
        return not self.barrier, -self.depth, self.is_seed


class _Placement(NamedTuple):
    site_id: int
    state: UrlState
    cause: str
    rule: str
    outside: str | None


def admit_seeds(ledger: Ledger, seeds: Sequence[str]) -> None:
    """One chunk of them."""
    seeds = seeds if ledger.settings.render != "never" else [*map(without_fragment, seeds)]
    _widen_scopes(ledger, seeds)
    trust_seeds(ledger, seeds)
    admit(ledger, [Found(url, is_seed=True) for url in seeds])
    ledger.flush()


def find_unrecorded(ledger: Ledger, site: Site) -> None:
    """For a site that had no room to record all that it skipped, once the rules have changed.

    Its pages have their links. What its sitemaps listed is kept nowhere, so they are read again.
    """
    for row in urls_where(
        ledger.session, Url.site_id == site.id, Url.state == UrlState.COMPLETED, Url.kind == UrlKind.PAGE
    ):
        admit(ledger, stored_links(ledger, row))
    for row in urls_where(
        ledger.session, Url.site_id == site.id, Url.state == UrlState.SKIPPED, Url.cause == Cause.SITEMAP
    ):
        row.attempts = 0
        readmit(ledger, row)


def widen_scope(ledger: Ledger, seed: str) -> Site | None:
    """Make room for a seed. Returns its site if the crawl's scope had to grow."""
    return next((ledger.site_named(key) for key in _widen_scopes(ledger, [seed])), None)


def _widen_scopes(ledger: Ledger, seeds: Sequence[str]) -> set[str]:
    scope = ledger.settings.scope
    keys = [site_key(seed, scope) for seed in seeds]
    grown = ledger.add_sites(keys) | {key for key in dict.fromkeys(keys) if _take_inside(ledger, key)}
    for seed, key in zip(seeds, keys, strict=True):
        site, folder = ledger.site_named(key), seed_folder(seed, scope)
        if site and folder is not None and not is_under(folder, ledger.folders(site)):
            ledger.add_folder(site, folder)
            grown.add(key)
    if grown and scope != "page":
        for row in urls_where(ledger.session, Url.crawl_id == ledger.crawl.id, col(Url.outside).in_(grown)):
            readmit(ledger, row)
    return grown


def _take_inside(ledger: Ledger, key: str) -> bool:
    """If it was an outside site. Its robots.txt is read again, this time for the sitemaps too."""
    site = ledger.site_named(key, or_outside=True)
    if not (site and site.is_outside):
        return False
    site.is_outside = False
    ended = col(Url.state).in_((UrlState.COMPLETED, UrlState.FAILED))
    for row in urls_where(ledger.session, Url.site_id == site.id, ended, Url.kind == UrlKind.ROBOTS):
        row.attempts = 0
        readmit(ledger, row)
    return True


def found_by_redirect(ledger: Ledger, row: Url) -> Found:
    """The target is admitted like a link, but at the same depth. A seed takes the scope along."""
    assert row.redirects_to
    target, scope = row.redirects_to, ledger.settings.scope
    if row.is_seed:
        site = ledger.site_named(site_key(target, scope))
        if not is_under(split(target).path, ledger.folders(site)) and (site := widen_scope(ledger, target)):
            pass_on_trust(ledger.site(row.site_id), site, target)
            now_covered = describe_scope(site.key, sorted(ledger.folders(site)), scope)
            ledger.note(f"{row.url} redirects to {target}, so the scope is now {now_covered}.")
    return Found(target, row.depth, row, row.hops + 1, row.is_seed, request=request_after_redirect(row, target))


def request_after_redirect(row: Url, target: str) -> dict[str, Any] | None:
    is_same_origin = split(target).origin == split(row.url).origin
    return after_redirect(row.request or {}, row.status, is_same_origin=is_same_origin) or None


def found_on_page(ledger: Ledger, row: Url, links: Iterable[str], follows: Follows, *, nofollow: bool) -> list[Found]:
    """`nofollow` speaks to search engines, so it does not bind someone who has logged in or has chosen the links."""
    depth = row.depth + 1
    if follows is None:
        return found_in_links(ledger, row, links, depth=depth, nofollow=nofollow and not ledger.settings.login)
    plain = found_in_links(ledger, row, (url for url in follows if not mark_of(url)), depth=depth)
    return [
        *(Found(url, depth, row, request=details) for url, details in follows.items() if mark_of(url)),
        *(each._replace(request=follows.get(each.url) or None) for each in plain),
        *(Found(url, depth, row, barrier=Cause.NOT_FOLLOWED) for url in links if url not in follows),
    ]


def found_in_links(
    ledger: Ledger, finder: Url, links: Iterable[str], *, depth: int, nofollow: bool = False
) -> list[Found]:
    return [
        Found(url, depth, finder, barrier=barrier)
        for url, barrier in screen(ledger, finder, list(links), nofollow=nofollow)
    ]


def admit(ledger: Ledger, found: Iterable[Found]) -> None:
    """Add the URLs that are new. For the others, keep the shortest way to them, and pass the saving on to their links.

    That is what makes depths, and so --max-depth, independent of the order in which batches finish.
    """
    while best := _best_ways(found):
        improved: dict[int, Found] = {}
        for chunk in in_chunks(list(best)):
            known = _KNOWN(ledger.session, crawl=ledger.crawl.id, fingerprints=chunk)
            for known_fingerprint, url_id, depth, is_seed, barrier in known:
                candidate = best.pop(known_fingerprint)
                if candidate.merit > (not barrier, -depth, is_seed) or candidate.is_seed > is_seed:
                    improved[url_id] = candidate
        ledger.look_up_sites(site_key(new.url, ledger.settings.scope) for new in best.values())
        for new in in_chunks(list(best.items())):  # PostgreSQL takes a transaction that is long silent for abandoned.
            _insert(ledger, rows := [row for key, candidate in new if (row := _new_row(ledger, key, candidate))])
            if ledger.settings.check_links:
                outside = [best[row["fingerprint"]] for row in rows if row["cause"] == Cause.OUT_OF_SCOPE]
                admit_beside_pages(ledger, UrlKind.CHECK, links_to_check((one.url, one.found_on) for one in outside))
        found = [
            onward for row in load_urls(ledger.session, improved) for onward in _improve(ledger, row, improved[row.id])
        ]


def readmit(ledger: Ledger, row: Url) -> None:
    """Put a URL that has yet to be fetched where today's rules say: in the queue, beyond a limit, or skipped."""
    if row.kind == UrlKind.RESOURCE and mark_of(row.url):
        ledger.move(row, UrlState.SKIPPED, Cause.LOST, "only its page, in a browser, may send that request again")
        return
    if row.kind in BESIDE_PAGES and (verdict := ledger.rules.refusal_beside_pages(row.url)):
        ledger.move(row, UrlState.SKIPPED, str(verdict.refusal), verdict.rule)
        return
    if row.kind != UrlKind.PAGE:
        ledger.move(row, UrlState.PENDING)
        return
    place = _place(
        ledger,
        Found(row.url, row.depth, row, row.hops, is_seed=row.is_seed, barrier=row.barrier, request=row.request),
        is_admitted=row.state != UrlState.SKIPPED,
    )
    is_refusal = UrlState.SKIPPED in (row.state, place.state)
    row.rule, row.outside = place.rule, place.outside
    ledger.move(row, place.state, place.cause, _reason(place) if is_refusal else None, place.site_id)


def own_request(ledger: Ledger, site: Site, url: str, kind: UrlKind, **values: Any) -> Url:
    """The row for one of the crawler's own requests, which is queued if it is new."""
    if (row := find_url(ledger.session, ledger.crawl.id, url, kind)) is None:
        identity: dict[str, Any] = {
            "crawl_id": ledger.crawl.id,
            "site_id": site.id,
            "fingerprint": fingerprint(url, kind),
        }
        ledger.session.add(row := Url(url=url, kind=kind, state=UrlState.PENDING, **identity, **values))
        ledger.session.flush()
        ledger.enqueue(row)
    return row


def _best_ways(found: Iterable[Found]) -> dict[bytes, Found]:
    best: dict[str, Found] = {}
    for candidate in found:
        rival = best.get(candidate.url)
        if rival is None or candidate.merit > rival.merit:
            best[candidate.url] = candidate
    return {fingerprint(url): candidate for url, candidate in best.items()}


def _place(ledger: Ledger, found: Found, *, is_admitted: bool) -> _Placement:
    depth, key = found.depth, site_key(found.url, ledger.settings.scope)
    site = ledger.site_named(key)
    site_id = site.id if site else found.found_on.site_id if found.found_on else 0
    verdict = (
        Verdict("a seed")
        if found.is_seed
        else ledger.rules.judge(
            found.url,
            ledger.folders(site),
            found.barrier,
            is_link=not (found.hops or (found.request and mark_of(found.url))),
        )
    )
    if not (verdict.refusal or is_admitted or ledger.take_room(site_id) or found.is_seed):
        verdict = Verdict(f"its site already has {ledger.settings.max_urls:,} URLs (--max-urls)", Cause.TOO_MANY_URLS)
    if verdict.refusal == Cause.OUT_OF_SCOPE and site and found.request and ledger.settings.scope == "prefix":
        ledger.note(f"{PAGES_MISSING}, because a hook asked for a URL outside the seed's folder; --scope host has all.")
    if verdict.refusal == Cause.SLOW_PATTERN:
        ledger.note(f"{PAGES_MISSING}, because {verdict.rule} {SLOW_PATTERN_NOTE}")
    if verdict.refusal:
        outside = key if verdict.refusal == Cause.OUT_OF_SCOPE else None
        return _Placement(site_id, UrlState.SKIPPED, verdict.refusal, verdict.rule, outside)
    is_too_deep = ledger.settings.max_depth is not None and depth > ledger.settings.max_depth
    return _Placement(site_id, UrlState.PENDING, Cause.TOO_DEEP if is_too_deep else Cause.NONE, verdict.rule, None)


def _reason(place: _Placement) -> str:
    return place.rule if place.state == UrlState.SKIPPED else ""


def _new_row(ledger: Ledger, url_fingerprint: bytes, new: Found) -> dict[str, Any] | None:
    place = _place(ledger, new, is_admitted=False)
    # A redirect's target needs no bound of its own, since each costs a request.
    if place.state == UrlState.SKIPPED and not new.hops and not ledger.take_room(place.site_id, place.cause):
        most = most_skipped(ledger.settings)
        ledger.note(f"Of a site's URLs that are skipped as '{place.cause}', only the first {most:,} are counted.")
        return None
    return {
        **place._asdict(),
        "reason": _reason(place),
        "crawl_id": ledger.crawl.id,
        "fingerprint": url_fingerprint,
        "url": new.url,
        "kind": UrlKind.PAGE,
        "is_seed": new.is_seed,
        "barrier": new.barrier,
        "depth": new.depth,
        "hops": new.hops,
        "request": new.request,
        "found_on_id": new.found_on.id if new.found_on else None,
    }


def _insert(ledger: Ledger, rows: list[dict[str, Any]]) -> None:
    for url_id, values in zip(insert_and_number(ledger.session, Url, rows), rows, strict=True):
        ledger.added(url_id, values)


def _improve(ledger: Ledger, row: Url, better: Found) -> list[Found]:
    row.depth, row.hops, row.is_seed = better.depth, better.hops, row.is_seed or better.is_seed
    row.barrier, row.request = better.barrier, row.request or better.request
    row.found_on_id = better.found_on.id if better.found_on else None
    if row.state == UrlState.PENDING or (row.state == UrlState.SKIPPED and row.cause in RULE_CAUSES):
        readmit(ledger, row)
    elif row.state == UrlState.COMPLETED:
        return stored_links(ledger, row)
    elif row.cause == Cause.REDIRECT:
        return [found_by_redirect(ledger, row)]
    return []


def stored_links(ledger: Ledger, row: Url) -> list[Found]:
    stored = select(Page.links, Page.follows, Page.nofollow).where(Page.url_id == row.id)
    links, follows, nofollow = ledger.session.exec(stored).one()
    return found_on_page(ledger, row, links, None if follows is None else dict(follows), nofollow=nofollow)
