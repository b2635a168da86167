"""The names of a copy's files. On a disk, only its extension tells a browser what a file is."""

import contextlib
import mimetypes
import re
from collections.abc import Iterable, Iterator
from functools import cache

from duracrawl.markup.resources import SCRIPT_TYPES
from duracrawl.model.document_types import EXCEL, POWERPOINT, WORD, is_vague
from duracrawl.model.responses import HTML_TYPES
from duracrawl.results.copies.contents import Stored
from duracrawl.results.exports.tree_names import Claims, Wish, empty_claims, wish_of

START_PAGE = "index.html"
# No name that is made from a URL has this, so one that ends in it and a hash is nobody else's.
_BEFORE_HASH = "~0"
_EXTENSION = re.compile(r"(?<=.)\.[A-Za-z0-9]{1,12}\Z")
# These would tell nothing of the content, or make a browser run what the server gave as mere data.
_MISLEADING = re.compile(r"\.(?:[sx]?html?|xht|mht(?:ml)?|svg|php\d?|as[hp]x?|jsp|cfm|cgi|do|action)")
# Where Python's own table has none, or differs between its versions. The first is the one to add.
_EXTENSIONS = {
    **dict.fromkeys(HTML_TYPES, (".html", ".htm")),
    **dict.fromkeys(SCRIPT_TYPES, (".js", ".mjs")),
    **dict.fromkeys(("text/xml", "application/xml", "application/rss+xml", "application/atom+xml"), (".xml",)),
    **{f"image/{name}": (f".{name}",) for name in ("webp", "avif")},
    **{f"font/{name}": (f".{name}",) for name in ("woff", "woff2", "ttf", "otf")},
    "application/x-pdf": (".pdf",),
    "application/epub+zip": (".epub",),
    "image/x-icon": (".ico",),
    "text/markdown": (".md",),
    WORD: (".docx",),
    POWERPOINT: (".pptx",),
    EXCEL: (".xlsx",),
}


class FileNames:
    def __init__(self, claims: Claims) -> None:
        self._claims = claims

    def expect(self, bodies: Iterable[Stored]) -> None:
        """All of them, before the first name is given. Those that a filter leaves out count too."""
        self._claims.expect(map(_wish, bodies))

    def name(self, stored: Stored) -> str:
        folders, is_owner = self._claims.grant(wish := _wish(stored))
        return "/".join([*folders, wish.stem + ("" if is_owner else _BEFORE_HASH + wish.digest) + wish.extension])


@contextlib.contextmanager
def file_names() -> Iterator[FileNames]:
    with empty_claims() as claims:
        yield FileNames(claims)


def _wish(stored: Stored) -> Wish:
    return wish_of(stored.url, lambda name: _with_extension(name, stored.media_type or ""), _is_reserved)


def _is_reserved(folder: str, depth: int) -> bool:
    return depth == 0 and folder == START_PAGE


def _with_extension(name: str, media_type: str) -> tuple[str, str]:
    """A name that fits its type stays as it is, since scripts make up the addresses of other files."""
    own = found[0] if (found := _EXTENSION.search(name)) else ""
    fitting = _extensions_of(media_type)
    says_little = is_vague(media_type) or media_type == "text/plain" or not fitting
    if own.lower() in fitting or (own and says_little and not _MISLEADING.fullmatch(own.lower())):
        return name.removesuffix(own), own
    return name, fitting[0] if fitting else ".bin"


@cache
def _table() -> mimetypes.MimeTypes:
    return mimetypes.MimeTypes()  # Without this machine's own types, so that all give the same names.


def _extensions_of(media_type: str) -> tuple[str, ...]:
    return _EXTENSIONS.get(media_type) or tuple(_table().guess_all_extensions(media_type))
