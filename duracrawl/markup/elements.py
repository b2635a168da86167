"""Selecting parts of a page, by CSS or by XPath, and reading their values."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.markup.base import NO_BASE, Base
from duracrawl.model.field_rules import XPATH, checked_selector, compiled_xpath, selector_and_attribute
from duracrawl.urls import patterns
from duracrawl.urls.normal_form import base_url

_URL_ATTRIBUTES = ("href", "src", "action", "poster")
_BREAKS = "br, p, div, li, td, th, dt, dd, h1, h2, h3, h4, h5, h6"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A `//` that begins a path, and so would leave the element that it is asked of. Text in quotes is passed over.
_FROM_THE_TOP = re.compile(r"""('[^']*'|"[^"]*")|(^\s*|[(|,]\s*)(?=//)""")


@dataclass(frozen=True, repr=False)
class Element:
    """A part of a page. A selector is written as for --field: `a`, `a@href` or `xpath://a/@href`."""

    node: LexborNode
    _page: "_Page"

    def get(self, selector: str) -> Any:
        """The text or the attribute of the first match, or None."""
        return next(self.values(*selector_and_attribute(selector, "get")), None)

    def all(self, selector: str) -> list[Any]:
        """The same of each match."""
        return list(self.values(*selector_and_attribute(selector, "all")))

    def select(self, selector: str) -> list["Element"]:
        return [Element(node, self._page) for node in self.nodes(checked_selector(selector, "select"))]

    @property
    def text(self) -> str:
        return text_of(self.node)

    def nodes(self, selector: str) -> list[LexborNode]:
        return [found for found in self.matches(selector) if isinstance(found, LexborNode)]

    def values(self, selector: str, attribute: str | None) -> Iterator[Any]:
        for found in self.matches(selector):
            if isinstance(found, LexborNode) and attribute is None:
                yield text_of(found)
            elif isinstance(found, LexborNode):
                if attribute and attribute in (attributes := found.attributes):
                    yield self._attribute(attribute, attributes[attribute] or "")
            elif isinstance(found, bool):
                yield found
            elif isinstance(found, float):
                if math.isfinite(found):
                    yield int(found) if found.is_integer() and abs(found) < 2**53 else found
            elif name := getattr(found, "attrname", None):
                yield self._attribute(name, str(found))
            elif isinstance(found, str) and found.strip():
                yield " ".join(found.split())

    def matches(self, selector: str) -> list[Any]:
        """Nodes, or with XPath also text, numbers and truth values."""
        if not selector.startswith(XPATH):
            return self.node.css(selector) if selector else [self.node]
        path, (twins, nodes) = selector.removeprefix(XPATH), self._page.copy_for_xpath
        if self.node.tag != "html":
            path = _FROM_THE_TOP.sub(lambda found: found[1] or f"{found[2]}.", path)
        found = compiled_xpath(path, _search)(twins[self.node.mem_id])
        return [nodes.get(each, each) for each in found] if isinstance(found, list) else [found]

    def _attribute(self, name: str, value: str) -> str:
        return self._page.base.join(value.strip()) if name in _URL_ATTRIBUTES else value.strip()

    def __repr__(self) -> str:
        return f"<{self.node.tag}>"


def _search(pattern: str, text: str) -> bool:
    if (is_found := patterns.search(pattern, text)) is None:
        raise patterns.too_slow("re:test", pattern, text)
    return is_found


def base_of(document: LexborHTMLParser, url: str) -> str:
    stated = document.css_first("base[href]")
    return base_url(stated.attributes["href"] or "" if stated else None, url)


def whole_page(document: LexborHTMLParser, base: Base = NO_BASE) -> Element:
    assert document.root
    return Element(document.root, _Page(document.root, base))


def text_of(node: LexborNode) -> str:
    if node.tag not in ("script", "style") and node.css_first(f"{_BREAKS}, script, style"):
        node = node.clone()
        node.strip_tags(["script", "style"])
        for block in node.css(_BREAKS):  # Or the last word of one would run into the first of the next.
            if block.mem_id != node.mem_id:
                block.insert_before(" ")
                block.insert_after(" ")
    return " ".join(node.text().split())


class _Page:
    def __init__(self, root: LexborNode, base: Base) -> None:
        self._root, self.base = root, base

    @cached_property
    def copy_for_xpath(self) -> tuple[dict[int, Any], dict[Any, LexborNode]]:
        """lxml's twin of each node, and the way back. lxml's own parser would build another tree than browsers do."""
        from lxml import etree

        top: Any = etree.HTMLParser().makeelement("html")
        twins, nodes, waiting = {}, {}, [(self._root, top)]
        while waiting:
            node, twin = waiting.pop()
            twins[node.mem_id], nodes[twin], last = twin, node, None
            for name, value in node.attributes.items():
                with contextlib.suppress(ValueError):  # A name that XPath could not ask for either.
                    twin.set(name, _NOT_IN_XML.sub(" ", value or ""))
            for child in node.iter(include_text=True):
                if child.is_element_node:
                    last = etree.SubElement(twin, re.sub(r"[^a-zA-Z0-9:_.-]", "_", child.tag or "_"))
                    waiting.append((child, last))
                elif child.is_text_node and last is None:
                    twin.text = (twin.text or "") + _NOT_IN_XML.sub(" ", child.text_content or "")
                elif child.is_text_node and last is not None:
                    last.tail = (last.tail or "") + _NOT_IN_XML.sub(" ", child.text_content or "")
        return twins, nodes
