"""What traps look like in a URL. Dropping a real page is worse than a trap, so every rule here errs toward fetching."""

import re
import time
from collections import Counter

from duracrawl.urls.normal_form import split

_NOT_PLAIN = re.compile(r"[?;(]|%25")

_DATE_PARAMETER = re.compile(
    r"[?&](?:y|yr|m|(?:\w{0,40}(?:[_-]|%5B))?(?:year|month|week|day|date|jahr|monat|datum)(?:%5D)?)=[+-]?\d",
    re.IGNORECASE,
)
_DATE_SHAPE = re.compile(
    r"(?<![\w.])[12]\d{3}(?:[-/](?:0?[1-9]|1[0-2])(?![\w.])|(?:0[1-9]|1[0-2])[0-3]\d(?!\w))"
    r"|(?<![a-z])(?:cal|calendars?|kalender|agenda)(?:\.\w{1,5})?[/?]\D{0,80}\d",
    re.IGNORECASE,
)
_YEAR = re.compile(r"(?<!\d)([12]\d{3})(?:[01]\d(?:[0-3]\d)?)?(?!\d)")


def is_plain(url: str) -> bool:
    """A quick way to tell of most URLs that they have no noise and no repetitions."""
    segments = url.split("/")
    return not _NOT_PLAIN.search(url) and len(set(segments)) >= len(segments) - url.endswith("/")


def repetitions(url: str) -> int:
    """How often the URL repeats a path segment, a parameter or a layer of escaping. Numbers count half."""
    path, _, query = split(url).target.partition("?")
    parts = [*filter(None, path.split("/")), *filter(None, re.split(r"[&?]", query))]
    repeats = 1
    if len(set(parts)) < len(parts):
        repeats = max(
            count // 2 if part.isdigit() or len(part) == 1 else count for part, count in Counter(parts).items()
        )
    return max([repeats, *(len(layers) // 2 + 1 for layers in re.findall(r"%((?:25)+)", url))])


def calendar_template(url: str) -> str | None:
    """What the pages of one calendar have in common, if this URL could be one of them."""
    target = split(url).target
    if not (_DATE_PARAMETER.search(target) or _DATE_SHAPE.search(target)):
        return None
    return re.sub(r"[+-]?\d+", "0", target)[:500]


def undated_words(text: str, url: str) -> set[str]:
    """A page's words, without the numbers that a calendar would show for the date in this URL."""
    words = set(re.findall(r"[^\W\d]+|\d+", text))
    small = {word for word in words if re.fullmatch(r"[0-5]?[0-9]", word)}
    in_url = {int(digits) + step for digits in re.findall(r"\d{1,12}", split(url).target) for step in (-1, 0, 1)}
    # A month's grid has every day in it, and a URL without a year does not say which day it means.
    is_all_dates = len(small) >= 28 or not _YEAR.search(split(url).target)
    dates = {word for word in small if is_all_dates or int(word) in in_url}
    return {
        word
        for word in words - dates
        if not _YEAR.fullmatch(word)
        and not (word.isascii() and word.isdigit() and len(word) <= 12 and int(word) in in_url)
    }


def is_improbable_date(url: str) -> bool:
    """Before the web, or more than two years ahead."""
    years = [int(year) for year in _YEAR.findall(split(url).target)]
    return bool(years) and not any(1995 <= year <= time.gmtime().tm_year + 2 for year in years)
