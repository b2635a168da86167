"""A folder with a Markdown file for each page."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from duracrawl.model.wording import as_markdown
from duracrawl.results.exports.choices import values_of
from duracrawl.results.json_text import to_json
from duracrawl.results.records import Record

FILE_NAME = re.compile(r"[a-z0-9-]+-[0-9a-f]{16}\.md")


def file_name(url: str) -> str:
    """Lower-case ASCII that ends in a hash of the URL: the same in every export, and valid on every system."""
    letters = unicodedata.normalize("NFKD", unquote(url.partition("://")[2])).encode("ascii", "ignore").decode()
    words = re.sub(r"[^a-z0-9]+", "-", letters.lower())[:100].strip("-")
    return f"{words or 'page'}-{hashlib.sha256(url.encode()).hexdigest()[:16]}.md"


def write_markdown(
    chunks: Iterable[list[Record]], columns: list[str], folder: Path, *, is_plain: bool
) -> Iterator[None]:
    for records in chunks:
        for record in records:
            values = values_of(record, [name for name in columns if name != "text"])
            # JSON is YAML, and keeps whatever a site wrote inside its quotes.
            lines = (f"{_key(name)}: {to_json(value)}\n" for name, value in values.items() if value not in (None, {}))
            text = as_markdown(record.text or "") if is_plain else record.text or ""
            with (folder / file_name(record.url)).open("x", encoding="utf-8", newline="") as file:
                file.write(f"---\n{''.join(lines)}---\n\n{text}\n")
        yield


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else to_json(name)
