"""One export: which records, in what form."""

from __future__ import annotations

import dataclasses
import importlib.util
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from duracrawl.model.errors import InvalidInput, ServiceUnavailable
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.wording import lacks_extra
from duracrawl.results.exports import output_files, output_folders
from duracrawl.results.exports.choices import (
    BINARY_FORMATS,
    FOLDER_FORMATS,
    RAW_FORMATS,
    ExportFormat,
    Layout,
    Rows,
    check_layout,
    choose_chunk_size,
    choose_columns,
    choose_item_columns,
    choose_link_columns,
    for_tree,
    values_of,
)
from duracrawl.results.exports.csv import as_csv
from duracrawl.results.exports.items import with_one_item_each
from duracrawl.results.exports.json_lines import as_json_lines
from duracrawl.results.exports.markdown import file_name, write_markdown
from duracrawl.results.exports.tree_names import tree_names
from duracrawl.results.json_text import to_json

if TYPE_CHECKING:  # `crawl start -o` checks its output without loading the database's libraries.
    from duracrawl.model.records import Record
    from duracrawl.results.copies.copy import Copy
    from duracrawl.results.selection import Selection
    from duracrawl.store.database import Database
    from duracrawl.store.segments import SegmentStore
    from duracrawl.store.tables import Crawl


def check_format(export_format: ExportFormat, settings: CrawlSettings) -> None:
    """Also called before a crawl whose results are to be exported at its end."""
    if export_format in RAW_FORMATS and not settings.keep_raw:
        raise InvalidInput(f"A crawl with --no-keep-raw has no responses for --format {export_format} to write.")
    if export_format == "chunks" and settings.extract == "none":
        raise InvalidInput("A crawl with --extract none has no text to make chunks of.")
    if export_format == "parquet" and importlib.util.find_spec("pyarrow") is None:
        raise ServiceUnavailable(lacks_extra("Parquet", "parquet"))


def check_writable(path: Path, export_format: ExportFormat) -> None:
    """So that a crawl does not run for an hour and then find that it cannot deliver."""
    output_folders.check_folder(path) if export_format in FOLDER_FORMATS else output_files.check_file(path)


