"""Text as editors, spreadsheets and shells save it."""

import os
import re
import sys
from pathlib import Path

from duracrawl.model.errors import InvalidInput

MAX_FILE_BYTES = 64 * 1024 * 1024
STDIN = "-"

# Only one legacy encoding, since a short file fits any of them.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NOT_TEXT = {
    b"PK\x03\x04": "a spreadsheet or archive",
    b"\xd0\xcf\x11\xe0": "a spreadsheet",
    b"{\\rtf": "rich text",
    b"\x1f\x8b": "compressed",
}


def read_text(path: str | os.PathLike[str]) -> str:
    """With plain newlines, and without a byte order mark. `-` is standard input."""
    import chardet  # `crawl --help` imports this module.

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
    encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=MAX_FILE_BYTES)["encoding"]
    text = data.decode(encoding or "cp1252", "replace")
    return re.sub(r"\r+\n|\r", "\n", text).replace("\ufeff", "").rstrip("\x1a\x00")
