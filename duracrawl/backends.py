"""Opening the database, the segment store and the queue that the settings name."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from duracrawl.config import Config
from duracrawl.errors import InvalidInput, ServiceUnavailable
from duracrawl.frontier.queue import FrontierQueue
from duracrawl.store.database import Database
from duracrawl.store.installation import installation_id
from duracrawl.store.segments import FolderSegments, SegmentStore
from duracrawl.store.sqlite import Sqlite

QUEUE_ENTRY_POINTS = "duracrawl.queues"
_EXTRA_OF_MODULE = {"psycopg": "postgresql", "redis": "redis", "boto3": "s3"}


def open_database(config: Config, busy_seconds: float = 30) -> Database:
    """Nothing is contacted until it is used."""
    if config.database_url is None:
        return Database(Sqlite(config.database_path, busy_seconds))
    if _scheme(config.database_url).partition("+")[0] not in ("postgresql", "postgres"):
        raise InvalidInput("DURACRAWL_DATABASE_URL has to start with postgresql://; unset it to use SQLite.")
    with _importing("DURACRAWL_DATABASE_URL"):
        from duracrawl.store.postgresql import Postgresql
    return Database(Postgresql(config.database_url, busy_seconds))


def open_segments(config: Config) -> SegmentStore:
    url = config.segments_url
    if url is None:
        return FolderSegments(config.segments_path)
    if _scheme(url) == "s3":
        with _importing("DURACRAWL_SEGMENTS_URL"):
            from duracrawl.store.s3_segments import S3Segments
        return S3Segments(url)
    folder = Path(unquote(url.partition("://")[2]) if _scheme(url) == "file" else url).expanduser()
    if not folder.is_absolute():
        raise InvalidInput("DURACRAWL_SEGMENTS_URL takes s3://bucket/folder, or the absolute path of a folder.")
    return FolderSegments(folder)


def open_queue(config: Config, database: Database) -> FrontierQueue | None:
    """None means the database's own."""
    if config.frontier_url is None:
        return None
    from importlib.metadata import entry_points

    known, scheme = entry_points(group=QUEUE_ENTRY_POINTS), _scheme(config.frontier_url)
    if scheme not in known.names:
        schemes = " or ".join(f"{name}://" for name in sorted(known.names))
        raise InvalidInput(f"DURACRAWL_FRONTIER_URL has to start with {schemes}; unset it to queue in the database.")
    with _importing("DURACRAWL_FRONTIER_URL"):
        make_queue = known[scheme].load()
    queue: FrontierQueue = make_queue(config.frontier_url, f"duracrawl:{installation_id(database)}")
    return queue


def _scheme(url: str) -> str:
    return match[1].lower() if (match := re.match(r"([\w+.-]+)://", url)) else ""


@contextlib.contextmanager
def _importing(variable: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        extra = _EXTRA_OF_MODULE.get(error.name or "")
        remedy = f"; install duracrawl with its [{extra}] extra" if extra else ""
        raise ServiceUnavailable(f"{variable} needs a library that cannot be loaded ({error}){remedy}.") from error
