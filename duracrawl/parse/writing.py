"""Writing what is left of a page as Markdown or plain text."""

import re

import html_to_markdown
from lxml import etree, html
from lxml.html import HtmlElement

from duracrawl.model.settings import TextFormat

_WHITESPACE = re.compile(r"[\t\r\n\f][ \t\r\n\f]*| [ \t\r\n\f]+")  # Any but a single space.
_CODE_TAGS = ("pre", "code", "kbd", "samp")
_TAG_OPENER = re.compile(r"<(?=[A-Za-z/!?])")
# Stands in for the "<" of text that looks like a tag, until it can be escaped. A noncharacter, so no page needs it.
_OPENER_STAND_IN = "\ufdd0"
_MEANINGFUL_ATTRIBUTES = frozenset({"colspan", "rowspan", "start"})
_OPTIONS = {
    text_format: html_to_markdown.ConversionOptions(
        output_format=name,
        bullets="-",
        compact_tables=True,
        escape_asterisks=text_format == "markdown",
        extract_metadata=False,
        max_depth=1024,
        preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
    )
    for text_format, name in (("markdown", "markdown"), ("text", "plain"))
}


def write_text(body: HtmlElement, text_format: TextFormat) -> str:
    for power in body.iter("sup"):
        if re.fullmatch(r"[-+−]?[\d.]+|[nx]", power.text or ""):  # Or 10 to the power of 3 would read 103.
            power.text = f"^{power.text}"
    etree.strip_tags(body, "a", "noscript", "button")
    _remove_empty_lists(body)
    code = {element for top in body.iter(*_CODE_TAGS) for element in top.iter()}
    preformatted = {element for top in body.iter("pre") for element in top.iter()}

    def tidy(text: str | None, parent: HtmlElement | None) -> str | None:
        if text and parent not in preformatted:
            text = _WHITESPACE.sub(" ", text)
        if text and text_format == "markdown" and parent not in code:
            text = _TAG_OPENER.sub(_OPENER_STAND_IN, text)
        return text

    for element in body.iter():
        if (text := element.text) != (tidied := tidy(text, element)):
            element.text = tidied
        if (tail := element.tail) and tail != (tidied := tidy(tail, element.getparent())):
            element.tail = tidied
        # The classes of code name its language. No attribute goes by name, since lxml misreads one like {{this}}.
        if element.tag not in ("pre", "code") and (names := element.keys()):
            kept = {name: element.get(name, "") for name in names if name in _MEANINGFUL_ATTRIBUTES}
            element.attrib.clear()
            element.attrib.update(kept)
    written = html_to_markdown.convert(html.tostring(body, encoding="unicode"), _OPTIONS[text_format]).content
    return (written or "").replace(_OPENER_STAND_IN, "\\<").strip()


def _remove_empty_lists(body: HtmlElement) -> None:
    for element in reversed(list(body.iter("li", "ul", "ol", "blockquote"))):
        if not any(text.strip() for text in element.itertext()):
            element.drop_tree()
