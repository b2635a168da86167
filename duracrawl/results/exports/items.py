"""One row for each item of a crawl's pages."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from duracrawl.results.exports.scratch import scratch_table
from duracrawl.urls.roles import without_first_page

if TYPE_CHECKING:  # `crawl start -o` checks its output without loading the database's libraries.
    from duracrawl.model.records import Record


def with_one_item_each(chunks: Iterable[list[Record]], *, duplicates: bool) -> Iterator[list[Record]]:
    """Each has the item as its `fields`. A page that is another one at a second address gives none."""
    with scratch_table("seen (digest BLOB PRIMARY KEY) WITHOUT ROWID") as seen:

        def is_new(*facts: Any) -> bool:
            digest = hashlib.blake2b(json.dumps(facts, sort_keys=True).encode(), digest_size=16).digest()
            return bool(seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", (digest,)).rowcount)

        for records in chunks:
            yield [
                dataclasses.replace(record, fields=item)
                for record in records
                if record.items and all([is_new(name, record.items) for name in _names_of(record)])  # noqa: C419 (note all)
                for item in record.items
                if duplicates or is_new(item)
            ]


def _names_of(record: Record) -> Sequence[str]:
    return list({without_first_page(url) for url in (record.url, record.duplicate_of) if url})
