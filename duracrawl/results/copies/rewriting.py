"""HTML, CSS and scripts as a mirror has them: in UTF-8, since a file has no header to say otherwise, and relinked."""

import html
import re
from collections.abc import Callable, Iterable

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.markup.decoding import decode_html
from duracrawl.markup.elements import base_of
from duracrawl.markup.resources import (
    Place,
    decode_css,
    json_loads_in,
    links_in,
    mentions_in,
    places_in_css,
    places_in_script,
)
from duracrawl.urls.normal_form import join

Relink = Callable[[str, str], str]  # From an address and its base, to the address that the mirror has for it.

_DEEPEST_FRAME = 3  # Of those written inside one another. Each is parsed once more.
_CHARSET_RULE = re.compile(r'\A@charset "[^"]*";')
_DOCTYPE = re.compile(r"(?:\s|<\?[^>]*>|<!--(?:(?!-->).)*+-->)*+(<!doctype[^>]*>)", re.IGNORECASE | re.DOTALL)
_END_OF_HEAD = re.compile(r"</head\s*>", re.IGNORECASE)
_NOSCRIPT = re.compile(r"<noscript\b[^<>]*>(?:(?!</?noscript).)*+</noscript\s*>", re.IGNORECASE | re.DOTALL)
_XML_ONLY = re.compile(  # An empty element, a script or style sheet to pass over, or a CDATA section.
    r"<(?!br\b)([a-z][\w:-]*+)((?:[^<>\"'/]|\"[^\"<]*+\"|'[^'<]*+')*+)/>"
    r"|<(script|style)\b.*?(?:</\3|\Z)|<!\[CDATA\[(.*?)(?:\]\]>|\Z)",
    re.DOTALL,
)
# Hints that reach for the network or are refused for a file, and rules that were made for the site's origin.
_OBSTACLES = ", ".join(
    [
        *(f"link[rel~={rel} i]" for rel in ("preconnect", "dns-prefetch", "prefetch", "prerender", "manifest")),
        "link[rel=preload i]:not([onload]), meta[charset]",
        *(f"meta[http-equiv={name} i]" for name in ("content-type", "content-security-policy")),
    ]
)
# A rewritten file has another hash and encoding, and a file fails every check of origins.
_OBSTRUCTING_ATTRIBUTES = ("integrity", "crossorigin", "charset", "ping")


class OfflinePage:
    def __init__(self, text: str, url: str, relink: Relink, *, is_xml: bool = False) -> None:
        if is_xml:  # It will be read as HTML, in which `<script/>` would swallow the page.
            text = _XML_ONLY.sub(_as_html, text)
        # The parser runs no scripts, so it would move a `noscript` picture out of the head and into view.
        head_length = end.start() if (end := _END_OF_HEAD.search(text)) else 0
        self._document = LexborHTMLParser(_NOSCRIPT.sub("", text[:head_length]) + text[head_length:])
        self._doctype = found[1] if (found := _DOCTYPE.match(text)) else ""  # As it was: it decides on quirks mode.
        self._relink, self._base = relink, base_of(self._document, url)

    @property
    def has_modules(self) -> bool:
        modules = self._document.css("script[type=module i]")
        return any("src" in node.attributes or any(places_in_script(node.text())) for node in modules)

    def drop_scripts(self) -> None:
        """For a document that they have made. Run again, without their server, they would empty or double it."""
        self._drop("script:not([type$=json i]), link[rel~=modulepreload i]")

    def embed_json(self, embed: Relink) -> None:
        """A script may not fetch a file, but it may fetch a `data:` URL."""
        for node, _, text, places in [*json_loads_in(self._document)]:
            if node.child:
                node.child.replace_with(_replaced(text, places, lambda address: embed(address, self._base)))

    def refresh_as(self, header: str | None) -> None:
        if header:
            self._begin_head_with(f'<meta http-equiv="refresh" content="{html.escape(header)}">')

    def rewritten(self, frames_deep: int = 0) -> str:
        self._drop(_OBSTACLES)
        for node, attribute, text, places in [*mentions_in(self._document), *links_in(self._document)]:
            is_module = attribute is None and node.tag == "script"
            new = _replaced(text, places, _for_imports(self._link) if is_module else self._link)
            if new != text and attribute:
                node.attrs[attribute] = new
            elif new != text and node.child:
                node.child.replace_with(new)
        for node in self._document.css("link[rel~=canonical i][href]"):  # It names the page on the web.
            node.attrs["href"] = join(node.attributes["href"] or "", self._base)
        for node in self._document.css("iframe[srcdoc]") if frames_deep < _DEEPEST_FRAME else ():
            inner = OfflinePage(node.attributes["srcdoc"] or "", self._base, self._relink)
            node.attrs["srcdoc"] = inner.rewritten(frames_deep + 1)
        for selector, name in [("base[href]", "href"), *((f"[{name}]", name) for name in _OBSTRUCTING_ATTRIBUTES)]:
            for node in self._document.css(selector):
                del node.attrs[name]
        self._begin_head_with('<meta charset="utf-8">')
        return f"{self._doctype}{self._document.root and self._document.root.html}\n"

    def _link(self, address: str) -> str:
        return self._relink(address, self._base)

    def _drop(self, selector: str) -> None:
        nodes: dict[int, LexborNode] = {node.mem_id: node for node in self._document.css(selector)}
        for node in nodes.values():
            node.decompose(recursive=False)

    def _begin_head_with(self, markup: str) -> None:
        head, node = self._document.head, LexborHTMLParser(markup).css("meta")[0]
        if head is not None:
            head.child.insert_before(node) if head.child is not None else head.insert_child(node)


def rewrite_css(body: bytes, content_type: str | None, link: Callable[[str], str]) -> str:
    text = _CHARSET_RULE.sub("", _decoded(body, content_type))
    return ("" if text.isascii() else '@charset "utf-8";') + _replaced(text, places_in_css(text), link)


def rewrite_script(body: bytes, content_type: str | None, link: Callable[[str], str]) -> str:
    text = _decoded(body, content_type)
    return _replaced(text, places_in_script(text), _for_imports(link))


def _as_html(found: re.Match[str]) -> str:
    if found[1]:
        return f"<{found[1]}{found[2]}></{found[1]}>"
    return found[0] if found[3] else html.escape(found[4])


def _decoded(body: bytes, content_type: str | None) -> str:
    """One that names no encoding has its page's, which may be an old one."""
    text = decode_css(body, content_type)
    return text if "\ufffd" not in text or "\ufffd".encode() in body else decode_html(body, content_type)[0]


def _for_imports(link: Callable[[str], str]) -> Callable[[str], str]:
    """Without a dot in front, a path would be the name of a package."""
    return lambda address: new if (new := link(address)).startswith((".", "/")) or "://" in new else f"./{new}"


def _replaced(text: str, places: Iterable[Place], link: Callable[[str], str]) -> str:
    parts, done = [], 0
    for address, start, end in places:
        if (new := link(address)) != address:
            parts += [text[done:start], new]
            done = end
    return "".join([*parts, text[done:]])
