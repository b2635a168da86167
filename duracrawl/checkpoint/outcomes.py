"""Committing what became of a batch: pages, failures, redirects and new links."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlalchemy import bindparam, delete
from sqlmodel import col

from duracrawl.checkpoint import logins, probes, sitemaps, soft_404
from duracrawl.checkpoint.failures import commit_failure
from duracrawl.checkpoint.pages import complete, page_values, take_over
from duracrawl.checkpoint.recrawl import earlier_values
from duracrawl.checkpoint.redirects import commit_redirect, diverted_to
from duracrawl.checkpoint.resources import BesidePages
from duracrawl.checkpoint.robots_files import commit_robots, robots_text
from duracrawl.frontier import events
from duracrawl.frontier.admission import Found, admit, found_on_page, readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.trust import learn_from
from duracrawl.frontier.verdicts import asks_to_log_in, failure_of_shell, is_a_login_form
from duracrawl.hosts import outages
from duracrawl.model.responses import LONGEST_HOST_PAUSE
from duracrawl.model.states import BESIDE_PAGES, NOT_NOW, Cause, UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import Failure, Results, UrlResult
from duracrawl.store.inserting import insert_rows
from duracrawl.store.rows import load_urls
from duracrawl.store.tables import Batch, Page, Site, Url
from duracrawl.urls.tracking_and_sessions import has_ambiguous_session

_FOUND_AT_ONCE = 50_000  # PostgreSQL takes a transaction that is long silent for abandoned.
_DELETE_PAGES = delete(Page).where(col(Page.url_id).in_(bindparam("ids", expanding=True)))
_QUESTIONS: dict[str, Callable[[Ledger, Site, Url, UrlResult], None]] = {
    UrlKind.PROBE: probes.commit_probe,
    UrlKind.LOGIN: logins.commit_login,
    UrlKind.SESSION: logins.commit_witness,
    UrlKind.ABSENT: soft_404.commit_answer,
}


def commit_results(ledger: Ledger, site: Site, batch: Batch, results: Results, changes: Mapping[int, Any]) -> None:
    rows = {row.id: row for row in load_urls(ledger.session, batch.url_ids)}
    pages: list[tuple[Url, dict[str, Any]]] = []
    found: list[Found] = []
    beside = BesidePages(ledger, results)
    learn_from(ledger, site, batch, results)
    earlier = earlier_values(ledger, (rows[result.url_id] for result in results.urls if result.unchanged))
    for result in results.urls:
        if result.unchanged and rows[result.url_id].fingerprint not in earlier:
            continue  # The earlier crawl has been deleted since, so the page is asked for again in full.
        if batch.has_old_credentials and (rows[result.url_id].kind == UrlKind.LOGIN or asks_to_log_in(result)):
            continue
        row = rows.pop(result.url_id)
        _count_attempt(row, result)
        if row.kind in _QUESTIONS:
            _QUESTIONS[row.kind](ledger, site, row, result)
            continue
        if row.kind in BESIDE_PAGES:
            beside.commit(row, result)
        elif (onward := _commit_unless_a_page(ledger, site, row, result)) is not None:
            found += onward
        else:
            page = (
                take_over(ledger, row, result.unchanged, earlier[row.fingerprint])
                if result.unchanged
                else page_values(ledger, row, result, results)
            )
            pages.append((row, page))
            beside.note_page(row, page)
            if soft_404.gives_cause(ledger, site, row, page) and not (result.unchanged or result.is_kept):
                soft_404.hold(ledger, row)
            else:
                complete(ledger, row, page)
                if change := changes.get(row.id):
                    events.emit(ledger.session, "change", **change)
        if row.kind == UrlKind.PAGE and ledger.settings.resources:
            beside.note_request(row, result)
        if not (result.failure and result.failure.transient):
            outages.note_answer(site, row)
        # A URL that was told to wait longer than its host must not come back early with the end of an outage.
        elif row.kind == UrlKind.PAGE and result.retry_after <= LONGEST_HOST_PAUSE:
            probes.note_failure(ledger, site, row, result.failure)
    for unrequested in rows.values():
        readmit(ledger, unrequested)
    if pages:  # A page whose response was lost keeps its old text up to here.
        ledger.session.connection().execute(_DELETE_PAGES, {"ids": [row.id for row, _ in pages]})
    insert_rows(ledger.session, Page, [page for _, page in pages])
    _admit_links(ledger, [(row, page) for row, page in pages if row.state == UrlState.COMPLETED], found)
    beside.finish([result.url_id for result in results.urls])


def _count_attempt(row: Url, result: UrlResult) -> None:
    row.attempts += 1
    row.crashes = 0
    if row.barrier:  # A setting has lifted it. Or a link from this very page would pass for a better way to it.
        row.barrier = Cause.NONE
    row.started_at, row.finished_at = result.started_at, result.finished_at
    row.status, row.content_type = result.status, result.content_type or None


def _commit_unless_a_page(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> list[Found] | None:
    """Returns the URLs that it leads to, or None for a page."""
    if row.kind == UrlKind.ROBOTS and (text := robots_text(ledger, site, row, result)) is not None:
        commit_robots(ledger, site, row, text, wants_sitemaps=not result.has_chosen_links)
    elif row.kind == UrlKind.PAGE and (sign := logins.sign_of_a_wall(ledger, site, row, result)):
        for shut_out in _meant_by(ledger, row, Cause.LOGIN, sign) if is_a_login_form(result) else [row]:
            logins.hold(ledger, shut_out, sign)
    elif result.failure and result.failure.cause in NOT_NOW and row.kind == UrlKind.PAGE:
        for refused in _meant_by(ledger, row, result.failure.cause, result.failure.reason):
            commit_failure(ledger, site, refused, result, result.failure)
    elif result.failure and result.failure.cause == Cause.SKIPPED_BY_HOOK:
        ledger.move(row, UrlState.SKIPPED, result.failure.cause, result.failure.reason)
    elif result.failure:
        commit_failure(ledger, site, row, result, result.failure)
    elif result.location is not None and row.kind == UrlKind.SITEMAP:
        sitemaps.follow_redirect(ledger, site, row, result.location)
    elif result.location is not None:
        found = commit_redirect(ledger, site, row, result)
        soft_404.judge_redirect(ledger, site, row)
        return found
    elif result.sitemap or row.kind == UrlKind.SITEMAP:
        return sitemaps.commit_sitemap(ledger, site, row, result.sitemap)
    elif result.page and result.page.hook_error:
        failure = Failure(cause=Cause.HOOK, reason=printable(result.page.hook_error, 300), transient=False)
        commit_failure(ledger, site, row, result, failure)
    elif result.page and (shell := failure_of_shell(ledger.settings, result.page)):
        commit_failure(ledger, site, row, result, shell)
        nofollow = "nofollow" in result.page.directives
        return found_on_page(ledger, row, result.page.links, result.page.follows, nofollow=nofollow)
    else:
        return None
    return []


def _meant_by(ledger: Ledger, notice: Url, cause: str, reason: str) -> list[Url]:
    """The URLs whose answer this is: those that were sent here, or else its own."""
    if not (diverted := diverted_to(ledger, notice)):
        return [notice]
    ledger.move(notice, UrlState.SKIPPED, cause, reason)
    for row in diverted:
        row.redirects_to = None
    return diverted


def _admit_links(ledger: Ledger, pages: list[tuple[Url, dict[str, Any]]], found: list[Found]) -> None:
    """Most links are on many pages of a batch. With the shallowest page first, later ways are no better."""
    seen: set[str] = set()
    for row, page in sorted(pages, key=lambda pair: pair[0].depth):
        links = [link for link in page["links"] if link not in seen]
        found += (new := found_on_page(ledger, row, links, page["follows"], nofollow=page["nofollow"]))
        # A link that may hold a session id is judged by the others on its page, so none of those may be left out.
        seen.update(each.url for each in new if not (each.barrier or has_ambiguous_session(each.url)))
        if len(found) > _FOUND_AT_ONCE:
            admit(ledger, found)
            found, seen = [], set()
    admit(ledger, found)