class Export:
    """Its generators do a little at each step, so that the caller can stop them, or do other work in between."""

    def __init__(
        self,
        database: Database,
        segments: SegmentStore | None,
        crawl: Crawl,
        selection: Selection,
        export_format: ExportFormat,
        columns: str | Sequence[str] | None,
        chunk_size: int | None = None,
        layout: Layout | None = None,
        *,
        items: bool = False,
        links: bool = False,
    ) -> None:
        settings = crawl.crawl_settings
        check_format(export_format, settings)
        check_layout(layout, export_format)
        self._database, self._segments, self._crawl, self._format = database, segments, crawl, export_format
        self._has_links = links
        if links:
            self._columns = choose_link_columns(columns, export_format, has_others=items or selection.state is None)
        elif items:
            self._columns = choose_item_columns(columns, export_format, settings, crawl.matches.get("columns", ()))
        else:
            has_items = bool(settings.item or crawl.matches.get("items"))
            self._columns = choose_columns(
                columns, export_format, settings, all_urls=selection.state is None, has_items=has_items
            )
        self._has_own_columns, self._is_plain, self._layout = bool(columns), settings.extract == "text", layout
        self._chunk_size = choose_chunk_size(chunk_size, export_format)
        self._pages = selection.chunks(database, crawl)
        if items:
            pages = dataclasses.replace(selection, duplicates=True).chunks(database, crawl)
            self._pages = with_one_item_each(pages, duplicates=selection.duplicates)
        self._chunks = self._counting(self._pages)
        self._records = 0
        self._copy: Copy | None = None
        if segments and export_format in RAW_FORMATS and (export_format != "warc" or settings.resources):
            from duracrawl.results.copies import copy

            self._copy = copy.Copy(database, segments, crawl, selection)

    @property
    def records(self) -> int:
        return self._copy.records if self._copy else self._records

    @property
    def notes(self) -> list[str]:
        """What the user should know of it, once it is written."""
        return self._copy.notes if self._copy else []

    def parts(self, *, is_file: bool = True, name: str | None = None) -> Iterator[bytes]:
        rows: Iterator[Rows] = ([values_of(record, self._columns) for record in chunk] for chunk in self._chunks)
        if self._has_links:
            rows = self._link_rows()
        match self._format:
            case "jsonl":
                return as_json_lines(rows)
            case "csv":
                return as_csv(rows, self._columns, for_excel=is_file)
            case "parquet":
                from duracrawl.results.exports.parquet import as_parquet

                return as_parquet(rows, self._columns)
            case "chunks":
                from duracrawl.results.exports.chunks import chunks_by_page

                pages = chunks_by_page(self._pages, self._database, self._crawl, self._chunk_size)
                return self._counted(
                    ("".join(f"{to_json(each)}\n" for each in page).encode(), len(page)) for page in pages
                )
            case "llms-txt":
                from duracrawl.results.exports.llms_txt import as_llms_txt

                return self._counted(as_llms_txt(self._pages, is_plain=self._is_plain))
            case "wacz" if self._copy:
                return self._copy.as_wacz()
            case "warc" if self._copy:
                return self._copy.as_warc(name or f"{self._crawl.id}.warc.gz")
            case "mirror" | "files":
                raise InvalidInput(f"--format {self._format} writes a folder; name it, as in -o site/.")
            case "warc" if self._segments:
                from duracrawl.results.exports.warc import as_warc

                name = name or f"{self._crawl.id}.warc.gz"
                return as_warc(self._chunks, self._database, self._segments, self._crawl.id, name)
        raise InvalidInput("Markdown is a folder of files; name it, as in -o pages/.")

    def write(self, output: str | os.PathLike[str] | IO[Any]) -> Iterator[object]:
        if not isinstance(output, str | os.PathLike):
            is_text = isinstance(output, io.TextIOBase)
            if is_text and self._format in BINARY_FORMATS:
                raise InvalidInput(f"A {self._format} export needs a path, or a file that was opened for bytes.")
            yield from (output.write(part.decode() if is_text else part) for part in self.parts(is_file=False))
        elif self._format == "markdown":
            with output_folders.replacing_folder(Path(output)) as folder:
                yield from self._write_folder(folder, self._layout or output_folders.layout_of(Path(output)))
        elif self._copy and self._format in FOLDER_FORMATS:
            with output_folders.replacing_folder(Path(output)) as folder:
                yield from (self._copy.write_mirror if self._format == "mirror" else self._copy.write_files)(folder)
                self._copy.check_replacing(*map(output_folders.count_files, (Path(output), folder)))
        else:
            path = Path(output)
            with output_files.replacing(path) as file:
                parts = self.parts(is_file=not output_files.is_stream(path), name=path.name)
                yield from map(file.write, parts)

    def _link_rows(self) -> Iterator[Rows]:
        from duracrawl.results.links import link_rows

        for rows in link_rows(self._pages, self._database, self._crawl.id):
            self._records += len(rows)
            yield [{name: row[name] for name in self._columns} for row in rows]

    def _write_folder(self, folder: Path, layout: Layout) -> Iterator[None]:
        if layout == "flat":
            yield from write_markdown(
                self._chunks, self._columns, folder, file_name, self._picture, is_plain=self._is_plain
            )
            return
        from duracrawl.results.selection import page_urls

        with tree_names() as names:
            # Pages that are left out count too, so that a filter changes no page's name.
            yield from map(names.expect, page_urls(self._database, self._crawl))
            columns = for_tree(self._columns, are_chosen=self._has_own_columns)
            yield from write_markdown(self._chunks, columns, folder, names.name, self._picture, is_plain=self._is_plain)

    def _picture(self, url: str) -> bytes | None:
        if not (self._segments and self._crawl.settings.get("screenshot")):
            return None
        from duracrawl.results.screenshots import read_screenshot

        with self._database.read() as session:
            return read_screenshot(session, self._segments, self._crawl.id, url)

    def _counted(self, parts: Iterable[tuple[bytes, int]]) -> Iterator[bytes]:
        """For a format in which a page is not one record."""
        for part, records in parts:
            self._records += records
            yield part

    def _counting(self, chunks: Iterator[list[Record]]) -> Iterator[list[Record]]:
        for chunk in chunks:
            self._records += len(chunk)
            yield chunk
