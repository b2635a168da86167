"""robots.txt (RFC 9309)."""

import math
from functools import lru_cache

from protego import Protego

from duracrawl.version import __version__

ROBOTS_TOKEN = "duracrawl"
USER_AGENT = f"{ROBOTS_TOKEN}/{__version__}"
MAX_ROBOTS_BYTES = 512 * 1024  # The RFC asks for at least 500 KiB.
MAX_ROBOTS_REDIRECTS = 5
MAX_CRAWL_DELAY = 3600


def decode_robots(body: bytes) -> str:
    if len(body) > MAX_ROBOTS_BYTES:
        # Half a rule could allow or forbid far more than the whole one.
        body = body[:MAX_ROBOTS_BYTES].rpartition(b"\n")[0]
    return body.decode("utf-8-sig", errors="replace").replace("\x00", "")


class RobotsRules:
    def __init__(self, text: str) -> None:
        self._rules = Protego.parse(text)

    def allows(self, url: str) -> bool:
        return bool(self._rules.can_fetch(url, ROBOTS_TOKEN))

    @property
    def crawl_delay(self) -> float:
        delay = self._rules.crawl_delay(ROBOTS_TOKEN) or 0
        return min(max(delay, 0), MAX_CRAWL_DELAY) if math.isfinite(delay) else 0


@lru_cache(maxsize=128)
def parse_robots(text: str) -> RobotsRules:
    return RobotsRules(text)
