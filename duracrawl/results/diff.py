"""What changed between two crawls. A page counts as added or removed only if the other crawl could have had it."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import String, cast, or_
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from duracrawl.changes.change import Change, ChangeKind
from duracrawl.changes.comparison import Comparison
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.errors import CrawlNotFound, InvalidInput
from duracrawl.model.flags import dashed
from duracrawl.model.responses import is_transient_status
from duracrawl.model.settings import SETTINGS, TEXT_SETTINGS
from duracrawl.model.states import Cause, SiteState, UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.results.comparable_texts import NOT_COMPARABLE, comparable_texts
from duracrawl.results.explanation import url_in
from duracrawl.store.database import Database
from duracrawl.store.rows import CHUNK, find_url, get_crawl, get_site, read_by_url_id, site_ids_of, way_back
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Crawl, Page, Site, Url
from duracrawl.store.tally import count
from duracrawl.urls.scope import site_key

_DATA = ("title", "fields", "items", "json_ld")
_EARLIER_CRAWLS = 10  # To look back through for a page that the old crawl missed.


def compare(
    database: Database, segments: SegmentStore, old_id: str | None, new_id: str | None, **overrides: Any
) -> Iterator[list[Change]]:
    """A chunk at a time, each read in a transaction of its own. Without `old_id`, against what `new_id` built on.

    `overrides` stand for the new crawl's `watch` and `ignore_changes`.
    """
    with database.read() as session:
        old, new = _both_crawls(session, old_id, new_id)
    comparison = Comparison(old.crawl_settings, new.crawl_settings.changed(overrides))
    if old.matches.get("items") and new.matches.get("items"):
        comparison.know_items(_items_of(database, old), _items_of(database, new))
    yield from _changed_and_added(database, _Judge(segments, old, comparison), new)
    yield from _lost(database, comparison, old, new)


def text_diff(session: Session, segments: SegmentStore, old_id: str | None, new_id: str | None, typed_url: str) -> str:
    """A unified diff of one page's main text."""
    old, new = _both_crawls(session, old_id, new_id)
    url = url_in(new, typed_url)
    after = _page(session, new.id, url)
    base, before = _last_seen(session, old, url) if after else (old, _page(session, old.id, url))
    if not (before or after):
        raise InvalidInput(
            f"Neither crawl has the page {printable(url, 200)}; give its whole URL or path, from the first /."
        )
    if (texts := comparable_texts(segments, new, url, *filter(None, (before, after)))) is None:
        raise InvalidInput(f"{printable(url, 200)} cannot be compared: {NOT_COMPARABLE}.")
    sides = [(text.text or f"[no text; SHA-256 {text.hash}]").split("\n") for text in texts]
    before_lines, after_lines = sides[0] if before else [], sides[-1] if after else []
    lines = difflib.unified_diff(before_lines, after_lines, f"{base.id} {url}", f"{new.id} {url}", lineterm="")
    return "".join(f"{line}\n" for line in lines)


def _items_of(database: Database, crawl: Crawl) -> Iterator[dict[str, Any]]:
    query = select(Url.id, Page.items).where(Page.url_id == Url.id, Url.crawl_id == crawl.id, Url.kind == UrlKind.PAGE)
    for rows in read_by_url_id(database, query):
        yield from (item for _, items in rows for item in items)


def _both_crawls(session: Session, old_id: str | None, new_id: str | None) -> tuple[Crawl, Crawl]:
    new = get_crawl(session, new_id)
    if old_id is None and new.since is None:
        raise InvalidInput(f"Crawl {new.id} built on no other, or that one is gone; name the one to compare it with.")
    old = get_crawl(session, old_id or new.since)
    if old.is_being_deleted or new.is_being_deleted:
        raise CrawlNotFound("One of the two crawls is being deleted.")
    for name in TEXT_SETTINGS:
        if getattr(old.crawl_settings, name) != getattr(new.crawl_settings, name):
            flag = dashed(SETTINGS[name].key)
            raise InvalidInput(
                f"Crawls {old.id} and {new.id} differ in {flag}, so their texts cannot be compared; "
                "`crawl reparse` can give one the other's settings."
            )
    return old, new


