"""What stands around a page's content, and inside it: menus, buttons, teasers, banners and forms.

A name alone is weak evidence, since `related` or `sidebar` may be on anything. So most also need the right shape.
"""

import re
from collections.abc import Iterable
from itertools import islice, pairwise
from typing import Literal

from duracrawl.parse.text.tree import HEADINGS, PARAGRAPH, Node, Tree, elements_in, words_of

Kind = Literal["article", "thread", "product", "other"]

_TAGS = ("nav", "search", "dialog", "menu")
_ROLES = {
    "navigation",
    "banner",
    "contentinfo",
    "search",
    "dialog",
    "alertdialog",
    "menu",
    "menubar",
    "listbox",
    "tooltip",
}


def names(*patterns: str) -> re.Pattern[str]:
    """Any of these as a word of a class or id, unless that only says what the element has or is about."""
    not_about = r"(?!(?:has|with|no|is|tag|category|hide|show|term|topic|type|tax|format|single)-)"
    return re.compile(rf" {not_about}(?:\S*-)?(?:{'|'.join(patterns)})[ -]")


_PLAINLY = names(
    "breadcrumbs?|bread-crumbs?|navbar|navheader|navfooter|mainmenu|submenu|mega-?menu|subnav|topbar|top-bar|masthead",
    "cookies?-(?:banner|notice|consent|bar|law|popup|settings|message|policy|status)|onetrust|cookiebot|cky|cmplz",
    "(?:consent|gdpr)-(?:banner|manager|dialog|notice)|modal|popup|popover"
    "|lightbox(?!-container)|offcanvas|flyout|rollover-block|hovercard",
    "minicart|mini-cart|cart-drawer|skip-(?:link|to|nav)|advert|advertisement|adsbygoogle|outbrain|taboola",
    "ad-(?:slot|container|wrapper|unit|label|banner)|pagination|pager|prev-next|next-prev|post-navigation|back-to-top",
    "author-(?:bio|box|info|card|description|profile|detail)|about-author|(?:post|entry|article)-tags|tags-links",
    "(?:site|page|global|main)-footer|(?:site|global)-header|(?:top|bottom)-?lang|language-(?:switcher|selector)",
    "(?:product|collection|sidebar)-filters?|quick-(?:shop|view|add)|print-header",
)
_COMMENTS = names("comments?|commentlist|disqus|respond")
_REVIEWS = names("reviews|review-(?:list|section|widget|container)|yotpo|okendo|jdgm|bazaarvoice|stamped")
_IF_SHORT = names(
    "(?<= )share|share(?=-)|sharing|sharedaddy|social|addtoany|newsletter|subscribe"
    "|signup|sign-up|optin|toolbar|feedback|copyright",
    "sort-by|wishlist|add-to-cart|disclaimer|disclosure|sponsored|(?<= )ads?|paywall",
)
_IF_TEASERS = names(
    "related|relatedposts|recommended|recommendations?|trending|popular|recent-posts|more-(?:stories|articles|posts)",
    "upsells?|cross-sells?|recently-viewed|read-next|yarpp|similar|facets?|drawer|recirc|breaking"
    "|latest-(?:news|posts|stories)|share",
)
_IF_LINKS = names("nav|navigation|menu|dropdown|header|tags|tag-list|categories|filters?|login|actions|promo|banner")
_BESIDE = names("sidebar|side-bar|aside|rail|footer|widget-area")
_PART_OF_THE_TEXT = names("note|tip|hint|warning|caution|important|danger|callout|admonition|quote|onebox|footnotes?")
_BYLINE = names("byline|(?:post|entry|article)-(?:meta|date|info|author)|reading-time|read-time|avatar|credit")
_OVER_TEASERS = re.compile(
    r"(?:(?:related|similar|recommended|popular|trending)"
    r"(?=\W*$| (?:post|article|stor|news|product|item|thread|topic|question|content|video|reading|search|for|now))"
    r"|most (?:read|popular|viewed)|recently viewed|you (?:may|might)"
    r"|more (?:from|like|stories|articles|posts|on|to explore)|(?:people|customers) (?:who|also)"
    r"|(?:read|up) next|read more"
    r"|(?:recent|latest) (?:posts|articles|stories|news)|frequently bought|complete the look|don.t miss|keep reading"
    r"|also read|you.ll also|other customers)\b",
    re.IGNORECASE,
)
_NEVER_BY_NAME = HEADINGS | {"footnote", "pre", "code", "td", "th", "tr", "dt", "dd"}
_ONLY_AN_ORDER = re.compile(r"(?:show|read|see|view|load|copy|close|open|toggle|menu|more|share|filter|sort)\b", re.I)
_PRICE = re.compile(
    r"(?:[$€£¥₹₩₽₺]|\b(?:CHF|USD|EUR|GBP|AUD|CAD|Rs\.?))\s?\d|\d\s?(?:[€£₽円元]|(?:USD|EUR|CHF|kr|zł|Kč)\b)"
)
_SHORT = 600


