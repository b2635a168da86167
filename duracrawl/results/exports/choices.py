"""The formats and columns of an export."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast, get_args

from duracrawl.model.errors import InvalidInput
from duracrawl.model.field_rules import MOST_FIELD_NAMES
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.values import comma_separated, parse_whole_number
from duracrawl.model.wording import printable

if TYPE_CHECKING:  # `crawl start -o` checks its output without loading the database's libraries.
    from duracrawl.model.records import Record

ExportFormat = Literal["jsonl", "csv", "markdown", "parquet", "warc", "chunks", "llms-txt", "wacz", "mirror", "files"]
Layout = Literal["flat", "tree"]
Rows = list[dict[str, Any]]

PAGE_COLUMNS = (
    *("url", "status", "state", "content_type", "depth", "found_on", "fetched_at"),
    *("title", "text", "language", "published", "links", "hash", "fields"),
    *("noindex", "canonical", "duplicate_of", "description", "open_graph", "json_ld"),
)
ALL_COLUMNS = (*PAGE_COLUMNS, "attempts", "reason")
LINK_COLUMNS = ("url", "target", "text", "kind", "nofollow")
FIELD_PREFIX = "fields."
ITEM_FORMATS = ("jsonl", "csv", "parquet")
FOLDER_FORMATS = ("markdown", "mirror", "files")
BINARY_FORMATS = ("parquet", "warc", "wacz")
RAW_FORMATS = ("warc", "wacz", "mirror", "files")  # Made of responses.
FILE_LIST = ".duracrawl-files"  # In a folder whose files cannot show that an export wrote them. Its format comes first.
_FRONT_MATTER = ("url", "title", "description", "language", "published", "fetched_at", "fields")
_EXTENSIONS: dict[str, ExportFormat] = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".warc": "warc",
    ".warc.gz": "warc",
    ".wacz": "wacz",
    ".chunks.jsonl": "chunks",
    "llms.txt": "llms-txt",
}
_CHUNK_SIZE = 2000
_LEAST_CHUNK_SIZE = 50


class ExportChoices(TypedDict, total=False):
    """Named like the flags of `crawl export`."""

    all_urls: bool
    duplicates: bool
    site: str | None
    match: str | None
    status: Sequence[int | str]
    columns: str | Sequence[str] | None
    changed: bool
    items: bool
    links: bool
    chunk_size: int | None
    layout: Layout | None


def choose_format(
    requested: str | None, path: str | os.PathLike[str] | None, layout: str | None = None
) -> ExportFormat:
    if requested is not None:
        if requested not in get_args(ExportFormat):
            raise InvalidInput(f"--format takes one of {', '.join(get_args(ExportFormat))}, not {requested!r}.")
        return cast(ExportFormat, requested)
    name = os.fspath(path or "").lower()
    if path and not layout and (earlier := _format_of_folder(Path(path))):
        return earlier
    if name.endswith("/") or ((layout or (path and Path(path).is_dir())) and "." not in Path(name).name):
        return "markdown"
    if name.endswith((".md", ".xlsx", ".zip", ".gz")) and not name.endswith(".warc.gz"):
        raise InvalidInput(
            f"No format goes with {Path(name).suffix}; use .jsonl, .csv, .parquet, .warc.gz, .wacz, or a folder/."
        )
    return next((found for extension, found in _EXTENSIONS.items() if name.endswith(extension)), "jsonl")


def _format_of_folder(folder: Path) -> ExportFormat | None:
    """So that a mirror is renewed as a mirror, and does not become Markdown for want of a flag."""
    with contextlib.suppress(OSError, ValueError), (folder / FILE_LIST).open(encoding="utf-8") as file:
        if (name := file.readline(20).strip()) in FOLDER_FORMATS:
            return cast(ExportFormat, name)
    return None


def choose_chunk_size(requested: int | None, export_format: ExportFormat) -> int:
    if requested is None:
        return _CHUNK_SIZE
    if export_format != "chunks":
        raise InvalidInput(f"--chunk-size goes with --format chunks, not with {export_format}.")
    return parse_whole_number(requested, "--chunk-size", _LEAST_CHUNK_SIZE)


def check_layout(requested: str | None, export_format: ExportFormat) -> None:
    if requested not in (None, *get_args(Layout)):
        raise InvalidInput(f"--layout takes {' or '.join(get_args(Layout))}, not {requested!r}.")
    if requested and export_format != "markdown":
        raise InvalidInput(f"--layout goes with a folder of Markdown, as in -o pages/, not with {export_format}.")


def for_tree(columns: list[str], *, are_chosen: bool) -> list[str]:
    """A tree has no times unless they are asked for. The URL comes first, and marks the file as an export's."""
    return ["url", *(name for name in columns if name != "url" and (are_chosen or name != "fetched_at"))]


