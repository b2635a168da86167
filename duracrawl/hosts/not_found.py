"""How a host says "not found" without a 404, and whether an answer says it that way."""

import dataclasses
import hashlib
import re
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from duracrawl.model.parsing import Gist
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.urls import roles
from duracrawl.urls.normal_form import resolve, split

GUARD = "soft-404"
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


def is_doubtful_page(url: str, gist: Mapping[str, Any], *, was_sent_here: bool) -> bool:
    return bool(gist.get("not_found") or (was_sent_here and roles.is_named_not_found(url))) and split(url).target != "/"


def is_doubtful_redirect(url: str, target: str, *, was_sent_here: bool) -> bool:
    """Any other target may be a gate that all visitors pass, and the way back from one leads home."""
    is_to_home = roles.is_home(target) and split(target).origin == split(url).origin
    return ((is_to_home and not was_sent_here) or roles.is_named_not_found(target)) and not roles.is_a_way_into(
        url, target
    )


def read_answer(result: UrlResult) -> dict[str, Any]:
    """What the answer for the address that cannot exist tells of `HostsWay`."""
    target = (resolve(result.location, result.url) if result.location is not None else None) or ""
    page, stored = result.page, result.stored
    echoes = [part.partition("=")[0] for part in _parameters(target) if _MADE_UP in part]
    return {
        "asked": result.url,
        "redirect": _without(target, echoes),
        "echoes": echoes,
        "gist": vars(page.gist) if page and page.gist and page.gist.not_found else {},
        "mark": mark_of(stored.signature, page.links) if page and stored and not result.rendered else "",
    }


def why_led_nowhere(target: str) -> str:
    return f"it redirects to {printable(target, 200)}, {_AS_FOR_NONE}"


def soft_404(reason: str) -> Failure:
    said = f"soft 404: {reason}; if it is a page, use --no-guard {GUARD}"
    return Failure(cause=Cause.SOFT_404, reason=said, transient=False)


def why_not_found(
    way: HostsWay, url: str, gist: Mapping[str, Any], signature: str | None, links: list[str]
) -> str | None:
    if way.leads_to(url) and (is_only_a_message(gist) or roles.is_named_not_found(url)):
        return "it is where an address that cannot exist leads"
    if gist.get("not_found") and way.gist and _says_the_same(Gist(**gist), Gist(**way.gist), [url, way.asked]):
        return f"it says '{printable(gist['not_found'], 100)}', {_AS_FOR_NONE}"
    if way.home[1:] == [way.mark] and copies_home(way, url, signature, links):
        return f"it is a copy of {printable(way.home[0], 200)}, {_AS_FOR_NONE}"
    return None


def is_only_a_message(gist: Mapping[str, Any]) -> bool:
    return bool(gist.get("not_found")) and gist["length"] <= (
        _A_MESSAGE if gist["is_plainly_not_found"] else _A_MESSAGE / 3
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


def copies_home(way: HostsWay, url: str, signature: str | None, links: list[str]) -> bool:
    if not (way.home and signature and way.home[1].startswith(signature)):
        return False
    return way.home[1] == mark_of(signature, links) and not roles.is_a_way_into(url, way.home[0])


def mark_of(signature: str | None, links: list[str]) -> str:
    """With its links, because relative ones make the same bytes another page in another folder."""
    return signature + hashlib.blake2b(" ".join(links).encode(), digest_size=8).hexdigest() if signature else ""


def address_like(url: str, scope: list[str], *, is_near: bool) -> str:
    """In the same part of the site and of the same form. Not beside it, since many sites ignore a path's last word."""
    parts = split(url)
    first, slash, _ = parts.path.strip("/").partition("/")
    folders = [folder for folder in scope if parts.path.startswith(folder) and parts.path != folder]
    folder = max([f"/{first}/" if is_near and slash and not re.search(r"\d", first) else "/", *folders], key=len)
    ending = re.search(r"/$|\.[a-z]{2,5}$", parts.path)
    return f"{parts.origin}{folder}{_MADE_UP}-{secrets.token_hex(6)}{ending[0] if ending else ''}"


def _parameters(url: str) -> list[str]:
    return [part for part in url.partition("?")[2].split("&") if part]


def _without(url: str, names: list[str]) -> str:
    kept = [part for part in _parameters(url) if part.partition("=")[0] not in names]
    return f"{url.partition('?')[0]}?{'&'.join(kept)}".removesuffix("?")
