"""Where HTML, CSS and script modules name what a page needs in order to display."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.markup.decoding import decode_html
from duracrawl.model.responses import HTML_TYPES

STYLE_TYPE = "text/css"
SCRIPT_TYPES = ("text/javascript", "application/javascript", "application/x-javascript")
TYPES_WITH_RESOURCES = (*HTML_TYPES, STYLE_TYPE, *SCRIPT_TYPES)


class Place(NamedTuple):
    """An address with its escapes undone, and the stretch of text that spells it."""

    address: str
    start: int
    end: int


class Mention(NamedTuple):
    node: LexborNode
    attribute: str | None  # None for the element's own text.
    text: str
    places: list[Place]


_STRING = r""""((?:[^"\\\n]|\\.)*+)"?|'((?:[^'\\\n]|\\.)*+)'?"""
_CSS_TOKEN = re.compile(
    rf"/\*.*?(?:\*/|\Z)|@namespace[^;]*+|{_STRING}|(?<![\w-])url\(\s*+(?![\"'])((?:[^)\s\\]|\\[0-9a-f]{{1,6}}\s?|\\.)*+)"
    r"\s*+\)?|@import|(?<![\w-])[\w-]*+\(|[);}]",
    re.IGNORECASE | re.DOTALL,
)
_TAKE_STRINGS = ("url(", "src(", "image-set(", "-webkit-image-set(")
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|\n|(.))", re.DOTALL)
_CHARSET_RULE = re.compile(rb'@charset "([\w.:-]{1,40})";')
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*+)")  # Of a srcset. Its address may have commas inside.
# What a module computes is only known to a browser. A bare name is an import map's.
_IMPORT = re.compile(
    r"""(?:(?:^|[;}])[ \t]*+(?:import\s*+|(?:import|export)\b\s*+(?:[\w$]++\s*+,?\s*+)?"""
    r"""(?:\{[^{}]*+\}|\*\s*+(?:as\s++[\w$]++)?)?\s*+from\s*+)"""
    r"""|\bimport\(\s*+(?=["'][^"'\s]{1,2000}\.m?js["']\s*\)))["']((?:\.{0,2}/|https?://)[^"'\s]{1,2000})["']""",
    re.MULTILINE,
)
_JSON_LOAD = re.compile(r"""\b(?:fetch|getJSON)\(\s*+["']([^"'\s\\]{1,2000}\.json)["']\s*+(?:\)|,\s*+function\b)""")
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)"?|'([^']*)'?|(.*))""", re.I | re.DOTALL)
_LOADED_RELS = re.compile(r"(?i)\b(?:stylesheet|icon|(?:module)?preload|manifest)\b")


def places_in_css(text: str) -> Iterator[Place]:
    functions, is_import = list[str](), False
    for token in _CSS_TOKEN.finditer(text):
        if group := token.lastindex:
            if token[group] and (group == 3 or is_import or (functions and functions[-1] in _TAKE_STRINGS)):
                yield Place(_CSS_ESCAPE.sub(_unescape, token[group]), *token.span(group))
        elif token[0].startswith("/*"):
            continue
        elif token[0].endswith("("):
            functions.append(token[0].lower())
        else:
            del functions[-1 if token[0] == ")" else 0 :]
        is_import = token[0].lower() == "@import"


def places_in_script(text: str) -> Iterator[Place]:
    return (Place(found[1], *found.span(1)) for found in _IMPORT.finditer(text))


def places_in_srcset(text: str) -> Iterator[Place]:
    for found in _CANDIDATE.finditer(text):
        yield Place(address := found[1].rstrip(","), found.start(), found.start() + len(address))


def places_in_refresh(text: str) -> Iterator[Place]:
    if (found := _REFRESH.match(text)) and found.lastindex:
        yield Place(found[found.lastindex], *found.span(found.lastindex))


def _whole(text: str) -> Iterator[Place]:
    yield Place(text.strip(), 0, len(text))


def _loaded_late(read: Callable[[str], Iterator[Place]], text: str) -> Iterator[Place]:
    """By a script, which may first fill in a template such as `a_{width}x.jpg`."""
    return (place for place in read(text) if not re.search(r"\{|%7B", place.address, re.IGNORECASE))


