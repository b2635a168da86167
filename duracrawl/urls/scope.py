"""Which URLs belong to a crawl, and the rule that says so."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from duracrawl.model.settings import CrawlSettings, ScopeKind, split_priority_rule
from duracrawl.model.states import GUARD_OF_CAUSE, Cause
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

    def __init__(self, settings: CrawlSettings) -> None:
        self._settings, self._scope = settings, settings.scope
        self._include = [re.compile(pattern) for pattern in settings.include]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude]
        self._priorities = [(re.compile(p), number) for p, number in map(split_priority_rule, settings.priority)]

    def judge(self, url: str, folders: Container[str], barrier: str = Cause.NONE) -> Verdict:
        """Judge a URL that is not a seed. `folders` are those of its site, or none if the crawl has no such site."""
        if len(url) > MAX_URL_LENGTH:
            return Verdict(f"longer than {MAX_URL_LENGTH:,} characters", Cause.URL_TOO_LONG)
        if not is_under(split(url).path, folders):
            return Verdict(f"outside --scope {self._scope}", Cause.OUT_OF_SCOPE)
        for pattern in self._exclude:
            if pattern.search(url):
                return Verdict(f"matches --exclude {pattern.pattern}", Cause.EXCLUDED)
        if barrier == Cause.NOFOLLOW and not self._settings.ignore_robots:
            return Verdict("linked only from pages marked nofollow", Cause.NOFOLLOW)
        if barrier and (guard := GUARD_OF_CAUSE.get(Cause(barrier))) and guard not in self._settings.no_guard:
            return Verdict(f"{_BARRIERS[guard]}; --no-guard {guard} lets it through", Cause(barrier))
        for pattern in self._include:
            if pattern.search(url):
                return Verdict(f"matches --include {pattern.pattern}")
        if self._include:
            return Verdict("matches no --include", Cause.NOT_INCLUDED)
        return Verdict(f"within --scope {self._scope}")

    def priority(self, url: str) -> int:
        return next((number for pattern, number in self._priorities if pattern.search(url)), 0)


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # Reading the list takes time, and only one scope needs it.

    return PublicSuffixList()
