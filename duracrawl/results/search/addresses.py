"""Choosing among a map's URLs, of which only the address and the title are known."""

from collections.abc import Sequence
from urllib.parse import unquote

from duracrawl.model.records import MappedUrl
from duracrawl.results.search.words import folded, words_asked_for
from duracrawl.urls.normal_form import split


def best_matching(urls: Sequence[MappedUrl], query: str) -> list[MappedUrl]:
    """Those with any of its words, the ones with most first. All, for a query without words."""
    words = words_asked_for(query[:200])

    def score(found: MappedUrl) -> int:
        text = folded(f"{unquote(split(found.url).target)} {found.title or ''}")
        return sum(word in text for word in words)

    return sorted(filter(score, urls), key=score, reverse=True) if words else [*urls]
