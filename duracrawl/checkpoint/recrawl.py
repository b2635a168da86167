"""Building on an earlier crawl: asking only for what has changed, and taking over the rest."""

from collections.abc import Iterable
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.changes.change import ITEMS_IN_A_MESSAGE
from duracrawl.changes.comparison import Comparison
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.page_content import content_of
from duracrawl.model.parsing import TEXT_VERSION
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import UrlState
from duracrawl.store.batch_files import EarlierPage, UrlResult
from duracrawl.store.rows import fingerprint, in_chunks
from duracrawl.store.tables import Page, Url


def earlier_pages(ledger: Ledger, rows: list[Url]) -> dict[bytes, EarlierPage]:
    """By fingerprint. A page whose response was lost, or whose text is of an older version, is fetched whole."""
    if ledger.crawl.since:
        rows = [row for row in rows if not row.request]  # Its context may differ, and with it what hooks make of it.
        lost = set(ledger.session.exec(select(Page.url_id).where(col(Page.url_id).in_([row.id for row in rows]))))
        rows = [row for row in rows if row.id not in lost]
    found = _in_earlier_crawl(ledger, rows, Page.etag, Page.last_modified, Page.signature, Page.text_version)
    return {
        row.fingerprint: EarlierPage(etag=row.etag, last_modified=row.last_modified, signature=row.signature)
        for row in found
        if row.text_version == TEXT_VERSION or ledger.settings.extract == "none"
    }


def earlier_values(ledger: Ledger, rows: Iterable[Url]) -> dict[bytes, dict[str, Any]]:
    """By fingerprint: the columns of each page, with the `status` and `content_type` of its URL."""
    columns = Page.__table__.columns  # type: ignore[attr-defined]
    found = [row._asdict() for row in _in_earlier_crawl(ledger, rows, Url.status, Url.content_type, *columns)]
    return {values.pop("fingerprint"): values for values in found}


def changes_since(
    session: Session, since: str, settings: CrawlSettings, results: list[UrlResult]
) -> dict[int, dict[str, Any]]:
    """By URL id, what the `change` event of each page is to say. It runs users' patterns, so keep it out of locks."""
    fetched = {fingerprint(each.url): each for each in results if each.page and each.stored}
    changes, comparison = {}, Comparison(settings, settings)
    for chunk in in_chunks(list(fetched)):
        query = select(Url.fingerprint, Page).join(Page, col(Page.url_id) == Url.id)
        for key, before in session.exec(query.where(Url.crawl_id == since, col(Url.fingerprint).in_(chunk))):
            result = fetched[key]
            assert result.page and result.stored
            after = Page(url_id=0, **content_of(result.page, result.stored))
            is_comparable = before.hash and before.text_version == after.text_version
            if change := comparison.between(result.url, before, after, (before, after) if is_comparable else None):
                changes[result.url_id] = change.as_json(most_items=ITEMS_IN_A_MESSAGE)
    return changes


def _in_earlier_crawl(ledger: Ledger, rows: Iterable[Url], *columns: Any) -> Any:
    if not (fingerprints := ledger.crawl.since and [row.fingerprint for row in rows]):
        return []
    query = select(Url.fingerprint, *columns).select_from(Url).join(Page, col(Page.url_id) == Url.id)
    matches = query.where(
        Url.crawl_id == ledger.crawl.since, col(Url.fingerprint).in_(fingerprints), Url.state == UrlState.COMPLETED
    )
    return ledger.session.connection().execute(matches).all()