def _compared(database: Database, crawl: Crawl, other: Crawl) -> Iterator[tuple[Session, Sequence[Any]]]:
    """The URLs of `crawl`, each with what `other` has of it. Those that fared the same in both are left out."""
    twin, twin_page, after = aliased(Url), aliased(Page), 0
    columns: Any = (
        Url.id,
        Url.url,
        Url.kind,
        Url.state,
        Url.cause,
        Url.status,
        Url.found_on_id,
        Url.is_seed,
        Page.hash,
    )
    columns += tuple(
        getattr(twin, name).label(f"other_{name}") for name in ("id", "state", "cause", "status", "reason")
    )
    columns += (col(twin_page.hash).label("other_hash"),)
    # As text, since PostgreSQL cannot compare JSON.
    data = [(cast(getattr(Page, name), String), cast(getattr(twin_page, name), String)) for name in _DATA]
    columns += (or_(*(own.is_distinct_from(its) for own, its in data)).label("has_other_data"),)
    query = (
        select(*columns)
        .select_from(Url)
        .outerjoin(Page, col(Page.url_id) == Url.id)
        .outerjoin(twin, (col(twin.fingerprint) == Url.fingerprint) & (col(twin.crawl_id) == other.id))
        .outerjoin(twin_page, col(twin_page.url_id) == twin.id)
        .where(Url.crawl_id == crawl.id, Url.kind == UrlKind.PAGE)
    )
    while True:
        with database.read() as session:
            if not (rows := session.exec(query.where(Url.id > after).order_by(col(Url.id)).limit(CHUNK)).all()):
                return
            after = rows[-1].id
            yield (
                session,
                [
                    row
                    for row in rows
                    if (row.state, row.cause, row.hash) != (row.other_state, row.other_cause, row.other_hash)
                    or row.has_other_data
                ],
            )


def _is_gone(cause: str | None, status: int | None) -> bool:
    """A temporary redirect may lead to a login or a notice of maintenance."""
    return cause in ("HTTP 404", "HTTP 410", Cause.SOFT_404) or (cause == Cause.REDIRECT and status in (301, 308))


@dataclass(frozen=True)
class _Judge:
    """Of the new crawl's URLs."""

    segments: SegmentStore
    old: Crawl
    comparison: Comparison

    def of_url(self, session: Session, row: Any) -> Change | None:
        is_page = row.state == UrlState.COMPLETED
        if row.other_state == UrlState.COMPLETED:
            return self._of_pages(row.url, *_pages(session, row.other_id, row.id)) if is_page else None
        if not (is_page or _is_gone(row.cause, row.status)):
            return None
        if not (obstacle := _obstacle(session, self.old, row)):
            return _of_one_side(session, self.comparison, row, "added", "") if is_page else None
        page = _last_seen(session, self.old, row.url)[1]
        if not is_page:
            return self.comparison.of_one_side(row.url, "removed", row.cause, page) if page else None
        if page:
            return self._of_pages(row.url, page, session.get_one(Page, row.id))
        return Change(row.url, "unchecked", f"the old crawl {obstacle}")

    def _of_pages(self, url: str, before: Page, after: Page) -> Change | None:
        """A better way of taking the text is no change of the site."""
        has_to = self.comparison.counts_text and before.hash != after.hash
        texts = comparable_texts(self.segments, self.old, url, before, after) if has_to else None
        change = self.comparison.between(url, before, after, (texts[0], texts[1]) if texts else None)
        return change or (Change(url, "unchecked", NOT_COMPARABLE) if has_to and not texts else None)


def _changed_and_added(database: Database, judge: _Judge, new: Crawl) -> Iterator[list[Change]]:
    for session, rows in _compared(database, new, judge.old):
        changes = [change for row in rows if (change := judge.of_url(session, row))]
        session.rollback()  # The caller may take its time.
        yield changes


def _pages(session: Session, *url_ids: int) -> list[Page]:
    return [session.get_one(Page, url_id) for url_id in url_ids]


def _of_one_side(session: Session, comparison: Comparison, row: Any, kind: ChangeKind, reason: str) -> Change | None:
    if comparison.counts_text:
        return Change(row.url, kind, reason)
    return comparison.of_one_side(row.url, kind, reason, session.get_one(Page, row.id))


def _obstacle(session: Session, old: Crawl, row: Any) -> str:
    """What kept the old crawl from a URL: its own fate there, or that of the nearest one that leads to it."""
    if not (row.other_state or row.is_seed):
        site = get_site(session, old.id, site_key(row.url, old.settings["scope"]))
        if site and site.state == SiteState.FAILED:
            return f"lost the site {site.key}"
    for step in way_back(session, row):
        if twin := find_url(session, old.id, step.url, step.kind):
            return f"did not get {twin.url}" if _was_missed(twin) else ""
    return ""


def _was_missed(row: Url) -> bool:
    if row.state == UrlState.SKIPPED and row.kind == UrlKind.SITEMAP:  # One that was only guessed at never fails.
        return row.status is None or is_transient_status(row.status)
    if row.state == UrlState.SKIPPED:
        return row.cause == Cause.REDIRECT and not _is_gone(row.cause, row.status)
    return row.state != UrlState.COMPLETED and row.cause != Cause.TOO_DEEP and not _is_gone(row.cause, row.status)


