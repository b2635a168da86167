"""A crawl's speed over its life, from its events."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from sqlalchemy import func
from sqlmodel import Session, col, select

from duracrawl.results.times import as_datetime
from duracrawl.store.tables import Crawl, EventGroup

_SAMPLES = 48
_SHORTEST_SECONDS = 1
_SHORTEST_PAUSE_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class Speed:
    start: datetime
    end: datetime
    pages_per_second: float


def read_speeds(session: Session, crawl: Crawl) -> list[Speed]:
    """From evenly spaced events, each found by its number, so that the cost does not grow with the crawl."""
    of_crawl = EventGroup.crawl_id == crawl.id
    numbers = {math.ceil(crawl.last_event * step / _SAMPLES) for step in range(1, _SAMPLES + 1)}
    groups = [
        select(func.min(EventGroup.last_number))
        .where(of_crawl, EventGroup.last_number >= number)
        .correlate(None)
        .scalar_subquery()
        for number in numbers
    ]
    sampled = select(EventGroup.at, EventGroup.pages).where(of_crawl, col(EventGroup.last_number).in_(groups))
    points = [(max(crawl.created_at, crawl.start_at or 0), 0)]
    idle_until = 0.0
    for at, pages in session.exec(sampled.order_by(col(EventGroup.last_number))):
        if pages <= points[-1][1]:
            idle_until = at
        else:
            if len(points) > 1 and idle_until > points[-1][0] + _SHORTEST_PAUSE_SECONDS:
                points.append((idle_until, points[-1][1]))
            # Batches that end together would make a spike.
            if len(points) > 1 and points[-1][0] < points[-2][0] + _SHORTEST_SECONDS:
                points.pop()
            points.append((at, pages))
    return [
        Speed(
            start=as_datetime(t0),
            end=as_datetime(t1),
            pages_per_second=round((p1 - p0) / max(t1 - t0, _SHORTEST_SECONDS), 2),
        )
        for (t0, p0), (t1, p1) in pairwise(points)
    ]
