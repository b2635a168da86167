"""Writing a tree as Markdown, in which nothing that the page said as text can act as markup.

A line is first put together with noncharacters in place of its markup. The text between them is then escaped in one
go, so that it makes no difference how the page spread that text over elements.
"""

import re

from duracrawl.parse.text.addresses import Addresses
from duracrawl.parse.text.plain import LINE_BREAK, PlainWriter, is_an_outline
from duracrawl.parse.text.tree import HEADINGS, Node, element, one_line

_RAW, _END_RAW, _CODE, _END_CODE, _LINK, _END_LINK = "\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_STRESSES = {"**": "\ufde0\ufde1", "*": "\ufde2\ufde3", "~~": "\ufde4\ufde5"}  # The marks that open and close each.
_OPENS, _CLOSES = ("".join(marks) for marks in zip(*_STRESSES.values(), strict=True))
_BOLD, _ITALIC, _STRUCK = (marks[0] for marks in _STRESSES.values())
_SIGNS = {mark: sign for sign, marks in _STRESSES.items() for mark in marks}
_STRESS_OF = {
    **dict.fromkeys(("b", "strong"), "**"),
    **dict.fromkeys(("i", "em", "cite", "dfn", "var"), "*"),
    **dict.fromkeys(("s", "strike", "del"), "~~"),
}
_CODE_TAGS = frozenset({"code", "kbd", "samp", "tt"})
_MARKED_UP = _CODE_TAGS | {"pre", "a", "img", *_STRESS_OF}
_TITLES = frozenset({"dt", "summary", "legend", "caption", "label-of-part"})

_GAP = LINE_BREAK  # Stands for code or raw markup while the rest is escaped. No line has that mark in it.
_VERBATIM = re.compile(f"({_RAW}[^{_END_RAW}]*{_END_RAW}|{_CODE}[^{_END_CODE}]*{_END_CODE})")
_NEEDLESS = re.compile(
    "|".join([*_STRESSES.values(), *(marks[::-1] for marks in _STRESSES.values()), _END_CODE + _CODE])
)
# Stress does not end between a sign and a letter, or begin between a letter and a sign.
_BADLY_CLOSED = re.compile(rf"([.,:;!?)\"'%”。，：！？）]{{1,3}})([{_CLOSES}]+)(?=\w)")
_BADLY_OPENED = re.compile(rf"([{_OPENS}](?<=\w.)[{_OPENS}]*)([^\w\s\ufdd0-\ufdef]{{1,3}})")
# It begins with the signs themselves, which lets the search skip over all else.
_SPECIAL = re.compile(
    rf"[*`\\<\]\[&~!_](?:(?<=[*`])|(?<=\\)(?![^\W_]| )|(?<=<)(?=[^\s\d=<-]|$|[^\s>{_GAP}]{{1,64}}@)|(?<=\])(?=[(:])"
    rf"|(?<=\[)(?=\^)|(?<=&)(?=#?\w{{1,32}};)|(?<=~)(?=~)|(?<=~~)|(?<=!)(?={_LINK})|(?<=_)(?:(?<![^\W_]_)|(?![^\W_])))"
)
_WORDS_OF_A_LINK = re.compile(f"{_LINK}[^{_LINK}{_END_LINK}]*")
_BRACKET = re.compile(r"(\\.)|[\[\]]")
_BLOCK_START = re.compile(r"#{1,6}(?= |$)|>|[-+](?= |$)|[-=:| ]+$|(\d{1,9})(?=[.)](?: |$))")
_CLOSING_SIGNS = re.compile(r"#(?<= #)(?=#*$)")
_HAS_A_SCHEME = re.compile(r"(?!https?:)[A-Za-z][\w+.\\-]*:\S")
_IS_LIST = re.compile(r"(?:-|1\.) ")
_IS_NO_PARAGRAPH = re.compile(r"(?:-|\d+\.|#+|>|\|) |```|\$\$|\[\^")
_PLAIN = PlainWriter()


class Heading(str):
    anchor = ""


