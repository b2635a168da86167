"""The sections that answer a query best."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from duracrawl.results.chunking.outline import without_markup
from duracrawl.results.search.words import folded, words_asked_for
from duracrawl.store.search_index import MOST_RANKED, Match, SearchIndex

_LONGEST_QUERY = 2000
_MOST_WORDS_COUNTED = 40
_MOST_WORDS = 12  # The rarest.
_PARTS_PER_SECTION = 4  # A long section has several, of which only the best is a hit.
_SNIPPET_CHARACTERS = 240
_BLOCK_MARKS = re.compile(r"\A#+ .*\n|^(?:```.*|[-|: ]+$|[> ]+|#+ )", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Hit:
    url: str  # With the section's anchor, if it has one.
    anchor: str | None
    title: str | None
    headings: list[str]
    snippet: str
    score: float  # Comparable only within one search.
    text: str  # The section, or the part of it that matches.
    start: int  # Where that begins in the page's text.


def find_hits(index: SearchIndex, query: str, limit: int) -> list[Hit]:
    hits: dict[tuple[str, ...], Hit] = {}
    counts = {word: index.count(word) for word in words_asked_for(query[:_LONGEST_QUERY])[:_MOST_WORDS_COUNTED]}
    counts = dict(sorted(((word, n) for word, n in counts.items() if n), key=lambda pair: pair[1])[:_MOST_WORDS])
    for match in _matches(counts):
        best = index.best(match, counts, limit * _PARTS_PER_SECTION)
        facts = index.facts([section_id for section_id, _ in best])
        for section_id, score in best:
            section = json.loads(facts[section_id])
            if (key := (section["url"], *section["headings"])) not in hits:
                anchor = section["url"].partition("#")[2] or None
                snippet = _snippet(section["text"], [*counts])
                hits[key] = Hit(**section, anchor=anchor, snippet=snippet, score=float(f"{score:.4g}"))
            if len(hits) == limit:
                return [*hits.values()]
    return [*hits.values()]


def _matches(counts: Mapping[str, int]) -> Iterator[Match]:
    """Every section with any of the words, if they can all be ranked. Otherwise the most promising kinds first."""
    words, total = [*counts], 0
    rare = [word for word in words if (total := total + counts[word]) <= MOST_RANKED]
    if rare:
        yield Match(rare)
    if rare != words:
        yield Match(words, needs_all=True, in_heading=True)
        yield Match(words, needs_all=True)
        yield Match(words)


def _snippet(markdown: str, words: Sequence[str]) -> str:
    """The stretch with most of the words, each taken by its beginning so that other forms of it count."""
    text = without_markup(_BLOCK_MARKS.sub("", markdown))
    stems = re.compile("|".join(r"\b" * word.isascii() + word[: max(5, len(word) - 3)] for word in words))
    alike = text.lower() if text.isascii() else "".join(folded(letter)[:1] or letter for letter in text)
    found = [(match.start(), match[0]) for match in stems.finditer(alike)]
    first = max(
        (at for at, _ in found),
        key=lambda at: len({stem for place, stem in found if at <= place < at + _SNIPPET_CHARACTERS * 0.7}),
        default=0,
    )
    start = max(min(first - _SNIPPET_CHARACTERS // 4, len(text) - _SNIPPET_CHARACTERS), 0)
    start = max(text.find(" ", start, first) + 1, start) if start else 0
    end = start + _SNIPPET_CHARACTERS
    end = max(text.rfind(" ", end - 30, end), 0) or end if end < len(text) else len(text)
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
