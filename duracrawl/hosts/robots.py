"""robots.txt (RFC 9309), and the directives that a page gives for itself."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote

from protego import Protego

from duracrawl.model.identity import ROBOTS_NAME, USER_AGENT

MAX_ROBOTS_BYTES = 512 * 1024  # The RFC asks for at least 500 KiB.
MAX_ROBOTS_REDIRECTS = 5
MAX_CRAWL_DELAY = 3600
ROBOTS_LIFETIME = 86400
_VERDICTS_KEPT = 5000
# The lines that Protego knows, with the misspellings that it forgives.
_KNOWN_LINE = re.compile(
    r"(?i)\s*(?:(?P<agent>user[- ]?agent)|(?P<rule>allow|diss?all?ow|diasllow|disallaw)|site-?maps?|crawl[- ]delay"
    r"|request[- ]rate|visit[- ]time)(?:\s*:|\s|$)\s*"
)
# Protego would take an escaped ?, &, = or ; for the delimiter, and all bytes that are not UTF-8 for the same one.
_MEANINGFUL_ESCAPE = re.compile(r"(?i)%(3f|26|3d|3b|25|[89a-f][0-9a-f])")
_VALUED_DIRECTIVES = ("max-", "unavailable_after")


def decode_robots(body: bytes) -> str:
    if len(body) > MAX_ROBOTS_BYTES:
        # Half a rule could allow or forbid far more than the whole one.
        body = body[:MAX_ROBOTS_BYTES].rpartition(b"\n")[0]
    # A byte of another encoding stands for itself, as it does in a URL.
    text = body.decode("utf-8-sig", errors="surrogateescape").replace("\x00", "")
    return re.sub("[\udc80-\udcff]+", _escaped, text)


class RobotsRules:
    def __init__(self, text: str, name: str) -> None:
        exact = "\n".join(_for_protego(line, name) for line in re.split(r"[\r\n]", text))
        self._rules, self._name = Protego.parse(exact), name
        self._verdicts: dict[str, bool] = {}

    @property
    def sitemaps(self) -> list[str]:
        return list(self._rules.sitemaps)

    def allows(self, url: str) -> bool:
        """Remembered for a while, since several checkpoints may look at a URL before it is leased."""
        if (is_allowed := self._verdicts.get(url)) is None:
            if len(self._verdicts) >= _VERDICTS_KEPT:
                self._verdicts = {}
            is_allowed = self._verdicts[url] = bool(self._rules.can_fetch(_keeping_escapes(url), self._name))
        return is_allowed

    @property
    def crawl_delay(self) -> float:
        delay = self._rules.crawl_delay(self._name) or 0
        return min(max(delay, 0), MAX_CRAWL_DELAY) if math.isfinite(delay) else 0


def _for_protego(line: str, name: str) -> str:
    """The line, written so that Protego reads it as the RFC does."""
    line = line.partition("#")[0].rstrip()
    if not (known := _KNOWN_LINE.match(line)):
        return ""  # Between two user agents, it would split their group.
    value = line[known.end() :]
    if known["agent"] and (token := re.match(r"[\w-]+", value)):
        # Protego takes a group for `test` to apply to `testbot`. The RFC wants the whole name.
        value = name if token[0].lower() == name else "-"
    return known[0] + (_keeping_escapes(value) if known["rule"] else value)


def _keeping_escapes(text: str) -> str:
    """Escapes them a second time, since Protego leaves %25 alone."""
    text = text if text.isascii() else re.sub(r"[^\x00-\x7f]+", _escaped, text)
    return _MEANINGFUL_ESCAPE.sub(lambda escape: f"%25{escape[1].upper()}", text)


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