def choose_columns(
    requested: str | Sequence[str] | None,
    export_format: ExportFormat,
    settings: CrawlSettings,
    *,
    all_urls: bool,
    has_items: bool,
) -> list[str]:
    if export_format == "warc" and requested:
        raise InvalidInput("A WARC file has whole responses, so it takes no --columns.")
    if export_format in RAW_FORMATS and requested:
        raise InvalidInput(f"--format {export_format} writes whole responses, so it takes no --columns.")
    if export_format in ("chunks", "llms-txt") and requested:
        raise InvalidInput(f"{export_format} has a fixed form, so it takes no --columns.")
    if export_format in (*RAW_FORMATS, "markdown", "chunks", "llms-txt") and all_urls:
        raise InvalidInput(f"{export_format} has only pages, so it goes with neither --all nor a --status outside 2xx.")
    names = [] if settings.item else settings.field_names
    if not requested:
        # A spreadsheet cannot look inside a cell.
        own = [FIELD_PREFIX + name for name in names] if export_format == "csv" else []
        own = ["items", *own] if has_items and export_format != "markdown" else own
        return [*(_FRONT_MATTER if export_format == "markdown" else ALL_COLUMNS if all_urls else PAGE_COLUMNS), *own]
    return _checked_columns(requested, names, settings)


def choose_item_columns(
    requested: str | Sequence[str] | None, export_format: ExportFormat, settings: CrawlSettings, seen: Sequence[str]
) -> list[str]:
    """`seen` are the names that its items have."""
    if export_format not in ITEM_FORMATS:
        raise InvalidInput(f"--items writes JSON Lines, CSV or Parquet, not {export_format}.")
    if not (settings.item or settings.hook):
        raise InvalidInput("This crawl has no items; `crawl reparse --item CSS` finds them in its stored pages.")
    names = list(dict.fromkeys([*seen, *(settings.field_names if settings.item and not settings.hook else ())]))
    if requested:
        return _checked_columns(requested, names, settings)
    own = [FIELD_PREFIX + name for name in names] if export_format != "jsonl" else []
    return ["url", *(["fields"] if export_format != "csv" or len(names) >= MOST_FIELD_NAMES else []), *own]


def choose_link_columns(
    requested: str | Sequence[str] | None, export_format: ExportFormat, *, has_others: bool
) -> list[str]:
    if export_format not in ITEM_FORMATS:
        raise InvalidInput(f"--links writes JSON Lines, CSV or Parquet, not {export_format}.")
    if has_others:
        raise InvalidInput("--links goes with neither --items, --all nor a --status outside 2xx.")
    columns = list(dict.fromkeys(name.strip() for name in comma_separated(requested or LINK_COLUMNS)))
    if unknown := [name for name in columns if name not in LINK_COLUMNS]:
        raise InvalidInput(f"There is no column '{printable(unknown[0], 60)}'; there are {', '.join(LINK_COLUMNS)}.")
    return columns


def _checked_columns(requested: str | Sequence[str], names: list[str], settings: CrawlSettings) -> list[str]:
    columns = list(dict.fromkeys(name.strip() for name in comma_separated(requested)))
    for column in columns:
        is_field = column.startswith(FIELD_PREFIX) and (settings.hook or column.removeprefix(FIELD_PREFIX) in names)
        if not (is_field or column in (*ALL_COLUMNS, "items")):
            known = ", ".join([*ALL_COLUMNS, *(FIELD_PREFIX + name for name in names)])
            raise InvalidInput(f"There is no column '{printable(column, 60)}'; there are {known}.")
    return columns


def values_of(record: Record, columns: Sequence[str]) -> dict[str, Any]:
    return {
        name: record.fields.get(name.removeprefix(FIELD_PREFIX)) if "." in name else getattr(record, name)
        for name in columns
    }
