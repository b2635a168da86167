"""Finding the login form of a page, and telling from the next page how the site took it."""

import json
import re
from collections.abc import Collection, Iterable
from urllib.parse import quote, quote_plus

from selectolax.lexbor import LexborHTMLParser

from duracrawl.markup.elements import text_of, whole_page
from duracrawl.markup.forms import Form, forms_of
from duracrawl.model.errors import LoginFailed
from duracrawl.model.wording import printable

_NOTICES = (
    "[role=alert], [aria-live=assertive], [class*=error i], [id*=error i], [class*=alert i], [class*=invalid i], "
    "[class*=flash i], [class*=warning i], [class*=danger i]"
)
_THINGS = r"(?:user(?: ?name)?|e-?mail|password|credentials?|log ?-?in|sign ?-?in|authentication)"
_REFUSAL = re.compile(
    rf"\b(?:(?:invalid|incorrect|wrong|bad|unknown) (?:\w+\W+){{0,2}}{_THINGS}"
    rf"|{_THINGS}\W+(?:\w+\W+){{0,2}}(?:invalid|incorrect|wrong|failed|not (?:valid|correct|match|recogni[sz]ed)))\b",
    re.IGNORECASE,
)
_A_NOTICE = 600  # Characters. A longer page may speak of failed logins and be the welcome all the same.


def form_for(document: LexborHTMLParser, names: Collection[str]) -> Form | None:
    """The one with most of the names. A form to register with has them too, but more boxes."""
    fitting = [form for form in forms_of(document) if form.names & {*names}]
    return min(
        fitting, key=lambda form: (-len(form.names & {*names}), form.passwords != 1, len(form.boxes)), default=None
    )


def check_names(document: LexborHTMLParser, form: Form | None, names: Collection[str]) -> None:
    """Raises `LoginFailed` before a misspelt name can cost an attempt."""
    likeliest = form or max(forms_of(document), key=lambda each: each.passwords == 1, default=None)
    if form and not form.passwords and not form.names >= {*names}:  # A first step, or only a newsletter's box.
        likeliest = next((each for each in forms_of(document) if each.passwords == 1), form)
    if likeliest is None or not likeliest.boxes:
        raise LoginFailed("the page has no form to fill in; if scripts make one, use --render auto")
    unknown, empty = [name for name in names if name not in likeliest.names], likeliest.boxes.keys() - {*names}
    is_a_first_step = form is not None and not likeliest.passwords
    if unknown and (empty or not form) and not is_a_first_step:
        boxes = printable(", ".join(likeliest.boxes), 200)
        raise LoginFailed(f"its form has no field {printable(unknown[0], 64)}; it has {boxes}")


def is_refusal(
    document: LexborHTMLParser, names: Collection[str], logged_in: str | None, before: LexborHTMLParser
) -> bool:
    """Whether the page that came after the form asks for it again, or says that it was wrong."""
    if logged_in and whole_page(document).nodes(logged_in):
        return False
    is_told_off = any(map(_REFUSAL.search, {*_notices(document)} - {*_notices(before)}))
    if is_told_off or any(form.passwords == 1 and _password_of(form) in names for form in forms_of(document)):
        return not document.css_first("a[href*=logout i], form[action*=logout i], a[href*=signout i]")
    text = text_of(document.body) if document.body else ""
    return len(text) <= _A_NOTICE and _REFUSAL.search(text) is not None


def message_of(document: LexborHTMLParser, before: LexborHTMLParser | None = None) -> str:
    """What the site says now, and did not say before."""
    said = {*_lines(before), *_notices(before)} if before else set()
    notices = [notice for notice in _notices(document) if notice not in said]
    return notices[0] if notices else " ".join(line for line in _lines(document) if line not in said)


def without_values(text: str, values: Iterable[str]) -> str:
    """A site may repeat what it was sent."""
    spellings = {spelling for value in values for spelling in _spellings(value) if spelling}
    for spelling in sorted(spellings, key=len, reverse=True):
        pattern = re.escape(spelling) if len(spelling) > 8 else rf"(?<!\w){re.escape(spelling)}(?!\w)"
        text = re.sub(pattern, "***", text)
    return text


def _spellings(value: str) -> list[str]:
    in_json = [json.dumps(value, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)]
    return [
        value,
        quote(value),
        quote_plus(value),
        _tidied(value),
        *in_json,
        *(each.replace("/", "\\/") for each in in_json),
    ]


def _tidied(text: str) -> str:
    return " ".join(text.split())


def _password_of(form: Form) -> str:
    return next(name for name, kind in form.boxes.items() if kind == "password")


def _notices(document: LexborHTMLParser) -> list[str]:
    nodes = (node for node in document.css(_NOTICES)[:100] if not node.css_first("input, body"))
    return [text for node in nodes if (text := text_of(node))]


def _lines(document: LexborHTMLParser) -> list[str]:
    if document.body is None:
        return []
    (body := document.body.clone()).strip_tags(["script", "style", "noscript", "nav", "footer"])
    return [_tidied(line) for line in body.text(separator="\0").split("\0") if line.strip()]
