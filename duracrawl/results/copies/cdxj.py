"""The index of a WACZ file: sorted CDXJ lines in gzip blocks, and a short list of the blocks."""

import contextlib
import gzip
import hashlib
import json
import re
import sqlite3
from collections.abc import Iterator

from duracrawl.results.copies.index_keys import body_as_query, index_keys
from duracrawl.results.copies.replay_records import Answer
from duracrawl.results.exports.scratch import scratch_table

BLOCKS_NAME = "index.cdx.gz"
_LINES_IN_A_BLOCK = 1000  # A browser downloads a block to look up one URL.


class Index:
    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.execute("CREATE TABLE blocks (line TEXT)")

    def add(self, answer: Answer, file_name: str, offset: int, length: int) -> None:
        facts = {"url": answer.url, "mime": answer.media_type, "status": str(answer.status), "digest": answer.digest}
        facts |= {"length": str(length), "offset": str(offset), "filename": file_name}
        method, query = "GET", ""
        if answer.request and (method := answer.request.method) != "GET":
            query = body_as_query(answer.request.headers.get("Content-Type", ""), answer.request.body)
            facts |= {"method": method, "requestBody": query}
        rest = f"{re.sub('[^0-9]', '', answer.date)[:14]} {json.dumps(facts)}\n"
        lines = [(f"{key} {rest}",) for key in index_keys(answer.url, method, query)]
        self._scratch.executemany("INSERT INTO lines VALUES (?)", lines)

    def blocks(self) -> Iterator[bytes]:
        rows, offset = self._scratch.execute("SELECT line FROM lines ORDER BY line"), 0
        while lines := [line for (line,) in rows.fetchmany(_LINES_IN_A_BLOCK)]:
            block = gzip.compress("".join(lines).encode(), 6, mtime=0)
            place = {"offset": offset, "length": len(block), "digest": f"sha256:{hashlib.sha256(block).hexdigest()}"}
            key, time, _ = lines[0].split(" ", 2)
            self._scratch.execute("INSERT INTO blocks VALUES (?)", (f"{key} {time} {json.dumps(place)}\n",))
            offset += len(block)
            yield block

    def list_of_blocks(self) -> Iterator[bytes]:
        """After `blocks`."""
        yield f"!meta 0 {json.dumps({'format': 'cdxj-gzip-1.0', 'filename': BLOCKS_NAME})}\n".encode()
        yield from (line.encode() for (line,) in self._scratch.execute("SELECT line FROM blocks ORDER BY rowid"))


@contextlib.contextmanager
def empty_index() -> Iterator[Index]:
    with scratch_table("lines (line TEXT)") as scratch:
        yield Index(scratch)
