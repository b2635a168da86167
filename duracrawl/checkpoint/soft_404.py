"""Pages that say "not found" with a 200.

No page fails for its words alone. One that gives cause is held until its host has been asked, once, for an address
that cannot exist, and fails only if it got the same answer.
"""

import dataclasses
import hashlib
import re
import secrets
from typing import Any
from urllib.parse import unquote

from sqlalchemy import delete
from sqlmodel import col

from duracrawl.checkpoint.failures import commit_failure, fail_afterwards
from duracrawl.checkpoint.pages import complete
from duracrawl.checkpoint.robots_files import is_allowed
from duracrawl.frontier import limits
from duracrawl.frontier.admission import admit, own_request, readmit, stored_links
from duracrawl.frontier.ledger import Ledger
from duracrawl.model.parsing import Gist
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.store.rows import find_url, in_chunks, urls_where
from duracrawl.store.tables import Page, Site, Url
from duracrawl.store.tally import count
from duracrawl.urls import roles
from duracrawl.urls.normal_form import resolve, split

_GUARD = "soft-404"
_ATTEMPTS = 3  # The pages that are held should not wait out a whole schedule.
_AS_FOR_NONE = "as for an address that cannot exist"


@dataclasses.dataclass(frozen=True, kw_only=True)
class HostsWay:
    """What is known of how one host says "not found"."""

    home: list[str] = dataclasses.field(default_factory=list)  # A seed's URL and mark. Some hosts give it for anything.
    asked: str = ""  # The address that cannot exist. What it got:
    redirect: str = ""  # without its query;
    gist: dict[str, Any] = dataclasses.field(default_factory=dict)
    mark: str = ""
    redirect_says_so: bool = False  # The page there has been read.


def gives_cause(ledger: Ledger, site: Site, row: Url, page: dict[str, Any]) -> bool:
    if _GUARD in ledger.settings.no_guard:
        return False
    way = _way(site, row.url)
    if row.is_seed and not way.home:
        _learn(site, row.url, home=[row.url, _mark(page["signature"], page["links"])])
    if page["gist"] or (row.hops and roles.is_named_not_found(row.url)):
        return split(row.url).target != "/"
    return _copies_home(way, row.url, page["signature"], page["links"])


def hold(ledger: Ledger, row: Url) -> None:
    """Its page is stored meanwhile, so that a real one is not requested twice."""
    ledger.move(row, UrlState.PENDING, Cause.AWAITING_NOT_FOUND, reason="")


def judge_redirect(ledger: Ledger, site: Site, row: Url) -> None:
    if _GUARD in ledger.settings.no_guard or not (target := row.redirects_to) or roles.is_a_way_into(row.url, target):
        return
    way, is_to_home = _way(site, row.url), roles.is_home(target) and split(target).origin == split(row.url).origin
    # Any other target may be a gate that all visitors pass, and the way back from one leads home.
    is_suspect = (is_to_home and not row.hops) or roles.is_named_not_found(target)
    if _without_query(target) == way.redirect and (is_suspect or way.redirect_says_so):
        _fail(ledger, site, row, f"it redirects to {printable(target, 200)}, {_AS_FOR_NONE}")
    elif is_suspect and not way.asked:
        _ask(ledger, site, row.url)


def _judge_earlier_redirects(ledger: Ledger, site: Site, target: str) -> None:
    sent_on = (Url.site_id == site.id, Url.state == UrlState.SKIPPED, Url.cause == Cause.REDIRECT)
    there = col(Url.redirects_to).startswith(target, autoescape=True)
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
    target = resolve(result.location, row.url) if result.location is not None else None
    page, stored = result.page, result.stored
    _learn(
        site,
        row.url,
        asked=row.url,
        redirect=_without_query(target or ""),
        gist=vars(page.gist) if page and page.gist and page.gist.not_found else {},
        mark=_mark(stored.signature, page.links) if page and stored and not result.rendered else "",
    )
    if target:
        _judge_earlier_redirects(ledger, site, _without_query(target))


def review(ledger: Ledger, site: Site) -> None:
    """Judge the pages that are held, as far as their hosts have answered."""
    if not count(site.tally, UrlState.PENDING, Cause.AWAITING_NOT_FOUND):
        return
    held = (Url.site_id == site.id, Url.state == UrlState.PENDING, Url.cause == Cause.AWAITING_NOT_FOUND)
    room, dropped = limits.pages_left_to_lease(ledger.crawl, ledger.settings), []
    for row in urls_where(ledger.session, *held):
        way = _way(site, row.url)
        if not way.asked and _ask(ledger, site, row.url).state not in (UrlState.FAILED, UrlState.SKIPPED):
            continue
        page = ledger.session.get_one(Page, row.id)
        ledger.session.expunge(page)
        reason = why_not_found(way, row.url, page)
        if not reason and room > 0:
            room -= 1
            complete(ledger, row, page.model_dump())
            admit(ledger, stored_links(ledger, row))
            continue
        dropped.append(row.id)
        if not reason:  # Others have taken the last of --max-pages meanwhile.
            row.attempts -= 1
            readmit(ledger, row)
        elif row.hops and _without_query(row.url) == way.redirect:  # The URLs that lead here fail for it.
            ledger.move(row, UrlState.SKIPPED, Cause.SOFT_404, reason)
        else:
            _fail(ledger, site, row, reason)
        if reason and _without_query(row.url) == way.redirect and not way.redirect_says_so:
            _learn(site, row.url, redirect_says_so=True)
            _judge_earlier_redirects(ledger, site, way.redirect)
    for chunk in in_chunks(dropped):
        ledger.session.connection().execute(delete(Page).where(col(Page.url_id).in_(chunk)))
    ledger.flush()


