"""Code blocks: their lines without numbers or buttons, and their language."""

import re
from itertools import islice, pairwise

from duracrawl.parse.text.tables import rows_of
from duracrawl.parse.text.tree import BLOCKS, Node, Tree, words_of

_LINE_NUMBER = re.compile(
    r" (?:[\w-]*-)?(?:line-?(?:nos?|nums?|numbers?)(?:-[\w-]+)?|lnt?|gutter|ln-numbers|blob-num) "
)
_HOLDS_CODE = re.compile(r"[ -](?:code|highlight|hljs|syntax|syntaxhighlighter|prettyprint|chroma|crayon)[ -]")
_LINE = re.compile(r" (?:line|code-line|token-line|cm-line) ")
_LANGUAGE = re.compile(
    r"(?:^|\s)(?:(?:mw-highlight-)?lang(?:uage)?-|highlight-(?:source-|text-)?|brush:\s*|src-|"
    r"(?:sourceCode|hljs|syntaxhighlighter|highlight|code|programlisting)\s+(?![\w-]*-))([a-z][\w+#.-]{0,24})(?=[\s;]|$)",
    re.IGNORECASE,
)
_NO_LANGUAGE = re.compile(
    r"default|none|plain(?:text)?|auto|undefined|no-?highlight|notranslate|code|hljs|highlight|wrap(?:per)?|container"
    r"|block|sourcecode|numbersource|nogutter|chroma|prettyprint|linenums|rouge|content"
)


def tidy_code(tree: Tree, wanted: list[Node]) -> None:
    """Leaves nothing but text in each block, so one that has a part of `wanted` in it is added to that."""
    wanted += [holder for part in wanted for holder in part.ancestors() if holder.tag == "pre"]
    for table in tree.tagged("table"):
        _unwrap_numbered_table(table)
    blocks = tree.tagged("pre") + [code for code in tree.tagged("code") if _is_a_block(code)]
    for block in blocks:
        _remove_numbers_beside(block)
    for block in blocks:
        if block.tag and not any(ancestor.tag == "pre" for ancestor in block.ancestors()):
            block.become("pre", [_lines_of(block)], language=_language_of(block), id=block["id"])


def _is_a_block(code: Node) -> bool:
    """Some sites make one with styles alone."""
    parent = code.parent
    if parent is None or parent.size != code.size or parent.tag in ("pre", "td", "th", "dt", "a", "span"):
        return False
    has_lines = code.is_block or any(child.tag == "br" for child in code.elements)
    return has_lines or (parent.tag != "p" and "\n" in code.raw_text().strip() and bool(code["class"] or code["style"]))


def _are_line_numbers(node: Node) -> bool:
    if node.size > 100_000 or not re.fullmatch(r"[0-9\s]+", text := _lines_of(node, keeps_numbers=True)):
        return False
    numbers = text.split()
    return bool(numbers) and all(len(b) < 9 and len(a) < 9 and int(b) == int(a) + 1 for a, b in pairwise(numbers))


def _unwrap_numbered_table(table: Node) -> None:
    """Numbers on the left and code on the right, in one row or in a row for each line."""
    rows = rows_of(table)
    if not rows or any(len(row) != 2 or row[0].tag == "th" for row in rows):
        return
    names = " ".join(words_of(node["class"]) for node in (table, *rows[0], *islice(table.ancestors(), 2)))
    is_marked = _HOLDS_CODE.search(names) or _LINE_NUMBER.search(names) or (len(rows) == 1 and rows[0][0].find("pre"))
    has_gutter = rows[0][0].size or _LINE_NUMBER.search(words_of(rows[0][0]["class"]))
    if is_marked and has_gutter and all(not numbers.size or _are_line_numbers(numbers) for numbers, _ in rows):
        code = "\n".join(_lines_of(cell.find("pre") or cell).removesuffix("\n") for _, cell in rows)
        table.become("pre", [code], language=_language_of(rows[0][1].find("pre") or table))


def _remove_numbers_beside(block: Node) -> None:
    """A column of numbers in an element of its own. Output that only counts has no such class."""
    for holder in (block, *islice(block.ancestors(), 1)):
        siblings = holder.parent.elements if holder.parent and len(holder.parent.children) < 20 else []
        for sibling in siblings:
            if sibling is not holder and _LINE_NUMBER.search(words_of(sibling["class"])) and _are_line_numbers(sibling):
                sibling.remove()


def _lines_of(block: Node, *, keeps_numbers: bool = False) -> str:
    parts: list[str] = []

    def end_line() -> None:
        if parts and not parts[-1].endswith("\n"):
            parts.append("\n")

    def visit(node: Node) -> None:
        was_line = False
        for child in node.children:
            if isinstance(child, str):
                if not (was_line and node.is_block and child.isspace()):
                    parts.extend(filter(None, [child]))
                was_line = False
            elif child.tag == "br":
                parts.append("\n")
            elif child.tag != "button" and (keeps_numbers or not _is_line_number(child)):
                is_block = child.tag in BLOCKS and child.tag not in ("td", "th")
                if is_block or (was_line and _is_line(child)):
                    end_line()
                visit(child)
                if is_block:
                    end_line()
                was_line = is_block or _is_line(child)

    visit(block)
    return "".join(parts).replace("\r\n", "\n").replace("\r", "\n")


def _is_line(node: Node) -> bool:
    return bool(node["class"] and _LINE.search(words_of(node["class"])))


def _is_line_number(node: Node) -> bool:
    if not node.attributes or node.size > 100_000:
        return False
    cannot_be_selected = "select-none" in node["class"] or re.search(r"user-select:\s*none", node["style"])
    is_marked = cannot_be_selected or _LINE_NUMBER.search(words_of(node["class"])) or "data-linenos" in node.attributes
    return bool(is_marked) and node.tag != "code" and re.fullmatch(r"[0-9\s]*[.:|]?\s*", node.raw_text()) is not None


def _language_of(block: Node) -> str:
    for node in (*filter(None, [block.find("code")]), block, *islice(block.ancestors(), 3)):
        named = [node["language"], node["data-language"], node["data-lang"], node["data-code-language"]]
        classes = node["class"][:500]
        for name in (*named, *(match[1] for match in _LANGUAGE.finditer(classes)), node["lang"] * (node is block)):
            if re.fullmatch(r"[A-Za-z][\w+#.-]{0,24}", name) and not _NO_LANGUAGE.fullmatch(name.lower()):
                return name.lower()
    return ""
