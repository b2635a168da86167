"""CSV, with cells that a spreadsheet takes as text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

from duracrawl.results.exports.choices import Rows
from duracrawl.results.json_text import iso_time, to_json

_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE = re.compile(r"-[0-9]{1,15}(?:\.[0-9]+)?")
_LONGEST_CELL = 32_767  # In UTF-16. Excel spills a longer one into the rows below.


def as_csv(chunks: Iterable[Rows], columns: list[str], *, for_excel: bool) -> Iterator[bytes]:
    # Excel reads a CSV file as UTF-8 only if it has a byte order mark.
    yield "\ufeff".encode() * for_excel + _lines([[_cell("", name) for name in columns]])
    for rows in chunks:
        yield _lines([_cell(name, value) for name, value in row.items()] for row in rows)


def _lines(rows: Iterable[list[Any]]) -> bytes:
    csv.writer(text := io.StringIO(newline="")).writerows(rows)
    return text.getvalue().encode()


def _cell(column: str, value: Any) -> Any:
    if isinstance(value, datetime):
        return iso_time(value)
    if isinstance(value, list | dict):
        value = " ".join(value) if column in ("links", "pages") else to_json(value)
    if not isinstance(value, str):
        return value
    # A leading apostrophe makes a spreadsheet take the cell as text.
    value = f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) and not _NEGATIVE.fullmatch(value) else value
    if 2 * len(value) > _LONGEST_CELL and len(units := value.encode("utf-16-le")) > 2 * _LONGEST_CELL:
        return units[: 2 * (_LONGEST_CELL - 1)].decode("utf-16-le", "ignore") + "…"
    return value
