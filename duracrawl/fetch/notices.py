"""Reading a short page without a parser, since a page that crashed one here would take the worker along."""

import html
import itertools
import re
from collections import Counter
from typing import NamedTuple

_LONGEST = 600  # Characters, without links and navigation.
_MOST_LINKS = 3
_LONG_BYTES = 5000  # Such a page is not searched for a second heading.
_LONGEST_LINK = 80  # A page of teasers has all its words in links.

_HEADING = re.compile(rb"<(title|h1)\b[^<>]{0,300}>(.{0,400}?)</(?:title|h1)", re.I | re.S)
_TAG = re.compile(r"<(/?)([a-z][a-z0-9]{0,20}\b|!)[^<>]*+>", re.I)
_UNREAD = frozenset({"script", "style", "svg", "template", "title", "h1", "a", "nav", "footer", "select", "label"})
_INLINE = frozenset({"b", "i", "em", "strong", "span", "small"})
_OF_A_PAGE = ("pre", "textarea", "blockquote", "table")
_ASKS_FOR_DATA = re.compile(r"""<input(?![^<>]*type=["']?(?:hidden|checkbox|submit|button))""", re.I)


class Headings(NamedTuple):
    title: list[str]  # Its parts, such as the page's name and the site's.
    h1: list[str]


class Notice(NamedTuple):
    headings: Headings
    sentences: list[str]
    tags: Counter[str]
    has_fields: bool


def headings_of(body: bytes) -> Headings:
    headings = Headings([], [])
    for found in itertools.islice(_HEADING.finditer(body, 0, 100_000), 3):
        tag, markup = found.groups()
        parts = _parts(_TAG.sub(" ", " ".join(markup.decode(errors="replace").split())))
        (headings.h1 if tag.lower() == b"h1" else headings.title).extend(parts)
        if headings.h1 and len(body) > _LONG_BYTES:
            break
    return headings


def read_notice(body: bytes, headings: Headings) -> Notice | None:
    """None for a page that has more than a notice does: more words, a list of links, code or a table."""
    source, pieces, tags, has_fields = body.decode(errors="replace") + "<p>", [], Counter[str](), False
    size, position, inside = 0, 0, ""
    for tag in _TAG.finditer(source):
        name = tag[2].lower()
        if not inside:
            pieces += [text := " ".join(source[position : tag.start()].split()), " " if name in _INLINE else "\n"]
            size += len(text)
            tags[name] += not tag[1]
            if size > _LONGEST or tags["a"] > _MOST_LINKS + tags["header"] * 10:
                return None
            has_fields = has_fields or (name == "input" and _ASKS_FOR_DATA.match(tag[0]) is not None)
            inside = name if name in _UNREAD and not tag[1] else ""
        elif inside == "a" and len(source[position : tag.start()].strip()) > _LONGEST_LINK:
            return None
        elif tag[1] and name == inside:
            inside = ""
        position = tag.end()
    if any(tags[name] for name in _OF_A_PAGE) or tags["li"] > _MOST_LINKS:
        return None
    return Notice(headings, _parts("".join(pieces)), tags, has_fields)


def _parts(text: str) -> list[str]:
    """Sentences, and the parts of a title, in one spelling."""
    parts = re.split(r"[|·•–—…!?。\n]|\.(?:\.|\s|$)|\s-\s", html.unescape(text).lower().replace("’", "'"))
    return [words for part in parts if (words := " ".join(part.split()).strip("."))]
