"""One site of a crawl, or all of them."""

from array import array
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import SiteState, shown_site_state
from duracrawl.model.wording import printable
from duracrawl.results.status import HAS_PAGES, SiteStatus, site_statuses
from duracrawl.store.rows import CHUNK, get_site
from duracrawl.store.tables import Crawl, Site, Url
from duracrawl.urls.normal_form import parse_seed
from duracrawl.urls.scope import site_key


def find_site(session: Session, crawl: Crawl, typed: str) -> Site:
    """By its name, or by anything that would do as a seed for it."""
    site = get_site(session, crawl.id, printable(typed))
    if site := site or get_site(session, crawl.id, site_key(parse_seed(typed), crawl.settings["scope"])):
        return site
    raise InvalidInput(f"Crawl {crawl.id} has no site '{printable(typed, 100)}'; `crawl sites {crawl.id}` lists them.")


def site_ids(session: Session, crawl: Crawl, state: str | None) -> list[int]:
    """In the order of their seeds."""
    if state not in (None, *SiteState):
        raise InvalidInput(f"--state takes one of {', '.join(SiteState)}, not {state!r}.")
    stored = [each for each in SiteState if shown_site_state(each, crawl.state) == state]
    conditions = [col(Site.state).in_(stored)] if state else []
    return sorted(session.exec(select(Site.id).where(Site.crawl_id == crawl.id, HAS_PAGES, *conditions)))


def read_sites(session: Session, crawl: Crawl, ids: Any) -> list[SiteStatus]:
    sites = session.exec(select(Site).where(col(Site.id).in_(ids)).order_by(col(Site.id))).all()
    return site_statuses(session, crawl, sites)


def url_ids(session: Session, site: Site, *conditions: Any) -> "array[int]":
    """At eight bytes each. Paging by id instead would read the whole crawl for each of its sites."""
    query = select(Url.id).where(Url.site_id == site.id, *conditions).order_by(col(Url.id))
    return array("q", session.exec(query.execution_options(yield_per=CHUNK)))
