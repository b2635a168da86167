"""Telling a table of data from one that lays out a page, and its cells in rows and columns."""

import re
from typing import NamedTuple

from duracrawl.parse.text.tree import HEADINGS, Node

_LONGEST_CELL = 1500  # Without a header, a longer one is a column of the page.
_LONGEST_REPEATED = 200
_MOST_PADDING = 20  # Places in the grid for each real cell. Spans could otherwise make a small page huge.


class Grid(NamedTuple):
    captions: list[Node]
    rows: list[list[Node | None]]  # A short cell that spans rows is in each of them.
    has_header: bool


def rows_of(table: Node) -> list[list[Node]]:
    groups = sorted(table.elements, key=lambda group: {"thead": 0, "tfoot": 2}.get(group.tag, 1))
    rows = [row for group in groups for row in (group, *group.elements) if row.tag == "tr"]
    return [cells for row in rows if (cells := row.elements)]


def grid_of(table: Node) -> Grid | None:
    """None if its cells are better written one after another."""
    rows = rows_of(table)
    if not rows or max(map(len, rows)) < 2 or table["role"] in ("presentation", "none"):
        return None
    inside = {node.tag for row in rows for cell in row for node in cell.walk()}
    # A cell in Markdown is one line, which would ruin code.
    if "pre" in inside or "table" in inside:
        return None
    if "th" not in inside and (inside & HEADINGS or any(cell.size > _LONGEST_CELL for row in rows for cell in row)):
        return None
    if (placed := _placed(rows)) is None:
        return None
    return Grid([child for child in table.elements if child.tag == "caption"], placed, _is_header(rows[0]))


def _placed(rows: list[list[Node]]) -> list[list[Node | None]] | None:
    places: list[dict[int, Node | None]] = [{} for _ in rows]
    room = most = _MOST_PADDING * sum(map(len, rows))
    for top, cells in enumerate(rows):
        left = 0
        for cell in cells:
            while left in places[top]:
                left += 1
            width, spanned = _span(cell["colspan"], 50), places[top : top + _span(cell["rowspan"], len(rows))]
            if (room := room - width * len(spanned)) < 0:
                return None
            for row in spanned:
                row.update(dict.fromkeys(range(left, left + width)))
                row[left] = cell if row is places[top] or cell.size <= _LONGEST_REPEATED else None
    used = sorted({column for row in places for column, cell in row.items() if cell})
    return [[row.get(column) for column in used] for row in places] if len(used) * len(rows) <= most else None


def _span(value: str, most: int) -> int:
    return min(int(match[1]), most) if (match := re.match(r"\s*0*([1-9][0-9]{0,5})", value)) else 1


def _is_header(cells: list[Node]) -> bool:
    def is_bold(cell: Node) -> bool:
        bold = cell.find("th", "b", "strong")
        return cell.size == (bold.size if bold else 0)

    is_in_head = any(ancestor.tag == "thead" for ancestor, _ in zip(cells[0].ancestors(), range(2), strict=False))
    return is_in_head or all(map(is_bold, cells))
