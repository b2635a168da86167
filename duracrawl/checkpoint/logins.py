"""Telling a session that has run out from pages that it has no right to.

A URL that is asked to log in is held, and uses up no attempt. The site then requests pages that worked before. If one
of those is asked too, the site stops until it has new credentials. If none is, the URLs that were held fail, or
are taken as they are if the sign was weak.
"""

from urllib.parse import unquote

from sqlalchemy import String, cast
from sqlmodel import col, select

from duracrawl.checkpoint.failures import commit_failure, fail_afterwards
from duracrawl.checkpoint.redirects import TEMPORARY_REDIRECTS
from duracrawl.frontier.admission import own_request, readmit
from duracrawl.frontier.credentials import awaiting_login, has_credentials
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.states import REFUSED_WITHOUT_LOGIN, Cause, UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.store.rows import find_url, urls_where
from duracrawl.store.tables import Page, Site, Url
from duracrawl.store.tally import count
from duracrawl.urls.normal_form import resolve, split
from duracrawl.urls.roles import is_home, is_login_address

_GUARD = "logins"
_WITNESSES = 3  # Some pages need no login.
_LATEST_PAGES = 60
_MAY = "it may"  # How a sign begins that real pages show too. Such a URL never fails for it.
_CLEARED = "it seemed to be asked to log in, but the login still works"


def asks_to_log_in(result: UrlResult) -> str | None:
    """How this answer does, or may. A site's own login page is a page."""
    if result.failure and result.failure.cause in REFUSED_WITHOUT_LOGIN:
        return result.failure.reason
    if is_login_address(result.url):
        return None
    if result.location is not None and (target := resolve(result.location, result.url)):
        where, _, query = target.partition("?")
        if is_login_address(target, seen_from=result.url):
            return f"it redirects to the login page {printable(where, 200)}"
        is_to_return = (path := split(result.url).path) != "/" and unquote(path) in unquote(query)
        if result.status in TEMPORARY_REDIRECTS and (is_to_return or (is_home(target) and not is_home(result.url))):
            return f"{_MAY} be sent to log in, at {printable(where, 200)}"
    sign = result.page.gist.login if result.page and result.page.gist else ""
    return {"plain": "it shows a login form and little else", "weak": f"{_MAY} be a login page", "": None}[sign]


def is_a_login_form(result: UrlResult) -> bool:
    return bool(result.page and result.page.gist and result.page.gist.login == "plain")


def sign_of_a_wall(ledger: Ledger, row: Url, result: UrlResult) -> str | None:
    """Without credentials, a login page is what any visitor gets."""
    if _GUARD in ledger.settings.no_guard or result.status in ledger.settings.retry_status:
        return None
    sign = asks_to_log_in(result)
    is_cleared = sign and sign.startswith(_MAY) and row.reason == _CLEARED
    return sign if sign and not is_cleared and has_credentials(ledger) else None


def hold(ledger: Ledger, row: Url, sign: str) -> None:
    row.attempts, row.redirects_to = row.attempts - 1, None
    ledger.move(row, UrlState.PENDING, Cause.AWAITING_LOGIN, sign)


def review(ledger: Ledger, site: Site) -> None:
    """Look into the URLs that are held. Each false alarm makes the next wait for more of them, or for the end."""
    held = count(site.tally, UrlState.PENDING, Cause.AWAITING_LOGIN)
    if not held or site.probe_id is not None:
        return
    shut_out = sum(count(site.tally, UrlState.FAILED, cause) for cause in (Cause.LOGIN, *REFUSED_WITHOUT_LOGIN))
    if held >= shut_out or not (
        count(site.tally, UrlState.PENDING, Cause.NONE) or count(site.tally, UrlState.IN_PROGRESS)
    ):
        probe = own_request(ledger, site, f"http://{site.key}/", UrlKind.SESSION)  # One row, whatever it requests.
        probe.hops = 0
        _ask_next_witness(ledger, site, probe)
        ledger.flush()


def commit_witness(ledger: Ledger, site: Site, probe: Url, result: UrlResult) -> None:
    if site.probe_id != probe.id:  # New credentials have come meanwhile.
        ledger.move(probe, UrlState.COMPLETED, reason="")
    elif sign := asks_to_log_in(result) or _leads_to_a_known_wall(ledger, result):
        renewal = f"give new credentials with `crawl update {ledger.crawl.id} --cookie ...` or --header, and it goes on"
        proof = f"{printable(probe.url, 200)} worked before, and now {_as_clause(sign)}"
        ledger.move(probe, UrlState.FAILED, Cause.LOGIN, f"the login to {site.key} has run out: {proof}; {renewal}")
    elif result.failure and result.failure.transient and result.status != 500:  # That one page may have broken.
        commit_failure(ledger, site, probe, result, result.failure)
    else:
        _ask_next_witness(ledger, site, probe)


def _leads_to_a_known_wall(ledger: Ledger, result: UrlResult) -> str | None:
    target = resolve(result.location, result.url) if result.location is not None else None
    known = find_url(ledger.session, ledger.crawl.id, target) if target else None
    return "it redirects to a login form" if known and known.cause == Cause.LOGIN else None


def _ask_next_witness(ledger: Ledger, site: Site, probe: Url) -> None:
    """The probe's `hops` count those that have been asked."""
    witnesses = _witnesses(ledger, site)
    if probe.hops < len(witnesses):
        probe.url, probe.hops, probe.attempts = witnesses[probe.hops], probe.hops + 1, 0
        ledger.move(probe, UrlState.PENDING, reason="")
        site.probe_id = probe.id
        return
    ledger.move(probe, UrlState.COMPLETED, reason="")
    site.end_probe()
    for row in urls_where(ledger.session, *awaiting_login(site)):
        if row.reason.startswith(_MAY):
            row.reason = _CLEARED
            readmit(ledger, row)
            continue
        row.attempts += 1
        if (cause := f"HTTP {row.status}") in REFUSED_WITHOUT_LOGIN:
            failure = Failure(cause=cause, reason=row.reason, transient=False)
        else:
            advice = f"`crawl update` takes other credentials; if it is a page, use --no-guard {_GUARD}"
            failure = Failure(cause=Cause.LOGIN, reason=f"login page: {row.reason}; {advice}", transient=False)
        fail_afterwards(ledger, site, row, failure)


def _witnesses(ledger: Ledger, site: Site) -> list[str]:
    """Pages from before the first URL that is held, far apart. Any that worked after it may be open to all."""
    first_held = min(
        ledger.session.exec(select(Url.started_at).where(*awaiting_login(site))), key=lambda at: at or 0, default=0
    )
    done = select(Url.url, Url.content_type).where(
        Url.site_id == site.id, Url.state == UrlState.COMPLETED, Url.cause == Cause.NONE, Url.kind == UrlKind.PAGE
    )
    beyond_doubt = done.join(Page, col(Page.url_id) == Url.id).where(cast(col(Page.gist), String) == "{}")
    latest = beyond_doubt.order_by(col(Url.id).desc()).limit(_LATEST_PAGES)
    found = (
        ledger.session.exec(latest.where(col(Url.started_at) < first_held)).all() or ledger.session.exec(latest).all()
    )
    urls = [url for url, kind in found if "html" in (kind or "")] or [url for url, _ in found]
    urls = [url for url in urls if not is_login_address(url)]
    return list(dict.fromkeys(urls[(len(urls) - 1) * nth // (_WITNESSES - 1)] for nth in range(_WITNESSES) if urls))


def _as_clause(sign: str) -> str:
    return sign if sign.startswith("it ") else f"it gets {sign}"
