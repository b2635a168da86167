"""The index on PostgreSQL: tables of the crawl's own, which no checkpoint touches."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Engine, text

from duracrawl.store.row_locks import lock_key
from duracrawl.store.search_index import MOST_RANKED, Match, Run, SearchIndex, index_name, size_of

TABLE_PREFIX = "duracrawl_search_"
# Stems English like `english`, but keeps words such as "with" and "between", which a manual may be about.
_LANGUAGE = "duracrawl_stems"
_MAKE_LANGUAGE = (
    f"CREATE TEXT SEARCH DICTIONARY {_LANGUAGE} (TEMPLATE = snowball, LANGUAGE = english)",
    f"CREATE TEXT SEARCH CONFIGURATION {_LANGUAGE} (COPY = simple)",
    f"ALTER TEXT SEARCH CONFIGURATION {_LANGUAGE} ALTER MAPPING FOR asciiword WITH {_LANGUAGE}",
)
_WEIGHTS = "CAST(ARRAY[0.4, 0, 0.6, 1] AS real[])"  # Of the text, nothing, what is above it, and its heading.


class PostgresqlIndex(SearchIndex):
    def __init__(self, engine: Engine, crawl_id: str) -> None:
        self._engine, self._name = engine, TABLE_PREFIX + index_name(crawl_id)

    @contextlib.contextmanager
    def reading(self) -> Iterator[Run]:
        with self._engine.begin() as connection:
            # With a LIMIT, the planner would hope to meet a rare word early in the table.
            connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
            yield lambda statement, values: connection.execute(text(statement.replace("{}", self._name)), values)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Run]:
        with self.reading() as run:
            _lock(run, self._name)
            yield run

    def exists(self) -> bool:
        with self.reading() as run:
            return bool(run("SELECT to_regclass('{}_state')", {}).scalar())

    def drop(self) -> None:
        with self.writing() as run:
            run("DROP TABLE IF EXISTS {}_state, {}_texts, {}_sections", {})

    def note_progress(self, version: str, progress: str) -> None:
        with self.writing() as run:  # Or each search would read through the latest sections.
            run("SELECT gin_clean_pending_list('{}_index')", {})
        super().note_progress(version, progress)

    def count(self, word: str) -> int:
        found = f"SELECT 1 FROM {{}}_sections WHERE words @@ to_tsquery('{_LANGUAGE}', :word) LIMIT :most"
        with self.reading() as run:
            return int(run(f"SELECT count(*) FROM ({found}) f", {"word": word, "most": MOST_RANKED + 1}).scalar())

    def best(self, match: Match, counts: Mapping[str, int], limit: int) -> Sequence[tuple[int, float]]:
        wanted = (" & " if match.needs_all else " | ").join(word + ":A" * match.in_heading for word in match.words)
        found = f"SELECT id, words FROM {{}}_sections WHERE words @@ to_tsquery('{_LANGUAGE}', :wanted) LIMIT :most"
        with self.reading() as run:
            size, words = size_of(run), {f"word{number}": word for number, word in enumerate(counts)}
            # ts_rank does not know how rare a word is, so each word is weighted as BM25 would.
            score = " + ".join(
                f"{math.log(1 + (max(size - counts[word], 0) + 0.5) / (counts[word] + 0.5)):f} "
                f"* ts_rank({_WEIGHTS}, words, to_tsquery('{_LANGUAGE}', :{name}))"
                for name, word in words.items()
            )
            query = f"SELECT id, ({score}) / ln(100 + length(words)) * 20 AS score FROM ({found}) f"
            values = {"wanted": wanted, "most": MOST_RANKED, "limit": limit, **words}
            return list(run(f"{query} ORDER BY score DESC, id LIMIT :limit", values))

    def _create_sections(self, run: Run) -> None:
        _lock(run, _LANGUAGE)
        known = "SELECT 1 FROM pg_ts_config WHERE cfgname = :name AND pg_ts_config_is_visible(oid)"
        for statement in () if run(known, {"name": _LANGUAGE}).scalar() else _MAKE_LANGUAGE:
            run(statement, {})
        run("CREATE TABLE {}_sections (id bigint PRIMARY KEY, facts text, words tsvector)", {})
        run("ALTER TABLE {}_sections ALTER words SET STORAGE MAIN", {})
        run("CREATE INDEX {}_index ON {}_sections USING gin (words)", {})

    def _add_sections(self, run: Run, rows: list[dict[str, Any]]) -> None:
        weights = {"heading": "A", "above": "B", "body": "D"}
        words = " || ".join(f"setweight(to_tsvector('{_LANGUAGE}', :{part}), '{w}')" for part, w in weights.items())
        run(f"INSERT INTO {{}}_sections VALUES (:id, :facts, {words})", rows)


def _lock(run: Run, name: str) -> None:
    run("SELECT pg_advisory_xact_lock(:key)", {"key": lock_key(name)})
