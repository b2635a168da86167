"""Committing a redirect. Its target goes through the frontier like any link."""

from sqlmodel import col

from duracrawl.checkpoint.failures import commit_failure
from duracrawl.frontier.admission import Found, found_by_redirect, readmit, request_after_redirect
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.responses import MAX_REDIRECTS, TEMPORARY_REDIRECTS
from duracrawl.model.states import NOT_NOW, Cause, UrlKind, UrlState
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.store.rows import find_url, urls_where
from duracrawl.store.tables import Site, Url
from duracrawl.urls.redirects import target_of, why_not_followed
from duracrawl.urls.requests import marked


def commit_redirect(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> list[Found]:
    target = target_of(result.location or "", row.url, has_routes=ledger.settings.render != "never")
    target = target and marked(target, request_after_redirect(row, target) or {})
    return [found_by_redirect(ledger, row)] if record_redirect(ledger, site, row, result, target) else []


def record_redirect(ledger: Ledger, site: Site, row: Url, result: UrlResult, target: str | None) -> bool:
    """For a page, a resource or a check. Returns whether `target` is to be admitted."""
    known = find_url(ledger.session, ledger.crawl.id, target, row.kind) if target else None
    start = _start_of_loop(ledger, known, row)
    is_loop = bool(start and (start.was_looped or not site.cookies))
    if problem := why_not_followed(result.location or "", target, hops=row.hops, is_loop=is_loop):
        commit_failure(ledger, site, row, result, Failure(cause=Cause.BAD_REDIRECT, reason=problem, transient=False))
        return False
    row.redirects_to = target
    ledger.move(row, UrlState.SKIPPED, Cause.REDIRECT, f"redirects to {target}")
    lifted = (*NOT_NOW, Cause.LOGIN, *([Cause.SOFT_404] if "soft-404" in ledger.settings.no_guard else []))
    if known and known.state == UrlState.SKIPPED and known.cause in lifted:
        known.attempts = 0  # Only asking again can tell whether it still stands in the way.
        readmit(ledger, known)
    if start is None:
        return True
    # The way round may have set a cookie that it asks for, as may every other URL that was sent the same way.
    redirects = (Url.site_id == site.id, Url.state == UrlState.SKIPPED, Url.cause == Cause.REDIRECT)
    sent_here = urls_where(ledger.session, *redirects, Url.kind == row.kind, Url.redirects_to == row.url)
    for again in [start, *(other for other in sent_here if other is not start)]:
        again.redirects_to, again.was_looped = None, True
        readmit(ledger, again)
    return False


def diverted_to(ledger: Ledger, row: Url) -> list[Url]:
    """The URLs that were sent here for the time being. If this is a notice and no page, it is meant for them."""
    if not row.hops:
        return []
    redirects = (Url.site_id == row.site_id, Url.state == UrlState.SKIPPED, Url.cause == Cause.REDIRECT)
    to_here = (Url.kind == UrlKind.PAGE, Url.redirects_to == row.url, col(Url.status).in_(TEMPORARY_REDIRECTS))
    return list(urls_where(ledger.session, *redirects, *to_here))


def _start_of_loop(ledger: Ledger, start: Url | None, row: Url) -> Url | None:
    """`start`, if its own redirects lead to `row`."""
    step = start
    for _ in range(MAX_REDIRECTS):
        if step is row:
            return start
        if step is None or step.redirects_to is None:
            break
        step = find_url(ledger.session, ledger.crawl.id, step.redirects_to, row.kind)
    return None
