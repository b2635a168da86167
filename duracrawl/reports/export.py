"""Writing records as JSON Lines or CSV."""

import contextlib
import csv
import os
import secrets
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TextIO, cast, get_args

from duracrawl.errors import InvalidInput, StorageError
from duracrawl.reports.json_text import iso_time, to_json
from duracrawl.reports.records import Record

ExportFormat = Literal["jsonl", "csv"]

PAGE_COLUMNS = (
    *("url", "status", "state", "content_type", "depth", "found_on", "fetched_at"),
    *("title", "text", "language", "published", "links", "hash", "fields"),
    *("noindex", "canonical", "duplicate_of"),
)
ALL_COLUMNS = (*PAGE_COLUMNS, "attempts", "reason")
_FORMULA_STARTS = ("=", "+", "-", "@")


def choose_format(requested: str | None, path: Path | None) -> ExportFormat:
    if requested is None:
        return "csv" if path and path.suffix.lower() == ".csv" else "jsonl"
    if requested not in get_args(ExportFormat):
        raise InvalidInput(f"--format takes one of {', '.join(get_args(ExportFormat))}, not {requested!r}.")
    return cast(ExportFormat, requested)


def record_writer(stream: TextIO, export_format: ExportFormat, *, all_urls: bool) -> Callable[[Record], object]:
    columns = ALL_COLUMNS if all_urls else PAGE_COLUMNS
    if export_format == "jsonl":
        return lambda record: stream.write(to_json({name: getattr(record, name) for name in columns}) + "\n")
    rows = csv.writer(stream)
    rows.writerow(columns)
    return lambda record: rows.writerow([_cell(getattr(record, name)) for name in columns])


def check_writable(path: Path) -> None:
    """So that a crawl does not run for an hour and then find that it cannot deliver."""
    with _translating_errors(path):
        if not _is_stream(path):
            (draft := _draft_for(path)).open("x").close()
            draft.unlink()


@contextlib.contextmanager
def replacing(path: Path, export_format: ExportFormat) -> Iterator[TextIO]:
    """The file takes its name only when it is whole, so a failed export never replaces a good one."""
    with _translating_errors(path):
        if _is_stream(path):
            with path.open("w", encoding="utf-8", newline="") as stream:
                yield stream
            return
        draft = _draft_for(path)
        try:
            # Excel reads a CSV file as UTF-8 only if it has a byte order mark.
            with draft.open("x", encoding="utf-8-sig" if export_format == "csv" else "utf-8", newline="") as stream:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/stdout, which has to be written in place."""
    if path.is_dir():
        raise IsADirectoryError(0, "It is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(0, "Permission denied")
    return path.exists() and (
        not path.is_file() or path.absolute().is_relative_to("/dev/fd") or path == Path("/dev/stdout")
    )


def _draft_for(path: Path) -> Path:
    return path.resolve().with_name(f".duracrawl-{secrets.token_hex(4)}.part")


@contextlib.contextmanager
def _translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "Its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise StorageError(f"Cannot write to {path} ({cause}); choose another file.") from error


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return iso_time(value)
    if isinstance(value, list):
        return " ".join(value)
    if isinstance(value, dict):
        return to_json(value)
    # A leading apostrophe makes a spreadsheet take the cell as text.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
