"""One export: which records, in what form."""

import importlib.util
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from duracrawl.model.errors import InvalidInput, ServiceUnavailable
from duracrawl.model.settings import CrawlSettings
from duracrawl.results.exports import output_files
from duracrawl.results.exports.choices import ExportFormat, choose_columns, values_of
from duracrawl.results.exports.csv import as_csv
from duracrawl.results.exports.json_lines import as_json_lines
from duracrawl.results.exports.markdown import write_markdown
from duracrawl.results.exports.warc import as_warc
from duracrawl.results.records import Record
from duracrawl.results.selection import Selection
from duracrawl.store.database import Database
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Crawl


def check_format(export_format: ExportFormat, settings: CrawlSettings) -> None:
    """Also called before a crawl whose results are to be exported at its end."""
    if export_format == "warc" and not settings.keep_raw:
        raise InvalidInput("A crawl with --no-keep-raw has no responses for a WARC file.")
    if export_format == "parquet" and importlib.util.find_spec("pyarrow") is None:
        raise ServiceUnavailable(
            "Parquet needs duracrawl's [parquet] extra; install it with pip, or with `scripts/setup all`."
        )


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
    ) -> None:
        settings = crawl.crawl_settings
        check_format(export_format, settings)
        self._database, self._segments, self._crawl, self._format = database, segments, crawl, export_format
        self._columns = choose_columns(columns, export_format, settings, all_urls=selection.state is None)
        self._chunks = self._counting(selection.chunks(database, crawl))
        self.records = 0

    def parts(self, *, is_file: bool = True, compressed: bool = True) -> Iterator[bytes]:
        rows = ([values_of(record, self._columns) for record in chunk] for chunk in self._chunks)
        match self._format:
            case "jsonl":
                return as_json_lines(rows)
            case "csv":
                return as_csv(rows, self._columns, for_excel=is_file)
            case "parquet":
                from duracrawl.results.exports.parquet import as_parquet

                return as_parquet(rows, self._columns)
            case "warc" if self._segments:
                return as_warc(self._chunks, self._database, self._segments, self._crawl.id, compressed=compressed)
        raise InvalidInput("Markdown is a folder of files; name it, as in -o pages/.")

    def write(self, output: str | os.PathLike[str] | IO[Any]) -> Iterator[object]:
        if not isinstance(output, str | os.PathLike):
            is_text = isinstance(output, io.TextIOBase)
            if is_text and self._format in ("parquet", "warc"):
                raise InvalidInput(f"A {self._format} export needs a path, or a file that was opened for bytes.")
            yield from (output.write(part.decode() if is_text else part) for part in self.parts(is_file=False))
        elif self._format == "markdown":
            with output_files.replacing_folder(Path(output)) as folder:
                yield from write_markdown(
                    self._chunks, self._columns, folder, is_plain=self._crawl.settings["extract"] == "text"
                )
        else:
            path = Path(output)
            with output_files.replacing(path) as file:
                parts = self.parts(is_file=not output_files.is_stream(path), compressed=path.suffix.lower() != ".warc")
                yield from map(file.write, parts)

    def _counting(self, chunks: Iterator[list[Record]]) -> Iterator[list[Record]]:
        for chunk in chunks:
            self.records += len(chunk)
            yield chunk
