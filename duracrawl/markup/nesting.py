"""Refusing absurdly deep markup before it is parsed, because an HTML parser's time grows with the square of depth."""

import re
from collections import defaultdict

MAX_NESTING = 5000

_TAG = re.compile(r"<(/?)([a-z][a-z0-9-]*+)(?=[\s/>])(?:[^<>]{1,2001}+(?<=/)(>))?", re.IGNORECASE)
_RAW_TEXT = re.compile(r"<(script|style)\b.*?(?:</\1|\Z)", re.IGNORECASE | re.DOTALL)
_VOID = frozenset(
    {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param", "source", "wbr"}
)
_ENDED_BY_THE_NEXT = frozenset(
    {"a", "p", "li", "dt", "dd", "tr", "td", "th", "option", "optgroup", "rt", "rp", "track"}
)


def is_nested_too_deep(source: str) -> bool:
    """An estimate that errs on the shallow side. Whatever it misses still meets the parser's time limit."""
    if (tags := source.count("<")) <= MAX_NESTING:
        return False
    if tags - source.count("</") <= MAX_NESTING:  # Too few elements, however they are nested.
        return False
    stack: list[str] = []
    open_tags: dict[str, int] = defaultdict(int)
    for tag in _TAG.finditer(_RAW_TEXT.sub("", source)):
        is_end, name, is_empty = tag.groups()
        name = name.lower()
        if name in _VOID or (is_empty and open_tags["svg"]):
            continue
        if open_tags[name] and (is_end or name in _ENDED_BY_THE_NEXT):
            while (closed := stack.pop()) != name:
                open_tags[closed] -= 1
            open_tags[name] -= 1
        if not is_end:
            stack.append(name)
            open_tags[name] += 1
            if len(stack) > MAX_NESTING:
                return True
    return False