def remove_buttons(tree: Tree) -> None:
    for button in tree.tagged("button"):
        if not (_is_over_an_answer(button, tree) or button.find(*HEADINGS) or _is_part_of_a_line(button)):
            button.remove()


def _is_over_an_answer(button: Node, tree: Tree) -> bool:
    if not ("aria-expanded" in button.attributes or re.search("accordion|collapsible", button["class"])):
        return False
    answer = tree.by_id.get(button["aria-controls"]) or next(iter(elements_in(button.after(1))), None)
    is_shown = answer.size > 0 if answer else button.size > 20
    return is_shown and button["aria-haspopup"] in ("", "false") and not _ONLY_AN_ORDER.match(button.text)


def _is_part_of_a_line(button: Node) -> bool:
    if button.parent and any(node.tag in (*HEADINGS, "dt", "th", "summary") for node in islice(button.ancestors(), 2)):
        return button.size * 2 > button.parent.size
    return button.text.endswith("?") or _is_in_a_sentence(button)


def remove_furniture(tree: Tree, kind: Kind, certain: Iterable[Node]) -> None:
    """The elements around what is `certain` to be content stay, since their names cannot be meant of all in them."""
    spared = {node for part in certain for node in (part, *part.ancestors())}
    doomed = tree.tagged(*_TAGS) + [node for node in tree.having("role") if node["role"] in _ROLES]
    doomed += [node for node in tree.tagged("header", "footer") if _is_the_sites(node)]
    doomed += [node for node in _named(tree, _PLAINLY) if not node.find("pre")]
    doomed += [node for node in _named(tree, _COMMENTS) if not _is_in_code(node)] if kind != "thread" else []
    doomed += [node for node in _named(tree, _REVIEWS) if node.size > 200] if kind == "product" else []
    _remove(doomed, spared)

    doomed = [node for node in _named(tree, _IF_SHORT) if _is_short(node)]
    doomed += [node for node in _named(tree, _IF_TEASERS) if _are_teasers(node) and not _is_a_table_of_facts(node)]
    doomed += [node for node in _named(tree, _IF_LINKS) if _is_a_menu(node)]
    beside = tree.tagged("aside") + [node for node in tree.having("role") if node["role"] == "complementary"]
    doomed += [node for node in beside + _named(tree, _BESIDE) if _is_beside_the_content(node)]
    doomed += [form for form in tree.tagged("form") if _is_to_fill_in(form)]
    doomed += [label for label in tree.tagged("label") if label.size < 60 and not _is_a_title(label)]
    doomed += [node for node in _named(tree, _BYLINE) if node.size < 200] if kind == "article" else []
    # A page without prose has no core to spare. What is most of it is its content, whatever its name.
    most = 0.6 * tree.body.size if kind != "article" else tree.body.size
    _remove([node for node in doomed if node.size <= most or node.tag == "aside"], spared)
    for heading in tree.tagged(*HEADINGS - {"h1"}):
        if heading.size < 60 and _OVER_TEASERS.match(heading.text):
            _remove_teasers_under(heading, spared)
    _remove(_around_the_logo(tree), spared)


def _remove(doomed: list[Node], spared: set[Node]) -> None:
    for node in doomed:
        if node.tag and node not in spared and not _is_in_a_sentence(node):
            node.remove()


def _named(tree: Tree, pattern: re.Pattern[str]) -> list[Node]:
    by_id = [node for node in tree.with_id(pattern) if not _is_a_section_called(node, node["id"])]
    return [node for node in tree.classed(pattern) + by_id if node.tag not in _NEVER_BY_NAME]


def _is_a_section_called(node: Node, name: str) -> bool:
    """Its id is made from its heading, which may well be "Pagination" or "Comments"."""
    first = next((child for child in node.elements[:3] if child.size), None)
    if not (first and first.tag in HEADINGS and words_of(first.text.replace(" ", "-")).endswith(words_of(name)[1:])):
        return False
    return not node.find("form", "time") and 2 * node.linked < node.size


def _links_in(node: Node) -> int:
    return len({link["href"] for link in node.walk() if link.tag == "a" and link.size})


def _is_short(node: Node) -> bool:
    return node.unlinked < _SHORT and not node.find("blockquote", "pre", "table") and not has_price(node)


