"""Committing a redirect. Its target goes through the frontier like any link."""

from duracrawl.checkpoint.failures import commit_failure
from duracrawl.frontier.admission import Found, found_by_redirect, readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.states import Cause, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.store.rows import find_url, urls_where
from duracrawl.store.tables import Site, Url
from duracrawl.urls.normal_form import MAX_URL_LENGTH, resolve

MAX_REDIRECTS = 20  # As in the Fetch Standard.


def commit_redirect(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> list[Found]:
    target = resolve(result.location or "", row.url)
    if target is None or len(target) > MAX_URL_LENGTH:
        problem = f"redirects to {printable(result.location or '', 200)}, which cannot be fetched"
    elif row.hops >= MAX_REDIRECTS:
        problem = f"more than {MAX_REDIRECTS} redirects in a row"
    elif (start := _start_of_loop(ledger, target, row)) and (start.was_looped or not site.cookies):
        problem = f"redirects in a loop, back to {printable(target, 200)}"
    else:
        row.redirects_to = target
        ledger.move(row, UrlState.SKIPPED, Cause.REDIRECT, f"redirects to {target}")
        if start is None:
            return [found_by_redirect(ledger, row)]
        # The way round may have set a cookie that it asks for, as may every other URL that was sent the same way.
        redirects = (Url.site_id == site.id, Url.state == UrlState.SKIPPED, Url.cause == Cause.REDIRECT)
        sent_here = urls_where(ledger.session, *redirects, Url.redirects_to == row.url)
        for again in [start, *(other for other in sent_here if other is not start)]:
            again.redirects_to, again.was_looped = None, True
            readmit(ledger, again)
        return []
    commit_failure(ledger, site, row, result, Failure(cause=Cause.BAD_REDIRECT, reason=problem, transient=False))
    return []


def _start_of_loop(ledger: Ledger, target: str, row: Url) -> Url | None:
    """The target's row, if its own redirects lead to `row`."""
    start = step = find_url(ledger.session, ledger.crawl.id, target)
    for _ in range(MAX_REDIRECTS):
        if step is row:
            return start
        if step is None or step.redirects_to is None:
            break
        step = find_url(ledger.session, ledger.crawl.id, step.redirects_to)
    return None
