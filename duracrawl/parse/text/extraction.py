"""From a parsed page to its text: find the content, keep all of it, and remove only what is shown to be furniture."""

import contextlib
import hashlib
import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from selectolax.lexbor import LexborHTMLParser

from duracrawl.markup.base import Base
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.text import idioms
from duracrawl.parse.text.addresses import Addresses
from duracrawl.parse.text.code import tidy_code
from duracrawl.parse.text.footnotes import mark_footnotes
from duracrawl.parse.text.formulas import mark_formulas
from duracrawl.parse.text.hidden import remove_hidden
from duracrawl.parse.text.markdown import Heading, MarkdownWriter
from duracrawl.parse.text.plain import PlainWriter
from duracrawl.parse.text.region import find_content
from duracrawl.parse.text.tabs import label_tabs
from duracrawl.parse.text.tree import Node, Tree, outermost
from duracrawl.urls.normal_form import resolve
from duracrawl.urls.tracking_and_sessions import without_noise

_CONTENT_MAY_COME = "script[src], main, [role=main], #root, #app, #__next"  # An empty shell has no text.
_TARGET = re.compile(r"\]\((https?://[^\s)#]+)")


@dataclass(frozen=True)
class Text:
    text: str
    hash: str | None = None
    anchors: dict[str, str] = field(default_factory=dict)
    is_unmatched: bool = False


def extract_text(document: LexborHTMLParser, job: ParseJob, base: Base) -> Text:
    found = _extract(document, job, base)
    if found.text or job.content or document.css_first(_CONTENT_MAY_COME):
        return found
    # A page that is nothing but furniture, such as a menu in a frame, has that as its content.
    return _extract(document, replace(job, content=["body"]), base)


def _extract(document: LexborHTMLParser, job: ParseJob, base: Base) -> Text:
    with contextlib.closing(Tree(document)) as tree:
        return _text_of(tree, job, base)


def _text_of(tree: Tree, job: ParseJob, base: Base) -> Text:
    # One by one, since each is known to be a selector only by itself.
    wanted = [node for selector in job.content for node in tree.select(selector)]
    if job.content and not wanted:
        return Text("", is_unmatched=True)
    for node in [node for selector in job.remove for node in tree.select(selector)]:
        node.remove()
    notes = _put_in_plain_form(tree, wanted)
    parts = outermost(tree.body, wanted) if job.content else find_content(tree, job.url)
    parts += _notes_outside(parts, notes)
    idioms.mark_callouts(tree, notes.values())
    for part in parts:
        part.is_block = True
    if job.text_format == "text":
        return Text("\n\n".join(PlainWriter().blocks(parts)))
    addresses = Addresses(base, links=job.with_links, images=job.with_images)
    blocks = MarkdownWriter(addresses).blocks(parts)
    return Text(text := "\n\n".join(blocks), _steady_hash(text, job.url), _anchors(blocks))


def _put_in_plain_form(tree: Tree, wanted: list[Node]) -> dict[Node, Node]:
    mark_formulas(tree)
    label_tabs(tree)
    remove_hidden(tree, wanted)
    tidy_code(tree, wanted)
    notes = mark_footnotes(tree)
    idioms.note_anchors(tree)
    idioms.spell_out(tree)
    idioms.space_out(tree)
    return notes


def _notes_outside(parts: list[Node], notes: dict[Node, Node]) -> list[Node]:
    taken = set(parts)

    def is_taken(node: Node) -> bool:
        return node in taken or not taken.isdisjoint(node.ancestors())

    return list(dict.fromkeys(note for mark, note in notes.items() if is_taken(mark) and not is_taken(note)))


def _anchors(blocks: list[str]) -> dict[str, str]:
    anchors, line = {}, 0
    for block in blocks:
        if isinstance(block, Heading) and 0 < len(block.anchor) < 500:
            anchors[str(line)] = quote(block.anchor, safe="/?:@!$&'*+,;=", errors="replace")
        line += block.count("\n") + 2
    return anchors


def _steady_hash(text: str, url: str) -> str | None:
    """The same at each of a page's addresses, and whatever session its links were made for."""

    def steady(target: re.Match[str]) -> str:
        address = target[1]
        if ("=" in address or "%28S%28" in address) and (normal := resolve(address)):
            address = without_noise(normal, ())[0]
        return "](" if address == url else f"]({address}"

    return hashlib.sha256(_TARGET.sub(steady, text).encode()).hexdigest() if text else None
