"""Seed lists: one URL a line, or a table with a column of them."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from duracrawl.crawls.inputs.text_files import STDIN, read_text
from duracrawl.model.errors import InvalidInput
from duracrawl.urls.normal_form import parse_seed

_DELIMITERS = "\t;,|"
_HEADING = re.compile(
    r"(?:[\w ]*[ _-])?(?:urls?|uri|links?|seeds?|web ?sites?|sites?|domains?|hosts?|homepage|address)", re.I
)
_LOOKS_LIKE_URL = re.compile(
    r"https?://\S|(?:localhost|\d+(?:\.\d+){3}|[^\s@/:,;|]+\.[^\W\d_][\w-]+)(?:[:/?#]\S*)?$", re.I
)
_SAMPLE_LINES = 200
_PADDING = " \t\xa0\u200b\u200e\u200f"

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class SeedList:
    seeds: list[str]
    problems: list[str]  # A sentence for each line that was not used in full.


def read_seeds(path: str | os.PathLike[str]) -> SeedList:
    """Read a text or CSV file, or standard input for `-`. Raises `InvalidInput` only if no line is usable."""
    return parse_seed_list(read_text(path), "standard input" if str(path) == STDIN else str(path))


def parse_seed_list(text: str, name: str) -> SeedList:
    # Comments are blanked, not removed, so that lines keep their numbers.
    text = re.sub(r'(?m)^[ \t]*(?:"?#(?![,;\t|"\d])|sep=.$).*$', "", text)
    delimiter = _delimiter(text)
    rows = [(number, cells) for number, cells in _rows(text, delimiter, name) if any(cells)]
    column, first, is_named = _find_column(rows)
    seeds: dict[str, None] = {}
    problems = []
    for number, cells in rows[first:]:
        cell = cells[column] if column < len(cells) else ""
        try:
            if not cell:
                raise InvalidInput("it has no URL.")
            if _LOOKS_LIKE_URL.match(cell.split()[0]) and " " in cell:
                raise InvalidInput("it has more than a URL; give each a line of its own, with any space in it as %20.")
            if not is_named and sum(bool(_LOOKS_LIKE_URL.match(other)) for other in cells) > 1:
                problems.append(f"{name}, line {number}: only its first URL is used; give each a line of its own.")
            if " " in cell or not _HEADING.fullmatch(cell):  # A header again, as when two lists were joined.
                seeds[parse_seed(cell)] = None
        except InvalidInput as error:
            problems.append(f"{name}, line {number}: {error}")
    if not seeds:
        raise InvalidInput(f"No seed in {problems[0]}" if problems else f"{name} has no seeds.")
    return SeedList(list(seeds), problems)


def _delimiter(text: str) -> str | None:
    """URLs may hold commas and semicolons themselves, so one counts as a delimiter only if most lines agree on it."""
    lines = [line for line in text.split("\n", 50 * _SAMPLE_LINES)[: 50 * _SAMPLE_LINES] if line.strip()][
        :_SAMPLE_LINES
    ]
    best, best_score = None, 0
    for delimiter in _DELIMITERS:
        try:
            rows = [
                [_tidy(cell) for cell in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            ]
        except csv.Error:
            continue
        with_url = [row for row in rows if any(map(_LOOKS_LIKE_URL.match, row))]
        split_rows = [row for row in with_url if len(row) > 1]
        has_header = any(
            len(row) > 1 and any(map(_HEADING.fullmatch, row)) and row not in with_url for row in rows[:10]
        )
        if has_header or (3 * len(split_rows) > 2 * len(with_url) and any(map(_cannot_be_one_url, split_rows))):
            score = len(split_rows) + has_header * _SAMPLE_LINES + (delimiter == "\t")
            best, best_score = (delimiter, score) if score > best_score else (best, best_score)
    return best


def _cannot_be_one_url(row: list[str]) -> bool:
    first, *others = row
    is_cut_inside_url = re.search(r"[^/]/.*[^/]$", first) and all(re.fullmatch(r"[^\s:]+", cell) for cell in others)
    return not (_LOOKS_LIKE_URL.match(first) and is_cut_inside_url)


def _rows(text: str, delimiter: str | None, name: str) -> Iterator[Row]:
    if delimiter is None:
        for number, line in enumerate(text.split("\n"), 1):
            yield number, list(map(_tidy, re.sub(r"\s#.*|^[-*•] +", "", line.strip()).split("\t")))
        return
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=False)
    number = 1
    try:
        for cells in reader:
            if any(re.search(r"\n[^\n]*https?://", cell) and delimiter in cell for cell in cells):
                raise InvalidInput(f"{name}, line {number}: a quote is never closed, so it swallows the rows below.")
            yield number, [_tidy(cell) for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(f"{name}, line {number}: {error}.") from error


def _tidy(cell: str) -> str:
    cell = cell.strip(_PADDING)
    wrapped = re.fullmatch(r"""=?"(.*)",?|'(.*)',?|<(.*)>|“(.*)”|'(.*)""", cell)
    return (next(group for group in wrapped.groups() if group is not None) if wrapped else cell).strip(_PADDING)


def _find_column(rows: list[Row]) -> tuple[int, int, bool]:
    """The column of the URLs, the first row after the header and any title above it, and whether a header names it."""
    scores: Counter[int] = Counter()
    first_url = None
    for index, (_, cells) in enumerate(rows[:_SAMPLE_LINES]):
        for column, cell in enumerate(cells):
            if _LOOKS_LIKE_URL.match(cell):
                scores[column] += 3 if "://" in cell else 1
                first_url = index if first_url is None else first_url
    for index in reversed(range(first_url or 0)):
        cells = rows[index][1]
        named = [column for column, cell in enumerate(cells) if scores[column] and _HEADING.fullmatch(cell)]
        if named:
            return (
                max(
                    named, key=lambda column: (cells[column].lower() == "url", " " not in cells[column], scores[column])
                ),
                index + 1,
                True,
            )
    column = min(scores, key=lambda column: (-scores[column], column), default=0)
    # What stands above the first URL is a title or a header, unless it was meant as a URL.
    titles = [
        index
        for index in range(first_url or 0)
        if not re.search(r"://|^\S+(?:\.[^\W\d]|:\d)", " ".join(rows[index][1]))
    ]
    return column, next((index for index in range(first_url or 0) if index not in titles), first_url or 0), False
