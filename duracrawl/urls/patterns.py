"""Users' regular expressions, with a bound on their time. They are written for `re`, which has none."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from duracrawl.model.errors import InvalidInput
from duracrawl.model.wording import printable

MATCH_SECONDS = 1.0
QUICK_SECONDS = 0.005  # Hundreds of times what a usual pattern needs.
_MOST_PARTS = 200_000  # `regex` writes counted repeats out, which takes time and memory before any bound applies.
_ESCAPED_LETTER = re.compile(r"%[C-F][0-9A-F](?:%[89AB][0-9A-F])+", re.IGNORECASE)  # In UTF-8.
_PART = re.compile(r"\\N\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]])*\]|\{(?:(\d+),?\d*|,\d*)\}|.", re.DOTALL)


def search_url(pattern: str, url: str, seconds: float = MATCH_SECONDS) -> bool | None:
    """A URL has only ASCII, so a pattern with other letters is held against the URL as an address bar shows it."""
    if not pattern.isascii():
        pattern, url = _with_letters(pattern), _with_letters(url)
    return search(pattern, url, seconds)


def _with_letters(text: str) -> str:
    return _ESCAPED_LETTER.sub(lambda escapes: unquote(escapes[0]), text)


def search(pattern: str, text: str, seconds: float = MATCH_SECONDS) -> bool | None:
    """Whether the pattern is found in the text. None if that could not be told in time."""
    compiled = _compile(pattern)
    # Only a long search lets other threads run, since waiting to go on costs more than a short one.
    for timeout, concurrent in ((QUICK_SECONDS, False), (seconds, True)) if compiled else ():
        try:
            return compiled.search(text, timeout=timeout, concurrent=concurrent) is not None
        except (TimeoutError, MemoryError):
            continue
    return None


def remove(pattern: str, text: str) -> str:
    """The text without what matches. It stays whole if that takes too long."""
    try:
        return (
            str(compiled.sub("", text, timeout=MATCH_SECONDS, concurrent=True))
            if (compiled := _compile(pattern))
            else text
        )
    except (TimeoutError, MemoryError):
        return text


def too_slow(option: str, pattern: str, url: str) -> InvalidInput:
    return InvalidInput(f"{option} '{printable(pattern, 100)}' takes too long on {printable(url, 200)}; simplify it.")


@lru_cache(maxsize=512)
def _compile(pattern: str) -> Any:
    import regex

    parts = list(_PART.finditer(pattern))
    if _written_out_size(parts) > _MOST_PARTS:
        return None
    return regex.compile("".join(_as_re_reads_it(part[0]) for part in parts), regex.VERSION0)


def _as_re_reads_it(part: str) -> str:
    """`regex` would take {id} for a fuzzy match, and [:alpha:] inside a set for a class. To `re` they are only text."""
    if part.startswith("["):
        return "[" + re.sub(r"(\\.)|\[", lambda match: match[1] or r"\[", part[1:], flags=re.DOTALL)
    return r"\{" if part == "{" else part


def _written_out_size(parts: list[re.Match[str]]) -> int:
    sizes, last = [0], 0  # Of each group that is open, and of what a count would repeat.
    for part in parts:
        if part[0] == "(":
            sizes.append(0)
        elif part[1]:
            sizes[-1] += last * max(int(part[1]) - 1, 0)
        else:
            last = sizes.pop() if part[0] == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
    return sum(sizes)
