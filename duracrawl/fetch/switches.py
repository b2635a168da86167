"""Keeping a crawl in one language and currency, whichever switches its pages link to."""

import dataclasses
import re

from duracrawl.model.responses import Response
from duracrawl.urls.normal_form import resolve, split

_OF_A_LANGUAGE = re.compile(r"lang|lng|locale|culture|i18n|l10n|^(?:hl|lc)$", re.I)
_OF_A_MARKET = re.compile(r"currency|country|region|^(?:cur|store)$", re.I)
_SWITCH = re.compile(r"(?<![a-z])(?:set|switch|change|select)?(?:lang|language|locale|currency|country)(?![a-z])", re.I)
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][a-z]{2,4})?")
_WORD = re.compile(r"[a-z]+")


def without_switches(url: str, response: Response) -> Response:
    """The response as far as its cookies go, without those that choose a language, or a market that `url` names."""
    lines = response.header_lines(b"set-cookie")
    if not lines or (response.location is not None and resolve(response.location, url) == url):  # It insists on them.
        return response
    kept = [line for line in lines if not _is_switched(line, split(url).target.lower())]
    if len(kept) == len(lines):
        return response
    return dataclasses.replace(response, headers=[(b"set-cookie", line.encode("latin-1")) for line in kept])


def _is_switched(cookie: str, target: str) -> bool:
    name, _, value = cookie.partition(";")[0].partition("=")
    name, value = name.strip(), value.strip(' "').lower()
    is_named = (first := _WORD.match(value)) is not None and first[0] in _WORD.findall(target)
    if _OF_A_LANGUAGE.search(name):
        return True
    if _OF_A_MARKET.search(name):
        return is_named or _SWITCH.search(target) is not None
    return is_named and _LANGUAGE.fullmatch(value) is not None and value not in ("ok", "on")
