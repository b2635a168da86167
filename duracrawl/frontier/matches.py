"""Keeping users' patterns out of the write lock, where one slow pattern would hold up every crawl.

A transaction only looks matches up. If it needs one that has not been made, it is rolled back, the match is made, and
it runs again.
"""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from sqlmodel import Session

from duracrawl.model import pulse
from duracrawl.store.database import Database
from duracrawl.urls import patterns

Result = TypeVar("Result")
# Once a pattern has used this much time in one step, it gets little for each further URL. Three timeouts use it up too.
STEP_SECONDS = 30
_ROUNDS = 8  # A running crawl could add URLs between any two. The last round matches those few itself.


class Unmatched(Exception):
    """The transaction is rolled back, and will run again."""


class Matches:
    def __init__(self) -> None:
        self._made: defaultdict[str, dict[str, bool | None]] = defaultdict(dict)
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._wanted: set[tuple[str, str]] = set()
        self._only_looks_up = False

    def search(self, pattern: str, url: str) -> bool | None:
        """Like `patterns.search_url`."""
        made = self._made[pattern]
        if url not in made:
            if self._only_looks_up:
                self._wanted.add((pattern, url))
                return False  # Any answer will do for finding out what else is wanted.
            seconds = patterns.MATCH_SECONDS if self._spent[pattern] < STEP_SECONDS else patterns.QUICK_SECONDS
            started = time.thread_time()
            made[url] = patterns.search_url(pattern, url, seconds)
            self._spent[pattern] += STEP_SECONDS / 3 if made[url] is None else time.thread_time() - started
            pulse.beat()
        return made[url]

    def need(self, rules: list[str], urls: Iterable[str]) -> None:
        """Before a transaction, this spares it a round. Inside one, it spares it work that would be rolled back."""
        for url in urls if rules else ():
            for pattern in rules:
                self.search(pattern, url)
        self.check()

    def check(self) -> None:
        """Ends the transaction here if it has been given a made-up answer."""
        if self._wanted:
            raise Unmatched

    def write(self, database: Database, change: Callable[[Session], Result]) -> Result:
        """One transaction. `change` may be called several times."""
        for _ in range(_ROUNDS - 1):
            with contextlib.suppress(Unmatched):
                return self._write(database, change, only_looks_up=True)
            while self._wanted:
                self.search(*self._wanted.pop())
        return self._write(database, change, only_looks_up=False)

    def _write(self, database: Database, change: Callable[[Session], Result], *, only_looks_up: bool) -> Result:
        self._only_looks_up = only_looks_up
        try:
            with database.write() as session:
                session.info["matches"] = self
                result = change(session)
                self.check()
                return result
        finally:
            self._only_looks_up = False


def write(database: Database, change: Callable[[Session], Result]) -> Result:
    """For any transaction that may admit, move or queue a URL."""
    return Matches().write(database, change)


def matches_of(session: Session) -> Matches:
    matches: Matches = session.info.setdefault("matches", Matches())
    return matches
