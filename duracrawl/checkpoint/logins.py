"""Logging in, and telling a session that has run out from pages that it has no right to.

A URL that is asked to log in is held, and uses up no attempt. The site then requests witnesses: pages that worked
before. If one of those is asked too, the site logs in again, or without --login stops until it has new credentials.
If none is, the URLs that were held fail, or are taken as they are if the sign was weak.

The login and the witnesses are probes, so the site fetches nothing beside them.
"""

import dataclasses

from sqlalchemy import String, cast
from sqlmodel import col, select

from duracrawl.checkpoint.failures import commit_failure, fail_afterwards
from duracrawl.frontier.admission import own_request, readmit
from duracrawl.frontier.credentials import SHUT_OUT, awaiting_login, has_credentials, login_of
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.verdicts import MAY, asks_to_log_in
from duracrawl.model.states import BESIDE_PAGES, REFUSED_WITHOUT_LOGIN, Cause, UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.store.rows import find_url, urls_where
from duracrawl.store.tables import Page, Site, Url
from duracrawl.store.tally import count
from duracrawl.urls.normal_form import resolve
from duracrawl.urls.roles import is_login_address

_GUARD = "logins"
_WITNESSES = 3  # Some pages need no login.
_LATEST_PAGES = 60
_CLEARED = "it seemed to be asked to log in, but the login still works"
_FRESH_SECONDS = 60  # No session runs out so soon that not one page was fetched in it.
_LOGINS_FOR_FREE = 2  # A URL with which every session ends may be what ends it.


