"""Things that pages say with classes, pictures and styles, turned into the elements that the writers know."""

import re
from collections.abc import Iterable
from itertools import islice, pairwise
from urllib.parse import unquote

from duracrawl.parse.text.tree import HEADINGS, Node, Tree, element, one_line, words_of

CALLOUT = re.compile(
    r" (?:(?:\w+-)?(?:admonition|callout)|admonitionblock|sidebarblock|note|tip|hint|warning|caution|important|danger"
    r"|notice|custom-block|markdown-alert|alert|notecard|sidebar) "
)
_CALLOUT_TITLE = re.compile(r"[ -](?:title|heading)[ -]")
_STRUCK_STYLE = re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through")
_STRUCK_CLASS = re.compile(r"[ -](?:line-through|strike-?through|strike|(?:old|was)-price|price-(?:old|was)) ")
_PERMALINK = re.compile(r"[ -](?:headerlink|hash-link|anchor|anchorjs-link|permalink|header-anchor|anchor-link)[ -]")
_TICKS = {
    "✓": re.compile(r"[ -](?:check|checkmark|tick|yes)[ -]"),
    "✗": re.compile(r"[ -](?:times|xmark|cross|no)[ -]"),
}
_RUN_TOGETHER = re.compile(r"[a-z]{2}\0[A-Z$€£]|[a-z]{3}\0\d|\d\0[A-Z$€£]|[a-z]:\0\w")
_IN_A_ROW = frozenset({"a", "span", "time", "button", "label", "small", "del", "ins", "s", "strong", "b"})


def note_anchors(tree: Tree) -> None:
    """Gives each heading the `anchor` that leads to it, and takes away its link to itself."""
    for heading in tree.tagged(*HEADINGS):
        inside = list(heading.walk())
        names = [name for node in inside for name in (node["id"], node["name"])]
        for link in inside:
            if link.tag == "a" and link["href"].startswith("#") and not link.find("footnote-mark"):
                names += [unquote(link["href"][1:])] if link.size < heading.size else []
                link.become("span", [] if _is_permalink(link, heading) else link.children)
        heading.attributes["anchor"] = next(filter(None, names), None) or _anchor_before(heading)
    for link in tree.tagged("a"):
        if link.size < 5 and link["href"].startswith("#") and link.text in ("¶", "#", "§", "🔗"):
            link.remove()


def _is_permalink(link: Node, heading: Node) -> bool:
    says_so = re.match(r"(?i)\W*(?:(?:perma|direct |copy )?link|anchor|section titled)\b", link.text)
    is_named = link["aria-hidden"] == "true" or (says_so and _PERMALINK.search(words_of(link["class"])))
    return link.size < heading.size and bool(is_named or not re.search(r"\w", link.text))


def _anchor_before(heading: Node) -> str:
    """The id of the section that it begins, or of an empty element just before it."""
    node = heading
    for parent in islice(heading.ancestors(), 4):
        for sibling in node.before():
            if isinstance(sibling, str) or sibling.size:
                return ""
            if not parent["id"] and (name := sibling["id"] or sibling["name"]):
                return name
        if parent["id"]:
            return parent["id"] if parent.tag not in ("body", "main") else ""
        node = parent
    return ""


def spell_out(tree: Tree) -> None:
    """What has a meaning but no text."""
    for box in tree.tagged("input"):
        item = next((node for node in islice(box.ancestors(), 3) if node.tag in ("li", "td")), None)
        if item and box["type"].lower() == "checkbox" and not _is_in_a_form(box):
            box.become("checkbox", checked="checked" if "checked" in box.attributes else None)
    for image in tree.tagged("img"):
        is_emoji = "emoji" in image["class"] or "smil" in image["class"]
        if is_emoji or (image["alt"].isdigit() and "callout" in image["src"]):
            image.become("span", [one_line(image["alt"] if is_emoji else f"({image['alt']})")])
    for cell in tree.tagged("td", "th"):
        if not cell.size and not cell.find("checkbox") and (meaning := _meaning_of(cell)):
            cell.become(cell.tag, [meaning], **cell.attributes)
    struck = [node for node in tree.having("style") if _STRUCK_STYLE.search(node["style"])]
    for node in struck + tree.classed(_STRUCK_CLASS):
        if node.tag not in ("del", "pre") and not any(child.is_block for child in node.elements):
            children = node.children
            node.become(node.tag, (), **node.attributes)
            node.add(element("del", *children))


def _is_in_a_form(box: Node) -> bool:
    """Or among a shop's filters, which have values."""
    return bool(box["name"] and (box["value"] or any(node.tag == "form" for node in box.ancestors())))


def _meaning_of(cell: Node) -> str:
    inside = list(cell.walk())[1:]
    said = (node[name] for node in inside for name in ("alt", "aria-label", "title"))
    classes = " ".join(words_of(node["class"]) for node in inside if node.tag in ("i", "svg", "span"))
    return one_line(next(filter(None, said), "")) or next((s for s, name in _TICKS.items() if name.search(classes)), "")


def mark_callouts(tree: Tree, notes: Iterable[Node]) -> None:
    """Those that are left once the furniture is gone become quotations, with their title in bold."""
    holders = {up for part in (*notes, *tree.tagged("h1")) for up in part.ancestors()}
    for box in dict.fromkeys(tree.classed(CALLOUT) + tree.tagged("aside")):
        if box.tag not in ("div", "aside", "section", "p") or not box.parent or box.size >= box.parent.size * 0.9:
            continue
        if box in holders or any(node.tag == "blockquote" for node in islice(box.ancestors(), 2)):
            continue
        box.tag = "blockquote"
        for node in islice(box.walk(), 1, 6):
            if node.tag in ("p", "div") and node.size < 200 and _CALLOUT_TITLE.search(words_of(node["class"])):
                node.tag = "label-of-part"
                break


def space_out(tree: Tree) -> None:
    """Elements that styles set apart, such as a name and a price, have no space between them in the markup."""
    for parent in dict.fromkeys(node.parent for node in tree.tagged(*_IN_A_ROW) if node.parent):
        children = parent.children
        gaps = {
            right
            for left, right in pairwise(children)
            if not isinstance(left, str) and not isinstance(right, str) and _are_apart(left, right)
        }
        if gaps and not any(node.tag == "code" or "sig" in node["class"] for node in (parent, *parent.ancestors())):
            parent.children = [part for child in children for part in ((" ", child) if child in gaps else (child,))]


def _are_apart(left: Node, right: Node) -> bool:
    if not (left.tag in _IN_A_ROW and right.tag in _IN_A_ROW and left.size and right.size):
        return False
    if left.is_block or right.is_block:
        return False
    if left.tag == right.tag == "a":
        return left["href"] != right["href"]
    return _RUN_TOGETHER.search(f"{left.raw_text()[-3:]}\0{right.raw_text()[:1]}") is not None
