"""What a visitor cannot see, unlike what they see after a click, such as an answer that folds out."""

import re
from itertools import islice

from duracrawl.parse.text.addresses import IMAGE_SOURCES
from duracrawl.parse.text.tabs import POINTERS, target_of
from duracrawl.parse.text.tree import Node, Tree, elements_in, words_of

_HIDING_STYLE = re.compile(r"(?:^|[;\s])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_HIDING_CLASS = re.compile(
    r" (?:hidden|hide|d-none|is-hidden|u-hidden|w-condition-invisible|w-dyn-hide|mw-editsection) "
)
_SHOWN_ON_WIDE_SCREENS = re.compile(r"\b(?:sm|md|lg|xl|2xl)[:-](?:block|flex|grid|inline|table|contents)|\bshow\b")
# The page is read as a wide screen shows it. These repeat for a narrow one, or for a carousel, what it says elsewhere.
_A_DOUBLE = re.compile(
    r" (?:(?:sm|md|lg)-hidden|hidden-(?:lg|desktop)|d-(?:md|lg)-none|visible-xs|mobile-?only"
    r"|only-mobile|hide-(?:on-)?desktop"
    r"|desktop-hidden|large-up-hide|medium-up-hide|slick-cloned|swiper-slide-duplicate|cloned) "
)
_FOR_SCREEN_READERS = re.compile(
    r"[ -](?:sr-only|visually-?hidden|screen-reader(?:-text|-only)?|show-for-sr|offscreen) "
)
_FOLDS_OUT = re.compile(
    r"[ -](?:tab|tabs|tabpanel|tabcontent|tabbed|accordion|collapse|collapsible|faqs?|answer|spoiler|toggle|panel"
    r"|expand\w*|read-more|description|transcript)[ -]"
)
_POPS_UP = re.compile(
    r"[ -](?:menu|dialog|alertdialog|alert|status|listbox|tooltip|modal|popup|dropdown|error|nav)[ -]"
)


def remove_hidden(tree: Tree, wanted: list[Node]) -> None:
    """`wanted` and what is around it stay, hidden or not."""
    kept = {node for part in wanted for node in (part, *part.ancestors())}
    hidden = [node for node in tree.having("hidden") if node["hidden"] != "until-found"]
    hidden += [node for node in tree.having("style") if _HIDING_STYLE.search(node["style"])]
    hidden += [node for node in tree.classed(_HIDING_CLASS) if _is_hidden_by_class(node)]
    opened = _opened_by_a_click(tree) if hidden else set()
    hidden = [node for node in hidden if not _folds_out(node, opened)]
    hidden += tree.classed(_A_DOUBLE)
    hidden += [node for node in tree.classed(_FOR_SCREEN_READERS) if _is_only_a_hint(node)]
    hidden += [node for node in tree.tagged("dialog") if "open" not in node.attributes]
    hidden += [node for node in tree.tagged("noscript") if not _is_the_only_real_image(node)]
    largest = max(hidden, key=lambda node: node.unlinked, default=None)
    size = largest.unlinked if largest else 0
    for node in hidden:
        if node not in kept and node is not largest and node is not tree.body:
            node.remove()
    # Some pages hide all of their content until a script shows it, or have it only for visitors without scripts.
    if largest and largest not in kept and not (size > 300 and largest.unlinked > 0.8 * tree.body.unlinked):
        largest.remove()


def _is_hidden_by_class(node: Node) -> bool:
    classes = node["class"].split()
    is_plain = any(_HIDING_CLASS.fullmatch(f" {name} ") for name in classes)  # Not `md:hidden`.
    return is_plain and not _SHOWN_ON_WIDE_SCREENS.search(node["class"])


def _is_only_a_hint(node: Node) -> bool:
    """Not where the eye gets a picture or a fancy form of it instead, as with a tick in a table, or a price."""
    if node.tag == "h1" or any(cell.tag == "td" and cell.size == node.size for cell in islice(node.ancestors(), 3)):
        return False
    doubles = [other for other in elements_in(node.after(1) + node.before(1)) if other["aria-hidden"] == "true"]
    if not re.search(r"\d", text := node.text):
        return True
    if doubles and len(doubles[0].elements) > 1 and not re.search(r"[^\W\d]{4}", text):  # A price set in pieces.
        doubles[0].remove()
    return any(double.size for double in doubles) or not doubles


def _opened_by_a_click(tree: Tree) -> set[Node]:
    controls = tree.having(*POINTERS) + [link for link in tree.tagged("a") if link["href"].startswith("#")]
    plain = (node for node in controls if node["aria-haspopup"] in ("", "false") and not _pops_up(node))
    return {target for node in plain if (target := target_of(node, tree))}


def _pops_up(node: Node) -> bool:
    names = f"{node.tag} {node['role']} {node['class']} {node['data-toggle']} {node['data-bs-toggle']}"
    return _POPS_UP.search(words_of(names)) is not None


def _folds_out(node: Node, opened: set[Node]) -> bool:
    if node["role"] == "tabpanel":
        return True
    is_a_menu = 2 * node.linked > node.size and sum(inner.tag == "a" for inner in node.walk()) > 1
    if (
        is_a_menu
        or _pops_up(node)
        or node.tag == "form"
        or (node not in opened and _POPS_UP.search(words_of(node["id"])))
    ):
        return False
    if node in opened or (node["role"] == "region" and node["aria-labelledby"]):
        return True
    above = [part for other in elements_in(node.before(1)) if other.size < 300 for part in islice(other.walk(), 4)]
    has_a_button = any("aria-expanded" in part.attributes and not part["aria-haspopup"] for part in above)
    names = words_of(f"{node['class']} {node['id']} {node.parent['class'] if node.parent else ''}")
    return node.is_block and (has_a_button or _FOLDS_OUT.search(names) is not None)


def _is_the_only_real_image(noscript: Node) -> bool:
    """A script would have put it in place of the stand-in before it."""
    image, before = noscript.find("img"), elements_in(noscript.before(1))
    if noscript.size or image is None or not before or before[0].tag != "img":
        return False
    return not any(before[0][name] and not before[0][name].startswith("data:") for name in IMAGE_SOURCES)
