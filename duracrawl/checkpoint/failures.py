"""Committing a request that failed: a retry later, or a dead letter."""

from typing import Any

from duracrawl.checkpoint import sitemaps
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.retry import is_worth_it_for_a_check, retry_delay
from duracrawl.model.responses import LONGEST_HOST_PAUSE
from duracrawl.model.states import BESIDE_PAGES, COUNTED_KINDS, Cause, UrlKind, UrlState
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.store.tables import FailedAttempt, Site, Url
from duracrawl.store.tally import count

ASKED_BRIEFLY = "asked for only briefly, since no page waited for it"


def fail_afterwards(ledger: Ledger, site: Site, row: Url, failure: Failure) -> None:
    """For an answer that was committed before it could be judged."""
    times = {"started_at": row.started_at or 0, "finished_at": row.finished_at or 0}
    commit_failure(ledger, site, row, UrlResult(url_id=row.id, url=row.url, status=row.status, **times), failure)  # type: ignore[arg-type]


def _kind_that_waits(site: Site) -> UrlKind:
    """The one that matters most, of those that wait for a robots.txt."""
    waiting = (kind for kind in COUNTED_KINDS if count(site.tally, UrlState.PENDING, Cause.AWAITING_ROBOTS, kind))
    return next(waiting, UrlKind.PAGE)


def commit_failure(ledger: Ledger, site: Site, row: Url, result: UrlResult, failure: Failure) -> None:
    times: dict[str, Any] = {"started_at": result.started_at, "finished_at": result.finished_at}
    ledger.session.add(FailedAttempt(url_id=row.id, status=result.status, reason=failure.reason, **times))
    serves = _kind_that_waits(site) if row.kind == UrlKind.ROBOTS else row.kind
    is_first_contact = row.kind in (UrlKind.ROBOTS, UrlKind.LOGIN) and (serves in BESIDE_PAGES or not site.has_answered)
    site.has_answered = site.has_answered or result.status is not None
    delay = retry_delay(failure, result.status, row.attempts, ledger.settings, is_first_contact=is_first_contact)
    if serves == UrlKind.CHECK and not is_worth_it_for_a_check(row.attempts, max(delay or 0, result.retry_after)):
        delay = None
    if row.kind == UrlKind.ROBOTS:
        row.rule, row.redirects_to = ASKED_BRIEFLY if serves in BESIDE_PAGES else "", result.location
    is_a_guess = row.rule == sitemaps.GUESSED
    if is_a_guess and (delay is None or row.attempts > 1):  # Most sites have none, and some say so with a 500.
        ledger.move(row, UrlState.SKIPPED, failure.cause, failure.reason)
        if result.status in (429, 503):
            sitemaps.note_unread(ledger, row, failure.reason)
    elif delay is None:
        ledger.move(row, UrlState.FAILED, failure.cause, failure.reason)
        if row.kind == UrlKind.SITEMAP:
            sitemaps.note_unread(ledger, row, failure.reason)
    else:
        ledger.move(row, UrlState.RETRYING, failure.cause, failure.reason)
        # The whole site waits for a robots.txt or a probe, and nobody wants to wait long for a guess.
        stands_for_host = is_a_guess or row.kind not in (*COUNTED_KINDS, UrlKind.SITEMAP)
        asked_for = min(result.retry_after, LONGEST_HOST_PAUSE) if stands_for_host else result.retry_after
        row.retry_at = ledger.now + max(min(delay, 1) if is_a_guess else delay, asked_for)
