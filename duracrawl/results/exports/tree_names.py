"""File names that mirror a site's paths. They depend on which URLs there are, and never on their order."""

import contextlib
import hashlib
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import unquote, urlsplit

import regex

from duracrawl.results.exports.scratch import scratch_table

_UNSAFE = regex.compile(r"(?:[^\p{L}\p{M}\p{N}_.,+=@~()-]|\p{Default_Ignorable_Code_Point}|~(?=\d))+")
_DEVICE = re.compile(r"(?:con|prn|aux|nul|(?:com|lpt)[0-9¹²³])(?=\.|$)", re.IGNORECASE)  # To Windows.
_PAGE_EXTENSION = re.compile(r"\.(?:[sx]?html?|php|aspx?|jsp|md)$", re.IGNORECASE)
_HASHED = re.compile(r"-[0-9a-f]{16}\.md$")
_LONGEST_NAME = 120  # In bytes. Disks allow 255, and a whole path may have 1,024 on macOS.
_LONGEST_FOLDERS = 400
_MOST_FOLDERS = 20


class TreeNames:
    """Of the URLs that want one name, as a disk that ignores case sees it, the shortest gets it."""

    def __init__(self, claims: sqlite3.Connection) -> None:
        self._claims = claims

    def expect(self, urls: Iterable[str]) -> None:
        self._claims.executemany(
            "INSERT INTO claims VALUES (?, ?, ?) ON CONFLICT (place) DO UPDATE"
            " SET rank = excluded.rank, owner = excluded.owner WHERE excluded.rank < rank",
            (claim for url in urls for claim in _claims_of(url)),
        )

    def name(self, url: str) -> str:
        claims = _claims_of(url)
        # A running crawl may have stored the page since `expect`.
        self._claims.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", claims)
        query = "SELECT owner FROM claims WHERE place = ?"
        *folders, owner = (self._claims.execute(query, (place,)).fetchone()[0] for place, _, _ in claims)
        stem = _wanted_path(url)[-1]
        if owner != url or _HASHED.search(claims[-1][0]):
            stem += "-" + hashlib.sha256(url.encode()).hexdigest()[:16]
        return "/".join([*folders, f"{stem}.md"])


@contextlib.contextmanager
def tree_names() -> Iterator[TreeNames]:
    with scratch_table("claims (place TEXT PRIMARY KEY, rank TEXT, owner TEXT) WITHOUT ROWID") as claims:
        yield TreeNames(claims)


def host_folder(url: str) -> str:
    return _folder(url.split("/")[2].replace(":", "_"))


def _claims_of(url: str) -> list[tuple[str, str, str]]:
    """A folder is claimed for a spelling, and the file for its URL. Lower case ranks first."""
    *folders, stem = _wanted_path(url)
    claims = [(_folded(folders[: depth + 1]), name.swapcase(), name) for depth, name in enumerate(folders)]
    return [*claims, (_folded([*folders, f"{stem}.md"]), f"{len(url):09}{url.swapcase()}", url)]


def _wanted_path(url: str) -> list[str]:
    parts = urlsplit(url)
    *steps, last = map(unquote, parts.path.split("/"))
    folders, steps = [host_folder(url)], [step for step in steps if step]
    while steps and len(folders) < _MOST_FOLDERS and len("/".join(folders).encode()) < _LONGEST_FOLDERS:
        folders.append(_folder(steps.pop(0)))
    stem = "-".join([*steps, _PAGE_EXTENSION.sub("", last) or "index"])
    return [*folders, _safe("@".join([stem, *filter(None, map(unquote, (parts.query, parts.fragment.lstrip("!/"))))]))]


def _folder(name: str) -> str:
    """No folder ends as every file does, so the two never clash."""
    name = _safe(name)
    return f"{name}_" if _folded([name]).endswith(".md") else name


def _safe(name: str) -> str:
    name = _UNSAFE.sub("-", unicodedata.normalize("NFC", name))
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore").strip("-")
    # A dot in front would hide it, or make it `.git` or `..`, and Windows drops one at the end.
    name = re.sub(r"^\.|\.$", "_", name) or "_"
    return f"{device[0]}_{name[device.end() :]}" if (device := _DEVICE.match(name)) else name


def _folded(names: list[str]) -> str:
    return "/".join(unicodedata.normalize("NFD", name).upper().casefold() for name in names)
