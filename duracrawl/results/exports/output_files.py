"""Output files. Each takes its name only when it is whole, so a failed export never replaces a good one."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from duracrawl.model.errors import StorageError
from duracrawl.store.segments import sync_file


def check_file(path: Path) -> None:
    with translating_errors(path):
        if not is_stream(path):
            (draft := draft_for(path)).open("x").close()
            draft.unlink()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    with translating_errors(path):
        if is_stream(path):
            with path.open("wb") as stream:
                yield stream
            return
        draft = draft_for(path)
        try:
            with draft.open("xb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
                file.flush()
                sync_file(file.fileno())
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """A pipe or a device such as /dev/stdout, which has to be written in place."""
    if path.is_dir():
        raise IsADirectoryError(0, "It is a folder")
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(0, "Permission denied")
    return path.exists() and (
        not path.is_file() or path.absolute().is_relative_to("/dev/fd") or path == Path("/dev/stdout")
    )


def draft_for(path: Path) -> Path:
    return path.resolve().with_name(f".duracrawl-{secrets.token_hex(4)}.part")


@contextlib.contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = "Its folder does not exist" if isinstance(error, FileNotFoundError) else error.strerror
        raise StorageError(f"Cannot write to {path} ({cause}); choose another name.") from error
