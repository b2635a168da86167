"""Tabs, each of which is written under its label."""

import re
from itertools import islice

from duracrawl.parse.text.tree import Node, Tree, element, elements_in, words_of

POINTERS = ("aria-controls", "data-target", "data-bs-target", "data-tab")

_STRIP = re.compile(
    r"[ -](?:tabs|tabbed-labels|tab-(?:list|nav|bar|labels|buttons|titles|headers?|menu)|tablist|nav-pills) "
)
_TAB = re.compile(" tab ")
_PANEL = re.compile(r"[ -](?:tabpanel|tabs?-(?:pane|panel)|tabbed-block|tab-?content) ")
_LONGEST_LABEL = 100


def label_tabs(tree: Tree) -> None:
    """Moves each tab's label to the top of its panel."""
    strips = [node for node in tree.having("role") if node["role"] == "tablist"] + tree.classed(_STRIP)
    strips += [node for node in tree.classed(_TAB) if {tab.tag for tab in node.elements} == {"button"}]
    holders = tree.classed(_STRIP) + tree.with_id(_STRIP)  # Of the strip and the panels together.
    strips += [first for holder in holders for first in holder.elements[:1] if first.tag == "ul"]
    for strip in dict.fromkeys(strips):
        tabs = [node for node in strip.walk() if node["role"] == "tab"] or [tab for tab in strip.elements if tab.size]
        if not tabs or any(tab.size > _LONGEST_LABEL or tab.find("pre") for tab in tabs):
            continue
        named = [next(filter(None, (target_of(node, tree) for node in tab.walk())), None) for tab in tabs]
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


def target_of(control: Node, tree: Tree) -> Node | None:
    names = [control[name].removeprefix("#") for name in POINTERS] + [control["href"].partition("#")[2]]
    return next((tree.by_id[name] for name in names if name in tree.by_id and tree.by_id[name].is_block), None)


def _panels_near(strip: Node, tabs: list[Node]) -> list[Node]:
    for holder in (strip, *islice(strip.ancestors(), 2)):
        others = [other for other in elements_in(holder.after(len(tabs) + 2)) if other.size]
        for group in (others, *(other.elements for other in others)):
            panels = [node for node in group if _PANEL.search(words_of(f"{node['role']} {node['class']}"))]
            by_tab = {panel["aria-labelledby"]: panel for panel in panels}
            if all(tab["id"] and tab["id"] in by_tab for tab in tabs):
                return [by_tab[tab["id"]] for tab in tabs]
            if len(panels) == len(tabs) or (group is others and len(panels) > len(tabs)):
                return panels
        if len(others) == 1 and len(others[0].elements) == len(tabs) and others[0].find("pre"):
            return others[0].elements
    return []
