"""Telling the empty shell of a JavaScript application from a page."""

import re

from selectolax.lexbor import LexborHTMLParser

from duracrawl.model.parsing import RenderTrouble

_SCRIPTS = "script:not([type]), script[type=''], script[type*=script i], script[type=module i]"
_MOUNTS = "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #main, #content, main, app-root, [ng-view], [ui-view]"
_ASKS_FOR_SCRIPTS = re.compile(r"<noscript.{0,300}?javascript", re.IGNORECASE | re.DOTALL)
_NEARLY_NOTHING = 40  # Characters: "Loading, please wait".
_A_NOTICE = 200
_A_FRAME = 1500  # Navigation and a footer.


def is_empty_shell(source: str) -> bool:
    document = LexborHTMLParser(source)
    if document.body is None or not document.css_first(_SCRIPTS):
        return False
    length = _text_length(document)
    if length > _A_FRAME:
        return False
    is_bare = [
        len(node.text(strip=True)) < _NEARLY_NOTHING and not node.css_first("a[href], img, p, h1")
        for node in document.css(_MOUNTS)
    ]
    return (
        (length < _NEARLY_NOTHING and not document.css_first("a[href]"))
        or (length < _A_NOTICE and _ASKS_FOR_SCRIPTS.search(source) is not None)
        or any(is_bare)
    )


def has_stayed_empty(rendered: str, unrendered: bytes, trouble: RenderTrouble) -> bool:
    """Many pages have a request that always fails, so one counts only if the page has nothing to show without it."""
    return is_empty_shell(rendered) and (
        trouble.is_own or _text_length(LexborHTMLParser(rendered)) <= _text_length(LexborHTMLParser(unrendered))
    )


def _text_length(document: LexborHTMLParser) -> int:
    """Takes what is not shown out of `document`."""
    document.strip_tags(["script", "style", "noscript", "template", "svg"])
    return len(" ".join(document.body.text().split())) if document.body else 0
