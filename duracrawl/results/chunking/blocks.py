"""Packing blocks of Markdown into pieces, each of which is valid Markdown by itself.

semantic-text-splitter does not do this: it repeats neither a fence nor a table's header, and joins short sections.
"""

import re
from collections.abc import Iterable, Iterator

from duracrawl.results.chunking.outline import Block, blocks_of
from duracrawl.results.chunking.prose import Room, split_prose

_DEEPEST = 40  # Each level is parsed anew.
_LEAST_ROOM = 8
_FENCE = re.compile(r" *(`{3,}|~{3,}|\$\$)")
_QUOTE_MARK = re.compile(r"^ {0,3}> ?", re.MULTILINE)
_ITEM_MARK = re.compile(r" {0,3}(?:[-+*]|\d+[.)]|\[\^\S+?\]:)(?: {1,4}(?! )| ?)")


def split_blocks(blocks: Iterable[Block], room: Room, depth: int = 0) -> Iterator[str]:
    return _packed(_parts(blocks, room, depth), room)


def _parts(blocks: Iterable[Block], room: Room, depth: int) -> Iterator[tuple[str | None, str]]:
    lead = 0  # What a first block costs, such as a heading or a callout's label. It should not be left alone.
    for number, block in enumerate(blocks):
        lead = lead + 2 + room.margin if number == 1 and lead < room.size // 4 else 0
        if (room.less(lead) if block.kind == "paragraph" else room).holds(block.text):
            yield block.gap, block.text
        else:
            for index, piece in enumerate(_split(block, room.less(lead), depth)):
                yield None if index else block.gap, piece
        lead = room.cost(block.text)


def _packed(parts: Iterable[tuple[str | None, str]], room: Room) -> Iterator[str]:
    """Each part comes with what joins it to the one before, or None if it has to begin a piece."""
    piece: list[str] = []
    cost = 0
    for gap, text in parts:
        added = room.cost((gap or "") + text) - room.margin
        if piece and gap is not None and cost + added <= room.size:
            piece += [gap, text]
            cost += added
            continue
        if piece:
            yield "".join(piece)
        piece, cost = [text], room.cost(text)
    if piece:
        yield "".join(piece)


def _split(block: Block, room: Room, depth: int) -> Iterator[str]:
    match block.kind:
        case "fence":
            return _split_code(block.text, room)
        case "table":
            return _split_table(block.text, room)
        case "blockquote" if depth < _DEEPEST:
            return _split_quotation(block.text, room, depth + 1)
        case "list_item" if depth < _DEEPEST:
            return _split_item(block.text, room, depth + 1)
    return split_prose(block.text, room)


def _split_code(text: str, room: Room) -> Iterator[str]:
    opening, *lines = text.split("\n")
    fence = _FENCE.match(opening)
    inner = room.less(room.cost(f"{opening}\n{fence[0]}") + 1) if fence else Room(0)
    if not fence or (width := inner.size - inner.margin) < _LEAST_ROOM:
        yield from split_prose(text, room)
        return
    if lines and lines[-1].strip().startswith(fence[1]) and not lines[-1].strip(f" {fence[1]}"):
        lines.pop()
    parts = (
        (None if at else "\n", line[at : at + width])
        for line in lines or [""]
        for at in range(0, len(line) or 1, width)
    )
    for code in _packed(parts, inner):
        yield f"{opening}\n{code}\n{fence[0]}"


def _split_table(text: str, room: Room) -> Iterator[str]:
    header, rule, *rows = text.split("\n")
    columns = len(_cells(rule))
    blank = _row([""] * columns)
    # A header that leaves no room for rows becomes the first of them.
    for top, body in ((f"{header}\n{rule}", rows), (f"{blank}\n|{'-|' * columns}", [header, *rows])):
        inner = room.less(room.cost(top) + 1)
        if body and inner.size - inner.cost(blank) >= max(_LEAST_ROOM, room.size // 8):
            for piece in _packed((("\n", part) for row in body for part in _split_row(row, inner)), inner):
                yield f"{top}\n{piece}"
            return
    yield from split_prose(text, room)


def _split_row(row: str, room: Room) -> Iterator[str]:
    """Into several rows, with each cell's words in their own column."""
    cells = [] if room.holds(row) else _cells(row)
    written = [""] * len(cells)
    if (width := room.size - room.cost(_row(written))) < _LEAST_ROOM or not cells:
        yield from split_prose(row, room)
        return
    for column, cell in enumerate(cells):
        for words in split_prose(cell, Room(width)):
            if written[column] or sum(map(len, written)) + len(words) > width:
                yield _row(written)
                written = [""] * len(cells)
            written[column] = words
    yield _row(written)


def _cells(row: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", row.strip().removeprefix("|"))
    return [cell.strip() for cell in (cells if cells[-1] else cells[:-1])]


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _split_quotation(text: str, room: Room, depth: int) -> Iterator[str]:
    inner = _indented(room, 2)
    for piece in split_blocks(blocks_of(_QUOTE_MARK.sub("", text)), inner or room, depth):
        yield "\n".join(f"> {line}" if line else ">" for line in piece.split("\n")) if inner else piece


def _split_item(text: str, room: Room, depth: int) -> Iterator[str]:
    """Only its first piece is an item. Indented without one, the others would be read as code."""
    mark = match[0] if (match := _ITEM_MARK.match(text)) else ""
    indent = 4 if "[" in mark else len(mark)
    inside = re.sub(rf"\n {{1,{max(indent, 1)}}}", "\n", text[len(mark) :])
    if not (inner := _indented(room.less(len(mark) - indent), indent)):
        yield from split_prose(mark, room)
    for index, piece in enumerate(split_blocks(blocks_of(inside), inner or room, depth)):
        yield mark + re.sub(r"\n(?!\n)", "\n" + " " * indent, piece) if inner and not index else piece


def _indented(room: Room, indent: int) -> Room | None:
    """None if margins would crowd out the text, which is then written without."""
    return Room(room.size, room.margin + indent) if room.margin + indent <= room.size // 12 else None
