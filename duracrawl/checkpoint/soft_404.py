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
_MADE_UP = "duracrawl-no-such-page"
_A_MESSAGE = 300  # Characters.
_AS_FOR_NONE = "as for an address that cannot exist"


@dataclasses.dataclass(frozen=True, kw_only=True)
class HostsWay:
    """What is known of how one host says "not found"."""

    home: list[str] = dataclasses.field(default_factory=list)  # A seed's URL and mark. Some hosts give it for anything.
    asked: str = ""  # The address that cannot exist. What it got:
    redirect: str = ""
    echoes: list[str] = dataclasses.field(default_factory=list)  # The parameters of that which repeated the address.
    gist: dict[str, Any] = dataclasses.field(default_factory=dict)
    mark: str = ""
    redirect_says_so: bool = False  # The page there has been read.

    def leads_to(self, url: str) -> bool:
        return _without(url, self.echoes) == self.redirect


def gives_cause(ledger: Ledger, site: Site, row: Url, page: dict[str, Any]) -> bool:
    if _GUARD in ledger.settings.no_guard:
        return False
    way = _way(site, row.url)
    if row.is_seed and not way.home:
        _learn(site, row.url, home=[row.url, _mark(page["signature"], page["links"])])
    if page["gist"].get("not_found") or (row.hops and roles.is_named_not_found(row.url)):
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
    if way.leads_to(target) and (is_suspect or way.redirect_says_so):
        _fail(ledger, site, row, f"it redirects to {printable(target, 200)}, {_AS_FOR_NONE}")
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
    target = resolve(result.location, row.url) if result.location is not None else None
    page, stored = result.page, result.stored
    echoes = [part.partition("=")[0] for part in _parameters(target or "") if _MADE_UP in part]
    _learn(
        site,
        row.url,
        asked=row.url,
        redirect=_without(target or "", echoes),
        echoes=echoes,
        gist=vars(page.gist) if page and page.gist and page.gist.not_found else {},
        mark=_mark(stored.signature, page.links) if page and stored and not result.rendered else "",
    )
    if target:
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
            question = _ask(ledger, site, row.url, is_near=_is_only_a_message(page))
            if question.state not in (UrlState.FAILED, UrlState.SKIPPED):
                continue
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
        elif row.hops and way.leads_to(row.url):  # The URLs that lead here fail for it.
            ledger.move(row, UrlState.SKIPPED, Cause.SOFT_404, reason)
        else:
            _fail(ledger, site, row, reason)
        if reason and way.leads_to(row.url) and not way.redirect_says_so:
            _learn(site, row.url, redirect_says_so=True)
            _judge_earlier_redirects(ledger, site, way.redirect)
    for chunk in in_chunks(dropped):
        ledger.session.connection().execute(delete(Page).where(col(Page.url_id).in_(chunk)))
    ledger.flush()


def why_not_found(way: HostsWay, url: str, page: Page) -> str | None:
    if way.leads_to(url) and (_is_only_a_message(page) or roles.is_named_not_found(url)):
        return "it is where an address that cannot exist leads"
    if (
        page.gist.get("not_found")
        and way.gist
        and _says_the_same(Gist(**page.gist), Gist(**way.gist), [url, way.asked])
    ):
        return f"it says '{printable(page.gist['not_found'], 100)}', {_AS_FOR_NONE}"
    if way.home[1:] == [way.mark] and _copies_home(way, url, page.signature, page.links):
        return f"it is a copy of {printable(way.home[0], 200)}, {_AS_FOR_NONE}"
    return None


def _is_only_a_message(page: Page) -> bool:
    return bool(page.gist.get("not_found")) and page.gist["length"] <= (
        _A_MESSAGE if page.gist["is_plainly_not_found"] else _A_MESSAGE / 3
    )


def _says_the_same(one: Gist, other: Gist, urls: list[str]) -> bool:
    """Such a page may repeat the address, and go on with suggestions that differ each time."""
    echoes = {echo for url in urls for echo in _echoes(url)}
    pattern = re.compile("|".join(rf"(?<!\w){re.escape(echo)}(?!\w)" for echo in sorted(echoes, key=len, reverse=True)))

    def words(text: str) -> list[str]:
        return [word for word in re.findall(r"\w+", pattern.sub(" ", text)) if not re.search(r"\d", word)]

    of_urls = {word for echo in echoes for word in re.findall(r"[^\W_]+", echo)}
    is_plain = one.is_plainly_not_found and other.is_plainly_not_found
    own, its = words(one.text), words(other.text)
    if is_plain and own[:12] == its[:12] and one.length <= 2 * other.length + 200:
        return set(words(one.heading)) - of_urls == set(words(other.heading)) - of_urls  # It may be made of the path.
    if words(one.heading) != words(other.heading):
        return False
    if is_plain and one.not_found in one.heading and one.length <= 1.5 * other.length + 100:
        said = len(words(one.heading.rpartition("|")[2]))  # The text begins with the heading.
        return own[: said + 1] == its[: said + 1]
    return bool(one.text) and set(own) - of_urls == set(its) - of_urls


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


def _ask(ledger: Ledger, site: Site, like: str, *, is_near: bool) -> Url:
    """The row of the one request for the host of `like`. A faint doubt asks at the top, which tells most."""
    name = f"http://{split(like).host_key}/"
    if row := find_url(ledger.session, ledger.crawl.id, name, UrlKind.ABSENT):
        return row
    row = own_request(ledger, site, name, UrlKind.ABSENT)
    row.url = _address_like(like, site.folders, is_near=is_near)
    if not is_allowed(ledger, site, row.url):
        ledger.move(row, UrlState.SKIPPED, Cause.ROBOTS)
    return row


def _address_like(url: str, scope: list[str], *, is_near: bool) -> str:
    """In the same part of the site and of the same form. Not beside it, since many sites ignore a path's last word."""
    parts = split(url)
    first, slash, _ = parts.path.strip("/").partition("/")
    folders = [folder for folder in scope if parts.path.startswith(folder) and parts.path != folder]
    folder = max([f"/{first}/" if is_near and slash and not re.search(r"\d", first) else "/", *folders], key=len)
    ending = re.search(r"/$|\.[a-z]{2,5}$", parts.path)
    return f"{parts.origin}{folder}{_MADE_UP}-{secrets.token_hex(6)}{ending[0] if ending else ''}"


def _fail(ledger: Ledger, site: Site, row: Url, reason: str) -> None:
    said = f"soft 404: {reason}; if it is a page, use --no-guard {_GUARD}"
    fail_afterwards(ledger, site, row, Failure(cause=Cause.SOFT_404, reason=said, transient=False))


def _way(site: Site, url: str) -> HostsWay:
    return HostsWay(**site.not_found.get(split(url).host_key, {}))


def _learn(site: Site, url: str, /, **facts: Any) -> None:
    host = split(url).host_key
    site.not_found = {**site.not_found, host: {**site.not_found.get(host, {}), **facts}}


def _parameters(url: str) -> list[str]:
    return [part for part in url.partition("?")[2].split("&") if part]


def _without(url: str, names: list[str]) -> str:
    kept = [part for part in _parameters(url) if part.partition("=")[0] not in names]
    return f"{url.partition('?')[0]}?{'&'.join(kept)}".removesuffix("?")
