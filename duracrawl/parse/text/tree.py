"""A page as a light tree that can be measured and rewritten. The parser's own nodes are too slow to visit often."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.markup.elements import whole_page

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
BLOCKS = HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "div"),
    *("dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "legend", "li"),
    *("main", "menu", "nav", "ol", "p", "pre", "search", "section", "summary", "table", "tbody", "td", "tfoot"),
    *("th", "thead", "tr", "ul"),
}
_NEVER_SHOWN = frozenset(
    {
        "-comment",
        "-doctype",
        "-text",
        "datalist",
        "head",
        "link",
        "noembed",
        "noframes",
        "rp",
        "source",
        "style",
        "title",
        None,
    }
)
# What is inside these is no text of the page.
_NOT_ENTERED = frozenset(
    {"audio", "canvas", "embed", "iframe", "script", "select", "svg", "template", "textarea", "video"}
)
_OTHER_NAMES = {"xmp": "pre", "listing": "pre", "plaintext": "pre", "dir": "ul", "amp-img": "img"}
PARAGRAPH = 80  # Bytes. Shorter lines are as likely to be labels or links as to be prose.
_DEEPEST = 200  # What reads the tree recurses. Deeper elements become plain text.
# Control characters, and the noncharacters that the writers use as marks.
NOT_TEXT = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\xad\ufdd0-\ufdef\ufeff\ufffe\uffff]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


class Node:
    """An element. `size` counts the bytes of its text, and `linked` those of them that are inside links."""

    __slots__ = ("_place", "attributes", "children", "is_block", "linked", "parent", "size", "tag")

    def __init__(self, tag: str, attributes: dict[str, str | None], parent: "Node | None" = None) -> None:
        self.tag, self.attributes, self.parent = tag, attributes, parent
        self.children: list[Node | str] = []
        self.is_block = tag in BLOCKS  # Also true of any element that has a block in it.
        self.size = self.linked = self._place = 0

    def __getitem__(self, attribute: str) -> str:
        return self.attributes.get(attribute) or ""

    @property
    def elements(self) -> list["Node"]:
        return [child for child in self.children if not isinstance(child, str) and child.tag]

    @property
    def unlinked(self) -> int:
        return self.size - self.linked

    @property
    def text(self) -> str:
        return " ".join(self.raw_text().split())

    def raw_text(self) -> str:
        return "".join([child if isinstance(child, str) else child.raw_text() for child in self.children])

    def walk(self) -> Iterator["Node"]:
        """Itself and the elements in it, in the page's order. One that is removed on the way is not entered."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            for child in reversed(node.children):
                if not isinstance(child, str) and child.tag:
                    stack.append(child)

    def find(self, *tags: str) -> "Node | None":
        for node in self.walk():
            if node.tag in tags:
                return node
        return None

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def before(self, reach: int = 8) -> list["Node | str"]:
        """Its nearest siblings, the nearest first, without white space and what has been removed."""
        return self._siblings(reach, -1)

    def after(self, reach: int = 8) -> list["Node | str"]:
        return self._siblings(reach, 1)

    def _siblings(self, reach: int, step: int) -> list["Node | str"]:
        if self.parent is None:
            return []
        siblings = self.parent.children
        if self._place >= len(siblings) or siblings[self._place] is not self:  # A search for each would be slow.
            for place, sibling in enumerate(siblings):
                if isinstance(sibling, Node):
                    sibling._place = place
        at, span = self._place, 4 * reach
        near = siblings[at + 1 : at + 1 + span] if step > 0 else siblings[max(at - span, 0) : at][::-1]
        return [other for other in near if (other.strip() if isinstance(other, str) else other.tag)][:reach]

    def is_in(self, other: "Node") -> bool:
        return self is other or other in self.ancestors()

    def become(self, tag: str, children: Iterable["Node | str"] = (), /, **attributes: str | None) -> None:
        """Take another form in the same place."""
        children = list(children)
        for child in self.children:
            if isinstance(child, Node):
                child.parent = None
        self.tag, self.attributes, self.children, self.is_block = tag, attributes, [], False
        self._grow(-self.size, -self.linked, is_block=tag in BLOCKS)
        for child in children:
            self.add(child)

    def remove(self) -> None:
        """It stays among its parent's children, without a tag, since taking it out of a long list is slow."""
        self.become("")

    def add(self, child: "Node | str", *, first: bool = False) -> None:
        self.children.insert(0 if first else len(self.children), child)
        if isinstance(child, str):
            self._grow(_size_of(child), 0, is_block=False)
        else:
            child.parent = self
            self._grow(child.size, child.linked, is_block=child.is_block)

    def _grow(self, size: int, linked: int, *, is_block: bool) -> None:
        node: Node | None = self
        while node:
            if node.tag == "a" and "href" in node.attributes:
                linked = size
            node.size += size
            node.linked += linked
            node.is_block |= is_block
            node = node.parent


def element(tag: str, *children: Node | str) -> Node:
    node = Node(tag, {})
    for child in children:
        node.add(child)
    return node


def elements_in(parts: Iterable[Node | str]) -> list[Node]:
    return [part for part in parts if isinstance(part, Node)]


def outermost(root: Node, nodes: Iterable[Node]) -> list[Node]:
    """Those that are in no other of them, in the page's order."""
    chosen = set(nodes)
    ways = {ancestor for node in chosen for ancestor in node.ancestors()}
    found, stack = [], [root]
    while stack:
        if (node := stack.pop()) in chosen:
            found.append(node)
        elif node in ways:
            stack += reversed(node.elements)
    return found


