"""Segments: the immutable files that pass between checkpoint, fetch and parse."""

import contextlib
import errno
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Protocol

from duracrawl.model.errors import SegmentMissing, StorageError


def new_segment_key(folder: str, suffix: str) -> str:
    """A name that no other attempt will use, so that a late twin overwrites nothing."""
    return f"{folder}/{secrets.token_hex(8)}.{suffix}"


def sibling_key(key: str, suffix: str) -> str:
    return new_segment_key(key.rpartition("/")[0], suffix)


def is_scratch(key: str) -> bool:
    return key.endswith((".manifest.json", ".fetched.json", ".parsed.json", ".rendered.json", ".stored.json"))


class SegmentStore(Protocol):
    """Keys are paths with "/", and a crawl's keys start with its id. Every method raises only `StorageError`."""

    name: str

    def write(self, key: str, source: IO[bytes]) -> None:
        """Store all of `source`, which is at its start and can seek. Unless it is scratch, it is then durable.

        Writing a key again replaces it at one stroke.
        """

    def read(self, key: str, offset: int = 0, length: int = -1) -> bytes:
        """Raises `SegmentMissing`. Of a segment that ends early, it gives what there is."""

    def keys(self, folder: str) -> Iterator[str]:
        """Every key under `folder`, or in the store if that is empty, those of writes that were cut short included."""

    def delete(self, keys: Iterable[str]) -> None:
        """A key that is already gone is no error."""

    def tidy(self, folder: str) -> None:
        """Remove whatever is left of its empty folders."""


class FolderSegments:
    def __init__(self, root: Path) -> None:
        self.name, self._root = str(root), root

    def write(self, key: str, source: IO[bytes]) -> None:
        path = self._root / key
        draft = path.with_name(f"{secrets.token_hex(8)}.part")
        with self._translating_errors():
            self._make_folder(path.parent)
            try:
                with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    shutil.copyfileobj(source, file)
                    file.flush()
                    if not is_scratch(key):
                        sync_file(file.fileno())
                draft.replace(path)
            except OSError:
                draft.unlink(missing_ok=True)  # Or each retry would take a little more of a full disk.
                raise
            if not is_scratch(key):
                sync_path(path.parent)

    def _make_folder(self, folder: Path) -> None:
        if not folder.exists():
            self._make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            sync_path(folder.parent)

    def read(self, key: str, offset: int = 0, length: int = -1) -> bytes:
        with self._translating_errors():
            try:
                with (self._root / key).open("rb") as file:
                    file.seek(offset)
                    return file.read(length)
            except FileNotFoundError as error:
                raise SegmentMissing(f"The segment {key} is missing from {self._root}.") from error

    def keys(self, folder: str) -> Iterator[str]:
        for parent, _, names in os.walk(self._root / folder):
            yield from (Path(parent, name).relative_to(self._root).as_posix() for name in names)

    def delete(self, keys: Iterable[str]) -> None:
        with self._translating_errors():
            for key in keys:
                (self._root / key).unlink(missing_ok=True)

    def tidy(self, folder: str) -> None:
        for parent, _, _ in os.walk(self._root / folder, topdown=False):
            with contextlib.suppress(OSError):
                Path(parent).rmdir()

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"Cannot use the segment folder {self._root}: {error.strerror}.") from error


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_file(descriptor)
    finally:
        os.close(descriptor)


def sync_file(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # Not every file system has it.
                raise
    os.fsync(descriptor)
