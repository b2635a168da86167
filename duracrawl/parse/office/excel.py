"""An Excel file as HTML, through openpyxl: a heading and a table for each sheet, a row at a time."""

import io
from collections.abc import Iterator
from datetime import datetime, time
from html import escape
from typing import Any

import openpyxl


def as_html(file: io.BytesIO) -> Iterator[str]:
    for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets:
        sheet.reset_dimensions()  # Many programs write wrong ones, and rows beyond them would be lost.
        yield f"<h2>{escape(sheet.title)}</h2>"
        yield from _rows(sheet)


def _rows(sheet: Any) -> Iterator[str]:
    has_header = False
    for row in sheet.iter_rows():
        cells = [escape(_shown(cell)) for cell in row]
        if not (filled := sum(map(bool, cells))):
            continue
        while not cells[-1]:
            cells.pop()
        if has_header:
            yield "<tr><td>" + "<td>".join(cells)
        elif has_header := filled > 1:
            yield "<table><tr><th>" + "<th>".join(cells)
        else:  # A title above the table.
            yield f"<p>{cells[-1]}</p>"
    yield "</table>" * has_header


def _shown(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if cell.number_format.endswith("%"):
            return f"{value * 100:.15g}%"
        case int() if set(cell.number_format) == {"0"}:  # As for postcodes.
            return f"{value:0{len(cell.number_format)}}"
        case float():
            return f"{value:.15g}"  # As many digits as Excel keeps.
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value).strip()