def _last_seen(session: Session, crawl: Crawl, url: str) -> tuple[Crawl, Page | None]:
    """The page in `crawl`, or in the latest one before it, unless it was known to be gone in between."""
    step: Crawl | None = crawl
    for _ in range(_EARLIER_CRAWLS):
        if step is None or ((row := find_url(session, step.id, url)) and _is_gone(row.cause, row.status)):
            break
        if page := row and session.get(Page, row.id):
            return step, page
        step = session.get(Crawl, step.since) if step.since else None
    return crawl, None


def _page(session: Session, crawl_id: str, url: str) -> Page | None:
    return session.get(Page, row.id) if (row := find_url(session, crawl_id, url)) else None


def _lost(database: Database, comparison: Comparison, old: Crawl, new: Crawl) -> Iterator[list[Change]]:
    """The old crawl's pages that the new one lacks."""
    with database.read() as session:
        doubts = _doubts_by_site(session, old, new)
    for session, rows in _compared(database, old, new):
        ledger, changes = Ledger(session, new), list[Change | None]()
        for row in rows:
            if row.state != UrlState.COMPLETED or row.other_state == UrlState.COMPLETED:
                continue
            if _is_gone(row.other_cause, row.other_status):
                changes.append(_of_one_side(session, comparison, row, "removed", row.other_reason))
            elif row.other_state:
                changes.append(
                    Change(
                        row.url,
                        "unchecked",
                        row.other_reason or row.other_cause or "a limit or a stop left it unfetched",
                    )
                )
            elif doubt := _doubt_about_unseen(ledger, row, doubts):
                changes.append(Change(row.url, "unchecked", doubt))
            else:
                changes.append(_of_one_side(session, comparison, row, "removed", "nothing links to it any more"))
        session.rollback()
        yield [*filter(None, changes)]


def _doubt_about_unseen(ledger: Ledger, row: Any, doubts: dict[int, str]) -> str:
    site = ledger.site_named(site_key(row.url, ledger.settings.scope))
    if row.is_seed and not row.found_on_id:
        return "it is not a seed of the new crawl"
    if (verdict := ledger.rules.judge(row.url, ledger.folders(site))).refusal and ledger.settings.scope != "page":
        return verdict.rule
    if site is None:
        return "its site is not in the new crawl"
    finder = ledger.session.get(Url, row.found_on_id) if row.found_on_id else None
    if finder and finder.cause == Cause.SITEMAP:
        twin = find_url(ledger.session, ledger.crawl.id, finder.url, finder.kind)
        if not twin or twin.cause != Cause.SITEMAP or any(finder.url in note for note in ledger.crawl.notes):
            return "the sitemap that listed it was not read"
    elif finder and (doubt := doubts.get(_site_id_of(ledger, finder.url))):
        return doubt
    return doubts.get(site.id, "")


def _site_id_of(ledger: Ledger, url: str) -> int:
    return site.id if (site := ledger.site_named(site_key(url, ledger.settings.scope))) else 0


def _doubts_by_site(session: Session, old: Crawl, new: Crawl) -> dict[int, str]:
    """Any URL that was not read might link to a page, unless the old crawl could not read it either."""
    doubts = {}
    for site_id, state, tally in session.exec(select(Site.id, Site.state, Site.tally).where(Site.crawl_id == new.id)):
        if state == SiteState.FAILED:
            doubts[site_id] = "its site failed before it was crawled to the end"
        elif count(tally, UrlState.PENDING) or count(tally, UrlState.SKIPPED, Cause.TOO_MANY_URLS):  # type: ignore[arg-type]
            doubts[site_id] = "it may lie beyond a limit, or beyond where the crawl has got"
        elif state != SiteState.COMPLETED:
            doubts[site_id] = "its site was not crawled to the end"
    before = aliased(Url)
    unread = (
        select(Url, before.state, before.cause)
        .outerjoin(before, (col(before.fingerprint) == Url.fingerprint) & (col(before.crawl_id) == old.id))
        .where(col(Url.site_id).in_(site_ids_of(new.id)), col(Url.state).in_((UrlState.FAILED, UrlState.SKIPPED)))
        .where(Url.cause != Cause.OUT_OF_SCOPE, col(Url.kind).in_((UrlKind.PAGE, UrlKind.SITEMAP)))
    )
    for row, state, cause in session.exec(unread.execution_options(yield_per=CHUNK)):
        if row.site_id in doubts or (row.state, row.cause) == (state, cause) or _is_gone(row.cause, row.status):
            continue
        if state == UrlState.COMPLETED or cause in (Cause.REDIRECT, Cause.SITEMAP) or row.state == UrlState.FAILED:
            doubts[row.site_id] = f"{printable(row.url, 200)} was not read, and may lead to it"
    return doubts