class MarkdownWriter(PlainWriter):
    line_break = "  \n"

    def __init__(self, addresses: Addresses) -> None:
        super().__init__()
        self._addresses = addresses
        self._open: set[str] = set()  # Markdown nests neither a link nor a stress in itself.

    def block(self, node: Node) -> list[str]:
        if (tag := node.tag) in ("div", "p"):
            return self.blocks(node.children)
        if tag in _TITLES and not any(inner.tag in HEADINGS or inner.tag == "pre" for inner in node.walk()):
            return [title] if (title := self.line(element("p", _copy_as("b", node)))) else []
        if tag == "a" and "href" in node.attributes:
            _move_link_inside(node)
        if tag == "dl" and not is_an_outline(node):
            return self._definitions(node)
        if tag == "formula":
            return [f"$$\n{node['tex']}\n$$"]
        return super().block(node)

    def inline(self, node: Node) -> str:
        if (tag := node.tag) not in _MARKED_UP:
            return PlainWriter.inline(self, node)
        if tag in _CODE_TAGS or tag == "pre":
            return self._code_span(node)
        if tag == "a":
            return self._link(node)
        if tag == "img":
            return self._image(node)
        if (stress := _STRESS_OF[tag]) not in self._open:
            self._open.add(stress)
            inside = super().inline(node)
            self._open.remove(stress)
            return _around(inside, *_STRESSES[stress])
        return super().inline(node)

    def sign(self, node: Node) -> str:
        if node.tag == "checkbox":
            return _raw("[x]" if node["checked"] else "[ ]") + " "
        return _raw(f"${node['tex']}$" if node.tag == "formula" else f"[^{node['label']}]")

    def finished(self, line: str) -> str:
        if line.isascii():
            return _SPECIAL.sub(_escaped, line)
        if has_stress := _BOLD in line or _ITALIC in line or _STRUCK in line:
            line = _NEEDLESS.sub("", line)
        elif _CODE in line:
            line = line.replace(_END_CODE + _CODE, "")
        elif _RAW not in line:  # Every link has its address in that form.
            return _SPECIAL.sub(_escaped, line)
        parts = _VERBATIM.split(line)
        text = _GAP.join(parts[::2])
        if has_stress:
            text = _NEEDLESS.sub("", _stress_moved(text))
        text = _SPECIAL.sub(_escaped, text)
        if _LINK in text:
            text = _with_brackets_escaped(text) if "[" in text or "]" in text else text
            text = text.replace(_LINK, "[").replace(_END_LINK, "]")
        for mark, sign in _SIGNS.items() if has_stress else ():
            text = text.replace(mark, sign)
        parts[::2] = text.split(_GAP)
        for index in range(1, len(parts), 2):
            part = parts[index]
            parts[index] = part = _code_span(part[1:-1]) if part[0] == _CODE else part[1:-1]
            if part.endswith("]") and parts[index + 1].startswith(("(", ":")):
                parts[index] += "\\"
        return "".join(parts)

    def start_of_line(self, line: str) -> str:
        if match := _BLOCK_START.match(line):
            at = match.end(1) if match[1] else 0
            return f"{line[:at]}\\{line[at:]}"
        return line

    def heading(self, node: Node, text: str) -> str:
        heading = Heading(f"{'#' * int(node.tag[1])} " + _CLOSING_SIGNS.sub(r"\\#", text))
        heading.anchor = node["anchor"]
        return heading

    def code(self, node: Node, code: str) -> str:
        fence = "`" * max(3, _longest_backticks(code) + 1)
        return f"{fence}{node['language']}\n{code}\n{fence}"

    def enclosed(self, node: Node, blocks: list[str]) -> list[str]:
        if not blocks:
            return []
        text = "\n\n".join(blocks)
        if node.tag == "footnote":
            # A viewer that knows no footnotes reads "[^1]: word" as a link's address, and a fence after it as text.
            gap = "\n\n" if _IS_NO_PARAGRAPH.match(text) else " \u2060" if _HAS_A_SCHEME.match(text) else " "
            return [f"[^{node['label']}]:" + _indented(gap + text, "    ")]
        return ["\n".join(f"> {line}" if line else ">" for line in text.split("\n"))]

    def item(self, number: int | None, blocks: list[str]) -> str:
        marker = "- " if number is None else f"{number}. "
        is_tight = len(blocks) == 2 and _IS_LIST.match(blocks[1]) and not _IS_NO_PARAGRAPH.match(blocks[0])
        return marker + _indented(("\n" if is_tight else "\n\n").join(blocks), " " * len(marker))

    def table(self, rows: list[list[str]], *, has_header: bool) -> str:
        header, rows = (rows[0], rows[1:]) if has_header else ([""] * len(rows[0]), rows)
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))

    def cell(self, node: Node) -> str:
        return self.line(node).replace("|", "\\|")

    def _definitions(self, node: Node) -> list[str]:
        """A term in bold, and under it a colon and its definition. Further blocks are not indented, or nested
        definitions would turn into code in any viewer that knows no such lists."""
        blocks: list[str] = []
        follows_term = False
        for part in node.children:
            for child in part.children if isinstance(part, Node) and part.tag == "div" else [part]:
                if not (written := self.blocks([child])):
                    continue
                tag = child.tag if isinstance(child, Node) else ""
                if tag == "dd" and follows_term and not _IS_NO_PARAGRAPH.match(written[0]):
                    blocks[-1] += f"\n: {written.pop(0)}"
                blocks += written
                follows_term = tag == "dt" and not _IS_NO_PARAGRAPH.match(blocks[-1])
        return blocks

    def _code_span(self, node: Node) -> str:
        link = node.find("a") if node.linked else None
        code = _around(_PLAIN.inside(node), _CODE, _END_CODE)
        return self._linked(link, code) if link and link.size == node.size else code

    def _link(self, node: Node) -> str:
        if "link" in self._open or "href" not in node.attributes:
            return super().inline(node)
        self._open.add("link")
        inside = super().inline(node)
        self._open.remove("link")
        return self._linked(node, inside)

    def _linked(self, link: Node, inside: str) -> str:
        if "link" in self._open or not (address := self._addresses.of_link(link)):
            return inside
        return _around(inside.replace(LINE_BREAK, " "), _LINK, _END_LINK + _raw(f"({address})"))

    def _image(self, node: Node) -> str:
        if not (address := self._addresses.of_image(node)):
            return ""
        description = one_line(node["alt"])
        return f"{_raw('!')}{_LINK}{description}{_END_LINK}{_raw(f'({address})')}"


