"""A crawl's URLs with their pages, a chunk at a time, so that neither memory nor a transaction grows with the crawl."""

from typing import Any

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from duracrawl.model.records import Record
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.results.times import as_datetime
from duracrawl.store.rows import fingerprint, way_back
from duracrawl.store.tables import Page, Url

RECORDS_AT_ONCE = 200


def read_records(
    session: Session, crawl_id: str, *conditions: Any, limit: int = RECORDS_AT_ONCE, kind: str = UrlKind.PAGE
) -> list[tuple[int, Record]]:
    """The first chunk that meets the conditions, in the order of discovery, each record with its URL's id."""
    finder, twin, twin_url = aliased(Url), aliased(Page), aliased(Url)
    # Of pages with the same content, the first that does not call itself a copy stands for them all.
    first_alike = (
        select(twin_url.url)
        .join(twin, col(twin.url_id) == twin_url.id)
        .where(twin.crawl_id == crawl_id, twin.hash == Page.hash, col(twin.title).is_not_distinct_from(Page.title))
        .order_by(col(twin.is_alias), col(twin.url_id))
        .limit(1)
    )
    query = (
        select(Url, Page, finder, first_alike.scalar_subquery())
        .select_from(Url)
        .outerjoin(Page, col(Page.url_id) == Url.id)
        .outerjoin(finder, col(finder.id) == Url.found_on_id)
        .where(Url.crawl_id == crawl_id, Url.kind == kind, *conditions)
    )
    rows = session.exec(query.order_by(col(Url.id)).limit(limit)).all()
    originals = _stored_originals(
        session, crawl_id, [page.canonical for _, page, _, _ in rows if page and page.is_alias]
    )
    records = []
    for row, page, found_on, alike in rows:
        original = page.canonical if page and page.canonical in originals and page.is_alias else alike
        records.append(
            (row.id, _record(row, page, *_link_to(session, found_on), None if original == row.url else original))
        )
    return records


def _stored_originals(session: Session, crawl_id: str, canonicals: list[str | None]) -> set[str]:
    """A canonical link counts only if its page is stored and names no other in turn, or the content could be lost."""
    fingerprints = [fingerprint(url) for url in canonicals if url]
    query = select(Url.url).join(Page, col(Page.url_id) == Url.id).where(~col(Page.is_alias))
    return set(session.exec(query.where(Url.crawl_id == crawl_id, col(Url.fingerprint).in_(fingerprints))))


def _link_to(session: Session, finder: Url | None) -> tuple[str | None, str | None]:
    linked_as = None
    for step in way_back(session, finder):
        if step.cause != Cause.REDIRECT:
            return step.url, linked_as
        linked_as = step.url
    return None, linked_as


def _record(
    row: Url, page: Page | None, found_on: str | None, linked_as: str | None, duplicate_of: str | None
) -> Record:
    names: tuple[str, ...] = ("title", "text", "language", "published", "links", "hash", "noindex", "canonical")
    names += ("fields", "description", "open_graph", "json_ld", "items")
    return Record(
        url=row.url,
        status=row.status,
        state=UrlState(row.state),
        content_type=row.content_type,
        depth=row.depth,
        found_on=found_on,
        linked_as=linked_as,
        duplicate_of=duplicate_of,
        fetched_at=as_datetime(row.finished_at),
        attempts=row.attempts,
        cause=row.cause or None,
        reason=row.reason or row.cause or None,
        started_at=as_datetime(row.started_at),
        redirects_to=row.redirects_to if row.cause == Cause.REDIRECT else None,
        retry_at=as_datetime(row.retry_at),
        **({name: getattr(page, name) for name in names} if page else {}),
    )
