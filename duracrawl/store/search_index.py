"""A crawl's full-text index. It is made at the first search, and can always be made again from the pages.

Its words come from `results/search/words.py`, so both databases see the same ones, and none is query syntax.
"""

import contextlib
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

MOST_RANKED = 20_000  # Sections in one query. Ranking is what takes the time.

# Runs a statement with `{}` for the tables' prefix, and gives its rows. A list of values runs it once for each.
Run = Callable[[str, dict[str, Any] | list[dict[str, Any]]], Any]


class Section(NamedTuple):
    facts: str  # What a search gives back.
    heading: str  # The words of its own heading,
    above: str  # of its page's title and the headings above it,
    body: str  # and of its text.


class Match(NamedTuple):
    words: Sequence[str]
    needs_all: bool = False
    in_heading: bool = False


def index_name(crawl_id: str) -> str:
    return hashlib.blake2b(crawl_id.encode(), digest_size=12).hexdigest()


class SearchIndex(ABC):
    @abstractmethod
    def reading(self) -> contextlib.AbstractContextManager[Run]: ...

    @abstractmethod
    def writing(self) -> contextlib.AbstractContextManager[Run]:
        """One writer at a time."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def drop(self) -> None: ...

    @abstractmethod
    def count(self, word: str) -> int:
        """The sections that have it. Counting may stop a little beyond `MOST_RANKED`."""

    @abstractmethod
    def best(self, match: Match, counts: Mapping[str, int], limit: int) -> Sequence[tuple[int, float]]:
        """The ids and scores of the sections that match, ranked by all the words of `counts`."""

    @abstractmethod
    def _create_sections(self, run: Run) -> None: ...

    @abstractmethod
    def _add_sections(self, run: Run, rows: list[dict[str, Any]]) -> None: ...

    def begin(self, version: str) -> None:
        """Start again, unless it is of this version."""
        with self.writing() as run:
            run("CREATE TABLE IF NOT EXISTS {}_state (version TEXT, progress TEXT)", {})
            if not _is_of(run, version):
                for table in ("state", "texts", "sections", "words"):
                    run(f"DROP TABLE IF EXISTS {{}}_{table}", {})
                run("CREATE TABLE {}_state (version TEXT, progress TEXT)", {})
                run("INSERT INTO {}_state VALUES (:version, '')", {"version": version})
                run("CREATE TABLE {}_texts (hash TEXT PRIMARY KEY)", {})
                self._create_sections(run)

    def state(self) -> tuple[str, ...]:
        """Its version, and how far the crawl had got when all of it was last in here."""
        if not self.exists():
            return ()
        with self.reading() as run:
            return tuple(run("SELECT version, progress FROM {}_state", {}).fetchone())

    def note_progress(self, version: str, progress: str) -> None:
        with self.writing() as run:
            if _is_of(run, version):
                run("UPDATE {}_state SET progress = :progress", {"progress": progress})

    def hashes(self) -> Iterator[str]:
        with self.reading() as run:
            yield from (text_hash for (text_hash,) in run("SELECT hash FROM {}_texts", {}))

    def add(self, version: str, texts: Mapping[str, Sequence[Section]]) -> None:
        """By their hashes. Those that another search has added meanwhile are left out."""
        with self.writing() as run:
            claim = "INSERT INTO {}_texts VALUES (:hash) ON CONFLICT DO NOTHING"
            new = [each for each in texts if run(claim, {"hash": each}).rowcount] if _is_of(run, version) else []
            sections = [section._asdict() for each in new for section in texts[each]]
            if rows := [{"id": id, **row} for id, row in enumerate(sections, size_of(run) + 1)]:
                self._add_sections(run, rows)

    def facts(self, ids: Sequence[int]) -> dict[int, str]:
        listed = ", ".join(f"{each:d}" for each in (0, *ids))
        with self.reading() as run:
            return dict(run(f"SELECT id, facts FROM {{}}_sections WHERE id IN ({listed})", {}).fetchall())


def size_of(run: Run) -> int:
    return run("SELECT max(id) FROM {}_sections", {}).fetchone()[0] or 0


def _is_of(run: Run, version: str) -> bool:
    return run("SELECT 1 FROM {}_state WHERE version = :version", {"version": version}).fetchone() is not None
