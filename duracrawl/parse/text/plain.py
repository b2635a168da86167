"""Writing a tree as plain text. The Markdown writer builds on the same walk."""

import re
from collections.abc import Iterable

from duracrawl.parse.text.tables import grid_of
from duracrawl.parse.text.tree import HEADINGS, NOT_TEXT, Node

LINE_BREAK = "\ufdd0"
_BREAKS = re.compile(f" ?{LINE_BREAK}(?: ?{LINE_BREAK})+ ?")
_DEEPEST_INDENT = 16  # Each level adds to every line in it.


class PlainWriter:
    line_break = "\n"

    def __init__(self) -> None:
        self._depth = 0

    def blocks(self, parts: Iterable[Node | str]) -> list[str]:
        """Text and inline elements between two blocks make a paragraph."""
        blocks: list[str] = []
        run: list[str] = []
        for part in parts:
            if isinstance(part, str):
                run.append(part)
            elif part.is_block:
                if run:
                    blocks += self._paragraphs("".join(run))
                    run = []
                blocks += self.block(part)
            else:
                run.append(self.inline(part))
        return blocks + self._paragraphs("".join(run)) if run else blocks

    def block(self, node: Node) -> list[str]:
        tag = node.tag
        if tag in HEADINGS:
            return [self.heading(node, text)] if (text := self.line(node)) else []
        if tag == "pre":
            code = NOT_TEXT.sub("", node.raw_text()).replace("\xa0", " ").rstrip()
            return [self.code(node, re.sub(r"\A\s*\n", "", code))] if code else []
        if tag == "dl" and is_an_outline(node):
            return self.block(_as_a_list(node))
        if tag == "table":
            return self._table(node)
        if tag in ("ul", "ol", "menu", "blockquote", "footnote") and self._depth < _DEEPEST_INDENT:
            self._depth += 1
            blocks = (
                self._list(node) if tag in ("ul", "ol", "menu") else self.enclosed(node, self.blocks(node.children))
            )
            self._depth -= 1
            return blocks
        return self.blocks(node.children)

    def inline(self, node: Node) -> str:
        match node.tag:
            case "br":
                return LINE_BREAK
            case "formula" | "checkbox" | "footnote-mark":
                return self.sign(node)
            case "q":
                return f"“{self.inside(node)}”"
            case "rt":
                return f"({self.inside(node)})"
        return f" {self.inside(node)} " if node.is_block else self.inside(node)

    def inside(self, node: Node) -> str:
        if len(children := node.children) == 1 and isinstance(text := children[0], str):
            return text
        return "".join([child if isinstance(child, str) else self.inline(child) for child in children])

    def line(self, node: Node) -> str:
        """All that is in it on one line, as a heading or a cell needs it."""
        return self.finished(" ".join(self.inside(node).replace(LINE_BREAK, " ").split()))

    def sign(self, node: Node) -> str:
        if node.tag == "checkbox":
            return "☑ " if node["checked"] else "☐ "
        return node["tex"] if node.tag == "formula" else f"[{node['label']}]"

    def finished(self, line: str) -> str:
        return line

    def start_of_line(self, line: str) -> str:
        return line

    def heading(self, node: Node, text: str) -> str:
        return text

    def code(self, node: Node, code: str) -> str:
        return code

    def enclosed(self, node: Node, blocks: list[str]) -> list[str]:
        """A quotation or a footnote."""
        return [f"[{node['label']}] {blocks[0]}", *blocks[1:]] if node.tag == "footnote" and blocks else blocks

    def item(self, number: int | None, blocks: list[str]) -> str:
        return ("" if number is None else f"{number}. ") + "\n".join(blocks)

    def table(self, rows: list[list[str]], *, has_header: bool) -> str:
        return "\n".join("\t".join(row).rstrip() for row in rows)

    def cell(self, node: Node) -> str:
        return self.line(node)

    def _paragraphs(self, run: str) -> list[str]:
        if not (run := " ".join(run.split())):
            return []
        if LINE_BREAK not in run:
            return [self.start_of_line(line)] if (line := self.finished(run)) else []
        paragraphs = []
        for part in _BREAKS.split(run):
            lines = [self.finished(line.strip()) for line in part.split(LINE_BREAK)]
            paragraphs.append(self.line_break.join([self.start_of_line(line) for line in lines if line]))
        return list(filter(None, paragraphs))

    def _list(self, node: Node) -> list[str]:
        items: list[tuple[int, list[str]]] = []
        step = -1 if "reversed" in node.attributes else 1
        number = _whole_number(node["start"], len(node.elements) if step < 0 else 1)
        for child in node.children:
            if not (blocks := self.blocks([child])):
                continue
            if isinstance(child, Node) and child.tag in ("ul", "ol") and items:  # It was meant to be inside the item.
                items[-1][1].extend(blocks)
            else:
                number = _whole_number(child["value"], number) if isinstance(child, Node) else number
                items.append((max(number, 0), blocks))
                number += step
        written = [self.item(number if node.tag == "ol" else None, blocks) for number, blocks in items]
        return [("\n\n" if any("\n\n" in item for item in written) else "\n").join(written)] if written else []

    def _table(self, node: Node) -> list[str]:
        if (grid := grid_of(node)) is None:
            return self.blocks(node.children)
        texts = {cell: self.cell(cell) for cell in dict.fromkeys(cell for row in grid.rows for cell in row if cell)}
        rows = [[texts[cell] if cell else "" for cell in row] for row in grid.rows]
        has_header = grid.has_header and any(rows[0])
        rows = [row for row in rows if any(row)]
        return self.blocks(grid.captions) + ([self.table(rows, has_header=has_header)] if rows else [])


def _whole_number(text: str, default: int) -> int:
    return int(text) if text and re.fullmatch(r"[0-9]{1,8}", text) else default


def is_an_outline(terms: Node) -> bool:
    """A definition list that defines nothing, as some generators write a table of contents."""

    def is_a_level(part: Node) -> bool:
        inner = part.elements
        return [each.tag for each in inner] == ["dl"] and inner[0].size == part.size and is_an_outline(inner[0])

    parts = terms.elements
    is_all_in_parts = 0 < terms.size == sum(part.size for part in parts)
    return is_all_in_parts and all(part.tag == "dt" or is_a_level(part) for part in parts)


def _as_a_list(outline: Node) -> Node:
    items = Node("ul", {})
    for part in outline.elements:
        item = Node("li" if part.tag == "dt" else "ul", {})
        item.children = part.children if part.tag == "dt" else _as_a_list(part.elements[0]).children
        items.children.append(item)
    return items
