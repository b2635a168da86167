"""--field NAME=SELECTOR, and selectors in general. A selector is CSS, or XPath after `xpath:`."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from duracrawl.model.errors import InvalidInput
from duracrawl.model.wording import printable

MOST_FIELD_NAMES = 500  # That a crawl keeps count of. A hook may make its names up.
XPATH = "xpath:"

_NAMED = re.compile(r"\s*([\w-]{1,64})(\[\])?\s*=\s*(\S.*)", re.DOTALL)
_WITH_ATTRIBUTE = re.compile(r"(.*?)\s*(?:@([\w:.-]+)|::attr\(([\w:.-]+)\)|::text)?", re.DOTALL)
_LONGEST_SELECTOR = 2000
_EXSLT = "http://exslt.org/regular-expressions"


class FieldRule(NamedTuple):
    name: str
    is_list: bool
    selector: str  # Empty for the item itself.
    attribute: str | None

    def __str__(self) -> str:
        ending = f"@{self.attribute}" if self.attribute else "" if self.selector else "::text"
        return f"{self.name}{'[]' * self.is_list}={self.selector}{ending}"


@lru_cache(maxsize=1024)
def parse_field_rule(text: str) -> FieldRule:
    if len(text) > _LONGEST_SELECTOR or not (match := _NAMED.fullmatch(text)):
        raise InvalidInput(
            f"--field takes NAME=CSS, NAME=CSS@attribute, or NAME[]=CSS for a list; not '{printable(text, 100)}'."
        )
    return FieldRule(match[1], bool(match[2]), *selector_and_attribute(match[3], "--field"))


@lru_cache(maxsize=1024)
def selector_and_attribute(text: str, option: str) -> tuple[str, str | None]:
    if (text := text.strip()).startswith(XPATH):
        _try_xpath(text, option)
        return text, None
    match = _WITH_ATTRIBUTE.fullmatch(text)
    assert match
    attribute = match[2] or match[3]
    return match[1] and checked_selector(match[1], option), attribute and attribute.lower()


@lru_cache(maxsize=1024)
def checked_selector(selector: str, option: str) -> str:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    if selector.startswith(XPATH):
        if not isinstance(_try_xpath(selector, option), list):
            raise InvalidInput(f"{option}: '{printable(selector, 100)}' gives a value, and has to select elements.")
        return selector
    try:
        if len(selector) > _LONGEST_SELECTOR or not selector.strip():
            raise SelectolaxError
        LexborHTMLParser("<p>").css(selector)
    except (SelectolaxError, UnicodeError):
        hint = f"; for XPath, put {XPATH} before it" if selector.startswith(("/", "./", "(")) else ""
        raise InvalidInput(f"{option}: '{printable(selector, 100)}' is not a CSS selector{hint}.") from None
    return selector


@lru_cache(maxsize=1024)
def compiled_xpath(path: str, search: Callable[[str, str], object]) -> Any:
    """Its `re:test` calls `search`, because lxml's own has no bound on its time."""
    from lxml import etree

    def test(_context: object, value: Any, pattern: str, flags: str = "") -> bool:
        value = next(iter(value), "") if isinstance(value, list) else value
        text = value if isinstance(value, str) else "".join(value.itertext()) if hasattr(value, "tag") else str(value)
        return bool(search("(?i)" * ("i" in flags) + str(pattern), str(text)))

    return etree.XPath(path, namespaces={"re": _EXSLT}, regexp=False, extensions={(_EXSLT, "test"): test})


def _only_compile(pattern: str, _text: str) -> object:
    return re.compile(pattern)


def _try_xpath(selector: str, option: str) -> object:
    from lxml import etree

    path, nothing = selector.removeprefix(XPATH), etree.Element("html")
    try:
        if len(selector) > _LONGEST_SELECTOR:
            raise ValueError("it is too long")
        # A function or a variable inside a predicate is looked up only when an element gets that far.
        for name in re.findall(r"\$[\w-]+|[A-Za-z][\w:-]*(?=\s*\()", re.sub(r"""'[^']*'|"[^"]*\"""", "", path)):
            try:
                compiled_xpath(name if name.startswith("$") else f"{name}()", _only_compile)(nothing)
            except (etree.XPathError, TypeError) as error:
                if name not in ("and", "or", "div", "mod") and re.search("Unregistered|Undefined", str(error)):
                    raise ValueError(f"there is no {name}") from None
        return compiled_xpath(path, _only_compile)(nothing)
    except (etree.XPathError, ValueError, TypeError, re.error) as error:
        cause = printable(str(error), 100).lower()
        raise InvalidInput(f"{option}: '{printable(selector, 100)}' is not XPath 1.0 ({cause}).") from None
