"""A page as a flat list of blocks of text: paragraphs, headings, list items, code and tables."""

import re
from dataclasses import dataclass
from functools import cached_property

from lxml import etree
from lxml.html import HtmlElement

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_WHOLE = frozenset({*HEADINGS, "pre", "table"})
_BLOCK_TAGS = _WHOLE | {
    *("address", "article", "aside", "blockquote", "center", "dd", "details", "dialog", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "li", "main", "menu", "nav", "ol"),
    *("p", "section", "summary", "ul"),
}
_INVISIBLE = (
    *("script", "style", "template", "svg", "iframe", "object", "embed", "canvas", "audio", "video", "picture"),
    *("img", "select", "datalist", "textarea", "input", "noframes", "noembed", "title", "hr"),
)
_ASCII_SIGNS = bytes(code for code in range(128) if not chr(code).isalnum())
_HIDING_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_CHROME_TAGS = frozenset({"nav", "aside", "footer", "dialog", "menu", "noscript", "button"})
_CHROME_ROLES = frozenset({"navigation", "banner", "contentinfo", "complementary", "search", "dialog"})
_CHROME_NAME = re.compile(
    r"(?:^|\s)(?:(?:site|page|main|top|doc)[-_]?)?"
    r"(?:nav|navbar|navigation|navheader|navfooter|menu|sidebar|footer|breadcrumbs?|comments|share|related)(?:\s|$)",
    re.IGNORECASE,
)


@dataclass(eq=False)
class Block:
    element: HtmlElement
    letters: str  # Its text with nothing but letters and digits, for comparing.
    chrome: HtmlElement | None  # The nearest element around it that calls itself navigation, a sidebar or the like.

    @property
    def is_heading(self) -> bool:
        return self.element.tag in HEADINGS

    @cached_property
    def is_mostly_links(self) -> bool:
        linked = sum(len(letters_of(link.text_content())) for link in self.element.iter("a") if link.get("href"))
        return 2 * linked > len(self.letters) or next(self.element.iterancestors("a"), None) is not None


def letters_of(text: str) -> str:
    letters = text.encode(errors="replace").translate(None, _ASCII_SIGNS).decode()  # Quick, and mostly enough.
    return letters if letters.isalnum() else "".join(filter(str.isalnum, letters))


def split_into_blocks(body: HtmlElement) -> list[Block]:
    """Rewrites `body` so that all its visible text lies in blocks, and lists them in document order."""
    _remove_invisible(body)
    _flatten_layout_tables(body)
    containers = {body}
    for element in body.iter(*_BLOCK_TAGS):
        for ancestor in element.iterancestors():
            if ancestor in containers:
                break
            containers.add(ancestor)

    blocks = []
    stack: list[tuple[HtmlElement, HtmlElement | None]] = [(body, None)]
    while stack:
        element, chrome = stack.pop()
        if element is not body and _is_chrome(element):
            chrome = element
        if element in containers and element.tag not in _WHOLE:
            _wrap_loose_text(element, containers)
            stack.extend((child, chrome) for child in reversed(element))
        elif (text := element.text_content()).strip():
            blocks.append(Block(element, letters_of(text), chrome))
    return blocks


def _remove_invisible(body: HtmlElement) -> None:
    etree.strip_elements(body, *_INVISIBLE, with_tail=False)
    for element in body.xpath(".//*[@hidden or @style] | .//a[starts-with(@href, '#')]"):
        is_hidden = element.get("hidden") not in (None, "until-found") or _HIDING_STYLE.search(element.get("style", ""))
        if is_hidden or (element.tag == "a" and element.text_content().strip() in ("¶", "#", "§", "🔗")):
            element.drop_tree()


def _flatten_layout_tables(body: HtmlElement) -> None:
    for table in list(body.iter("table")):
        cells = table.xpath("./tr/* | ./*/tr/*")
        holds_page_parts = next(table.iterdescendants("table", *HEADINGS), None) is not None
        has_header = any(cell.tag == "th" for cell in cells)
        if len(cells) < 2 or table.get("role") == "presentation" or (holds_page_parts and not has_header):
            for part in [table, *table.xpath("./* | ./*/tr"), *cells]:
                part.tag = "div"


def _is_chrome(element: HtmlElement) -> bool:
    if element.tag == "aside" and "footnote" in element.get("class", ""):
        return False
    return (
        element.tag in _CHROME_TAGS
        or element.get("role") in _CHROME_ROLES
        or (element.tag != "section" and bool(_CHROME_NAME.search(element.get("id", ""))))
        or bool(_CHROME_NAME.search(element.get("class", "")))
    )


def _wrap_loose_text(container: HtmlElement, containers: set[HtmlElement]) -> None:
    """Put each run of text and inline elements between two blocks into a paragraph of its own."""

    def paragraph_of(text: str | None) -> HtmlElement:
        paragraph = container.makeelement("p")
        paragraph.text = text
        return paragraph

    children, run = list(container), None
    if container.text and container.text.strip():
        container.insert(0, run := paragraph_of(container.text))
    container.text = None
    for child in children:
        if child.tag in _BLOCK_TAGS or child in containers:
            tail, child.tail, run = child.tail, None, None
            if tail and tail.strip():
                child.addnext(run := paragraph_of(tail))
        else:
            if run is None:
                child.addprevious(run := paragraph_of(None))
            run.append(child)
