"""A page that is one long text. Only there is it safe to go further in than the page's main part."""

import re
from itertools import islice, pairwise

from duracrawl.parse.text.furniture import has_price, is_running_text, names
from duracrawl.parse.text.idioms import CALLOUT
from duracrawl.parse.text.tree import HEADINGS, PARAGRAPH, Node, words_of
from duracrawl.urls.normal_form import resolve, split

PRODUCT_TYPES = {"Product", "ProductGroup", "product"}
_BODY = re.compile(
    r" (?:\S*-)?(?:entry|post|article|story|blog|news)-?(?:content|body|text)(?:-\S*)? "
    r"| (?:markdown-body|prose|w-richtext) "
)
_LEAD = names("lead(?!-(?:media|image))|lede|standfirst|abstract|summary|intro|introduction|takeaways|tldr")
_OF_OTHERS = names("comments?|cookies?|consent|modal|popup|footer|reviews?|related|onetrust")
_OTHER_MEDIA = names(r"\w*gallery|slideshow|video")
_LEAVES = frozenset({"p", "ul", "ol", "table", "pre", "blockquote", "dl"})
# How much of the prose a part needs to be the article: if it calls itself so, and if only the page does.
_SHARE_IF_MARKED, _SHARE_IF_NOT = 0.6, 0.85


def longest_text(body: Node) -> Node | None:
    """The element with the most prose directly in it."""
    sizes: dict[Node, float] = {}

    def visit(node: Node, weight: float) -> None:
        is_outside = node.tag in ("nav", "footer", "dialog") or node["role"] in ("dialog", "alertdialog", "contentinfo")
        if is_outside and not node.find("main"):
            return
        if (node.tag == "aside" or _OF_OTHERS.search(words_of(f"{node['class']} {node['id']}"))) and node is not body:
            weight *= 1 if node.find("h1") else 0.05
        if (size := _own_prose(node)) and node.parent:
            sizes[node.parent] = sizes.get(node.parent, 0) + size * weight
        for child in node.elements:
            if child.is_block and child.unlinked >= PARAGRAPH:
                visit(child, weight)

    visit(body, 1)
    return max(sizes, key=sizes.__getitem__, default=None)


def is_an_article(types: set[str], core: Node | None, main: Node) -> bool:
    if core is None or _says_article(types):
        return core is not None
    if types & PRODUCT_TYPES:
        return False
    size = sum(map(_own_prose, core.elements))
    is_marked = any(node.tag == "article" or _is_body(node) for node in (core, *islice(core.ancestors(), 4)))
    if "article" in types:  # Open Graph's, which many sites put on every page.
        return is_marked or size > 0.1 * main.size
    return is_marked and size > max(1000, 0.3 * main.size)


def article_in(main: Node, title: Node | None, types: set[str], url: str) -> list[Node]:
    """The article's body, and what belongs to it from outside, such as its abstract."""
    prose, says_so = _prose_in(main), _says_article(types) or "article" in types
    node, total = main, prose[main]
    parts: list[Node] = [main]
    passed: list[Node] = []
    while total > 300 and (inner := _heaviest_in(node, title, prose)) and prose[inner] > 0.3 * total:
        others = [other for other in node.elements if other is not inner and other.size]
        if any(_is_of_equal_rank(other, inner, title, prose, says_so=says_so) for other in others):
            break
        before = node.elements[: node.elements.index(inner)]
        passed += [other for other in others if other.tag == "p" and is_running_text(other)]
        passed += [other for other in others if other.tag == "table" or CALLOUT.search(words_of(other["class"]))]
        if any(up.tag == "article" for up in inner.ancestors()):
            passed += _rest_of_the_text(others, before)
        passed += [other for other in others if _is_body(other) and other["class"] == inner["class"]]
        passed += [lead for other in before for lead in _leads_in(other, title)]
        is_own = inner.tag == "article" and title is not None and title.is_in(inner)
        if is_own or ((inner.tag == "article" or _is_body(inner)) and prose[inner] > _SHARE_IF_MARKED * total):
            parts, total = [inner, *passed], prose[inner]
        elif says_so and prose[inner] > _SHARE_IF_NOT * total and (not _is_body(parts[0]) or not others):
            parts = [inner, *passed]
        node = inner
    if prose[parts[0]] > 0.5 * parts[0].size:
        _remove_link_boxes(parts[0])
    if any("News" in name for name in types):
        _remove_news_inserts(parts[0], url)
    return parts


def _says_article(types: set[str]) -> bool:
    return any(name.endswith("Article") or name == "BlogPosting" for name in types)


