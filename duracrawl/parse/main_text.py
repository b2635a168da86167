"""A page's main text.

trafilatura finds the prose. Its own output loses most headings, many code blocks and whole tables of contents on
reference pages, so it serves as a vote on the page's blocks, and the chosen blocks are written from the page itself.
"""

import copy
from collections import Counter

import trafilatura
from lxml import etree
from lxml.html import HtmlElement
from trafilatura.settings import Document, Extractor

from duracrawl.model.settings import TextFormat
from duracrawl.parse.blocks import Block, letters_of, split_into_blocks
from duracrawl.parse.writing import write_text

_OPTIONS = Extractor(fast=True, comments=False, output_format="xml")
# trafilatura's time grows with the number of elements, and these say nothing about a block.
_STYLING = ("span", "code", "em", "strong", "b", "i", "u", "tt", "kbd", "samp", "var", "abbr", "acronym", "sub", "sup")
_NAMING_SPAN = "duracrawl-span"
_PROSE_LETTERS = 40  # A shorter block, such as "Next", can occur in trafilatura's text by chance.
_BARE_PROSE_LETTERS = 300  # Less than this says little about where a page's content lies.
_SHORT_PROSE_LETTERS = 600
_INDEX_PROSE_LETTERS = 1500  # A page with more prose than this is not a mere index, however many links it has.


def extract_main_text(root: HtmlElement, text_format: TextFormat) -> str:
    """Rewrites `root` on the way."""
    body = root.find("body")
    if body is None:
        return ""
    blocks = split_into_blocks(body)
    chosen = _choose(blocks, _found_by_trafilatura(root, blocks), body)
    for block in blocks:
        if block not in chosen:
            block.element.drop_tree()
    return write_text(body, text_format)


def _found_by_trafilatura(root: HtmlElement, blocks: list[Block]) -> str:
    apart: list[HtmlElement] = []
    for block in blocks:
        element = block.element
        # Where it finds no article, it takes only paragraphs that call themselves so.
        if element.tag == "div" and len(block.letters) >= _PROSE_LETTERS and not block.is_mostly_links:
            element.tag = "p"
        # A span that is no part of a sentence may name its block, as in class="byline".
        if element.tag != "pre" and not (element.text or "").strip():
            apart += element.iterchildren("span")
    for span in apart:
        span.tag = _NAMING_SPAN
    etree.strip_tags(plain_copy := copy.deepcopy(root), *_STYLING)
    for span in (*apart, *plain_copy.iter(_NAMING_SPAN)):
        span.tag = "span"
    found = trafilatura.bare_extraction(plain_copy, options=_OPTIONS)
    return letters_of("".join(found.body.itertext())) if isinstance(found, Document) else ""


def _choose(blocks: list[Block], found_letters: str, body: HtmlElement) -> set[Block]:
    voted = _voted_for(blocks, found_letters)
    prose = [block for block in blocks if block in voted and len(block.letters) >= _PROSE_LETTERS]
    misnamed = _misnamed_chrome(prose)
    content = [block for block in blocks if block.chrome is None or block.chrome is misnamed]
    prose = [block for block in prose if block.chrome is None or block.chrome is misnamed]
    main = next(iter(body.xpath(".//main | .//*[@role='main']")), body)
    if not prose:
        return set(_within(main, content) or content or blocks)

    region = _smallest_container(prose)
    if _size(prose) < _INDEX_PROSE_LETTERS:
        is_bare = _size(prose) < (_BARE_PROSE_LETTERS if main is body else _SHORT_PROSE_LETTERS)
        page = _within(main if is_bare and _within(main, prose) == prose else region, content)
        is_index = _size([block for block in page if block.is_mostly_links]) > _size(prose)
        # With little prose, as on a product's page, the short lines are content too, if the page says where that is.
        if is_index or (main is not body and _size(prose) < _SHORT_PROSE_LETTERS):
            return {*page, *_headings_over(set(page), set(page), content)}

    inside = set(_within(region, content))
    chosen = {block for block in inside if not block.is_heading and (block in voted or _is_structure(block))}
    chosen.update(prose)
    if main is not body:
        chosen.update(
            block for block in _within(main, content) if block.element.tag in ("pre", "table") and _is_structure(block)
        )
    return chosen | _headings_over(chosen, inside, content)


def _misnamed_chrome(prose: list[Block]) -> HtmlElement | None:
    """A class such as "sidebar" on a wrapper of the whole article must not cost the article."""
    sizes: Counter[HtmlElement | None] = Counter()
    for block in prose:
        sizes[block.chrome] += 0 if block.is_mostly_links else len(block.letters)
    return next((chrome for chrome, size in sizes.most_common(1) if size >= _BARE_PROSE_LETTERS), None)


def _voted_for(blocks: list[Block], found_letters: str) -> set[Block]:
    voted, position = set(), 0
    for block in blocks:
        letters = block.letters
        if len(letters) < _PROSE_LETTERS:
            # It counts only near where the last block was found.
            if found_letters.find(letters, position, position + 50 * _PROSE_LETTERS) >= 0:
                voted.add(block)
            continue
        # Either end will do, since trafilatura drops some inline elements.
        for part in (letters[:_PROSE_LETTERS], letters[-_PROSE_LETTERS:]):
            at = found_letters.find(part, position)
            if at >= 0 or (at := found_letters.find(part, 0, position + _PROSE_LETTERS)) >= 0:
                voted.add(block)
                position = at + (len(letters) - _PROSE_LETTERS if letters.startswith(part) else 0)
                break
    return voted


def _is_structure(block: Block) -> bool:
    element = block.element
    if element.tag in ("pre", "table"):
        return element.tag == "pre" or not block.is_mostly_links or element.find(".//th") is not None
    # List items built of several blocks are left to the vote: they are mostly teasers and picture galleries.
    is_definition = next(element.iterancestors("dd"), None) is not None
    return (is_definition or element.tag in ("li", "dt", "dd")) and not block.is_mostly_links


def _headings_over(chosen: set[Block], inside: set[Block], blocks: list[Block]) -> set[Block]:
    """The headings with chosen text beneath them. From outside the main region, only the page's own heading."""
    headings: set[Block] = set()
    outline: list[Block] = []
    for block in blocks:
        if block.is_heading and (block in inside or block.element.tag == "h1"):
            outline = [*(above for above in outline if str(above.element.tag) < str(block.element.tag)), block]
        elif block in chosen:
            headings.update(outline)
    return headings


def _smallest_container(blocks: list[Block]) -> HtmlElement:
    around_last = set(blocks[-1].element.iterancestors())
    container = next(ancestor for ancestor in blocks[0].element.iterancestors() if ancestor in around_last)
    while (
        container.tag in ("ul", "ol", "dl", "li", "dd", "blockquote") and (parent := container.getparent()) is not None
    ):
        container = parent
    return container


def _within(container: HtmlElement, blocks: list[Block]) -> list[Block]:
    elements = set(container.iter())
    return [block for block in blocks if block.element in elements]


def _size(blocks: list[Block]) -> int:
    return sum(len(block.letters) for block in blocks)
