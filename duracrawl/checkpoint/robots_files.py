"""robots.txt in the frontier: URLs wait for it, are judged by it as they are leased, and it is read again daily."""

from typing import Any

from sqlalchemy import bindparam, func
from sqlmodel import Session, col, select

from duracrawl.checkpoint.failures import ASKED_BRIEFLY
from duracrawl.checkpoint.look_ahead import LookAhead
from duracrawl.checkpoint.sitemaps import add_sitemaps_of_origin
from duracrawl.frontier.admission import own_request, readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.hosts.robots import ROBOTS_LIFETIME, parse_robots
from duracrawl.model.states import COUNTED_KINDS, Cause, UrlKind, UrlState
from duracrawl.store.batch_files import UrlResult
from duracrawl.store.queries import Query
from duracrawl.store.rows import urls_where
from duracrawl.store.tables import RobotsFile, Site, Url
from duracrawl.urls.normal_form import split

_ASK_AGAIN_SECONDS = 60
_FILE = Query(
    select(RobotsFile.text, RobotsFile.fetched_at).where(
        RobotsFile.site_id == bindparam("site"), RobotsFile.origin == bindparam("origin")
    )
)


class RobotsGate:
    def __init__(self, ledger: Ledger, site: Site, ahead: LookAhead) -> None:
        self._ledger, self._site, self._ahead = ledger, site, ahead
        self._files: dict[str, RobotsFile | None] = {}
        self._missing: dict[str, Url] = {}  # The rows of the files that have not been read.

    def refresh_before(self, rows: list[Url]) -> Url | None:
        """The row of a robots.txt that is too old to judge these URLs by."""
        for origin in {split(row.url).origin for row in rows if row.kind in COUNTED_KINDS}:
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
        file = self._file(split(row.url).origin) if row.kind in COUNTED_KINDS else None
        return file is None or self._verdict(file, row.url) is not None

    def lets_through(self, row: Url) -> bool:
        """A URL that it does not let through is moved out of the queue."""
        if row.kind not in COUNTED_KINDS:
            return True
        origin = split(row.url).origin
        if (file := self._file(origin)) is None:
            self._ledger.move(row, UrlState.PENDING, Cause.AWAITING_ROBOTS)
            self._ask_again_if_given_up_early(self._missing[origin], row)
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
                self._missing[origin] = own_request(self._ledger, self._site, f"{origin}/robots.txt", UrlKind.ROBOTS)
        return self._files[origin]

    def _ask_again_if_given_up_early(self, robots: Url, waiting: Url) -> None:
        is_due = waiting.kind == UrlKind.PAGE or self._ledger.now > (robots.finished_at or 0) + _ASK_AGAIN_SECONDS
        if robots.state == UrlState.FAILED and robots.rule == ASKED_BRIEFLY and is_due:
            robots.attempts = 0
            readmit(self._ledger, robots)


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
    # With --follow, they would bring in the pages whose links were left out.
    if wants_sitemaps and not (ledger.settings.follow or site.is_outside):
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
