"""Keeping users' patterns out of the write lock, where one slow pattern would hold up every crawl.

A transaction only looks matches up. If it needs one that has not been made, it is rolled back, the match is made, and
it runs again.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar

from sqlmodel import Session

from duracrawl.model import pulse
from duracrawl.store.database import Database
from duracrawl.urls import patterns

Result = TypeVar("Result")
_SLOW_MATCHES = 3  # After so many, a pattern gets little time for each further URL.
_ROUNDS = 8  # A running crawl could add URLs between any two. The last round matches those few itself.


class _Unmatched(Exception):
    pass


class Matches:
    def __init__(self) -> None:
        self._made: defaultdict[str, dict[str, bool | None]] = defaultdict(dict)
        self._slow: Counter[str] = Counter()
        self._wanted: set[tuple[str, str]] = set()
        self._only_looks_up = False

    def search(self, pattern: str, url: str) -> bool | None:
        """Like `patterns.search`."""
        made = self._made[pattern]
        if url not in made:
            if self._only_looks_up:
                self._wanted.add((pattern, url))
                return False  # Any answer will do for finding out what else is wanted.
            seconds = patterns.MATCH_SECONDS if self._slow[pattern] < _SLOW_MATCHES else patterns.QUICK_SECONDS
            made[url] = patterns.search(pattern, url, seconds)
            self._slow[pattern] += made[url] is None
            pulse.beat()
        return made[url]

    def need(self, rules: list[str], urls: Iterable[str]) -> None:
        """Before a transaction, this spares it a round. Inside one, it spares it work that would be rolled back."""
        for url in urls if rules else ():
            for pattern in rules:
                self.search(pattern, url)
        if self._wanted:
            raise _Unmatched

    def write(self, database: Database, change: Callable[[Session], Result]) -> Result:
        """One transaction. `change` may be called several times."""
        for _ in range(_ROUNDS - 1):
            with contextlib.suppress(_Unmatched):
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
                if self._wanted:
                    raise _Unmatched
                return result
        finally:
            self._only_looks_up = False


def write(database: Database, change: Callable[[Session], Result]) -> Result:
    """For any transaction that may admit, move or queue a URL."""
    return Matches().write(database, change)


def matches_of(session: Session) -> Matches:
    matches: Matches = session.info.setdefault("matches", Matches())
    return matches
