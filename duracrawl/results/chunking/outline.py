"""The outermost blocks of a Markdown text, and its sections."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

# A line of dashes in a PDF makes no heading, and no text has link definitions.
_BLOCKS = MarkdownIt("js-default").disable(["lheading", "reference", "inline", "text_join"])
_INLINE = MarkdownIt("js-default")
_FOOTNOTE = re.compile(r"^\[\^[^\]\s]{1,40}\]: +", re.MULTILINE)
_FORMULA = re.compile(r"^\$\$((?:\n.+){1,200}?\n)\$\$$", re.MULTILINE)
_FOOTNOTE_MARK = re.compile(r"(?<!\\)\[\^[^\]\s]{1,40}\]")
_LONGEST_HEADING = 300  # Each chunk under it repeats it.


class Block(NamedTuple):
    kind: str  # As markdown-it names it. Each item of a list is a block, and a footnote counts as an item.
    line: int
    gap: str  # What parts it from the block before.
    text: str


class Section(NamedTuple):
    headings: tuple[str, ...]  # From the outermost to its own.
    blocks: list[Block]


def blocks_of(text: str) -> Iterator[Block]:
    """Each runs up to the next, so every line that is not blank is in one, whatever the parser made of it."""
    # CommonMark has neither footnotes nor formulas, so the parser is shown items and fences of the same shape.
    shape = _FORMULA.sub(r"~~~\1~~~", _FOOTNOTE.sub("-   ", text.replace("\r", " ")))
    kinds = {0: "paragraph"} | {
        token.map[0]: token.type.removesuffix("_open")
        for token in _BLOCKS.parse(shape)
        if token.map and token.level == (1 if token.type == "list_item_open" else 0)
    }
    lines, gap = text.split("\n"), ""
    for start, end in pairwise([*kinds, len(lines)]):
        last = end
        while last > start and not lines[last - 1].strip():
            last -= 1
        if last > start:
            yield Block(kinds[start], start, gap, "\n".join(lines[start:last]))
        gap = "\n\n" if last < end else "\n"


def sections_of(text: str) -> Iterator[Section]:
    above: dict[int, str] = {}  # By level.
    section = Section((), [])
    for block in blocks_of(text):
        if block.kind == "heading":
            if section.blocks:
                yield section
            marks, *words = block.text.split(None, 1)
            above = {level: heading for level, heading in above.items() if level < len(marks)}
            above[len(marks)] = without_markup("".join(words)[: 20 * _LONGEST_HEADING])[:_LONGEST_HEADING]
            section = Section(tuple(above.values()), [])
        section.blocks.append(block)
    if section.blocks:
        yield section


def without_markup(paragraph: str) -> str:
    tokens = _INLINE.parseInline(_FOOTNOTE_MARK.sub("", paragraph))[0].children or []
    return " ".join("".join(" " if token.type.endswith("break") else token.content for token in tokens).split())
