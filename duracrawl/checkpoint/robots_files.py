"""robots.txt in the frontier: URLs wait for it, are judged by it as they are leased, and it is read again daily."""

from typing import Any

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, select

from duracrawl.checkpoint.look_ahead import LookAhead
from duracrawl.checkpoint.sitemaps import add_sitemaps_of_origin
from duracrawl.frontier.admission import own_request, readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.hosts.robots import ROBOTS_LIFETIME, parse_robots
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.store.batch_files import UrlResult
from duracrawl.store.queries import Query
from duracrawl.store.rows import urls_where
from duracrawl.store.tables import RobotsFile, Site, Url
from duracrawl.urls.normal_form import split

_FILE = Query(
    select(RobotsFile.text, RobotsFile.fetched_at).where(
        RobotsFile.site_id == bindparam("site"), RobotsFile.origin == bindparam("origin")
    )
)


class RobotsGate:
    def __init__(self, ledger: Ledger, site: Site, ahead: LookAhead) -> None:
        self._ledger, self._site, self._ahead = ledger, site, ahead
        self._files: dict[str, RobotsFile | None] = {}

    def refresh_before(self, rows: list[Url]) -> Url | None:
        """The row of a robots.txt that is too old to judge these URLs by."""
        for origin in {split(row.url).origin for row in rows if row.kind == UrlKind.PAGE}:
            file = self._file(origin)
            if file and file.fetched_at < self._ledger.now - ROBOTS_LIFETIME:
                row = own_request(self._ledger, self._site, f"{origin}/robots.txt", UrlKind.ROBOTS)
                if row.state == UrlState.COMPLETED:
                    row.attempts = 0
                    readmit(self._ledger, row)
                if row.state in (UrlState.PENDING, UrlState.IN_PROGRESS):
                    return row
        return None

    def can_judge(self, row: Url) -> bool:
        """Matching is done before the transaction, so a URL that nobody expected to come up has to wait."""
        file = self._file(split(row.url).origin) if row.kind == UrlKind.PAGE else None
        return file is None or self._verdict(file, row.url) is not None

    def lets_through(self, row: Url) -> bool:
        """A URL that it does not let through is moved out of the queue."""
        if row.kind != UrlKind.PAGE:
            return True
        origin = split(row.url).origin
        if (file := self._file(origin)) is None:
            self._ledger.move(row, UrlState.PENDING, Cause.AWAITING_ROBOTS)
        elif self._verdict(file, row.url):
            return True
        else:
            row.rule = f"forbidden by {origin}/robots.txt"
            self._ledger.move(row, UrlState.SKIPPED, Cause.ROBOTS, row.rule)
        return False

    def _verdict(self, file: RobotsFile, url: str) -> bool | None:
        settings = self._ledger.settings
        if settings.ignore_robots or not file.text:
            return True
        return self._ahead.allowed.get((settings.user_agent, file.text), {}).get(url)

    def _file(self, origin: str) -> RobotsFile | None:
        if origin not in self._files:
            self._files[origin] = _FILE(self._ledger.session, site=self._site.id, origin=origin).first()
            if self._files[origin] is None:
                own_request(self._ledger, self._site, f"{origin}/robots.txt", UrlKind.ROBOTS)
        return self._files[origin]


def is_allowed(ledger: Ledger, site: Site, url: str) -> bool:
    """For a single request of the crawler's own, on an origin where it has fetched a page."""
    file = ledger.session.get(RobotsFile, (site.id, split(url).origin))
    return ledger.settings.ignore_robots or not file or parse_robots(file.text, ledger.settings.user_agent).allows(url)


def robots_text(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> str | None:
    """The rules to go by after this result, or None if there are none to be had yet."""
    if result.robots_text is not None:
        return result.robots_text
    if file := ledger.session.get(RobotsFile, (site.id, split(row.url).origin)):
        return file.text  # Yesterday's rules stand while the file cannot be read (RFC 9309, 2.4).
    return "" if ledger.settings.ignore_robots and result.status else None


def commit_robots(ledger: Ledger, site: Site, row: Url, text: str, *, wants_sitemaps: bool) -> None:
    session, origin = ledger.session, split(row.url).origin
    rules, earlier = parse_robots(text, ledger.settings.user_agent), session.get(RobotsFile, (site.id, origin))
    causes = [(UrlState.PENDING, Cause.AWAITING_ROBOTS)]
    if earlier and earlier.text != text:
        causes.append((UrlState.SKIPPED, Cause.ROBOTS))
    ledger.move(row, UrlState.COMPLETED, reason="")
    session.merge(RobotsFile(site_id=site.id, origin=origin, text=text, delay=rules.crawl_delay, fetched_at=ledger.now))
    site.has_answered = True
    site.crawl_delay = session.exec(select(func.max(RobotsFile.delay)).where(RobotsFile.site_id == site.id)).one()
    on_its_origin = col(Url.url).startswith(origin + "/", autoescape=True)
    for state, cause in causes:
        for waiting in urls_where(
            session, Url.site_id == site.id, Url.state == state, Url.cause == cause, on_its_origin
        ):
            readmit(ledger, waiting)
    if wants_sitemaps and not ledger.settings.follow:  # They would bring in the pages whose links were left out.
        add_sitemaps_of_origin(ledger, site, row, rules)


def crawl_delay_of(session: Session, site: Site, host_key: str) -> float:
    """For one host of a domain."""
    if not site.crawl_delay:
        return 0
    origins = [f"{scheme}://{prefix}{host_key}" for scheme in ("http", "https") for prefix in ("", "www.")]
    delays = select(RobotsFile.delay).where(RobotsFile.site_id == site.id, col(RobotsFile.origin).in_(origins))
    return max(session.exec(delays), default=0)


def awaiting_robots(site: Site) -> tuple[Any, ...]:
    return Url.site_id == site.id, Url.state == UrlState.PENDING, Url.cause == Cause.AWAITING_ROBOTS
