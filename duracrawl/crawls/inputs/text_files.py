"""Text as editors, spreadsheets and shells save it."""

import codecs
import os
import re
import sys
from pathlib import Path

from duracrawl.model.errors import InvalidInput

MAX_FILE_BYTES = 64 * 1024 * 1024
STDIN = "-"

_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"{\\rtf": "rich text",
    b"\x1f\x8b": "compressed",
}


def read_text(path: str | os.PathLike[str]) -> str:
    """With plain newlines, and without a byte order mark. `-` is standard input."""
    try:
        with (
            open(sys.stdin.fileno(), "rb", closefd=False)
            if str(path) == STDIN
            else Path(path).expanduser().open("rb") as file
        ):
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"Cannot read {path} ({error.strerror}).") from error
    if len(data) > MAX_FILE_BYTES:
        raise InvalidInput(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB.")
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise InvalidInput(f"{path} is {kind}; save it as plain text or CSV.")
    return re.sub(r"\r+\n|\r", "\n", _decode(data)).replace("\ufeff", "").rstrip("\x1a\x00")


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32", "replace")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if b"\x00" in data[:2]:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
