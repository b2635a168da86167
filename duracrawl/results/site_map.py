"""The URLs that a crawl knows of and has not requested."""

from collections.abc import Sequence
from functools import cache

from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from duracrawl.hosts.robots import RobotsRules, parse_robots
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.store.rows import CHUNK, get_crawl
from duracrawl.store.tables import RobotsFile, Url
from duracrawl.urls.normal_form import split


def unrequested_urls(
    session: Session, crawl_id: str, after: int, only_from_sitemaps: bool
) -> tuple[Sequence[str], int | None]:
    """A chunk of those that robots.txt allows, and the `after` for the next; None if there was none."""
    settings, finder = get_crawl(session, crawl_id).crawl_settings, aliased(Url)
    query = select(Url, finder.cause).outerjoin(finder, col(finder.id) == Url.found_on_id)
    stretch = query.where(Url.crawl_id == crawl_id, Url.kind == UrlKind.PAGE, Url.id > after).order_by(col(Url.id))
    rows = session.exec(stretch.limit(CHUNK)).all()

    @cache
    def rules(site_id: int, origin: str) -> RobotsRules | None:
        file = session.get(RobotsFile, (site_id, origin))
        return parse_robots(file.text, settings.user_agent) if file else None

    def is_allowed(row: Url) -> bool:
        known = rules(row.site_id, split(row.url).origin)
        return settings.ignore_robots or bool(known and known.allows(row.url))

    urls = [
        row.url
        for row, found_in in rows
        if row.state in (UrlState.PENDING, UrlState.IN_PROGRESS)
        and not (row.cause or row.attempts)
        and (found_in == Cause.SITEMAP or not only_from_sitemaps)
        and is_allowed(row)
    ]
    return urls, rows[-1][0].id if rows else None
