"""Replacing the folder of an export. Hidden entries, such as `.git`, stay where they are."""

import contextlib
import filecmp
import os
import shutil
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

from duracrawl.results.exports.choices import FILE_LIST, ExportFormat, Layout
from duracrawl.results.exports.markdown import is_markdown_file
from duracrawl.results.exports.output_files import draft_for, translating_errors
from duracrawl.results.exports.scratch import scratch_table


class ListedFolder:
    """A draft whose files may hold anything. It lists them, so that the next export knows which it may delete."""

    def __init__(self, path: Path, export_format: ExportFormat) -> None:
        self._path, self._list = path, (path / FILE_LIST).open("x", encoding="utf-8", newline="")
        self._list.write(f"{export_format}\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._list.close()

    def write(self, name: str, pieces: Iterable[bytes]) -> Iterator[object]:
        """It never writes over a file, even if a disk takes two names for one in a way that was not foreseen."""
        (path := self._path / name).parent.mkdir(parents=True, exist_ok=True)
        self._list.write(f"{name}\n")
        with path.open("xb") as file:
            yield from map(file.write, pieces)


def check_folder(path: Path) -> None:
    with translating_errors(path):
        _check_replaceable(path)
        (draft := draft_for(path)).mkdir()
        draft.rmdir()


def layout_of(folder: Path) -> Layout:
    """That of the export which the folder holds."""
    with translating_errors(folder):
        first = next((entry for entry in _entries(folder) if not _is_hidden(entry)), None)
    return "tree" if first and Path(first.path).parent != folder else "flat"


def count_files(folder: Path) -> int:
    return sum(not _is_hidden(entry) for entry in _entries(folder))


@contextlib.contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    with translating_errors(path):
        _check_replaceable(path)
        target, draft, old = path.resolve(), draft_for(path), draft_for(path)
        draft.mkdir()
        try:
            yield draft
            if _check_replaceable(path):
                _update(target, draft)
                return
            if target.exists():
                draft.chmod(target.stat().st_mode)
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)


def _check_replaceable(folder: Path) -> bool:
    """Returns whether it has hidden entries. With those, the folder itself stays."""
    has_hidden = False
    with _listed_in(folder) as is_listed:
        for entry in _entries(folder):
            name = Path(entry.path).relative_to(folder)
            if _is_hidden(entry):
                has_hidden = has_hidden or not (entry.name == ".DS_Store" or str(name) == FILE_LIST)
            elif not entry.is_file(follow_symlinks=False) or not (is_listed(name) or is_markdown_file(folder, name)):
                raise OSError(0, f"It is a folder with {name} in it, which no export wrote")
    if not has_hidden and Path.cwd().is_relative_to(folder.resolve()):
        raise OSError(0, "It is a folder that this command runs in")
    return has_hidden


@contextlib.contextmanager
def _listed_in(folder: Path) -> Iterator[Callable[[Path], bool]]:
    with scratch_table("listed (name BLOB PRIMARY KEY) WITHOUT ROWID") as listed:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), (folder / FILE_LIST).open("rb") as lines:
            lines.readline()  # Its format.
            names = ((line.rstrip(b"\r\n"),) for line in lines)
            listed.executemany("INSERT OR IGNORE INTO listed VALUES (?)", names)

        def is_listed(name: Path) -> bool:
            spelt = unicodedata.normalize("NFC", name.as_posix()).encode(errors="replace")
            return listed.execute("SELECT 1 FROM listed WHERE name = ?", (spelt,)).fetchone() is not None

        yield is_listed


def _update(folder: Path, draft: Path) -> None:
    """File by file, so that a repository is never moved. If this is cut short, the next export puts it right."""
    for entry in _entries(folder):
        if not (_is_hidden(entry) or (draft / Path(entry.path).relative_to(folder)).is_file()):
            Path(entry.path).unlink()
    _remove_empty_folders(folder)
    # What is left is on the new list too, so that goes first.
    if (folder / FILE_LIST).is_symlink() or not (draft / FILE_LIST).exists():  # A move may write through a link.
        (folder / FILE_LIST).unlink(missing_ok=True)
    if (draft / FILE_LIST).exists():
        shutil.move(draft / FILE_LIST, folder / FILE_LIST)
    for entry in _entries(draft):
        target = folder / Path(entry.path).relative_to(draft)
        if target.is_dir():
            raise OSError(0, f"The folder {target} has hidden files, and a file needs its name")
        if not (target.exists() and filecmp.cmp(entry.path, target, shallow=False)):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(entry.path, target)


def _remove_empty_folders(folder: Path) -> None:
    with os.scandir(folder) as entries:
        for inner in [Path(entry.path) for entry in entries if _is_open_folder(entry)]:
            _remove_empty_folders(inner)
            with contextlib.suppress(OSError):  # It is not empty.
                inner.rmdir()


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    """All that is under it, without going into hidden folders or through links."""
    if folder.exists():
        with os.scandir(folder) as entries:
            for entry in entries:
                yield from _entries(Path(entry.path)) if _is_open_folder(entry) else [entry]


def _is_open_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and not _is_hidden(entry)


def _is_hidden(entry: os.DirEntry[str]) -> bool:
    return entry.name.startswith(".")
