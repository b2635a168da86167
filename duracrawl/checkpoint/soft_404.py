"""Pages that say "not found" with a 200.

No page fails for its words alone. One that gives cause is held until its host has been asked, once, for an address
that cannot exist, and fails only if it got the same answer.
"""

from typing import Any

from sqlalchemy import delete
from sqlmodel import col

from duracrawl.checkpoint.failures import commit_failure, fail_afterwards
from duracrawl.checkpoint.pages import complete
from duracrawl.checkpoint.robots_files import is_allowed
from duracrawl.frontier import limits
from duracrawl.frontier.admission import admit, own_request, readmit, stored_links
from duracrawl.frontier.ledger import Ledger
from duracrawl.hosts import not_found
from duracrawl.hosts.not_found import HostsWay
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.store.batch_files import UrlResult
from duracrawl.store.rows import find_url, in_chunks, urls_where
from duracrawl.store.tables import Page, Site, Url
from duracrawl.store.tally import count
from duracrawl.urls import roles
from duracrawl.urls.normal_form import split

_ATTEMPTS = 3  # The pages that are held should not wait out a whole schedule.


def gives_cause(ledger: Ledger, site: Site, row: Url, page: dict[str, Any]) -> bool:
    if not_found.GUARD in ledger.settings.no_guard:
        return False
    way = _way(site, row.url)
    if row.is_seed and not way.home:
        _learn(site, row.url, home=[row.url, not_found.mark_of(page["signature"], page["links"])])
    return not_found.is_doubtful_page(row.url, page["gist"], was_sent_here=row.hops > 0) or not_found.copies_home(
        way, row.url, page["signature"], page["links"]
    )


def hold(ledger: Ledger, row: Url) -> None:
    """Its page is stored meanwhile, so that a real one is not requested twice."""
    ledger.move(row, UrlState.PENDING, Cause.AWAITING_NOT_FOUND, reason="")


def judge_redirect(ledger: Ledger, site: Site, row: Url) -> None:
    if (
        not_found.GUARD in ledger.settings.no_guard
        or not (target := row.redirects_to)
        or roles.is_a_way_into(row.url, target)
    ):
        return
    way, is_suspect = _way(site, row.url), not_found.is_doubtful_redirect(row.url, target, was_sent_here=row.hops > 0)
    if way.leads_to(target) and (is_suspect or way.redirect_says_so):
        fail_afterwards(ledger, site, row, not_found.soft_404(not_found.why_led_nowhere(target)))
    elif is_suspect and not way.asked:
        _ask(ledger, site, row.url, is_near=True)


def _judge_earlier_redirects(ledger: Ledger, site: Site, target: str) -> None:
    sent_on = (Url.site_id == site.id, Url.state == UrlState.SKIPPED, Url.cause == Cause.REDIRECT)
    there = col(Url.redirects_to).startswith(target.partition("?")[0], autoescape=True)
    for earlier in urls_where(ledger.session, *sent_on, there, Url.kind == UrlKind.PAGE):
        judge_redirect(ledger, site, earlier)


def commit_answer(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> None:
    """The host's answer for the address that cannot exist."""
    failure = result.failure
    # Some hosts say "not found" with a 500, and that is an answer too.
    if failure and failure.transient and not (failure.cause == "HTTP 500" or row.attempts >= _ATTEMPTS):
        commit_failure(ledger, site, row, result, failure)
        return
    ledger.move(row, UrlState.COMPLETED, reason="")
    _learn(site, row.url, **not_found.read_answer(result))
    if target := _way(site, row.url).redirect:
        _judge_earlier_redirects(ledger, site, target)


def review(ledger: Ledger, site: Site) -> None:
    """Judge the pages that are held, as far as their hosts have answered."""
    if not count(site.tally, UrlState.PENDING, Cause.AWAITING_NOT_FOUND):
        return
    held = (Url.site_id == site.id, Url.state == UrlState.PENDING, Url.cause == Cause.AWAITING_NOT_FOUND)
    room, dropped = limits.pages_left_to_lease(ledger.crawl, ledger.settings), []
    for row in urls_where(ledger.session, *held):
        way, page = _way(site, row.url), ledger.session.get_one(Page, row.id)
        ledger.session.expunge(page)
        if not way.asked:
            question = _ask(ledger, site, row.url, is_near=not_found.is_only_a_message(page.gist))
            if question.state not in (UrlState.FAILED, UrlState.SKIPPED):
                continue
        reason = not_found.why_not_found(way, row.url, page.gist, page.signature, page.links)
        if not reason and room > 0:
            room -= 1
            complete(ledger, row, page.model_dump())
            admit(ledger, stored_links(ledger, row))
            continue
        dropped.append(row.id)
        if not reason:  # Others have taken the last of --max-pages meanwhile.
            row.attempts -= 1
            readmit(ledger, row)
        elif row.hops and way.leads_to(row.url):  # The URLs that lead here fail for it.
            ledger.move(row, UrlState.SKIPPED, Cause.SOFT_404, reason)
        else:
            fail_afterwards(ledger, site, row, not_found.soft_404(reason))
        if reason and way.leads_to(row.url) and not way.redirect_says_so:
            _learn(site, row.url, redirect_says_so=True)
            _judge_earlier_redirects(ledger, site, way.redirect)
    for chunk in in_chunks(dropped):
        ledger.session.connection().execute(delete(Page).where(col(Page.url_id).in_(chunk)))
    ledger.flush()


def _ask(ledger: Ledger, site: Site, like: str, *, is_near: bool) -> Url:
    """The row of the one request for the host of `like`. A faint doubt asks at the top, which tells most."""
    name = f"http://{split(like).host_key}/"
    if row := find_url(ledger.session, ledger.crawl.id, name, UrlKind.ABSENT):
        return row
    row = own_request(ledger, site, name, UrlKind.ABSENT)
    row.url = not_found.address_like(like, site.folders, is_near=is_near)
    if not is_allowed(ledger, site, row.url):
        ledger.move(row, UrlState.SKIPPED, Cause.ROBOTS)
    return row


def _way(site: Site, url: str) -> HostsWay:
    return HostsWay(**site.not_found.get(split(url).host_key, {}))


def _learn(site: Site, url: str, /, **facts: Any) -> None:
    host = split(url).host_key
    site.not_found = {**site.not_found, host: {**site.not_found.get(host, {}), **facts}}