_Readers = dict[str, Callable[[str], Iterator[Place]]]  # By attribute.
PICTURE: _Readers = {
    "src": _whole,
    **dict.fromkeys(("data-src", "data-lazy-src", "data-original"), partial(_loaded_late, _whole)),
    "srcset": places_in_srcset,
    **dict.fromkeys(("data-srcset", "data-lazy-srcset"), partial(_loaded_late, places_in_srcset)),
}
_ATTRIBUTES: dict[str, _Readers] = {
    **dict.fromkeys(("img", "source"), PICTURE),
    **{tag: {"src": _whole} for tag in ("script", "audio", "track", "embed", "iframe", "frame", "input")},
    **{tag: {"background": _whole} for tag in ("body", "table", "tr", "td", "th")},
    **{tag: {"href": _whole, "xlink:href": _whole} for tag in ("image", "use", "feImage")},
    "video": {"src": _whole, "poster": _whole},
    "object": {"data": _whole},
    "link": {"href": _whole, "imagesrcset": places_in_srcset},
}
_NAMING = "img, source, script, audio, video, track, embed, iframe, frame, object, link, input[src], style, [style], "
_NAMING += "[background], image, use, feImage"
_LINKING = (
    (":is(a, area, link:not([rel~=canonical i]))", "href", _whole),
    ("svg a", "xlink:href", _whole),
    ("form", "action", _whole),
    ("[formaction]", "formaction", _whole),
    ("meta[http-equiv=refresh i]", "content", places_in_refresh),
)


def mentions_in(document: LexborHTMLParser) -> Iterator[Mention]:
    """In the page's order. An address may be of any scheme, but is more than a fragment."""
    previous = 0
    for node in document.css(_NAMING):
        if previous == (previous := node.mem_id):  # An element comes once for each selector that it matches.
            continue
        attributes, tag = node.attributes, node.tag or ""
        readers = {**_ATTRIBUTES.get(tag, {}), "style": places_in_css}
        if tag == "link" and not _LOADED_RELS.search(attributes.get("rel") or ""):
            continue
        texts = [(name, text, read) for name, read in readers.items() if (text := attributes.get(name))]
        if tag == "style" or (tag == "script" and (attributes.get("type") or "").strip().lower() == "module"):
            texts.append(("", node.text(), places_in_css if tag == "style" else places_in_script))
        for name, text, read in texts:
            if places := [place for place in read(text) if place.address[:1] not in ("", "#")]:
                yield Mention(node, name or None, text, places)


def json_loads_in(document: LexborHTMLParser) -> Iterator[Mention]:
    """The files that the page's own scripts ask for by their plain names, with a plain GET."""
    for node in document.css("script:not([src])"):
        text = node.text()
        if places := [Place(found[1], *found.span(1)) for found in _JSON_LOAD.finditer(text)]:
            yield Mention(node, None, text, places)


def loaded_by_scripts(document: LexborHTMLParser) -> Iterator[str]:
    """The few addresses that can be known without running them."""
    yield from (place.address for mention in json_loads_in(document) for place in mention.places)
    # Sphinx folds its index of modules as it loads, and makes the name of the other sign from this one's.
    for node in document.css("img.toggler[src$='minus.png']")[:1]:
        yield (node.attributes["src"] or "").removesuffix("minus.png") + "plus.png"


def links_in(document: LexborHTMLParser) -> Iterator[Mention]:
    """The addresses that lead to other pages. None of them is among `mentions_in`."""
    for selector, name, read in _LINKING:
        for node in document.css(selector):
            attributes = node.attributes
            is_loaded = node.tag == "link" and _LOADED_RELS.search(attributes.get("rel") or "")
            if (text := attributes.get(name)) and not is_loaded:
                yield Mention(node, name, text, [place for place in read(text) if place.address])


def decode_css(body: bytes, content_type: str | None) -> str:
    """Also for a script, which names its encoding in the same header."""
    declared = _CHARSET_RULE.match(body)
    return decode_html(body, f"{content_type}; charset={declared[1].decode() if declared else 'utf-8'}")[0]


def _unescape(escape: re.Match[str]) -> str:
    number = int(escape[1] or "0", 16)
    return (escape[2] or "") if not escape[1] else chr(number) if 0 < number < 0xD800 else "\ufffd"
