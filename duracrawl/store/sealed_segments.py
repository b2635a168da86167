"""Encrypting the segments that hold secrets. Those are the JSON ones: manifests, results and browsers' sessions."""

import contextlib
import io
from collections.abc import Iterable, Iterator
from typing import IO

from duracrawl.model.errors import SegmentMissing
from duracrawl.store.encryption import is_sealed, seal, unseal
from duracrawl.store.segments import SegmentStore


def holds_secrets(key: str) -> bool:
    return key.endswith(".json")


class SealedSegments:
    """Around any other store. Without a key it writes what it is given."""

    def __init__(self, store: SegmentStore) -> None:
        self.name, self._store = store.name, store

    def write(self, key: str, source: IO[bytes]) -> None:
        self._store.write(key, io.BytesIO(seal(source.read())) if holds_secrets(key) else source)

    def read(self, key: str, offset: int = 0, length: int = -1) -> bytes:
        if not holds_secrets(key):
            return self._store.read(key, offset, length)
        if (content := unseal(self._store.read(key))) is None:
            raise SegmentMissing(f"The segment {key} is damaged.")
        return content[offset : offset + length if length >= 0 else None]

    def seal_folder(self, folder: str) -> None:
        """Those that were written without a key. The others are left alone, since their crawl may be using them."""
        for key in list(filter(holds_secrets, self.keys(folder))):
            with contextlib.suppress(SegmentMissing):
                if not is_sealed(content := self._store.read(key)):
                    self.write(key, io.BytesIO(content))

    def keys(self, folder: str) -> Iterator[str]:
        return self._store.keys(folder)

    def delete(self, keys: Iterable[str]) -> None:
        self._store.delete(keys)

    def tidy(self, folder: str) -> None:
        self._store.tidy(folder)
