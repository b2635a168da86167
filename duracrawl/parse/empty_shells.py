"""Telling the empty shell of a JavaScript application from a page."""

import re

from selectolax.lexbor import LexborHTMLParser

from duracrawl.model.parsing import RenderTrouble

_SCRIPTS = "script:not([type]), script[type=''], script[type*=script i], script[type=module i]"
_MOUNTS = "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #main, #content, main, app-root, [ng-view], [ui-view]"
_ASKS_FOR_SCRIPTS = re.compile(r"<noscript.{0,300}?javascript", re.IGNORECASE | re.DOTALL)
_LOADING = (
    r"(?:loading|please wait|wird geladen|lädt|chargement|cargando|caricamento|carregando|загрузка|読み込み中|加载中)"
)
_NO_CONTENT = re.compile(
    rf"{_LOADING}(?:\W+please wait)?\W*|(?:\S+ ){{0,3}}{_LOADING}(?:\W+\w+){{0,3}} ?(?:\.\.\.|…)"
    r"|(?:please|you need to|you must) enable javascript[^.]{0,60}\.?"
    r"|this \w+ (?:requires|needs) javascript[^.]{0,40}\.?"
)
_CONTENT_WITHOUT_WORDS = (
    "input:not([type=hidden i]), textarea, iframe, video, audio, embed, object, pre, meta[http-equiv=refresh i]"
)
_ANYTHING_TO_SEE = "a[href], img, svg, canvas, header, aside, footer, nav, dialog, .modal, [role]"
_LINKS_OF_A_FRAME = 3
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


def is_only_a_shell(document: LexborHTMLParser, own: LexborHTMLParser, text: str, links: int) -> bool:
    """Stricter, since this fails the page. `own` is the page without its frame and links, and has this `text`."""
    if (text and not _NO_CONTENT.fullmatch(text)) or links > _LINKS_OF_A_FRAME or not document.css_first(_SCRIPTS):
        return False
    if own.css_first(_CONTENT_WITHOUT_WORDS) or len(own.css("img")) > 1:  # One may be a logo or a spinner.
        return False
    if own.css_first("h1") and own.css_first("img"):  # A picture and its name.
        return False
    if text or not document.css_first(_ANYTHING_TO_SEE):
        return True
    return any(not (node.text(strip=True) or node.css_first("a[href], img, svg")) for node in document.css(_MOUNTS))


def has_stayed_empty(rendered: str, unrendered: bytes, trouble: RenderTrouble) -> bool:
    """Many pages have a request that always fails, so one counts only if the page has nothing to show without it."""
    return is_empty_shell(rendered) and (
        trouble.is_own or _text_length(LexborHTMLParser(rendered)) <= _text_length(LexborHTMLParser(unrendered))
    )


def _text_length(document: LexborHTMLParser) -> int:
    """Takes what is not shown out of `document`."""
    document.strip_tags(["script", "style", "noscript", "template", "svg"])
    return len(" ".join(document.body.text().split())) if document.body else 0
