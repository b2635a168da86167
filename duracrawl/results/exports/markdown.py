"""A folder with a Markdown file for each page."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from duracrawl.model.wording import as_markdown
from duracrawl.results.exports.choices import values_of
from duracrawl.results.exports.tree_names import host_folder
from duracrawl.results.json_text import to_json

if TYPE_CHECKING:  # `crawl start -o` checks its output without loading the database's libraries.
    from duracrawl.model.records import Record

_FLAT_NAME = re.compile(r"[a-z0-9-]+-[0-9a-f]{16}\.md")
_TREE_FILE_START = re.compile(rb'---\r?\nurl: "(https?://[!-.0-~]+)/')  # git may have changed the ends of lines.


def file_name(url: str) -> str:
    """Lower-case ASCII that ends in a hash of the URL: the same in every export, and valid on every system."""
    letters = unicodedata.normalize("NFKD", unquote(url.partition("://")[2])).encode("ascii", "ignore").decode()
    words = re.sub(r"[^a-z0-9]+", "-", letters.lower())[:100].strip("-")
    return f"{words or 'page'}-{hashlib.sha256(url.encode()).hexdigest()[:16]}.md"


def is_markdown_file(folder: Path, name: Path) -> bool:
    """Whether an export wrote it. In a tree, it begins with its URL and lies under that URL's host."""
    if name.suffix == ".png" and (folder / name.with_suffix(".md")).is_file():  # Its screenshot.
        name = name.with_suffix(".md")
    if name.suffix != ".md":
        return False
    with (folder / name).open("rb") as file:
        head = file.read(400)
    if _FLAT_NAME.fullmatch(str(name)):
        return head.startswith(b"---")
    start = _TREE_FILE_START.match(head)
    return start is not None and host_folder(start[1].decode()) == name.parts[0]


def write_markdown(
    chunks: Iterable[list[Record]],
    columns: list[str],
    folder: Path,
    name_of: Callable[[str], str],
    picture_of: Callable[[str], bytes | None],
    *,
    is_plain: bool,
) -> Iterator[None]:
    for records in chunks:
        for record in records:
            values = values_of(record, [name for name in columns if name != "text"])
            # JSON is YAML, and keeps whatever a site wrote inside its quotes.
            lines = (f"{_key(name)}: {to_json(value)}\n" for name, value in values.items() if value not in (None, {}))
            text = as_markdown(record.text or "") if is_plain else record.text or ""
            (path := folder / name_of(record.url)).parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", newline="") as file:
                file.write(f"---\n{''.join(lines)}---\n\n{text}\n")
            if picture := picture_of(record.url):
                path.with_suffix(".png").write_bytes(picture)
        yield


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else to_json(name)
