"""robots.txt (RFC 9309), and the directives that a page gives for itself."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from protego import Protego

from duracrawl.model.identity import ROBOTS_NAME, USER_AGENT

MAX_ROBOTS_BYTES = 512 * 1024  # The RFC asks for at least 500 KiB.
MAX_ROBOTS_REDIRECTS = 5
MAX_CRAWL_DELAY = 3600
ROBOTS_LIFETIME = 86400
_VERDICTS_KEPT = 5000
_AGENT_LINE = re.compile(r"(?i)((?:^|(?<=[\r\n]))[ \t]*user-agent[ \t]*:[ \t]*)([\w-]+)[^\r\n]*")
_VALUED_DIRECTIVES = ("max-", "unavailable_after")


def decode_robots(body: bytes) -> str:
    if len(body) > MAX_ROBOTS_BYTES:
        # Half a rule could allow or forbid far more than the whole one.
        body = body[:MAX_ROBOTS_BYTES].rpartition(b"\n")[0]
    return body.decode("utf-8-sig", errors="replace").replace("\x00", "")


class RobotsRules:
    def __init__(self, text: str, name: str) -> None:
        # Protego takes a group for `test` to apply to `testbot`. The RFC wants the whole name.
        exact = _AGENT_LINE.sub(lambda line: line[1] + (name if line[2].lower() == name else "-"), text)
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
            is_allowed = self._verdicts[url] = bool(self._rules.can_fetch(url, self._name))
        return is_allowed

    @property
    def crawl_delay(self) -> float:
        delay = self._rules.crawl_delay(self._name) or 0
        return min(max(delay, 0), MAX_CRAWL_DELAY) if math.isfinite(delay) else 0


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