def why_not_found(way: HostsWay, url: str, page: Page) -> str | None:
    if _without_query(url) == way.redirect and not roles.is_home(url):
        return "it is where an address that cannot exist leads"
    if page.gist and way.gist and _says_the_same(Gist(**page.gist), Gist(**way.gist), [url, way.asked]):
        return f"it says '{printable(page.gist['not_found'], 100)}', {_AS_FOR_NONE}"
    if way.home[1:] == [way.mark] and _copies_home(way, url, page.signature, page.links):
        return f"it is a copy of {printable(way.home[0], 200)}, {_AS_FOR_NONE}"
    return None


def _says_the_same(one: Gist, other: Gist, urls: list[str]) -> bool:
    """Such a page may repeat the address, and go on with suggestions that differ each time."""
    echoes = {echo for url in urls for echo in _echoes(url)}
    pattern = re.compile("|".join(rf"(?<!\w){re.escape(echo)}(?!\w)" for echo in sorted(echoes, key=len, reverse=True)))

    def words(text: str) -> list[str]:
        return [word for word in re.findall(r"\w+", pattern.sub(" ", text)) if not re.search(r"\d", word)]

    if words(one.heading) != words(other.heading):
        return False
    is_plain = one.is_plainly_not_found and other.is_plainly_not_found
    if is_plain and words(one.text[:300])[:12] == words(other.text[:300])[:12]:
        return one.length <= 2 * other.length + 200
    if is_plain and one.not_found in one.heading and one.length <= 1.5 * other.length + 100:
        return True
    of_urls = {word for echo in echoes for word in re.findall(r"[^\W_]+", echo)}
    return set(words(one.text)) - of_urls == set(words(other.text)) - of_urls


def _echoes(url: str) -> set[str]:
    parts = split(url)
    forms = {url, parts.target, parts.path, parts.path.strip("/"), parts.path.rstrip("/").rpartition("/")[2]}
    return {echo.lower() for form in forms for echo in (form, unquote(form)) if echo.strip("/")} | {url}


def _copies_home(way: HostsWay, url: str, signature: str | None, links: list[str]) -> bool:
    if not (way.home and signature and way.home[1].startswith(signature)):
        return False
    return way.home[1] == _mark(signature, links) and not roles.is_a_way_into(url, way.home[0])


def _mark(signature: str | None, links: list[str]) -> str:
    """With its links, because relative ones make the same bytes another page in another folder."""
    return signature + hashlib.blake2b(" ".join(links).encode(), digest_size=8).hexdigest() if signature else ""


def _ask(ledger: Ledger, site: Site, like: str) -> Url:
    """The row of the one request for the host of `like`."""
    name = f"http://{split(like).host_key}/"
    if row := find_url(ledger.session, ledger.crawl.id, name, UrlKind.ABSENT):
        return row
    row = own_request(ledger, site, name, UrlKind.ABSENT)
    row.url = _address_like(like, site.folders)
    if not is_allowed(ledger, site, row.url):
        ledger.move(row, UrlState.SKIPPED, Cause.ROBOTS)
    return row


def _address_like(url: str, scope: list[str]) -> str:
    """In the same part of the site and of the same form. Not beside it, since many sites ignore a path's last word."""
    parts = split(url)
    first, slash, _ = parts.path.strip("/").partition("/")
    folders = [folder for folder in scope if parts.path.startswith(folder) and parts.path != folder]
    folder = max([f"/{first}/" if slash and not re.search(r"\d", first) else "/", *folders], key=len)
    ending = re.search(r"/$|\.[a-z]{2,5}$", parts.path)
    return f"{parts.origin}{folder}duracrawl-no-such-page-{secrets.token_hex(6)}{ending[0] if ending else ''}"


def _fail(ledger: Ledger, site: Site, row: Url, reason: str) -> None:
    said = f"soft 404: {reason}; if it is a page, use --no-guard {_GUARD}"
    fail_afterwards(ledger, site, row, Failure(cause=Cause.SOFT_404, reason=said, transient=False))


def _way(site: Site, url: str) -> HostsWay:
    return HostsWay(**site.not_found.get(split(url).host_key, {}))


def _learn(site: Site, url: str, /, **facts: Any) -> None:
    host = split(url).host_key
    site.not_found = {**site.not_found, host: {**site.not_found.get(host, {}), **facts}}


def _without_query(url: str) -> str:
    return url.partition("?")[0]
