"""Manifests and results are scratch: if one is lost, its batch is fetched again. So none is synced to disk."""

import io
from collections.abc import Iterable, Iterator
from typing import IO

from duracrawl.store.segments import SegmentStore, is_scratch


class ScratchInMemory:
    """Around any other store, for steps that follow each other in one process."""

    def __init__(self, store: SegmentStore) -> None:
        self.name, self._store = store.name, store
        self._held: dict[str, bytes] = {}

    def write_out(self) -> None:
        """For whichever worker takes the next step."""
        for key, content in [*self._held.items()]:
            self._store.write(key, io.BytesIO(content))

    def write(self, key: str, source: IO[bytes]) -> None:
        if is_scratch(key):
            self._held[key] = source.read()
        else:
            self._store.write(key, source)

    def read(self, key: str, offset: int = 0, length: int = -1) -> bytes:
        if (content := self._held.get(key)) is None:
            return self._store.read(key, offset, length)
        return content[offset : offset + length if length >= 0 else None]

    def keys(self, folder: str) -> Iterator[str]:
        return self._store.keys(folder)

    def delete(self, keys: Iterable[str]) -> None:
        if stored := [key for key in keys if self._held.pop(key, None) is None]:
            self._store.delete(stored)

    def tidy(self, folder: str) -> None:
        self._store.tidy(folder)
