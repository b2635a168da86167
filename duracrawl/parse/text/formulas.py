"""Each formula once, as TeX, however the page shows it."""

import re

from duracrawl.parse.text.tree import NOT_TEXT, Node, Tree, element, words_of

# Around a formula in several forms, of which all but one are for the eye.
_WRAPPER = re.compile(r" (?:katex|katex-display|mwe-math-element|math-jax\S*|mjx-chtml) ")
_DRAWN_BY_MATHJAX = re.compile(r" math-jax(?:-preview|-display|-svg|-svg-display|-chtml)? | mjxc-display ")
_HOLDS_TEX = re.compile(r" (?:math|arithmatex|math-container|math-tex|latex|stem|stemblock|ql-img-\S+|tex) ")
_DELIMITED = r"\\\((.{1,4000}?)\\\)|\\\[(.{1,4000}?)\\\]|\$\$(.{1,4000}?)\$\$"
_DELIMITED += r"|(\\begin\{[a-z]+\*?\}.{1,4000}\\end\{[a-z]+\*?\})"
# Single dollars, unlike those of two prices, hug something that looks like TeX.
_IN_TEXT = re.compile(rf"{_DELIMITED}|\$(?=[^$]{{0,400}}[_^\\{{])([^\s$][^$]{{0,400}}?)(?<!\s)\$(?!\d)", re.DOTALL)
_IN_ELEMENT = re.compile(rf"{_DELIMITED}|\$([^$]+)\$", re.DOTALL)
_TYPESETTERS = "script[src*=mathjax i], script[src*=katex i], script[type='text/x-mathjax-config']"
_LAYOUTS = {
    "msup": "{0}^{1}",
    "msub": "{0}_{1}",
    "msubsup": "{0}_{1}^{2}",
    "munder": "{0}_{1}",
    "mover": "\\overset{1}{0}",
    "munderover": "{0}_{1}^{2}",
    "mfrac": "\\frac{0}{1}",
    "mroot": "\\sqrt[{1}]{0}",
}


def mark_formulas(tree: Tree) -> None:
    sources = [script for script in tree.tagged("script") if script["type"].startswith("math/tex")]
    for drawing in tree.classed(_DRAWN_BY_MATHJAX) if sources else []:
        drawing.remove()
    for script in sources:
        _make_formula(script, script["text"], is_block="display" in script["type"])
    for math in tree.tagged("math"):
        wrappers = [node for node in math.ancestors() if node.tag == "mjx-container" or _is_wrapper(node)]
        is_block = math["display"] == "block" or any("katex-display" in node["class"] for node in wrappers)
        annotations = (node for node in math.walk() if node.tag == "annotation" and "tex" in node["encoding"].lower())
        tex = next((node.raw_text() for node in annotations), None) or math["alttext"] or _tex_of(math)
        _make_formula((wrappers or [math])[-1], tex, is_block=is_block)
    for node in tree.classed(_HOLDS_TEX) + tree.tagged("math-renderer"):
        if node.tag == "img" and node["alt"]:
            _make_formula(node, node["alt"].strip("$"), is_block=False)
        elif node.tag not in ("pre", "code") and node.size < 10_000 and not node.find("pre"):
            _mark_in_text(node, _IN_ELEMENT)
    if tree.document.css_first(_TYPESETTERS):
        _mark_in_text(tree.body, _IN_TEXT)


def _is_wrapper(node: Node) -> bool:
    return node.tag in ("span", "div") and node.size < 10_000 and _WRAPPER.search(words_of(node["class"])) is not None


def _make_formula(node: Node, tex: str, *, is_block: bool) -> None:
    tex = " ".join(NOT_TEXT.sub("", re.sub(r"(?<!\\)%.*", "", tex)).split())
    tex = re.sub(r"^\{\\(?:display|text)style (.*)\}$", r"\1", tex).strip()
    # A viewer that knows no formulas reads this as Markdown. TeX ignores the spaces that keep it harmless there.
    tex = re.sub(r"<(?! )|\](?=[(:])|~(?=~~)", r"\g<0> ", tex).replace("`", "'").strip()
    tex = re.sub(r"(?<!\\)\$", r"\\$", tex)
    if not tex:
        node.remove()
        return
    node.become("formula", [tex], tex=tex)
    for holder in (node, *node.ancestors()) if is_block else ():
        holder.is_block = True


def _mark_in_text(node: Node, delimited: re.Pattern[str]) -> None:
    """TeX that a script would have typeset."""
    children: list[Node | str] = []
    for child in node.children:
        if isinstance(child, Node):
            if child.tag not in ("pre", "code", "formula"):
                _mark_in_text(child, delimited)
            children.append(child)
            continue
        done = 0
        # Each opening without an end costs a search, so a text with very many is left alone.
        for match in delimited.finditer(child) if sum(map(child.count, ("\\(", "\\[", "$", "\\begin"))) < 1000 else ():
            children += [child[done : match.start()], formula := element("span", match[0])]
            formula.parent, done = node, match.end()
            _make_formula(formula, match[match.lastindex or 0], is_block=match.lastindex in (2, 3, 4))
        children.append(child[done:])
    node.children = children


def _tex_of(node: Node) -> str:
    if not (parts := [_tex_of(child) for child in node.elements if not child.tag.startswith("annotation")]):
        text = re.sub(r"[{}%#&_]", r"\\\g<0>", re.sub("[\u2061-\u2064]", "", node.text))
        return f"\\text{{{text}}}" if node.tag == "mtext" and text else text
    if (layout := _LAYOUTS.get(node.tag)) and len(parts) == layout.count("{"):
        is_command = layout.startswith("\\")
        return layout.format(*(part if len(part) == 1 and not is_command else f"{{{part}}}" for part in parts))
    match node.tag:
        case "msqrt":
            return f"\\sqrt{{{''.join(parts)}}}"
        case "mtable":
            return "\\begin{matrix}" + " \\\\ ".join(parts) + "\\end{matrix}"
        case "mtr":
            return " & ".join(parts)
        case "mfenced":
            return f"{node.attributes.get('open', '(')}{','.join(parts)}{node.attributes.get('close', ')')}"
    return "".join(parts)
