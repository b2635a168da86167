"""Putting together a page that was sent in parts. React and Solid send the slow ones last, for a script to place."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_MOST_PARTS = 500  # Each costs a search of the page.
_REACT_PART = re.compile(r"([\w-]*)S:([0-9a-f]+)")
_SOLID_PLACE = re.compile(r"pl-([\w-]+)")
_OPENS, _CLOSES = ("<!--$-->", "<!--$?-->", "<!--$!-->", "<!--$~-->"), "<!--/$-->"


def place_streamed_parts(document: LexborHTMLParser) -> bool:
    """Returns whether the page may have had any."""
    if not document.css_first("template[id*='B:'], template[id*='P:'], template[id^='pl-']"):
        return False
    nested = {node.mem_id for node in document.css("[id*='S:'] [id*='S:']")}  # Each would be copied again and again.
    for part in document.css("[hidden][id*='S:'], [hidden] > [id*='S:']")[:_MOST_PARTS]:
        if part.mem_id not in nested and (name := _REACT_PART.fullmatch(part.id or "")):
            place = document.css_first(f"template[id='{name[1]}B:{name[2]}'], template[id='{name[1]}P:{name[2]}']")
            if place and not _is_inside(place, part):
                _fill(place, part, _react_stand_in(place) if "B:" in (place.id or "") else [])
    for template in document.css("template[id]")[: 2 * _MOST_PARTS]:
        if _SOLID_PLACE.fullmatch(name_of_place := f"pl-{template.id}"):
            place = document.css_first(f"template[id='{name_of_place}']")
            content = place and _content_of(template)
            if place and content:
                _fill(place, content, _up_to(place, f"<!--{name_of_place}-->"))
    return True


def _content_of(template: LexborNode) -> LexborNode | None:
    markup = (template.html or "").partition(">")[2]
    around = "<table><tbody>" if markup.startswith("<tr") else "<body>"
    return LexborHTMLParser(around + markup).css_first("tbody" if "table" in around else "body")


def _fill(place: LexborNode, part: LexborNode, stand_in: list[LexborNode]) -> None:
    child = part.child
    while child:
        place.insert_before(child)  # A copy.
        child = child.next
    for node in (*stand_in, place, part):
        node.remove(recursive=False)


def _react_stand_in(place: LexborNode) -> list[LexborNode]:
    """What is shown until the part arrives, which may have such places of its own."""
    nodes: list[LexborNode] = []
    depth, node = 1, place.next
    while node:
        comment = node.html if node.is_comment_node else ""
        if not (depth := depth + (comment in _OPENS) - (comment == _CLOSES)):
            return nodes
        nodes.append(node)
        node = node.next
    return []


def _up_to(place: LexborNode, comment: str) -> list[LexborNode]:
    nodes, node = [], place.next
    while node and not (node.is_comment_node and node.html == comment):
        nodes.append(node)
        node = node.next
    return nodes if node else []


def _is_inside(node: LexborNode | None, outer: LexborNode) -> bool:
    while node and node.mem_id != outer.mem_id:
        node = node.parent
    return node is not None
