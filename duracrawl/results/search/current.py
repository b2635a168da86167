"""Whether a crawl's index is up to date."""

import contextlib
import json
import sqlite3
from typing import Any

from duracrawl.model.environment import Config
from duracrawl.model.states import MAP_LABEL
from duracrawl.store.search_index import SearchIndex
from duracrawl.store.search_sqlite import SqliteIndex

_INDEX_VERSION = 1  # Raise it when the words or the sections change.
_CRAWL = (
    "SELECT id, created_at, reparse, last_event FROM crawls "
    "WHERE id = :id OR (:id IS NULL AND json_extract(labels, :map) IS NULL) ORDER BY created_at DESC LIMIT 1"
)


def state_for(created_at: float, reparse: dict[str, Any], last_event: int) -> tuple[str, str]:
    return json.dumps([_INDEX_VERSION, created_at, reparse]), str(last_event)


def current_index(config: Config, crawl_id: str | None) -> SearchIndex | None:
    """A short cut for the command, which loads no library for it. None leaves the search, or its error, to `Reader`."""
    if config.database_url:
        return None
    address = f"{config.database_path.as_uri()}?mode=rw"
    with (
        contextlib.suppress(sqlite3.Error, UnicodeError),
        contextlib.closing(sqlite3.connect(address, uri=True)) as rows,
    ):
        for found, created_at, reparse, last_event in rows.execute(_CRAWL, {"id": crawl_id, "map": f'$."{MAP_LABEL}"'}):
            index = SqliteIndex(config.database_path, found)
            return index if index.state() == state_for(created_at, json.loads(reparse), last_event) else None
    return None
