"""Opening the database and the segment store that the settings name."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from duracrawl.model.environment import Config
from duracrawl.model.errors import InvalidInput, ServiceUnavailable
from duracrawl.model.wording import lacks_extra
from duracrawl.store.database import Database
from duracrawl.store.sealed_segments import SealedSegments
from duracrawl.store.segments import FolderSegments, SegmentStore
from duracrawl.store.sqlite import Sqlite

_EXTRA_OF_MODULE = {"psycopg": "postgresql", "redis": "redis", "boto3": "s3"}


def open_database(config: Config, busy_seconds: float = 30) -> Database:
    """Nothing is contacted until it is used."""
    if config.database_url is None:
        return Database(Sqlite(config.database_path, busy_seconds))
    if scheme_of(config.database_url).partition("+")[0] not in ("postgresql", "postgres"):
        raise InvalidInput("DURACRAWL_DATABASE_URL has to start with postgresql://; unset it to use SQLite.")
    with importing_for("DURACRAWL_DATABASE_URL"):
        from duracrawl.store.postgresql import Postgresql
    return Database(Postgresql(config.database_url, busy_seconds))


def open_segments(config: Config) -> SegmentStore:
    return SealedSegments(_plain_segments(config))


def _plain_segments(config: Config) -> SegmentStore:
    url = config.segments_url
    if url is None:
        return FolderSegments(config.segments_path)
    if scheme_of(url) == "s3":
        with importing_for("DURACRAWL_SEGMENTS_URL"):
            from duracrawl.store.s3_segments import S3Segments
        return S3Segments(url)
    folder = Path(unquote(url.partition("://")[2]) if scheme_of(url) == "file" else url).expanduser()
    if not folder.is_absolute():
        raise InvalidInput("DURACRAWL_SEGMENTS_URL takes s3://bucket/folder, or the absolute path of a folder.")
    return FolderSegments(folder)


def scheme_of(url: str) -> str:
    return match[1].lower() if (match := re.match(r"([\w+.-]+)://", url)) else ""


@contextlib.contextmanager
def importing_for(variable: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if extra := _EXTRA_OF_MODULE.get(error.name or ""):
            raise ServiceUnavailable(lacks_extra(variable, extra)) from error
        raise ServiceUnavailable(f"{variable} needs a library that cannot be loaded ({error}).") from error
