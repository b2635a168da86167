"""A crawl's items a stretch at a time, for showing as a table."""

from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.model.states import UrlKind
from duracrawl.store.rows import get_crawl
from duracrawl.store.tables import Page, Url

_MOST_URLS_READ = 2000  # For one answer, so that it is quick where items are rare.


@dataclass(frozen=True)
class Item:
    url: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class ItemListing:
    items: list[Item]
    next: int | None


def read_items(session: Session, crawl_id: str, after: int, limit: int) -> ItemListing:
    crawl = get_crawl(session, crawl_id)
    query = (
        select(Url.id, Url.url, Page.items, Page.fields)
        .outerjoin(Page, col(Page.url_id) == Url.id)
        .where(Url.crawl_id == crawl.id, Url.kind == UrlKind.PAGE, Url.id > after)
        .order_by(col(Url.id))
        .limit(_MOST_URLS_READ + 1)
    )
    found: list[Item] = []
    with session.exec(query.execution_options(yield_per=100)) as rows:
        for read, (url_id, url, items, fields) in enumerate(rows):
            own = items or ([fields] if fields and any(value not in (None, []) for value in fields.values()) else [])
            if read == _MOST_URLS_READ or (own and len(found) >= limit):
                return ItemListing(found, after)
            found += (Item(url, item) for item in own)
            after = url_id
    return ItemListing(found, None)