def _is_in_code(node: Node) -> bool:
    return any(ancestor.tag == "code" for ancestor in islice(node.ancestors(), 3))


def _are_teasers(node: Node) -> bool:
    """Mostly links, or short items that each have one as their headline, or boxes to tick."""
    if node.find("pre") or not node.size:
        return False
    links = [link for link in node.walk() if link.tag == "a" and link.linked and not _is_in_a_sentence(link)]
    headlines = len({link["href"] for link in links})
    is_a_list = headlines > 1 and node.size < 300 * headlines
    return is_a_list or (3 * node.linked > node.size and headlines > 0) or node.find("input") is not None


def _is_a_menu(node: Node) -> bool:
    return 2 * node.linked > node.size and _links_in(node) > 1 and not has_price(node)


def has_price(node: Node) -> bool:
    return node.size < 100_000 and _PRICE.search(node.raw_text()) is not None


def _is_the_sites(node: Node) -> bool:
    """As opposed to the header or footer of an article, a card or a quotation."""
    around = {ancestor.tag for ancestor in node.ancestors()}
    if node.tag == "footer":
        return not (around & {"blockquote", "figure", "li"} or node.find("footnote") or "footnote" in node["class"])
    is_a_bar = node.find("nav") is not None or 2 * node.linked > node.size
    return is_a_bar and not around & {"article", "main", "section", "li"}


def _is_beside_the_content(node: Node) -> bool:
    """A box between the paragraphs of a text belongs to it, whatever it is called."""
    if node.parent is None or node.find("footnote", "pre") or node.parent.tag in ("li", "dd", "blockquote"):
        return False
    links = _links_in(node)
    if links < 4 and _PART_OF_THE_TEXT.search(words_of(f"{node['class']} {node['role']}")):
        return False
    if node.size < _SHORT and links < 3 and has_price(node):  # Where a product is bought, or the foot of its card.
        return False
    if 2 * node.linked > node.size or node.find("form", "input"):
        return True
    before, after = (any(map(_is_text, elements_in(side))) for side in (node.before(), node.after()))
    return not (before and after) if node.parent.tag == "body" else not (before or after)


def _is_text(node: Node) -> bool:
    return (node.tag == "p" and node.unlinked > 0) or is_running_text(node)


def is_running_text(node: Node) -> bool:
    if node.tag == "pre" or (node.tag == "p" and node.unlinked > PARAGRAPH):
        return True
    if "paragraph" in node["class"] and node.unlinked > PARAGRAPH:
        return True
    return any(isinstance(child, str) and len(child.strip()) > PARAGRAPH for child in node.children)


def _is_to_fill_in(form: Node) -> bool:
    """Some frameworks put one form around all of a page, and shops put a product's price in one."""
    controls = sum(node.tag in ("input", "select", "textarea") and node["type"] != "hidden" for node in form.walk())
    return controls > 0 and form.size < 300 + 150 * controls and not has_price(form)


def _is_a_title(label: Node) -> bool:
    """Of a task, of a row, or of an answer that styles fold out."""
    if label.find("checkbox") or any(box.tag == "checkbox" for box in elements_in(label.before(1))):
        return True
    is_of_a_row = label.parent is not None and label.parent.tag in ("td", "th", "dt")
    return is_of_a_row or bool(re.search("accordion|toggle|faq", label["class"])) or label.text.endswith("?")


def _is_in_a_sentence(node: Node) -> bool:
    near = () if node.is_block else (*node.before(3), *node.after(3))
    return any(isinstance(text, str) and len(text.strip()) > 3 for text in near)


def _around_the_logo(tree: Tree) -> list[Node]:
    """What is left of a site's header that is not marked as one: its logo, and perhaps a motto."""
    logo = next(iter(tree.tagged("img")), None)
    if not (logo and "logo" in logo["class"] and logo.parent and logo.parent.tag == "a"):
        return []
    return [node for node in logo.ancestors() if node.size < PARAGRAPH and not node.find("body", *HEADINGS)][-1:]


def _remove_teasers_under(heading: Node, spared: set[Node]) -> None:
    """Such a heading begins a box of links to other pages."""
    for inner, box in pairwise((heading, *islice(heading.ancestors(), 5))):
        if box in spared or any(isinstance(other, str) or other.size for other in inner.before()):
            return
        if box.size > heading.size + 40:
            if _are_teasers(box):
                box.remove()
            return


def _is_a_table_of_facts(node: Node) -> bool:
    """Teasers are not set in columns with headings, and a manual's cross-references may be."""
    return node.tag == "table" and node.find("th") is not None
