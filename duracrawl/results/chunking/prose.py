"""Cutting running text at the best place: a paragraph's end, a line's, a sentence's, or else a word's."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

# Links, images, code spans, formulas and stress, which mean nothing by halves.
_SPAN = re.compile(
    r"\\.|!?\[(?:\\.|!\[[^\[\]\n]*+\]\([^\s()]*+\)|[^\\\[\]\n])*+\]\([^\s()]*+\)"
    r"|(`{1,9})[^\n]{1,1000}?\1|\$(?=\S)[^$\n]{1,1000}(?<=\S)\$|(\*\*?)(?=\S)[^\n]{1,500}?(?<=\S)\2"
)
# At the start of a piece, these would begin a block of another kind.
_NO_BLOCK = r"(?!\s|[-+*#=:|]+(?:\s|$)|>|\d{1,9}[.)]\s|```|~~~|\$\$)"
_BREAKS = [
    re.compile(pattern)
    for pattern in (r"\n\s*\n", r"\n(?!: )", rf"(?<=[.!?:;]) +{_NO_BLOCK}|(?<=[。！？])", rf"\s+{_NO_BLOCK}")
]
_CODE = re.compile(r"\\.|(`++)((?:[^`\n]++|(?!\1(?!`))`++)*+)\1")
_LOOK_AHEAD = 3000  # For the end of a span that begins in the piece.


class Room(NamedTuple):
    """How long a piece may be, once the quotations and items around it have put `margin` before each line."""

    size: int
    margin: int = 0

    def cost(self, text: str) -> int:
        return len(text) + self.margin * (text.count("\n") + 1)

    def holds(self, text: str) -> bool:
        return self.cost(text) <= self.size

    def less(self, characters: int) -> "Room":
        return Room(self.size - characters, self.margin)


def split_prose(text: str, room: Room) -> Iterator[str]:
    """Only the white space at a cut is dropped."""
    start, text = 0, _CODE.sub(lambda code: _in_spans_that_fit(code, room), text)
    while start < len(text):
        window = text[start : start + room.size + _LOOK_AHEAD]
        most = _most_that_fits(window, room)
        end, following = (most, most) if most == len(window) else _best_break(window, most)
        if piece := window[:end].rstrip().lstrip("\n"):
            yield piece
        start += following


def _in_spans_that_fit(code: re.Match[str], room: Room) -> str:
    """Half of a code span is no longer code, and a viewer would act on any HTML in it."""
    fence, most = code[1], min(room.size - room.margin, 1000)
    if not fence or len(code[0]) <= most:
        return code[0]
    parts = textwrap.wrap(code[2], max(most - 2 * len(fence) - 2, 1), break_on_hyphens=False)
    return " ".join(f"{fence} {part} {fence}" if "`" in part else f"{fence}{part}{fence}" for part in parts)


def _most_that_fits(text: str, room: Room) -> int:
    left, length = room.size, 0
    for line in text.split("\n"):
        if (left := left - room.margin) <= len(line):
            return max(1, length + max(left, -1))
        left, length = left - len(line) - 1, length + len(line) + 1
    return len(text)


def _best_break(text: str, most: int) -> tuple[int, int]:
    """Where this piece ends, and where the next begins."""
    in_span = bytearray(len(text) + 1)
    for span in _SPAN.finditer(text):
        if span.start() > most:
            break
        in_span[span.start() + 1 : span.end()] = b"\1" * (len(span[0]) - 1)
    kinds = [[at.span() for at in each.finditer(text, 0, most + 20) if 0 < at.start() <= most] for each in _BREAKS]
    for least in (most // 3, 0):  # A better kind of break is not worth a tiny piece.
        for places in kinds:
            if free := [place for place in places if place[0] > least and not in_span[place[0]]]:
                return free[-1]
    if (before_span := in_span.rfind(0, 1, most + 1)) > 0:
        return before_span, before_span
    codes = [code.span() for code in _CODE.finditer(text) if code[1] and code.start() <= most]
    if free := [place for place in kinds[-1] if not any(start < place[0] < end for start, end in codes)]:
        return free[-1]
    if codes and codes[-1][0] > 0 and codes[-1][1] > most:
        return codes[-1][0], codes[-1][0]
    end = len(text[:most].rstrip("\\")) or most  # An escape stays with what it escapes.
    return end, end
