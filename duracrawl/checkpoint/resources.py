"""Committing what is fetched beside pages: resources, what a browser was answered, and links that are checked."""

import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import delete
from sqlmodel import col

from duracrawl.checkpoint import logins
from duracrawl.checkpoint.failures import commit_failure
from duracrawl.checkpoint.redirects import record_redirect
from duracrawl.frontier import limits
from duracrawl.frontier.admission import readmit
from duracrawl.frontier.credentials import has_credentials
from duracrawl.frontier.ledger import Ledger, queued
from duracrawl.frontier.resources import Wanted, admit_beside_pages, links_to_check, wanted_by
from duracrawl.frontier.retry import LONGEST_WAIT_FOR_A_CHECK
from duracrawl.frontier.verdicts import MAY
from duracrawl.hosts.leases import end_of_pause
from duracrawl.model.parsing import ParsedPage
from duracrawl.model.responses import HTML_TYPES
from duracrawl.model.states import BESIDE_PAGES, Cause, UrlKind, UrlState
from duracrawl.store.batch_files import BrowserAnswer, Failure, Results, StoredResponse, UrlResult
from duracrawl.store.inserting import insert_rows
from duracrawl.store.rows import find_url, in_chunks, urls_where
from duracrawl.store.tables import Capture, Site, Url
from duracrawl.store.tally import count, pending_beside_pages
from duracrawl.urls.normal_form import resolve
from duracrawl.urls.requests import mark_of
from duracrawl.urls.scope import site_key

_MOST_REFUSALS = 5  # Of checks, with 429. Each slows the host down further, so the rest could take days.


class BesidePages:
    """For one batch. `finish` writes what the other methods have gathered."""

    def __init__(self, ledger: Ledger, results: Results) -> None:
        self._ledger, self._warc = ledger, results.warc
        self._wanted: dict[str, list[Wanted]] = {kind: [] for kind in BESIDE_PAGES}
        self._captures: list[dict[str, Any]] = []

    def commit(self, row: Url, result: UrlResult) -> None:
        """`row` is a resource's or a check's."""
        ledger, site = self._ledger, self._ledger.site(row.site_id)
        if failure := result.failure or _failure_at_a_login(ledger, site, row, result):
            commit_failure(ledger, site, row, result, failure)
        elif result.location is None:
            ledger.move(row, UrlState.COMPLETED, reason="")
            self._capture(row, result)
            self._want(UrlKind.RESOURCE, row, wanted_by(row, result.page.resources if result.page else []))
        elif record_redirect(ledger, site, row, result, target := resolve(result.location, row.url)) and target:
            self._capture(row, result)
            is_a_post = mark_of(row.url)  # Only a browser sends a resource's body.
            if not (is_a_post and row.status in (307, 308)):
                self._want(
                    row.kind, row, [Wanted(target, row, row.depth, row.hops + 1, None if is_a_post else row.request)]
                )

    def note_page(self, row: Url, page: Mapping[str, Any]) -> None:
        settings = self._ledger.settings
        if needed := page["resources"]:
            self._wanted[UrlKind.RESOURCE if settings.resources else UrlKind.CHECK] += wanted_by(row, needed)
        if settings.check_links and page["canonical"] not in (None, row.url):
            self._wanted[UrlKind.CHECK] += links_to_check([(page["canonical"], row)])

    def note_request(self, row: Url, result: UrlResult) -> None:
        """`row` was requested as a page, whatever came of it."""
        if row.cause == Cause.REDIRECT:
            self._capture(row, result)
        kept = [each for each in result.answers if not self._ledger.rules.refusal_beside_pages(each.url)]
        admit_beside_pages(self._ledger, UrlKind.RESOURCE, [Wanted(one.url, row, request=one.request) for one in kept])
        for answer in kept:
            self._take(answer)

    def finish(self, url_ids: list[int]) -> None:
        """After the batch's links, so that a URL which is also a page is known as one."""
        if self._ledger.settings.resources:  # A URL that was requested again may have had one.
            for ids in in_chunks([*url_ids, *(capture["url_id"] for capture in self._captures)]):
                self._ledger.session.connection().execute(delete(Capture).where(col(Capture.url_id).in_(ids)))
        insert_rows(self._ledger.session, Capture, self._captures)
        for kind in BESIDE_PAGES:
            if wanted := self._wanted[kind]:
                admit_beside_pages(self._ledger, kind, wanted)

    def _take(self, answer: BrowserAnswer) -> None:
        row = find_url(self._ledger.session, self._ledger.crawl.id, answer.url, UrlKind.RESOURCE)
        if row and row.state in (UrlState.PENDING, UrlState.RETRYING, UrlState.FAILED):
            row.status, row.content_type, row.attempts = answer.status, answer.content_type, row.attempts + 1
            row.started_at = row.finished_at = answer.at
            result = UrlResult(url_id=row.id, url=row.url, started_at=answer.at, finished_at=answer.at)
            result.status, result.location = answer.status, answer.location
            result.stored = StoredResponse(offset=answer.offset, length=answer.length, is_html=False)
            result.page = ParsedPage(resources=answer.resources)
            self.commit(row, result)

    def _want(self, kind: str, finder: Url, wanted: list[Wanted]) -> None:
        """Another host's frame or redirect must not choose what is requested with the user's credentials."""
        ledger = self._ledger
        is_foreign = ledger.site(finder.site_id).is_outside and (
            finder.redirects_to or finder.content_type in HTML_TYPES
        )
        for each in wanted:
            site = ledger.site_named(site_key(each.url, ledger.settings.scope)) if is_foreign else None
            if site and has_credentials(ledger, site):
                ledger.note(
                    f"What other hosts' frames and redirects name on {site.key} is left out, to protect the login."
                )
            else:
                self._wanted[kind].append(each)

    def _capture(self, row: Url, result: UrlResult) -> None:
        if stored := result.stored:
            place = {"segment": self._warc, "segment_offset": stored.offset, "segment_length": stored.length}
            resources = result.page.resources if result.page else []
            self._captures.append({"url_id": row.id, "crawl_id": row.crawl_id, **place, "resources": resources})


