"""Everything that is known of one URL."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from duracrawl.frontier.ledger import Ledger
from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import COUNTED_KINDS, Cause, SiteState, UrlKind, UrlState
from duracrawl.results.times import as_datetime
from duracrawl.store.rows import find_url, way_back
from duracrawl.store.tables import Crawl, FailedAttempt, Page, Site, Url
from duracrawl.urls.normal_form import parse_seed, resolve, route_of, without_fragment
from duracrawl.urls.requests import mark_of
from duracrawl.urls.roles import is_later_page
from duracrawl.urls.scope import site_key

_EXPLAINED = (*COUNTED_KINDS, UrlKind.ROBOTS, UrlKind.SITEMAP)


@dataclass(frozen=True, kw_only=True)
class Attempt:
    started_at: datetime
    finished_at: datetime
    status: int | None
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Explanation:
    url: str
    state: UrlState | None  # None if the crawl never came across it.
    rule: str  # The rule that admitted or refused it, or that would.
    reason: str
    depth: int | None = None
    path: tuple[str, ...] = ()  # From a seed to the URL itself, through links and redirects.
    attempts: tuple[Attempt, ...] = ()
    retry_at: datetime | None = None


def url_in(crawl: Crawl, typed_url: str) -> str:
    """A path is taken on the first seed's host."""
    url = resolve(typed_url, crawl.seeds[0]) if typed_url.startswith("/") else parse_seed(typed_url)
    if url is None:
        raise InvalidInput(f"{typed_url!r} is not a URL.")
    route = route_of(typed_url) if crawl.settings["render"] != "never" else ""
    return without_fragment(url) + (route or mark_of(typed_url))


def explain(session: Session, crawl: Crawl, typed_url: str) -> Explanation:
    url = url_in(crawl, typed_url)
    rows = filter(None, (find_url(session, crawl.id, url, kind) for kind in _EXPLAINED))
    row = min(rows, key=lambda row: row.cause == Cause.OUT_OF_SCOPE, default=None)  # It may be a resource too.
    if row is None:
        ledger = Ledger(session, crawl)
        site = ledger.site_named(site_key(url, ledger.settings.scope))
        verdict = ledger.rules.judge(url, ledger.folders(site))
        return Explanation(url=url, state=None, rule=verdict.rule, reason="no page fetched so far links to it")
    reason = "deeper than --max-depth" if row.cause == Cause.TOO_DEEP else row.reason or row.cause
    if row.state == UrlState.PENDING and (site := session.get_one(Site, row.site_id)).state == SiteState.FAILED:
        reason = f"its site failed: {site.reason}"
    if row.state == UrlState.COMPLETED and _is_kept_as_a_later_page(session, row):
        reason = "a later page of a series, so its canonical link does not make it a duplicate (--no-guard series)"
    return Explanation(
        url=url,
        state=UrlState(row.state),
        rule=row.rule or "needed before anything else on its origin",
        reason=reason,
        depth=row.depth,
        path=_path_to(session, row),
        attempts=_attempts_of(session, row),
        retry_at=as_datetime(row.retry_at),
    )


def _is_kept_as_a_later_page(session: Session, row: Url) -> bool:
    canonical = session.exec(select(Page.canonical).where(Page.url_id == row.id, ~col(Page.is_alias))).first()
    return canonical is not None and is_later_page(row.url, canonical)


def _path_to(session: Session, row: Url) -> tuple[str, ...]:
    return tuple(step.url for step in way_back(session, row))[::-1]


def _attempts_of(session: Session, row: Url) -> tuple[Attempt, ...]:
    failed = session.exec(select(FailedAttempt).where(FailedAttempt.url_id == row.id).order_by(col(FailedAttempt.id)))
    attempts = [(attempt.started_at, attempt.finished_at, attempt.status, attempt.reason) for attempt in failed]
    if row.started_at and row.finished_at and (not attempts or attempts[-1][0] != row.started_at):
        attempts.append((row.started_at, row.finished_at, row.status, ""))
    return tuple(
        Attempt(started_at=as_datetime(start), finished_at=as_datetime(end), status=status, error=error or None)
        for start, end, status, error in attempts
    )
