"""Building on an earlier crawl: asking only for what has changed, and taking over the rest."""

from collections.abc import Iterable
from typing import Any

from sqlmodel import col, select

from duracrawl.frontier.ledger import Ledger
from duracrawl.model.parsing import TEXT_VERSION
from duracrawl.model.states import UrlState
from duracrawl.store.batch_files import EarlierPage
from duracrawl.store.tables import Page, Url


def earlier_pages(ledger: Ledger, rows: list[Url]) -> dict[bytes, EarlierPage]:
    """By fingerprint. A page whose response was lost, or whose text is of an older version, is fetched whole."""
    if ledger.crawl.since:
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


def _in_earlier_crawl(ledger: Ledger, rows: Iterable[Url], *columns: Any) -> Any:
    if not (fingerprints := ledger.crawl.since and [row.fingerprint for row in rows]):
        return []
    query = select(Url.fingerprint, *columns).select_from(Url).join(Page, col(Page.url_id) == Url.id)
    matches = query.where(
        Url.crawl_id == ledger.crawl.since, col(Url.fingerprint).in_(fingerprints), Url.state == UrlState.COMPLETED
    )
    return ledger.session.connection().execute(matches).all()
