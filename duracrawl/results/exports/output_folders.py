"""Replacing the folder of a Markdown export. Hidden entries, such as `.git`, stay where they are."""

import contextlib
import filecmp
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from duracrawl.results.exports.choices import Layout
from duracrawl.results.exports.markdown import FILE_NAME, is_tree_file
from duracrawl.results.exports.output_files import draft_for, translating_errors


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
    for entry in _entries(folder):
        name = Path(entry.path).relative_to(folder)
        if _is_hidden(entry):
            has_hidden = has_hidden or entry.name != ".DS_Store"
        elif not entry.is_file(follow_symlinks=False) or not (
            FILE_NAME.fullmatch(str(name)) or is_tree_file(folder, name)
        ):
            raise OSError(0, f"It is a folder with {name} in it, which no export wrote")
    if not has_hidden and Path.cwd().is_relative_to(folder.resolve()):
        raise OSError(0, "It is a folder that this command runs in")
    return has_hidden


def _update(folder: Path, draft: Path) -> None:
    """File by file, so that a repository is never moved. If this is cut short, the next export puts it right."""
    for entry in _entries(folder):
        if not (_is_hidden(entry) or (draft / Path(entry.path).relative_to(folder)).exists()):
            Path(entry.path).unlink()
    _remove_empty_folders(folder)
    for entry in _entries(draft):
        target = folder / Path(entry.path).relative_to(draft)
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
