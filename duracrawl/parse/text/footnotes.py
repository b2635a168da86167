"""Footnotes and their marks, and other raised or lowered text, which must not run into the number beside it."""

import re
from itertools import islice
from urllib.parse import unquote

from duracrawl.parse.text.tree import HEADINGS, Node, Tree, elements_in, words_of

_MARK_CLASS = re.compile(r" (?:footnote(?:-?ref\w*|-anchor)?|fn-?ref|noteref) ")
_NOTE_CLASS = re.compile(r"[ -](?:foot-?notes?|end-?notes?|references|fn)[ -]")
_LABEL = re.compile(r"[\[(]?\s*((?:note |n )?\w{1,4}|[*†‡§]{1,3})\s*[\])]?[.:]?")
_BACK = re.compile(r"[\^↑↩⤴\ufe0e\ufe0f\s]*")
_LONGEST_NOTE = 5000


def mark_footnotes(tree: Tree) -> dict[Node, Node]:
    """Returns the note of each mark that has one."""
    notes: dict[Node, Node] = {}
    labels: dict[str, str] = {}  # By the id of the note. Two lists on one page may both begin at 1.
    marks = [(link, *found) for link in tree.tagged("a") if link.size < 12 and (found := _as_mark(link, tree))]
    ways_back = {name for link, mark, _ in marks for name in (link["id"], link["name"], mark["id"]) if name}
    taken: set[str] = set()
    for link, mark, label in marks:
        if not mark.tag or not link.tag or link.parent is None:  # It was a note's link back to its mark.
            continue
        name = unquote(link["href"].partition("#")[2])
        if name not in labels:
            labels[name] = label if label not in taken else f"{label}-{len(labels) + 1}"
            taken.add(label)
        note = _note_at(tree.by_id.get(name), mark)
        if note and note.tag != "footnote":
            _make_note(note, labels[name], label, ways_back)
            tree.by_id[name] = note
        mark.become("footnote-mark", label=labels[name])
        if note:
            notes[mark] = note
    for parent in dict.fromkeys(node.parent for node in tree.tagged("sup", "sub") if node.parent):
        _set_apart(parent)
    return notes


def _as_mark(link: Node, tree: Tree) -> tuple[Node, str] | None:
    """The element that is a footnote's mark, and its label."""
    if "#" not in link["href"] or link["role"] == "doc-backlink" or not link.size:
        return None
    if not link["href"].startswith("#") and unquote(link["href"].partition("#")[2]) not in tree.by_id:
        return None  # Its note is on another page, so it stays a link.
    raised = next((node for node in islice(link.ancestors(), 2) if node.tag == "sup"), None)
    is_named = link["role"] == "doc-noteref" or _MARK_CLASS.search(words_of(link["class"]))
    if not (raised or is_named or link.find("sup")) or not (label := _LABEL.fullmatch(link.text)):
        return None
    mark = raised if raised and raised.linked == link.size and raised.size <= link.size + 2 else link
    return mark, label[1].replace(" ", "-")


def _note_at(target: Node | None, mark: Node) -> Node | None:
    if target is None or target.tag == "footnote":
        return target
    note = next((node for node in (target, *target.ancestors()) if node.is_block), None)
    if note is None or not note.tag or note.tag in HEADINGS or note.size > _LONGEST_NOTE or mark.is_in(note):
        return None
    if note.tag in ("dt", "td") and note.size < 12 and note.parent:  # Only its label. The note is beside it.
        for beside in elements_in(note.after(1)):
            note.remove()
            return beside
    around = (note, *islice(note.ancestors(), 3))
    is_named = any(_NOTE_CLASS.search(words_of(f"{node['class']} {node['id']} {node['role']}")) for node in around)
    return note if (is_named or note.tag in ("li", "p", "aside")) and note.size and not note.find(*HEADINGS) else None


def _make_note(note: Node, label: str, shown_label: str, ways_back: set[str]) -> None:
    for node in note.walk():
        is_way_back = node.tag == "a" and "#" in node["href"] and node.size < 12
        is_way_back = is_way_back and (node["href"].partition("#")[2] in ways_back or bool(_BACK.fullmatch(node.text)))
        if node is not note and (is_way_back or re.search("backlink|backref|^label$", node["class"])):
            node.remove()
    _drop_label(note, shown_label)
    for holder in islice(note.ancestors(), 3 if note.tag == "td" else 1):
        if holder.tag in ("ol", "ul", "dl", "tr", "tbody", "table"):
            holder.tag = "div"
    note.tag, note.attributes = "footnote", {"label": label}


def _drop_label(note: Node, label: str) -> bool:
    """Returns whether it has come to the note's first words."""
    for index, child in enumerate(note.children):
        if isinstance(child, Node):
            if child.size and child.tag in ("sup", "span", "a") and child.text.strip("[]().: ") in (label, ""):
                child.remove()
            elif _drop_label(child, label):
                return True
        elif child.strip():
            note.children[index] = re.sub(rf"^\s*(?:\[{re.escape(label)}\]|(?:{re.escape(label)})?[.:)])\s", "", child)
            return True
    return False


def _set_apart(parent: Node) -> None:
    """10<sup>3</sup> is not 103, and log<sub>2</sub>8 is not log28."""
    texts = [
        child if isinstance(child, str) else child.raw_text() if child.size < 40 else "" for child in parent.children
    ]
    for child, before, after in zip(parent.children, ["", *texts], [*texts[1:], ""], strict=False):
        if isinstance(child, str) or child.tag not in ("sup", "sub") or not 0 < child.size < 40:
            continue
        text, before = child.text, before[-20:]
        if child.find("footnote-mark") or not before or before[-1].isspace() or not text:
            continue
        end = " " if after[:1].isdigit() else ""
        if child.linked:
            child.become("span", child.children if text[0] in "[(" else ["[", *child.children, "]"])
        elif child.tag == "sub":
            if end or (before[-1].isdigit() and text[0].isdigit()):
                child.become("span", [f"_{text}{end}"])
        elif re.fullmatch(r"\d\d" if "price" in parent["class"] else "00|50|95|99", text) and re.search(
            r"[$€£][\d,]+$", before
        ):
            child.become("span", [f".{text}{end}"])  # A price's cents.
        elif re.fullmatch(r"[-+−–]?[\d.,]+|[a-df-np-z]", text):
            child.become("span", [f"^{text}{end}"])
        elif re.search(r"\d|\w[-+−/]\w", text) and text[0] not in "[(":
            child.become("span", [f"^({text})"])