def sign_of_a_wall(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> str | None:
    """Without credentials, a login page is what any visitor gets."""
    if _GUARD in ledger.settings.no_guard or result.status in ledger.settings.retry_status:
        return None
    sign = asks_to_log_in(result, _own_page_of_the_form(ledger, site))
    is_cleared = sign and sign.startswith(MAY) and row.reason == _CLEARED
    return sign if sign and not is_cleared and has_credentials(ledger, site) else None


def _own_page_of_the_form(ledger: Ledger, site: Site) -> str | None:
    """None if the form stands in for a seed, which has to be a real page once it has been sent."""
    return None if (login := login_of(ledger, site)) in ledger.crawl.seeds else login


def hold(ledger: Ledger, row: Url, sign: str) -> None:
    row.attempts, row.redirects_to = row.attempts - 1, None
    ledger.move(row, UrlState.PENDING, Cause.AWAITING_LOGIN, sign)


def review(ledger: Ledger, site: Site) -> None:
    """Log in at the start, and look into the URLs that are held.

    Each false alarm makes the next wait for more of them, or for the end.
    """
    if site.probe_id is None and login_of(ledger, site) and not site.login:
        _log_in(ledger, site)
    held = count(site.tally, UrlState.PENDING, Cause.AWAITING_LOGIN)
    if not held or site.probe_id is not None:
        return
    shut_out = sum(count(site.tally, UrlState.FAILED, cause) for cause in (Cause.LOGIN, *REFUSED_WITHOUT_LOGIN))
    is_too_early = site.login and not count(site.tally, UrlState.COMPLETED)  # Another seed may be open to this user.
    is_at_the_end = not (count(site.tally, UrlState.PENDING, Cause.NONE) or count(site.tally, UrlState.IN_PROGRESS))
    if is_at_the_end or (held >= shut_out and not is_too_early):
        probe = _probe(ledger, site, UrlKind.SESSION)
        probe.hops = 0
        _ask_next_witness(ledger, site, probe)
        ledger.flush()


def commit_login(ledger: Ledger, site: Site, probe: Url, result: UrlResult) -> None:
    if failure := result.failure:
        renewal = _renewal(ledger, site) if failure.cause == Cause.LOGIN and not failure.transient else ""
        reason = f"cannot log in at {printable(probe.url, 200)}: {failure.reason}{renewal}"
        commit_failure(ledger, site, probe, result, dataclasses.replace(failure, reason=reason))
        return
    ledger.move(probe, UrlState.COMPLETED, reason="")
    site.has_answered = True
    site.login = site.login | {"at": result.finished_at, "headers": result.login_headers, "said": result.login_message}
    if witness := site.login.get("to_check"):
        _ask(ledger, site, _probe(ledger, site, UrlKind.SESSION), witness)
    else:
        _go_on(ledger, site)


def commit_witness(ledger: Ledger, site: Site, probe: Url, result: UrlResult) -> None:
    sign = asks_to_log_in(result, _own_page_of_the_form(ledger, site)) or _leads_to_a_known_wall(ledger, result)
    if site.probe_id != probe.id:  # New credentials have come meanwhile.
        ledger.move(probe, UrlState.COMPLETED, reason="")
    elif sign and site.login.get("to_check"):
        _give_up(ledger, site, probe, probe.url, sign)
    elif sign and site.login:
        ledger.move(probe, UrlState.COMPLETED, reason="")
        _blame_the_first(ledger, site)
        _log_in(ledger, site, to_check=probe.url)
    elif sign:
        proof = f"{printable(probe.url, 200)} worked before, and now {_as_clause(sign)}"
        reason = f"the login to {site.key} has run out: {proof}{_renewal(ledger, site)}"
        ledger.move(probe, UrlState.FAILED, Cause.LOGIN, reason)
    elif result.failure and result.failure.transient and result.status != 500:  # That one page may have broken.
        commit_failure(ledger, site, probe, result, result.failure)
    elif site.login.get("to_check"):
        ledger.move(probe, UrlState.COMPLETED, reason="")
        site.login = site.login | {"protected": probe.url}
        _go_on(ledger, site)
    else:
        ledger.move(probe, UrlState.COMPLETED, reason="")
        _ask_next_witness(ledger, site, probe)


def _probe(ledger: Ledger, site: Site, kind: UrlKind) -> Url:
    return own_request(ledger, site, f"http://{site.key}/", kind)  # One row, whatever it requests.


def _ask(ledger: Ledger, site: Site, probe: Url, url: str) -> None:
    if probe.state != UrlState.IN_PROGRESS:  # As it is when new credentials have just come.
        probe.url, probe.attempts = url, 0
        ledger.move(probe, UrlState.PENDING, reason="")
    site.probe_id = probe.id


def _log_in(ledger: Ledger, site: Site, to_check: str = "") -> None:
    """`to_check` is a page that has just been refused, and has to work afterwards."""
    site.login = {"to_check": to_check, "protected": site.login.get("protected")}
    _ask(ledger, site, _probe(ledger, site, UrlKind.LOGIN), login_of(ledger, site) or "")


def _go_on(ledger: Ledger, site: Site) -> None:
    site.end_probe()
    site.login = site.login | {"to_check": ""}
    for row in urls_where(ledger.session, *awaiting_login(site)):
        row.logins += 1
        readmit(ledger, row)
    if ledger.settings.resources or ledger.settings.check_links:  # They go first, so they meet a session's end first.
        few_logins = col(Url.kind).in_(BESIDE_PAGES), Url.logins < _LOGINS_FOR_FREE
        for row in urls_where(ledger.session, Url.site_id == site.id, SHUT_OUT, *few_logins):
            row.logins, row.attempts = row.logins + 1, 0
            readmit(ledger, row)


def _give_up(ledger: Ledger, site: Site, probe: Url, url: str, sign: str) -> None:
    proof = f"right after it, {printable(url, 200)} is still refused: {_as_clause(sign)}"
    if "--logged-in" in sign:  # The login may have worked, and then what the site said is private.
        proof += (
            f". If that selector is wrong, mend it with `crawl update {ledger.crawl.id} --logged-in CSS` and resume"
        )
    elif site.login.get("said"):
        proof += f". To the login, {site.login['said']}".rstrip(".")
    reason = f"the login to {site.key} did not work: {proof}{_renewal(ledger, site)}"
    ledger.move(probe, UrlState.FAILED, Cause.LOGIN, reason)
    site.probe_id = probe.id


def _renewal(ledger: Ledger, site: Site) -> str:
    flags = "--login-field ...`" if login_of(ledger, site) else "--cookie ...` or --header"
    later = ". Later runs need them too, by `crawl schedule update`" if ledger.crawl.schedule else ""
    return f"; give new credentials with `crawl update {ledger.crawl.id} {flags}, and it goes on{later}"


def _first_held(ledger: Ledger, site: Site) -> Url | None:
    return ledger.session.exec(select(Url).where(*awaiting_login(site)).order_by(col(Url.started_at)).limit(1)).first()


def _blame_the_first(ledger: Ledger, site: Site) -> None:
    """It goes through the retry schedule, so that the others get their turn and the crawl ends."""
    if (row := _first_held(ledger, site)) and row.logins >= _LOGINS_FOR_FREE:
        row.attempts += 1
        reason = f"the session ends whenever it is requested ({row.reason}); if it logs out, --exclude it"
        fail_afterwards(ledger, site, row, Failure(cause=Cause.LOGIN, reason=reason, transient=True))


def _leads_to_a_known_wall(ledger: Ledger, result: UrlResult) -> str | None:
    target = resolve(result.location, result.url) if result.location is not None else None
    known = find_url(ledger.session, ledger.crawl.id, target) if target else None
    return "it redirects to a login form" if known and known.cause == Cause.LOGIN else None


def _ask_next_witness(ledger: Ledger, site: Site, probe: Url) -> None:
    """The probe's `hops` count those that have been asked."""
    first = _first_held(ledger, site)
    witnesses = _witnesses(ledger, site, first)
    if probe.hops < len(witnesses):
        probe.hops += 1
        _ask(ledger, site, probe, witnesses[probe.hops - 1])
        return
    ledger.move(probe, UrlState.COMPLETED, reason="")
    site.end_probe()
    if site.login and first and not count(site.tally, UrlState.COMPLETED) and not first.reason.startswith(MAY):
        if first.logins or (first.started_at or 0) < site.login["at"] + _FRESH_SECONDS:
            _give_up(ledger, site, probe, first.url, first.reason)
        else:
            _log_in(ledger, site)
        return
    # Witnesses that anyone may see prove nothing. Then only a new login can tell.
    is_unproven = site.login and not (witnesses and (site.login.get("protected") or ledger.settings.logged_in))
    for row in urls_where(ledger.session, *awaiting_login(site), Url.logins >= (1 if is_unproven else 0)):
        _shut_out(ledger, site, row)
    if _first_held(ledger, site):
        _log_in(ledger, site)


def _shut_out(ledger: Ledger, site: Site, row: Url) -> None:
    if row.reason.startswith(MAY):
        row.reason = _CLEARED
        readmit(ledger, row)
        return
    row.attempts += 1
    if (cause := f"HTTP {row.status}") in REFUSED_WITHOUT_LOGIN:
        failure = Failure(cause=cause, reason=row.reason, transient=False)
    else:
        advice = f"`crawl update` takes other credentials; if it is a page, use --no-guard {_GUARD}"
        failure = Failure(cause=Cause.LOGIN, reason=f"login page: {row.reason}; {advice}", transient=False)
    fail_afterwards(ledger, site, row, failure)


def _witnesses(ledger: Ledger, site: Site, first_held: Url | None) -> list[str]:
    """Pages from before the first URL that is held, far apart. Any that worked after it may be open to all."""
    done = select(Url.url, Url.content_type).where(
        Url.site_id == site.id, Url.state == UrlState.COMPLETED, Url.cause == Cause.NONE, Url.kind == UrlKind.PAGE
    )
    done = done.where(~col(Url.url).contains("#") | col(Url.request).is_(None))  # A witness is a plain GET.
    beyond_doubt = done.join(Page, col(Page.url_id) == Url.id).where(cast(col(Page.gist), String) == "{}")
    if site.login and not site.login.get("protected"):  # One that was refused, and came after a new login.
        known = ledger.session.exec(beyond_doubt.where(Url.logins > 0).limit(1)).first()
        site.login = site.login | {"protected": known and known[0]}
    latest = beyond_doubt.order_by(col(Url.id).desc()).limit(_LATEST_PAGES)
    earlier = latest.where(col(Url.started_at) < ((first_held and first_held.started_at) or 0))
    found = ledger.session.exec(earlier).all() or ledger.session.exec(latest).all()
    urls = [url for url, kind in found if "html" in (kind or "")] or [url for url, _ in found]
    urls = [url for url in urls if not is_login_address(url)]
    spread = [urls[(len(urls) - 1) * nth // (_WITNESSES - 1)] for nth in range(_WITNESSES) if urls]
    return list(dict.fromkeys(filter(None, [site.login.get("protected"), *spread])))[:_WITNESSES]


def _as_clause(sign: str) -> str:
    return sign if sign.startswith(("it ", "its ", "the ")) else f"it gets {sign}"
