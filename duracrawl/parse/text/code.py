"""Code blocks: their lines without numbers or buttons, and their language."""

import re
from functools import lru_cache
from itertools import islice, pairwise

from duracrawl.parse.text.tables import rows_of
from duracrawl.parse.text.tree import BLOCKS, Node, Tree, elements_in, words_of

_LINE_NUMBER = re.compile(
    r" (?:[\w-]*-)?(?:line-?(?:nos?|nums?|numbers?)(?:-[\w-]+)?|lnt?|gutter|ln-numbers|blob-num) "
)
_HOLDS_CODE = re.compile(r" (?:(?:rouge-|blob-|crayon-|hljs-ln-)?code|lntd) ")
_OF_LINES = re.compile(r" (?:fragment|cm-content|view-lines) ")
_LINE = re.compile(r" (?:line|view-line|code-line|token-line|cm-line) ")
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
    blocks += [node for node in tree.classed(_OF_LINES) if node.tag == "div" and any(map(_is_line, node.elements))]
    blocks += [node for node in tree.having("style") if node.tag == "div" and _is_styled_as_code(node)]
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


def _is_styled_as_code(node: Node) -> bool:
    return re.search(r"white-space:\s*pre\s*(?:;|$)", node["style"]) is not None and (
        "\n" in node.raw_text().strip() or "mono" in node["style"].lower()
    )


def _count_up(text: str) -> bool:
    numbers = text.split()
    are_numbers = all(number.isascii() and number.isdigit() and len(number) < 9 for number in numbers)
    return bool(numbers) and are_numbers and all(int(b) == int(a) + 1 for a, b in pairwise(numbers))


def _unwrap_numbered_table(table: Node) -> None:
    """Numbers on the left and code on the right, in one row or in a row for each line."""
    rows = rows_of(table)
    if not rows or any(len(row) != 2 or row[0].tag == "th" for row in rows):
        return
    # A column of data may count up too, so the cells themselves have to speak of code.
    left, right = (words_of(cell["class"]) for cell in rows[0])
    if not (_LINE_NUMBER.search(left) or _HOLDS_CODE.search(right) or rows[0][0].find("pre")):
        return
    numbers = " ".join(_lines_of(cell, keeps_numbers=True) for cell, _ in rows)
    if _count_up(numbers) or (not numbers.strip() and _LINE_NUMBER.search(left)):
        code = "\n".join(_lines_of(cell.find("pre") or cell).removesuffix("\n") for _, cell in rows)
        table.become("pre", [code], language=_language_of(rows[0][1].find("pre") or table))


def _remove_numbers_beside(block: Node) -> None:
    """A column of numbers in an element of its own. Output that only counts has no such class."""
    for holder in (block, *islice(block.ancestors(), 1)):
        for other in elements_in(holder.before(1) + holder.after(1)):
            if _LINE_NUMBER.search(words_of(other["class"])) and _count_up(_lines_of(other, keeps_numbers=True)):
                other.remove()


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
                    parts.extend([child] if child else ())
                was_line = False
            elif child.tag == "br":
                parts.append("\n")
            elif child.tag != "button" and (keeps_numbers or not _is_line_number(child)):
                is_block = child.tag in BLOCKS and child.tag not in ("td", "th")
                if is_block or (was_line and _is_line(child)):
                    end_line()
                length = len(parts)
                visit(child)
                if len(parts) == length and (child.tag == "li" or (_is_line(child) and (is_block or was_line))):
                    parts.append("\n")  # An empty line.
                if is_block:
                    end_line()
                was_line = is_block or _is_line(child)

    visit(block)
    return "".join(parts).replace("\r\n", "\n").replace("\r", "\n")


def _is_line(node: Node) -> bool:
    return bool(node["class"] and _LINE.search(words_of(node["class"])))


@lru_cache(maxsize=1024)
def _marks_a_number(classes: str) -> bool:
    return "select-none" in classes or _LINE_NUMBER.search(words_of(classes)) is not None


def _is_line_number(node: Node) -> bool:
    if not node.attributes or node.size > 100_000:
        return False
    cannot_be_selected = "style" in node.attributes and re.search(r"user-select:\s*none", node["style"])
    is_marked = cannot_be_selected or _marks_a_number(node["class"]) or "data-linenos" in node.attributes
    return bool(is_marked) and node.tag != "code" and re.fullmatch(r"[0-9\s]*[.:|]?\s*", node.raw_text()) is not None


@lru_cache(maxsize=1024)
def _languages_in(classes: str) -> tuple[str, ...]:
    return tuple(_LANGUAGE.findall(classes))


def _language_of(block: Node) -> str:
    for node in (*filter(None, [block.find("code")]), block, *islice(block.ancestors(), 3)):
        named = map(node.attributes.get, ("language", "data-language", "data-lang", "data-code-language"))
        for name in (*named, *_languages_in(node["class"][:500]), node["lang"] * (node is block)):
            if name and re.fullmatch(r"[A-Za-z][\w+#.-]{0,24}", name) and not _NO_LANGUAGE.fullmatch(name.lower()):
                return name.lower()
    return ""