def _failure_at_a_login(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> Failure | None:
    """A new login, or new credentials, have it requested again."""
    sign = None if site.is_outside or result.location is None else logins.sign_of_a_wall(ledger, site, row, result)
    return Failure(cause=Cause.LOGIN, reason=sign, transient=False) if sign and not sign.startswith(MAY) else None


def review(ledger: Ledger, site: Site) -> None:
    if ledger.settings.resources or ledger.settings.check_links:
        _settle_those_that_may_be_pages(ledger, site)
        _give_up_checks_if_refused(ledger, site)
        ledger.flush()


def _settle_those_that_may_be_pages(ledger: Ledger, site: Site) -> None:
    """Once the site has no more pages to fetch just now."""
    if not pending_beside_pages(site.tally, Cause.AWAITING_PAGE):
        return
    coming = count(site.tally, UrlState.PENDING) - count(site.tally, UrlState.PENDING, Cause.TOO_DEEP)
    is_at_limit = limits.limit_reached(ledger.crawl, ledger.settings, ledger.now)
    is_stuck = coming == count(site.tally, UrlState.PENDING, Cause.AWAITING_ROBOTS)  # Perhaps for good.
    if count(site.tally, UrlState.IN_PROGRESS) or not (is_at_limit or is_stuck):
        return
    held = Url.site_id == site.id, Url.state == UrlState.PENDING, Url.cause == Cause.AWAITING_PAGE
    for row in urls_where(ledger.session, *held):
        page = find_url(ledger.session, ledger.crawl.id, row.url)
        if page and page.state == UrlState.COMPLETED:
            ledger.move(row, UrlState.SKIPPED, Cause.IS_A_PAGE, "it is stored as a page")
        elif page and page.state == UrlState.FAILED and page.cause.startswith("HTTP "):
            row.status = page.status
            ledger.move(row, UrlState.FAILED, page.cause, page.reason)
        else:
            readmit(ledger, row)


def _give_up_checks_if_refused(ledger: Ledger, site: Site) -> None:
    """An audit can say "could not check", and need not wait for hours."""
    if not (site.is_outside and count(site.tally, UrlState.PENDING, Cause.NONE, UrlKind.CHECK)):
        return
    refusals = sum(count(site.tally, state, "HTTP 429", UrlKind.CHECK) for state in UrlState)
    has_long_delay = site.crawl_delay > LONGEST_WAIT_FOR_A_CHECK and not ledger.settings.ignore_robots
    may_be_elsewhere = refusals > 0 and ledger.settings.scope == "domain"  # Looking for it reads all hosts.
    pause_ends_at = end_of_pause(ledger.session, site.key, with_subdomains=may_be_elsewhere)
    if refusals >= _MOST_REFUSALS or has_long_delay or pause_ends_at > time.time() + LONGEST_WAIT_FOR_A_CHECK:
        for row in urls_where(ledger.session, *queued(site), Url.kind == UrlKind.CHECK):
            ledger.move(row, UrlState.FAILED, Cause.NOT_ASKED, f"{site.key} has asked for fewer requests")
