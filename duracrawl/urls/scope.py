"""Which URLs belong to a crawl, and the rule that says so."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from duracrawl.model.settings import CrawlSettings, ScopeKind, split_priority_rule
from duracrawl.model.states import GUARD_OF_CAUSE, Cause
from duracrawl.urls import patterns
from duracrawl.urls.actions import what_it_does
from duracrawl.urls.normal_form import MAX_URL_LENGTH, is_ip_address, split

# An extension starts with a letter, so /docs/3.11 is a folder and /docs/intro.html is not.
_FILE_NAME = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,5}$")
_BARRIERS = {
    "session-ids": "has a session id, so it is taken without",
    "tracking": "has tracking parameters, so it is taken without",
    "growing": "keeps repeating a part of itself",
    "calendars": "is in a calendar that has long had nothing new",
}


@dataclass(frozen=True)
class Verdict:
    rule: str
    refusal: Cause | None = None


def site_key(url: str, scope: ScopeKind) -> str:
    """The site that a URL would belong to."""
    parts = split(url)
    if scope == "domain" and not is_ip_address(parts.host):
        domain: str | None = _public_suffixes().privatesuffix(parts.host)
        if domain:
            return domain + parts.port
    return parts.host_key


def seed_folder(url: str, scope: ScopeKind) -> str | None:
    """The folder of its site that a seed opens to the crawl; None if it opens nothing but itself."""
    if scope != "prefix":
        return None if scope == "page" else "/"
    path = split(url).path
    folder, _, name = path.rpartition("/")
    return f"{path}/" if name and not _FILE_NAME.search(name) else f"{folder}/"


def is_under(path: str, folders: Container[str]) -> bool:
    """A folder holds itself, also when written without its slash."""
    folder = ""
    return any((folder := f"{folder}{segment}/") in folders for segment in path.split("/"))


def describe_scope(site: str, folders: Sequence[str], scope: ScopeKind) -> str:
    if scope == "page":
        return f"only the seeds on {site}"
    if scope == "domain" and not is_ip_address(split(f"http://{site}/").host):
        return f"{site} and its subdomains"
    more = f" and {len(folders) - 3} more folders" if len(folders) > 3 else ""
    return ", ".join(site + folder for folder in folders[:3]) + more


class UrlRules:
    """A crawl's scope, include, exclude and priority rules. Patterns are searched for in the whole URL."""

    def __init__(
        self, settings: CrawlSettings, search: Callable[[str, str], bool | None] = patterns.search_url
    ) -> None:
        self._settings, self._scope, self._search = settings, settings.scope, search
        self._priorities = [split_priority_rule(rule) for rule in settings.priority]
        self.patterns = [*settings.exclude, *settings.include, *(pattern for pattern, _ in self._priorities)]

    def judge(self, url: str, folders: Container[str], barrier: str = Cause.NONE, *, is_link: bool = True) -> Verdict:
        """Judge a URL that is not a seed. `folders` are those of its site, or none if the crawl has no such site."""
        if len(url) > MAX_URL_LENGTH:
            return Verdict(f"longer than {MAX_URL_LENGTH:,} characters", Cause.URL_TOO_LONG)
        if not is_under(split(url).path, folders):
            return Verdict(f"outside --scope {self._scope}", Cause.OUT_OF_SCOPE)
        if barrier == Cause.NOT_FOLLOWED:
            chooser = "--follow" if self._settings.follow else "a hook"
            return Verdict(f"no link to it was chosen by {chooser}", Cause.NOT_FOLLOWED)
        if verdict := self._first_match(url, "--exclude", self._settings.exclude, Cause.EXCLUDED):
            return verdict
        if is_link and (verdict := self._as_an_action(url)):
            return verdict
        if barrier == Cause.NOFOLLOW and not self._settings.ignore_robots:
            return Verdict("linked only from pages marked nofollow", Cause.NOFOLLOW)
        if barrier and (guard := GUARD_OF_CAUSE.get(Cause(barrier))) and guard not in self._settings.no_guard:
            return Verdict(f"{_BARRIERS[guard]}; --no-guard {guard} lets it through", Cause(barrier))
        if self._settings.include:
            verdict = self._first_match(url, "--include", self._settings.include, None)
            return verdict or Verdict("matches no --include", Cause.NOT_INCLUDED)
        return Verdict(f"within --scope {self._scope}")

    def refusal_beside_pages(self, url: str) -> Verdict | None:
        """For a resource or a link to check, which may lie anywhere."""
        return self._first_match(url, "--exclude", self._settings.exclude, Cause.EXCLUDED) or self._as_an_action(url)

    def priority(self, url: str) -> int:
        """A rule that takes too long does not count."""
        return next((number for pattern, number in self._priorities if self._search(pattern, url)), 0)

    def _as_an_action(self, url: str) -> Verdict | None:
        if "actions" not in self._settings.no_guard and (deed := _deed_of(url)):
            return Verdict(f"it {deed}, to go by its address; --no-guard actions lets it through", Cause.ACTION)
        return None

    def _first_match(self, url: str, option: str, rules: Sequence[str], refusal: Cause | None) -> Verdict | None:
        undecided = None
        for pattern in rules:
            if is_found := self._search(pattern, url):
                return Verdict(f"matches {option} {pattern}", refusal)
            if is_found is None:
                undecided = Verdict(f"{option} {pattern} takes too long", Cause.SLOW_PATTERN)
        return undecided


def _deed_of(url: str) -> str | None:
    route = url.partition("#")[2].lstrip("!/")
    return what_it_does(url) or (what_it_does(f"{split(url).origin}/{route}") if route else None)


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # Reading the list takes time, and only one scope needs it.

    return PublicSuffixList()
