"""The index on SQLite: FTS5, in a file of its own, so that making it holds up no crawl.

It does without SQLAlchemy, whose loading would take longer than a search.
"""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from duracrawl.model.errors import StorageError
from duracrawl.store.search_index import MOST_RANKED, Match, Run, SearchIndex, index_name

_BUSY_SECONDS = 120


class SqliteIndex(SearchIndex):
    def __init__(self, database_path: Path, crawl_id: str) -> None:
        self._path = database_path.with_name("search") / f"{index_name(crawl_id)}.db"

    @contextlib.contextmanager
    def reading(self) -> Iterator[Run]:
        def run(statement: str, values: Any) -> Any:
            execute = connection.executemany if isinstance(values, list) else connection.execute
            return execute(statement.replace("{}", "search"), values)

        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self._path, _BUSY_SECONDS, isolation_level=None)) as connection:
                yield run
        except (sqlite3.Error, OSError) as error:
            raise StorageError(f"Cannot use the index {self._path}: {error}. If it is damaged, delete it.") from error

    @contextlib.contextmanager
    def writing(self) -> Iterator[Run]:
        with self.reading() as run:
            run("PRAGMA cache_size = -64000", {})
            run("BEGIN IMMEDIATE", {})
            yield run
            run("COMMIT", {})

    def exists(self) -> bool:
        if not self._path.exists():
            return False
        with self.reading() as run:
            return bool(run("SELECT 1 FROM sqlite_master WHERE name = '{}_state'", {}).fetchone())

    def drop(self) -> None:
        for path in self._path.parent.glob(f"{self._path.name}*"):
            path.unlink(missing_ok=True)

    def count(self, word: str) -> int:
        query = "SELECT count(*) FROM (SELECT 1 FROM {}_words WHERE {}_words MATCH :word LIMIT :most)"
        with self.reading() as run:
            return int(run(query, {"word": f'"{word}"', "most": MOST_RANKED + 1}).fetchone()[0])

    def best(self, match: Match, counts: Mapping[str, int], limit: int) -> Sequence[tuple[int, float]]:
        wanted = "heading: " * match.in_heading + _joined("AND" if match.needs_all else "OR", match.words)
        if len(match.words) < len(counts):  # bm25 goes only by the words that the query names.
            wanted += f" AND {_joined('OR', counts)}"
        ranked = "SELECT rowid AS id, -bm25({}_words, 6, 2, 1) AS score FROM {}_words WHERE {}_words MATCH :wanted"
        query = f"SELECT id, score FROM ({ranked} LIMIT :most) ORDER BY score DESC, id LIMIT :limit"
        with self.reading() as run:
            return list(run(query, {"wanted": wanted, "most": MOST_RANKED, "limit": limit}))

    def _create_sections(self, run: Run) -> None:
        run("CREATE TABLE {}_sections (id INTEGER PRIMARY KEY, facts TEXT)", {})
        run("CREATE VIRTUAL TABLE {}_words USING fts5(heading, above, body, content='', tokenize='porter ascii')", {})

    def _add_sections(self, run: Run, rows: list[dict[str, Any]]) -> None:
        run("INSERT INTO {}_sections VALUES (:id, :facts)", rows)
        run("INSERT INTO {}_words (rowid, heading, above, body) VALUES (:id, :heading, :above, :body)", rows)


def _joined(operator: str, words: Iterable[str]) -> str:
    return "(" + f" {operator} ".join(f'"{word}"' for word in words) + ")"
