"""JSON Lines."""

from collections.abc import Iterable, Iterator

from duracrawl.results.exports.choices import Rows
from duracrawl.results.json_text import to_json


def as_json_lines(chunks: Iterable[Rows]) -> Iterator[bytes]:
    for rows in chunks:
        yield "".join(to_json(row) + "\n" for row in rows).encode()
