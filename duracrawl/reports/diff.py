"""What changed between two crawls. A page counts as added or removed only if the other crawl could have had it."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from duracrawl.errors import InvalidInput
from duracrawl.frontier.ledger import Ledger
from duracrawl.reports.explanation import url_in
from duracrawl.states import Cause, SiteState, UrlKind, UrlState
from duracrawl.store.database import Database
from duracrawl.store.rows import CHUNK, any_url, find_url, fingerprint, get_crawl, in_chunks
from duracrawl.store.tables import Crawl, Page, Site, Url
from duracrawl.store.tally import count
from duracrawl.web.scope import site_key
from duracrawl.web.traps import without_noise
from duracrawl.web.urls import MAX_URL_LENGTH
from duracrawl.wording import printable

ChangeKind = Literal["added", "removed", "changed", "unchecked"]

_GONE = ("HTTP 404", "HTTP 410", Cause.REDIRECT)
_EARLIER_CRAWLS = 10  # To look back through for a page that the old crawl missed.


@dataclass(frozen=True)
class Change:
    url: str
    change: ChangeKind
    reason: str = ""  # Why it counts as removed, or could not be checked.


def compare(database: Database, old_id: str | None, new_id: str | None) -> Iterator[list[Change]]:
    """A chunk at a time, each read in a transaction of its own. Without `old_id`, against what `new_id` built on."""
    with database.read() as session:
        old, new = _both_crawls(session, old_id, new_id)
    yield from _changed_and_added(database, old, new)
    yield from _Losses(database, old, new).changes()


def text_diff(session: Session, old_id: str | None, new_id: str | None, typed_url: str) -> str:
    """A unified diff of one page's main text."""
    old, new = _both_crawls(session, old_id, new_id)
    url = url_in(new, typed_url)
    after = _page(session, new.id, url)
    base, before = _last_seen(session, old, url) if after else (old, _page(session, old.id, url))
    if not (before or after):
        raise InvalidInput(f"Neither crawl has the page {printable(url, 200)}.")
    before_lines, after_lines = [
        (page.text or f"[no text; SHA-256 {page.hash}]").split("\n") if page else [] for page in (before, after)
    ]
    lines = difflib.unified_diff(before_lines, after_lines, f"{base.id} {url}", f"{new.id} {url}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _both_crawls(session: Session, old_id: str | None, new_id: str | None) -> tuple[Crawl, Crawl]:
    new = get_crawl(session, new_id)
    if old_id is None and new.since is None:
        raise InvalidInput(f"Crawl {new.id} builds on no crawl that still exists; name the one to compare it with.")
    old = get_crawl(session, old_id or new.since)
    if old.settings["extract"] != new.settings["extract"]:
        raise InvalidInput(f"Crawls {old.id} and {new.id} differ in --extract, so their texts cannot be compared.")
    return old, new


def _differing_pages(database: Database, crawl: Crawl, other: Crawl) -> Iterator[tuple[Session, Sequence[Any]]]:
    """The pages of `crawl` that `other` lacks or has otherwise, each with the other's row for its URL, if any."""
    twin, twin_page, after = aliased(Url), aliased(Page), 0
    columns: Any = (Url.id, Url.url, Url.found_on_id, Url.is_seed, Page.hash)
    columns += (col(twin.state).label("state"), twin.cause, twin.reason, col(twin_page.hash).label("other_hash"))
    query = (
        select(*columns)
        .select_from(Url)
        .join(Page, col(Page.url_id) == Url.id)
        .outerjoin(twin, (col(twin.fingerprint) == Url.fingerprint) & (col(twin.crawl_id) == other.id))
        .outerjoin(twin_page, col(twin_page.url_id) == twin.id)
        .where(Url.crawl_id == crawl.id, Url.kind == UrlKind.PAGE)
    )
    while True:
        with database.read() as session:
            if not (rows := session.exec(query.where(Url.id > after).order_by(col(Url.id)).limit(CHUNK)).all()):
                return
            after = rows[-1].id
            yield session, [row for row in rows if row.state != UrlState.COMPLETED or row.hash != row.other_hash]


def _changed_and_added(database: Database, old: Crawl, new: Crawl) -> Iterator[list[Change]]:
    for session, rows in _differing_pages(database, new, old):
        changes = [change for row in rows if (change := _judge_new_page(session, old, row))]
        session.rollback()  # The caller may take its time.
        yield changes


def _judge_new_page(session: Session, old: Crawl, row: Any) -> Change | None:
    if row.state == UrlState.COMPLETED:
        return Change(row.url, "changed")
    if not (fault := _fault_on_the_way(session, old, row)):
        return Change(row.url, "added")
    if page := _last_seen(session, old, row.url)[1]:
        return Change(row.url, "changed") if page.hash != row.hash else None
    return Change(row.url, "unchecked", f"the old crawl {fault}")


def _fault_on_the_way(session: Session, old: Crawl, row: Any) -> str:
    """What kept the old crawl from a page: a fault of the page itself, or of the nearest one that leads to it."""
    if not _had_faults(old):
        return ""
    while row:
        if twin := find_url(session, old.id, row.url, getattr(row, "kind", UrlKind.PAGE)):
            is_site_down = twin.state == UrlState.PENDING and session.get_one(Site, twin.site_id).state == "failed"
            is_fault = twin.state in (UrlState.FAILED, UrlState.RETRYING) and twin.cause not in _GONE
            return f"could not fetch {twin.url}" if is_fault or is_site_down else ""
        row = session.get(Url, row.found_on_id) if row.found_on_id else None
    return ""


def _had_faults(crawl: Crawl) -> bool:
    return bool(crawl.notes) or any(
        count(crawl.tally, s) for s in (UrlState.FAILED, UrlState.RETRYING, UrlState.PENDING)
    )


def _last_seen(session: Session, crawl: Crawl, url: str) -> tuple[Crawl, Page | None]:
    """The page in `crawl`, or in the latest one before it, unless it was known to be gone in between."""
    step: Crawl | None = crawl
    for _ in range(_EARLIER_CRAWLS):
        if step is None or ((row := find_url(session, step.id, url)) and row.cause in _GONE):
            break
        if page := row and session.get(Page, row.id):
            return step, page
        step = session.get(Crawl, step.since) if step.since and _had_faults(step) else None
    return crawl, None


def _page(session: Session, crawl_id: str, url: str) -> Page | None:
    return session.get(Page, row.id) if (row := find_url(session, crawl_id, url)) else None


class _Losses:
    """The old crawl's pages that the new one lacks. Those that it never came across are held in memory."""

    def __init__(self, database: Database, old: Crawl, new: Crawl) -> None:
        self._database, self._old, self._new = database, old, new
        self._unseen: dict[str, int] = {}
        self._doubted: list[int] = []  # Old pages whose links the new crawl could not follow.
        self._doubts_about_sites: dict[int, str] = {}

    def changes(self) -> Iterator[list[Change]]:
        for session, rows in _differing_pages(self._database, self._old, self._new):
            ledger = Ledger(session, self._new)
            changes = [
                change for row in rows if row.state != UrlState.COMPLETED and (change := self._judge(ledger, row))
            ]
            session.rollback()
            yield changes
        while self._doubted and self._unseen:
            chunk, self._doubted = self._doubted[:CHUNK], self._doubted[CHUNK:]
            yield [Change(url, "unchecked", "the way to it could not be followed") for url in self._hidden_by(chunk)]
        for urls in in_chunks(list(self._unseen)):
            yield [Change(url, "removed", "nothing links to it any more") for url in urls]

    def _judge(self, ledger: Ledger, row: Any) -> Change | None:
        if row.state and row.cause in _GONE:
            return Change(row.url, "removed", row.reason)
        doubt = (
            (row.reason or row.cause or "it was not fetched") if row.state else self._doubt_about_unseen(ledger, row)
        )
        if not doubt:
            self._unseen[row.url] = row.id
            return None
        self._doubted.append(row.id)
        return Change(row.url, "unchecked", doubt)

    def _doubt_about_unseen(self, ledger: Ledger, row: Any) -> str:
        site = ledger.site_named(site_key(row.url, ledger.settings.scope))
        if row.is_seed and not row.found_on_id:
            return "it is not a seed of the new crawl"
        if (verdict := ledger.rules.judge(row.url, ledger.folders(site))).refusal and ledger.settings.scope != "page":
            return verdict.rule
        if site is None:
            return "its site is not in the new crawl"
        if site.id not in self._doubts_about_sites:
            self._doubts_about_sites[site.id] = _doubt_about_site(ledger.session, site)
        finder = ledger.session.get(Url, row.found_on_id) if row.found_on_id else None
        while finder and finder.kind == UrlKind.PAGE and finder.cause == Cause.REDIRECT:
            twin = find_url(ledger.session, self._new.id, finder.url)
            if twin and twin.state != UrlState.COMPLETED and twin.cause not in _GONE:
                return f"{finder.url}, which redirected to it, was not fetched"
            finder = ledger.session.get(Url, finder.found_on_id) if finder.found_on_id else None
        if finder and finder.cause == Cause.SITEMAP and not self._was_read(ledger.session, finder):
            return "the sitemap that listed it was not read"
        return self._doubts_about_sites[site.id]

    def _was_read(self, session: Session, sitemap: Url) -> bool:
        twin = find_url(session, self._new.id, sitemap.url, sitemap.kind)
        return bool(twin and twin.cause == Cause.SITEMAP and not any(sitemap.url in note for note in self._new.notes))

    def _hidden_by(self, url_ids: list[int]) -> list[str]:
        with self._database.read() as session:
            pages = session.exec(select(Page.links).where(col(Page.url_id).in_(url_ids)))
            links = {link for links in pages for link in links}
            links |= {without_noise(link, ())[0] for link in links if len(link) <= MAX_URL_LENGTH}
            reached = set(links)
            while links:
                links = self._redirect_targets(session, links) - reached
                reached |= links
        hidden = sorted(reached & self._unseen.keys())
        self._doubted += map(self._unseen.pop, hidden)
        return hidden

    def _redirect_targets(self, session: Session, urls: set[str]) -> set[str]:
        query = select(Url.redirects_to).where(Url.crawl_id == self._old.id, Url.cause == Cause.REDIRECT)
        chunks = in_chunks(list(map(fingerprint, urls)))
        return {url for chunk in chunks for url in session.exec(query.where(col(Url.fingerprint).in_(chunk))) if url}


def _doubt_about_site(session: Session, site: Site) -> str:
    """Any URL that was left unfetched might link to the page."""
    unfinished = (UrlState.PENDING, UrlState.IN_PROGRESS, UrlState.RETRYING)
    if any(count(site.tally, state) for state in unfinished) or count(
        site.tally, UrlState.SKIPPED, Cause.TOO_MANY_URLS
    ):
        return "it may lie beyond a limit, or beyond where the crawl has got"
    if site.state != SiteState.COMPLETED:
        return "its site was not crawled to the end"
    unread = (Url.site_id == site.id, Url.state == UrlState.FAILED, Url.kind == UrlKind.SITEMAP)
    return "a sitemap was not read" if any_url(session, *unread, col(Url.cause).not_in(_GONE)) else ""
