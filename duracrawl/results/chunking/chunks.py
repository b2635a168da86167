"""The chunks of one page."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from duracrawl.results.chunking.blocks import split_blocks
from duracrawl.results.chunking.outline import sections_of
from duracrawl.results.chunking.prose import Room, split_prose


@dataclass(frozen=True, kw_only=True)
class Chunk:
    id: str
    url: str
    title: str | None
    headings: tuple[str, ...]
    text: str
    hash: str


def chunks_of(
    url: str, title: str | None, text: str, anchors: Mapping[str, str], *, size: int, is_plain: bool
) -> Iterator[Chunk]:
    """No chunk reaches over a heading, and an id names a place under its headings, so an edit moves no other's."""
    seen: Counter[tuple[str, ...]] = Counter()
    anchor_at: dict[tuple[str, ...], str] = {}
    for headings, line, pieces in _pieces_by_section(text, Room(size), is_plain=is_plain):
        seen[headings] += 1
        # A heading that cannot be linked to is nearest to the one above it.
        anchor = anchor_at[headings] = anchors.get(str(line)) or (anchor_at.get(headings[:-1], "") if headings else "")
        for number, piece in enumerate(pieces):
            yield Chunk(
                id=_sha256("\n".join([url, *headings, f"{seen[headings]} {number}"]))[:32],
                url=f"{url}#{anchor}" if anchor and "#" not in url else url,
                title=title,
                headings=headings,
                text=piece,
                hash=_sha256(piece),
            )


def _pieces_by_section(
    text: str, room: Room, *, is_plain: bool
) -> Iterator[tuple[tuple[str, ...], int, Iterator[str]]]:
    if is_plain:
        yield (), 0, split_prose(text, room)
    else:
        for headings, blocks in sections_of(text):
            yield headings, blocks[0].line, split_blocks(blocks, room)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