def _is_body(node: Node) -> bool:
    return "articleBody" in node["itemprop"] or bool(_BODY.search(words_of(f"{node['class']} {node['id']}")))


def _own_prose(node: Node) -> int:
    size = node.unlinked - sum([child.unlinked for child in node.elements if child.is_block])
    return size if size >= PARAGRAPH or node.tag == "pre" else 0


def _prose_in(main: Node) -> dict[Node, int]:
    sizes: dict[Node, int] = {}

    def visit(node: Node) -> int:
        if node.tag in ("table", "ul", "ol") and node.linked * 3 < node.size:
            sizes[node] = node.unlinked
        else:
            inner = [child for child in node.elements if child.is_block and child.unlinked >= PARAGRAPH]
            sizes[node] = _own_prose(node) + sum([visit(child) for child in inner])
        return sizes[node]

    visit(main)
    return sizes


def _heaviest_in(node: Node, title: Node | None, prose: dict[Node, int]) -> Node | None:
    choices = [child for child in node.elements if child in prose]
    heaviest = max(choices, key=prose.__getitem__, default=None)
    if heaviest is None or heaviest.tag in _LEAVES or not any(child.is_block for child in heaviest.elements):
        return None
    # Of several articles, the page is about the one under its title.
    own = next((up for up in title.ancestors() if up.tag == "article"), None) if title else None
    if own and prose.get(own, 0) > 500 and not own.is_in(heaviest) and heaviest.find("article"):
        prose.update(dict.fromkeys((own, *own.ancestors()), prose[node]))
        return next((choice for choice in choices if own.is_in(choice)), heaviest)
    return heaviest


def _is_of_equal_rank(other: Node, body: Node, title: Node | None, prose: dict[Node, int], *, says_so: bool) -> bool:
    """Whether going on into `body` would lose content."""
    if other.find("pre") or (not says_so and has_price(other)):
        return True
    if other.tag != body.tag or (body.tag == "article" and title and title.is_in(body)):
        return False
    if body.tag in ("article", "section") and not says_so:
        return True
    return bool(body["class"]) and other["class"] == body["class"] and prose.get(other, 0) > 0.05 * prose[body]


def _rest_of_the_text(others: list[Node], before: list[Node]) -> list[Node]:
    """Lists and sections that follow the body inside its <article>, with their headings."""
    earlier = set(before)
    later = [other for other in others if other not in earlier]
    kept = {other for other in later if other.tag in _LEAVES | {"section"} and 3 * other.linked < other.size}
    return [*kept, *(above for above, below in pairwise(later) if above.tag in HEADINGS and below in kept)]


def _leads_in(part: Node, title: Node | None) -> list[Node]:
    if title is None and (heading := part.find(*HEADINGS)):
        return [heading]
    return [node for node in part.walk() if node.unlinked >= PARAGRAPH and _LEAD.search(words_of(node["class"]))]


def _remove_link_boxes(article: Node) -> None:
    """A list of links among the paragraphs, under a heading or in a table with headings, is part of the text."""
    for holder in article.walk():
        boxes = [box for box in holder.elements if box.tag in ("div", "section", "ul") and box.linked > 0.7 * box.size]
        if (
            boxes
            and not _is_under_a_column_head(holder)
            and not any(is_running_text(other) or other.tag in HEADINGS for other in holder.elements)
        ):
            for box in boxes:
                if not box.find("h1", "footnote") and not has_price(box):
                    box.remove()


def _is_under_a_column_head(cell: Node) -> bool:
    table = next((node for node in cell.ancestors() if node.tag == "table"), None) if cell.tag == "td" else None
    return table is not None and (first := table.find("th", "td")) is not None and first.tag == "th"


def _remove_news_inserts(story: Node, url: str) -> None:
    """Between the paragraphs of a news story: headlines of the site's other stories, and players for other media."""
    in_tables = {node for table in story.walk() if table.tag == "table" for node in table.walk()}
    for node in story.walk():
        is_a_part = node.is_block and node not in in_tables and 0 < node.size < story.size / 2
        if is_a_part and (_OTHER_MEDIA.search(words_of(node["class"])) or _is_a_headline(node, url)):
            node.remove()


def _is_a_headline(node: Node, url: str) -> bool:
    link = node.find("a") if node.tag in ("p", "div", "ul") and node.linked > 0.7 * node.size else None
    target = resolve(link["href"], url) if link and link.size > 25 else None
    if target is None or re.search(r"\.(?:pdf|docx?|xlsx?|zip)$", target):
        return False
    return split(target).bare_host == split(url).bare_host
