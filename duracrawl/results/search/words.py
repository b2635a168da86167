"""The words by which a text is found. A query is cut up in the same way, so any text is a valid one."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import regex

_LONGEST_WORD = 64
_ASCII_NAME = re.compile(r"[a-z0-9]+(?:[_.-][a-z0-9]+)*")
_NAME = regex.compile(r"[\p{L}\p{N}\p{M}]+(?:[_.-][\p{L}\p{N}\p{M}]+)*")
_JOINT = re.compile(r"[_.-]")
_ACCENTS = re.compile("[\u0300-\u036f\u00ad\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]")
_UNSPACED = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+)")
_HAN = regex.compile(r"\p{Han}")
_ADDRESS = re.compile(r"(?<=\])\((?:[^\s()]|\([^\s()]*\))++\)")
# Of a question. In a manual, "how" and "I" are rare, and would count for much.
_ASKING = re.compile(
    "an?|about|am|and|are|at|be|by|can|could|did|do|does|for|from|how|i|if|in|is|it|its|me|my|of|on|or|our|please|s|"
    "should|so|t|that|the|there|this|to|was|way|we|what|when|where|which|who|why|will|with|would|you|your"
)


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()


def words_of(text: str) -> list[str]:
    """`max_wal_size` gives its three parts and `maxwalsize`, so it ranks above those words apart."""
    text, words = folded(text), list[str]()
    for name in (_ASCII_NAME if text.isascii() else _NAME).findall(text):
        parts = [name] if name.isalnum() else _JOINT.split(name)
        if name.isascii():
            words += parts if len(parts) == 1 else [*parts, "".join(parts)]
        else:
            words += (word for part in parts for word in _cut_unspaced(part))
    return [word[:_LONGEST_WORD] for word in words]


def without_addresses(markdown: str) -> str:
    return _ADDRESS.sub("", markdown)


def words_asked_for(query: str) -> list[str]:
    words = list(dict.fromkeys(words_of(query)))
    # In capitals it is a keyword, as in "WITH queries".
    keywords = {word.lower() for word in re.findall(r"\b[A-Z]{2,}\b", query)}
    return [word for word in words if word in keywords or not _ASKING.fullmatch(word)] or words


def _cut_unspaced(word: str) -> Iterator[str]:
    """Scripts without spaces are found by each pair of letters."""
    for number, run in enumerate(_UNSPACED.split(word)):
        if number % 2 and len(run) > 1:
            yield from (*map("".join, pairwise(run)), *_HAN.findall(run))
        elif run:
            yield run