def common_ancestor(nodes: list[Node]) -> Node:
    around = [nodes[0], *nodes[0].ancestors()]
    places = {node: place for place, node in enumerate(around)}
    return around[max(next((places[up] for up in (node, *node.ancestors()) if up in places), 0) for node in nodes)]


def one_line(text: str) -> str:
    return " ".join(NOT_TEXT.sub("", text).split())


@lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    """Classes in one spelling: `postBody nav__item` gives ` post-body nav-item `."""
    return f" {' '.join('-'.join(_WORD.findall(part)) for part in name[:500].split()).lower()} "


def _size_of(text: str) -> int:
    """In bytes, so that a sentence in Chinese weighs about as much as one in English."""
    return len(" ".join(text.split()).encode(errors="replace"))


class Tree:
    """The look-ups give the elements that the page had at first, and that still have a tag."""

    def __init__(self, document: LexborHTMLParser) -> None:
        self.document = document
        self.by_id: dict[str, Node] = {}
        self._by_tag: dict[str, list[Node]] = defaultdict(list)
        self._by_class: dict[str, list[Node]] = defaultdict(list)
        self._by_attribute: dict[str, list[Node]] = defaultdict(list)
        self._by_source: dict[int, Node] = {}
        self.body = self._copy(document.body, "body", None, 0) if document.body else element("body")
        self._classes = {name for names in self._by_class for name in names.split()}

    def close(self) -> None:
        """Without cycles it is freed at once, so the next page's tree gets memory that is still in the CPU's cache."""
        for node in self._by_source.values():
            node.parent = None

    def tagged(self, *tags: str) -> list[Node]:
        return [node for tag in tags for node in self._by_tag.get(tag, ()) if node.tag == tag]

    def having(self, *attributes: str) -> list[Node]:
        return [node for name in attributes for node in self._by_attribute.get(name, ()) if name in node.attributes]

    def classed(self, pattern: re.Pattern[str]) -> list[Node]:
        """Those in whose `words_of` classes the pattern is found."""
        names = filter(_search_for(pattern), self._by_class)
        return [node for name in names for node in self._by_class[name] if "class" in node.attributes]

    def with_id(self, pattern: re.Pattern[str]) -> list[Node]:
        is_found = _search_for(pattern)
        return [node for name, node in self.by_id.items() if node.size and is_found(name) and node["id"]]

    def has_name(self, name: str) -> bool:
        """Whether any element has this id or class."""
        return name in self.by_id or name in self._classes

    def select(self, selector: str) -> list[Node]:
        matches = whole_page(self.document).nodes(selector)
        found = (self.body if match.tag == "html" else self._by_source.get(match.mem_id) for match in matches)
        return [node for node in dict.fromkeys(found) if node and node.tag]

    def _copy(self, source: LexborNode, tag: str, parent: Node | None, depth: int) -> Node:
        """The busiest loop of all, which is why it is in one piece."""
        attributes = source.attributes
        self._by_source[source.mem_id] = node = Node(_OTHER_NAMES.get(tag, tag), attributes, parent)
        self._by_tag[node.tag].append(node)
        for name in attributes:
            if name == "class":
                self._by_class[attributes[name] or ""].append(node)
            elif (name == "id" or (name == "name" and tag == "a")) and (value := attributes[name]):
                self.by_id.setdefault(value, node)
            else:
                self._by_attribute[name].append(node)
        if tag in _NOT_ENTERED or depth == _DEEPEST:
            _sum_up(source, node, is_too_deep=depth == _DEEPEST)
        else:
            children, size, part = node.children, 0, source.first_child
            while part is not None:
                if (text := part.text_content) is not None:
                    if words := text.strip(" \t\n"):
                        if words.isprintable() and "  " not in words:  # Nothing to take out or to collapse.
                            size += len(words) if words.isascii() else len(words.encode())
                        else:
                            size += _size_of(text := NOT_TEXT.sub("", text))
                    children.append(text)
                elif (name_of_part := part.tag) not in _NEVER_SHOWN:
                    children.append(child := self._copy(part, name_of_part or "", node, depth + 1))
                    size += child.size
                    if child.linked:
                        node.linked += child.linked
                    if child.is_block:
                        node.is_block = True
                part = part.next
            node.size = size
        if tag == "a" and "href" in attributes:
            node.linked = node.size
        return node


def _sum_up(source: LexborNode, node: Node, *, is_too_deep: bool) -> None:
    """What is kept of an element whose children are not copied."""
    if node.tag == "script":
        node.attributes["text"] = source.text() if node["type"].startswith("math/") else ""
    elif node.tag == "svg":
        titles = (part.text() for part in islice(source.iter(), 2) if part.tag == "title")
        node.attributes.setdefault("title", next(titles, None))
    elif is_too_deep:
        deep = source.clone()
        deep.strip_tags(["script", "style"])
        node.children.append(text := NOT_TEXT.sub("", deep.text(separator=" ")))
        node.size = _size_of(text)


@cache
def _search_for(pattern: re.Pattern[str]) -> Callable[[str], bool]:
    """Each pattern has a cache of its own, because to hash a pattern takes as long as to search with it."""
    return lru_cache(maxsize=2048)(lambda classes: pattern.search(words_of(classes)) is not None)
