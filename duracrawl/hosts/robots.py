"""robots.txt (RFC 9309), and the directives that a page gives for itself."""

import contextlib
import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote

from duracrawl.model.identity import ROBOTS_NAME, USER_AGENT
from duracrawl.urls.normal_form import split

MAX_ROBOTS_BYTES = 512 * 1024  # The RFC asks for at least 500 KiB.
MAX_ROBOTS_REDIRECTS = 5
MAX_CRAWL_DELAY = 3600
ROBOTS_LIFETIME = 86400
_VERDICTS_KEPT = 5000
# With the misspellings that Google forgives. Any other line is ignored, and does not split a group.
_KNOWN_LINE = re.compile(
    r"(?i)\s*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    r"|(?P<sitemap>site-?maps?)|(?P<delay>crawl[- ]delay)|request[- ]rate|visit[- ]time)(?:\s*:|\s|$)\s*"
)
_AGENT = re.compile(r"\*(?!\S)|\**([\w-]+)")
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
_NO_DELIMITER = re.compile(r"(?![/?&=;%])[ -~]")
_END = "\n"  # Of a URL, and what a rule's final $ stands for.
_VALUED_DIRECTIVES = ("max-", "unavailable_after")


def decode_robots(body: bytes) -> str:
    if len(body) > MAX_ROBOTS_BYTES:
        # Half a rule could allow or forbid far more than the whole one.
        body = body[:MAX_ROBOTS_BYTES].replace(b"\r", b"\n").rpartition(b"\n")[0]
    # A byte of another encoding stands for itself, as it does in a URL.
    text = body.decode("utf-8-sig", errors="surrogateescape").replace("\x00", "")
    return re.sub("[\udc80-\udcff]+", _escaped, text)


class _Rule(NamedTuple):
    start: str
    later: tuple[str, ...]  # What follows each *.
    rank: tuple[int, bool]  # Its length, and whether it allows.


class RobotsRules:
    def __init__(self, text: str, name: str) -> None:
        lines, self.sitemaps = _read(text, name)
        self.crawl_delay = 0.0
        self._rules: set[_Rule] = set()
        self._verdicts: dict[str, bool] = {}
        for kind, value in lines:
            if kind == "delay":
                with contextlib.suppress(ValueError):
                    if 0 <= float(value) < math.inf:
                        self.crawl_delay = min(float(value), MAX_CRAWL_DELAY)
            elif kind and value:
                self._add(value, allows=kind == "allow")

    def allows(self, url: str) -> bool:
        """Remembered for a while, since several checkpoints may look at a URL before it is leased."""
        if (is_allowed := self._verdicts.get(url)) is None:
            if len(self._verdicts) >= _VERDICTS_KEPT:
                self._verdicts = {}
            parts = split(url)
            is_allowed = self._verdicts[url] = parts.path == "/robots.txt" or self._match(parts.target + _END)
        return is_allowed

    def _add(self, pattern: str, *, allows: bool) -> None:
        pieces = (pattern[:-1] + _END if pattern.endswith("$") else pattern).split("*")
        rank = len("*".join(map(_normal, pieces))), allows
        for spell in (_normal, _loose):
            self._rules.add(_Rule(spell(pieces[0]), tuple(spell(piece) for piece in pieces[1:] if piece), rank))
        if allows and pattern.endswith("/index.html"):  # As for Google, that allows its folder's own page.
            self._add(pattern.removesuffix("index.html") + "$", allows=True)

    def _match(self, target: str) -> bool:
        """The longest rule that matches decides, and in a tie the one that allows."""
        ranks = (
            rank
            for spelling in {_normal(target), _loose(target)}
            for start, later, rank in self._rules
            if spelling.startswith(start) and _has_in_order(spelling, later, len(start))
        )
        return max(ranks, default=(0, True))[1]


def _read(text: str, name: str) -> tuple[list[tuple[str | None, str]], list[str]]:
    """The kind and value of each line in the groups for `name`, or else in those for all. And the sitemaps."""
    groups: dict[str, list[tuple[str | None, str]]] = {}
    sitemaps, agents, is_in_rules = [], set[str](), False
    for line in re.split(r"[\r\n]", text):
        if not (known := _KNOWN_LINE.match(line := line.partition("#")[0].rstrip())):
            continue
        kind, value = known.lastgroup, line[known.end() :]
        if kind == "sitemap":
            sitemaps.append(value)
        elif kind == "agent":
            if is_in_rules:
                agents, is_in_rules = set(), False
            if (token := _AGENT.match(value)) and (agent := (token[1] or "*").lower()) in (name, "*"):
                agents.add(agent)
                groups.setdefault(agent, [])
        else:
            is_in_rules = True
            for agent in agents:
                groups[agent].append((kind, value))
    return groups.get(name, groups.get("*", [])), list(filter(None, sitemaps))


def _has_in_order(text: str, pieces: tuple[str, ...], at: int) -> bool:
    for piece in pieces:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True


def _normal(text: str, unescaped: re.Pattern[str] = _UNRESERVED) -> str:
    """ASCII, with escapes in upper case and none that is needless (RFC 9309, 2.2.2)."""

    def tidy(escape: re.Match[str]) -> str:
        return character if unescaped.match(character := chr(int(escape[0][1:], 16))) else escape[0].upper()

    return _ESCAPE.sub(tidy, text if text.isascii() else re.sub(r"[^\x00-\x7f]+", _escaped, text))


def _loose(text: str) -> str:
    """A second spelling, by which `:` and `%3A` match each other. Only the first can match a rule like `/*%3`."""
    return _normal(text, _NO_DELIMITER)


def _escaped(match: re.Match[str]) -> str:
    return quote(match[0], errors="surrogateescape")


@lru_cache(maxsize=128)
def parse_robots(text: str, user_agent: str | None) -> RobotsRules:
    return RobotsRules(text, robots_name(user_agent))


def robots_name(user_agent: str | None) -> str:
    """The name that rules are looked up under: `mybot` for `MyBot/1.0` and for `Mozilla/5.0 (compatible; MyBot)`."""
    agent = user_agent or USER_AGENT
    match = re.search(r"compatible;\s*([\w-]+)", agent) or re.match(r"([\w-]+)", agent)
    return match[1].lower() if match else ROBOTS_NAME


def page_directives(lines: Iterable[str], own_name: str) -> set[str]:
    """Which of `noindex` and `nofollow` these X-Robots-Tag headers or robots meta tags ask of us."""
    found: set[str] = set()
    for line in lines:
        is_for_us = True
        for part in line.lower().split(","):
            name, colon, rest = part.partition(":")
            if colon and re.fullmatch(r"[\w-]+", name := name.strip()) and not name.startswith(_VALUED_DIRECTIVES):
                is_for_us, part = name == own_name, rest
            if is_for_us and ":" not in part:
                found.update(re.split(r"[\s;]+", part))
    return {"noindex", "nofollow"} if "none" in found else found & {"noindex", "nofollow"}
