"""--field NAME=CSS, and CSS selectors in general."""

import re
from functools import lru_cache
from typing import NamedTuple

from duracrawl.model.errors import InvalidInput
from duracrawl.model.wording import printable

_RULE = re.compile(r"\s*([\w-]{1,64})(\[\])?\s*=\s*(.+?)\s*(?:@([\w:.-]+)|::attr\(([\w:.-]+)\)|::text)?\s*", re.DOTALL)
_LONGEST_SELECTOR = 2000


class FieldRule(NamedTuple):
    name: str
    is_list: bool
    selector: str
    attribute: str | None

    def __str__(self) -> str:
        return f"{self.name}{'[]' * self.is_list}={self.selector}{f'@{self.attribute}' if self.attribute else ''}"


@lru_cache(maxsize=1024)
def parse_field_rule(text: str) -> FieldRule:
    if len(text) > _LONGEST_SELECTOR or not (match := _RULE.fullmatch(text)):
        raise InvalidInput(
            f"--field takes NAME=CSS, NAME=CSS@attribute, or NAME[]=CSS for a list; not '{printable(text, 100)}'."
        )
    attribute = match[4] or match[5]
    return FieldRule(match[1], bool(match[2]), checked_selector(match[3], "--field"), attribute and attribute.lower())


@lru_cache(maxsize=1024)
def checked_selector(selector: str, option: str) -> str:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        if len(selector) > _LONGEST_SELECTOR or not selector.strip():
            raise SelectolaxError
        LexborHTMLParser("<p>").css(selector)
    except (SelectolaxError, UnicodeError):
        raise InvalidInput(f"{option}: '{printable(selector, 100)}' is not a CSS selector.") from None
    return selector
