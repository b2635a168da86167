"""Output files and folders. Each takes its name only when it is whole, so a failed export never replaces a good one."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from duracrawl.model.errors import StorageError
from duracrawl.results.exports.choices import ExportFormat
from duracrawl.results.exports.markdown import FILE_NAME


def check_writable(path: Path, export_format: ExportFormat) -> None:
    """So that a crawl does not run for an hour and then find that it cannot deliver."""
    with _translating_errors(path):
        if export_format == "markdown":
            _check_replaceable(path)
        if export_format == "markdown" or not is_stream(path):
            (draft := _draft_for(path)).open("x").close()
            draft.unlink()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    with _translating_errors(path):
        if is_stream(path):
            with path.open("wb") as stream:
                yield stream
            return
        draft = _draft_for(path)
        try:
            with draft.open("xb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    with _translating_errors(path):
        _check_replaceable(path)
        target, draft, old = path.resolve(), _draft_for(path), _draft_for(path)
        draft.mkdir()
        try:
            yield draft
            _check_replaceable(path)
            if target.exists():
                draft.chmod(target.stat().st_mode)
                target.rename(old)
            draft.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            for leftover in (draft, old):
                shutil.rmtree(leftover, ignore_errors=True)


def _check_replaceable(folder: Path) -> None:
    if folder.resolve() == Path.cwd():
        raise OSError(0, "It is a folder that this command runs in")
    if folder.exists():
        with os.scandir(folder) as entries:
            for entry in entries:
                if not (entry.is_file() and (FILE_NAME.fullmatch(entry.name) or entry.name == ".DS_Store")):
                    raise OSError(0, f"It is a folder with {entry.name} in it, which no export wrote")


def is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/stdout, which has to be written in place."""
    if path.is_dir():
        raise IsADirectoryError(0, "It is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(0, "Permission denied")
    return path.exists() and (
        not path.is_file() or path.absolute().is_relative_to("/dev/fd") or path == Path("/dev/stdout")
    )


def _draft_for(path: Path) -> Path:
    return path.resolve().with_name(f".duracrawl-{secrets.token_hex(4)}.part")


@contextlib.contextmanager
def _translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "Its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise StorageError(f"Cannot write to {path} ({cause}); choose another name.") from error