def _escaped(sign: re.Match[str]) -> str:
    return f"\\{sign[0]}"


def _raw(markup: str) -> str:
    return f"{_RAW}{markup}{_END_RAW}"


def _around(text: str, opening: str, closing: str) -> str:
    """Marks hug their words, and do not reach over the end of a line."""
    if LINE_BREAK in text:
        return LINE_BREAK.join(_around(line, opening, closing) for line in text.split(LINE_BREAK))
    if not (words := text.strip()):
        return text
    if len(words) == len(text):
        return f"{opening}{words}{closing}"
    return f"{' ' * text[0].isspace()}{opening}{words}{closing}{' ' * text[-1].isspace()}"


def _stress_moved(text: str) -> str:
    return _BADLY_OPENED.sub(_swapped, _BADLY_CLOSED.sub(_swapped, text))


def _swapped(match: re.Match[str]) -> str:
    return match[2] + match[1]


def _with_brackets_escaped(text: str) -> str:
    """Those in the words of a link, where one could end it early."""
    return _WORDS_OF_A_LINK.sub(lambda words: _BRACKET.sub(lambda match: match[1] or f"\\{match[0]}", words[0]), text)


def _code_span(code: str) -> str:
    if "`" not in code:
        return f"`{code}`"
    fence = "`" * (_longest_backticks(code) + 1)
    return f"{fence} {code} {fence}" if "`" in (code[0], code[-1]) else f"{fence}{code}{fence}"


def _longest_backticks(code: str) -> int:
    return max(map(len, re.findall("`+", code)), default=0) if "`" in code else 0


def _indented(text: str, indent: str) -> str:
    return re.sub(r"\n(?!\n)", f"\n{indent}", text) if "\n" in text else text


def _copy_as(tag: str, node: Node) -> Node:
    copy = Node(tag, {})
    copy.children = node.children
    return copy


def _move_link_inside(link: Node) -> None:
    """A link around a whole card goes on the card's heading, or else on its first words."""
    lines = [node for node in link.walk() if node.size and not any(child.is_block for child in node.elements)]
    headings = [node for node in link.walk() if node.size and node.tag in HEADINGS]
    if (first := next(iter(headings + lines), None)) and first.tag != "pre":
        inner = _copy_as("a", first)
        inner.attributes = link.attributes
        first.children = [inner]
