"""A crawl's speed over its life, from its events."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from sqlalchemy import Integer, cast, func
from sqlmodel import Session, select

from duracrawl.reports.times import as_datetime
from duracrawl.store.tables import Crawl, EventGroup

_SAMPLES = 48
_SHORTEST_SECONDS = 1


@dataclass(frozen=True, kw_only=True)
class Speed:
    start: datetime
    end: datetime
    pages_per_second: float


def read_speeds(session: Session, crawl: Crawl) -> list[Speed]:
    start = max(crawl.created_at, crawl.start_at or 0)
    width = max((crawl.updated_at - start) / _SAMPLES, _SHORTEST_SECONDS)
    # Pages arrive a batch at a time, so a span runs from one arrival to a later one.
    arrivals = (
        select(func.min(EventGroup.at).label("at"), EventGroup.pages)
        .where(EventGroup.crawl_id == crawl.id, EventGroup.pages > 0)
        .group_by(EventGroup.pages)  # type: ignore[arg-type]
        .subquery()
    )
    last_in_span = select(func.max(arrivals.c.at), func.max(arrivals.c.pages))
    points = sorted(session.exec(last_in_span.group_by(cast((arrivals.c.at - start) / width, Integer))))
    return [
        Speed(start=as_datetime(t0), end=as_datetime(t1), pages_per_second=round((p1 - p0) / max(t1 - t0, 0.1), 2))
        for (t0, p0), (t1, p1) in pairwise([(start, 0), *points])
    ]
