"""File names that mirror a site's paths. They depend on which URLs there are, and never on their order."""

import contextlib
import hashlib
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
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


class Wish(NamedTuple):
    """The path that a URL would have if it were the only one."""

    url: str
    folders: list[str]
    stem: str
    extension: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()[:16]


class Claims:
    """Of the URLs that want one name, as a disk that ignores case sees it, the shortest gets it, or a folder."""

    def __init__(self, scratch: sqlite3.Connection) -> None:
        self._scratch = scratch

    def expect(self, wishes: Iterable[Wish]) -> None:
        self._scratch.executemany(
            "INSERT INTO claims VALUES (?, ?, ?) ON CONFLICT (place) DO UPDATE"
            " SET rank = excluded.rank, owner = excluded.owner WHERE excluded.rank < rank",
            (claim for wish in wishes for claim in _claims_of(wish)),
        )

    def grant(self, wish: Wish) -> tuple[list[str], bool]:
        """Its folders as they are spelt on the disk, and whether the file's name is its own."""
        claims = _claims_of(wish)
        # A running crawl may have stored the page since `expect`.
        self._scratch.executemany("INSERT OR IGNORE INTO claims VALUES (?, ?, ?)", claims)
        query = "SELECT owner FROM claims WHERE place = ?"
        *folders, owner = (self._scratch.execute(query, (place,)).fetchone()[0] for place, _, _ in claims)
        return folders, owner == wish.url


class TreeNames:
    """Those of Markdown files."""

    def __init__(self, claims: Claims) -> None:
        self._claims = claims

    def expect(self, urls: Iterable[str]) -> None:
        self._claims.expect(map(_markdown_wish, urls))

    def name(self, url: str) -> str:
        folders, is_owner = self._claims.grant(wish := _markdown_wish(url))
        is_plain = is_owner and not _HASHED.search(_folded([f"{wish.stem}.md"]))
        return "/".join([*folders, f"{wish.stem}.md" if is_plain else f"{wish.stem}-{wish.digest}.md"])


@contextlib.contextmanager
def empty_claims() -> Iterator[Claims]:
    with scratch_table("claims (place TEXT PRIMARY KEY, rank TEXT, owner TEXT) WITHOUT ROWID") as scratch:
        yield Claims(scratch)


@contextlib.contextmanager
def tree_names() -> Iterator[TreeNames]:
    with empty_claims() as claims:
        yield TreeNames(claims)


def host_folder(url: str) -> str:
    """In a tree of Markdown files."""
    name = _safe(url.split("/")[2].replace(":", "_"))
    return f"{name}_" if _ends_as_markdown(_folded([name]), 0) else name


def wish_of(url: str, split_name: Callable[[str], tuple[str, str]], is_reserved: Callable[[str, int], bool]) -> Wish:
    """`split_name` makes a stem and an extension of the path's last step. `is_reserved` judges a folder at a depth."""
    parts, folders = urlsplit(url), list[str]()
    *steps, last = map(_decoded, parts.path.split("/"))
    steps = [parts.netloc.replace(":", "_"), *filter(None, steps)]
    while steps and len(folders) < _MOST_FOLDERS and len("/".join(folders).encode()) < _LONGEST_FOLDERS:
        name = _safe(steps.pop(0))
        folders.append(f"{name}_" if is_reserved(_folded([name]), len(folders)) else name)
    stem, extension = split_name(last)
    extras = filter(None, map(_decoded, (parts.query, parts.fragment.lstrip("!/"))))
    return Wish(url, folders, _safe("@".join(["-".join([*steps, stem or "index"]), *extras])), extension)


def _decoded(part: str) -> str:
    """Bytes of another encoding than UTF-8 are spelt out, so that they still tell names apart."""
    return unquote(part, errors="backslashreplace")


def _markdown_wish(url: str) -> Wish:
    return wish_of(url, lambda name: (_PAGE_EXTENSION.sub("", name), ".md"), _ends_as_markdown)


def _ends_as_markdown(folder: str, _depth: int) -> bool:
    """No folder may, so that it never clashes with a file, not even that of a page which was not expected."""
    return folder.endswith(".md")


def _claims_of(wish: Wish) -> list[tuple[str, str, str]]:
    """A folder is claimed for a spelling, and the file for its URL. Lower case ranks first."""
    url, folders, stem, extension = wish
    claims = [(_folded(folders[: depth + 1]), f" {name.swapcase()}", name) for depth, name in enumerate(folders)]
    return [*claims, (_folded([*folders, stem + extension]), f"{len(url):09}{url.swapcase()}", url)]


def _safe(name: str) -> str:
    name = _UNSAFE.sub("-", unicodedata.normalize("NFC", name))
    name = name.encode()[:_LONGEST_NAME].decode(errors="ignore").strip("-")
    # A dot in front would hide it, or make it `.git` or `..`, and Windows drops one at the end.
    name = re.sub(r"^\.|\.$", "_", name) or "_"
    return f"{device[0]}_{name[device.end() :]}" if (device := _DEVICE.match(name)) else name


def _folded(names: list[str]) -> str:
    return "/".join(unicodedata.normalize("NFD", name).upper().casefold() for name in names)
