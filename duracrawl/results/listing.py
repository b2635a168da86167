"""One stretch of a crawl's URLs, chosen so that it takes no longer in a large crawl."""

from string import punctuation
from typing import Any
from urllib.parse import quote

from sqlmodel import Session, col, select

from duracrawl.model.records import Listing
from duracrawl.model.states import UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.results.records import read_records
from duracrawl.store.rows import get_crawl, site_ids_of
from duracrawl.store.tables import Url
from duracrawl.store.tally import count

FEW = 20_000  # Up to so many, reading all of a state's URLs beats looking for them among the others.
LOOKED_THROUGH = 200_000  # For `contains`, in one call.


def read_listing(
    session: Session,
    crawl_id: str | None,
    *,
    state: UrlState | None,
    cause: str | None,
    contains: str | None,
    after: int,
    limit: int,
) -> Listing:
    crawl, stop = get_crawl(session, crawl_id), None
    wanted: list[Any] = [Url.kind == UrlKind.PAGE]
    wanted += [Url.state == state] if state else []
    wanted += [Url.cause == printable(cause)] if cause is not None else []
    wanted += [col(Url.url).icontains(quote(printable(contains), punctuation), autoescape=True)] if contains else []
    if state and count(crawl.tally, state, cause) <= FEW:
        every = session.exec(select(Url.id).where(col(Url.site_id).in_(site_ids_of(crawl.id)), *wanted))
        ids = sorted(url_id for url_id in every if url_id > after)[: limit + 1]
    else:
        onward = select(Url.id).where(Url.crawl_id == crawl.id, wanted[0], Url.id > after).order_by(col(Url.id))
        if contains and (stop := session.exec(onward.offset(LOOKED_THROUGH - 1).limit(1)).first()):
            wanted.append(Url.id <= stop)
        ids = list(session.exec(onward.where(*wanted[1:]).limit(limit + 1)))
    rows = read_records(session, crawl.id, col(Url.id).in_(ids[:limit]), limit=limit)
    return Listing([record for _, record in rows], ids[limit - 1] if ids[limit:] else stop)
