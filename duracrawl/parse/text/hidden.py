"""What a visitor cannot see, and what they see after a click: tabs, answers that fold out, and the like."""

import re
from itertools import islice

from duracrawl.parse.text.tree import Node, Tree, element, words_of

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
_POINTERS = ("aria-controls", "data-target", "data-bs-target", "data-tab")

_STRIP = re.compile(
    r"[ -](?:tabs|tabbed-labels|tab-(?:list|nav|bar|labels|buttons|titles|headers?|menu)|tablist|nav-pills) "
)
_PANEL = re.compile(r"[ -](?:tabpanel|tabs?-(?:pane|panel)|tabbed-block|tab-?content) ")
_LONGEST_LABEL = 100


def label_tabs(tree: Tree) -> None:
    """Moves each tab's label to the top of its panel."""
    strips = [node for node in tree.having("role") if node["role"] == "tablist"] + tree.classed(_STRIP)
    for strip in dict.fromkeys(strips):
        tabs = [node for node in strip.walk() if node["role"] == "tab"] or [tab for tab in strip.elements if tab.size]
        if not tabs or any(tab.size > _LONGEST_LABEL for tab in tabs):
            continue
        named = [next(filter(None, (_target_of(node, tree) for node in tab.walk())), None) for tab in tabs]
        panels = [panel for panel in named if panel] if all(named) else _panels_near(strip, tabs)
        for tab, panel in zip(tabs, panels, strict=False):
            if panel.is_in(tab) or strip.is_in(panel):
                continue
            first = next((child for child in panel.walk() if child.size and child.size <= _LONGEST_LABEL), None)
            if panel.size and not (first and first.text == tab.text):
                panel.add(element("div", element("label-of-part", element("p", tab.text))), first=True)
            panel.attributes["role"] = "tabpanel"
            tab.remove()
    for label in tree.tagged("label"):  # Tabs that are made with styles alone have their labels in place.
        if re.search(r"[ -]tabs?[ -]", words_of(label["class"])):
            label.become("label-of-part", [element("p", label.text)])


def _target_of(control: Node, tree: Tree) -> Node | None:
    names = [control[name].removeprefix("#") for name in _POINTERS] + [control["href"].partition("#")[2]]
    return next((tree.by_id[name] for name in names if name in tree.by_id and tree.by_id[name].is_block), None)


def _panels_near(strip: Node, tabs: list[Node]) -> list[Node]:
    for holder in islice(strip.ancestors(), 3):
        others = [child for child in holder.elements if not strip.is_in(child)][:50]
        for group in (others, *(other.elements for other in others)):
            panels = [node for node in group if _PANEL.search(words_of(f"{node['role']} {node['class']}"))]
            by_tab = {panel["aria-labelledby"]: panel for panel in panels}
            if all(tab["id"] and tab["id"] in by_tab for tab in tabs):
                return [by_tab[tab["id"]] for tab in tabs]
            if len(panels) == len(tabs):
                return panels
        if len(others) == 1 and len(others[0].elements) == len(tabs) and others[0].find("pre"):
            return others[0].elements
    return []


def remove_hidden(tree: Tree, wanted: list[Node]) -> None:
    """`wanted` and what is around it stay, hidden or not."""
    _place_streamed_parts(tree)
    kept = {node for part in wanted for node in (part, *part.ancestors())}
    hidden = [node for node in tree.having("hidden") if node["hidden"] != "until-found"]
    hidden += [node for node in tree.having("style") if _HIDING_STYLE.search(node["style"])]
    hidden += [node for node in tree.classed(_HIDING_CLASS) if _is_hidden_by_class(node)]
    opened = _opened_by_a_click(tree) if hidden else set()
    hidden = [node for node in hidden if not _folds_out(node, opened)]
    hidden += tree.classed(_A_DOUBLE)
    hidden += [node for node in tree.classed(_FOR_SCREEN_READERS) if _is_only_a_hint(node)]
    hidden += [node for node in tree.tagged("dialog") if "open" not in node.attributes] + tree.tagged("noscript")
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
    parent = node.parent
    if parent is None or node.tag == "h1":
        return False
    doubles = [other for other in parent.elements[:4] if other["aria-hidden"] == "true" and other.size]
    if doubles and re.search(r"\d", node.text):
        for double in doubles:
            double.remove()
        return False
    return not any(cell.tag == "td" and cell.size == node.size for cell in islice(node.ancestors(), 3))


def _opened_by_a_click(tree: Tree) -> set[Node]:
    controls = tree.having(*_POINTERS) + [link for link in tree.tagged("a") if link["href"].startswith("#")]
    plain = (node for node in controls if node["aria-haspopup"] in ("", "false") and not _pops_up(node))
    return {target for node in plain if (target := _target_of(node, tree))}


def _pops_up(node: Node) -> bool:
    names = f"{node.tag} {node['role']} {node['class']} {node['id']} {node['data-toggle']} {node['data-bs-toggle']}"
    return _POPS_UP.search(words_of(names)) is not None


def _folds_out(node: Node, opened: set[Node]) -> bool:
    if node["role"] == "tabpanel":
        return True
    if _pops_up(node) or node.tag == "form" or 2 * node.linked > node.size:
        return False
    names = words_of(f"{node['class']} {node['id']} {node.parent['class'] if node.parent else ''}")
    return node in opened or (node.is_block and _FOLDS_OUT.search(names) is not None)


def _place_streamed_parts(tree: Tree) -> None:
    """React sends slow parts of a page last and hidden, and a script moves each to its place."""
    for part in tree.having("hidden"):
        if match := re.fullmatch(r"(.*)S:(\w+)", part["id"]):
            place = tree.by_id.get(f"{match[1]}B:{match[2]}") or tree.by_id.get(f"{match[1]}P:{match[2]}")
            if place and place.tag == "template" and not place.is_in(part) and len(list(place.ancestors())) < 60:
                children = part.children
                part.remove()
                place.become("span", children)
