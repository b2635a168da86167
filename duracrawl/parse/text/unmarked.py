"""Finding the content of a page that does not say where it is."""

import re
from typing import TYPE_CHECKING

from duracrawl.parse.text.tree import HEADINGS, PARAGRAPH, Node, common_ancestor

if TYPE_CHECKING:
    from lxml import html

_TAG = re.compile("[a-z][a-z0-9]*")
_NOT_LETTERS = re.compile(r"\W+")
_LEAST_KEPT = 0.6  # Of what is left of the page once its furniture is gone.
_MOST_PARAGRAPHS = 2000  # trafilatura would take many seconds, and what is around so much text hardly matters.


def find_with_trafilatura(body: Node) -> Node:
    """The element around all that trafilatura takes. Its own text is not used, since it drops what is not prose."""
    paragraphs = [node for node in body.walk() if node.size >= PARAGRAPH and node.is_block and _is_innermost(node)]
    if not 0 < len(paragraphs) < _MOST_PARAGRAPHS or not any(_is_enough(part, body) for part in body.elements):
        return body
    taken = _taken_from(body)
    chosen = [node for node in paragraphs if _NOT_LETTERS.sub("", node.raw_text())[:40] in taken]
    region = common_ancestor(chosen) if chosen else body
    while region.parent and not (_is_enough(region, body) and _leaves_nothing_behind(region, body)):
        region = region.parent
    return region


def _is_enough(region: Node, body: Node) -> bool:
    return region.unlinked >= _LEAST_KEPT * body.unlinked and region.size >= _LEAST_KEPT * body.size / 2


def _leaves_nothing_behind(region: Node, body: Node) -> bool:
    """Nothing, that is, of the kinds that trafilatura tends to overlook."""
    if region.find(*HEADINGS) is None and region.parent and region.parent.find(*HEADINGS):
        return False
    inside = set(region.walk())
    return not any(node.tag in ("pre", "th", "dt") and node not in inside for node in body.walk())


def _is_innermost(node: Node) -> bool:
    return not any(child.is_block for child in node.elements)


def _taken_from(body: Node) -> str:
    """The letters of the text that trafilatura finds."""
    import trafilatura  # That takes a while, and many crawls never need it.
    from lxml import html
    from trafilatura.settings import Document

    _copy(body, root := html.Element("html"))
    found = trafilatura.bare_extraction(root, fast=True, include_comments=False, favor_recall=True)
    return _NOT_LETTERS.sub("", "".join(found.body.itertext())) if isinstance(found, Document) else ""


def _copy(node: Node, parent: "html.HtmlElement") -> None:
    parent.append(copy := parent.makeelement(node.tag if _TAG.fullmatch(node.tag) else "div"))
    for name in ("class", "id", "href"):
        if node[name] and node[name].isprintable():
            copy.set(name, node[name])
    last = None
    for child in node.children:
        if isinstance(child, Node):
            if child.size:
                _copy(child, copy)
                last = copy[-1]
        elif last is not None:
            last.tail = (last.tail or "") + child.replace("\f", " ")
        else:
            copy.text = (copy.text or "") + child.replace("\f", " ")
