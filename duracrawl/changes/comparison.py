"""Whether a page has changed, and in what."""

import difflib
import itertools
from collections.abc import Iterable
from typing import Any, Protocol

from duracrawl.changes.change import Change, ChangeKind, OldAndNew
from duracrawl.changes.items import changed_items, mark_of
from duracrawl.changes.noise import Noise
from duracrawl.changes.offers import offers_in, same_amount
from duracrawl.model.field_rules import parse_field_rule
from duracrawl.model.settings import CrawlSettings

_PASSAGES = 3
_PASSAGE_LENGTH = 200
_CONTEXT = 60  # Characters before the first that differs.
_LINES_TO_ALIGN = 500


class Text(Protocol):
    @property
    def text(self) -> str | None: ...
    @property
    def hash(self) -> str | None: ...


class Version(Protocol):
    title: str | None
    fields: dict[str, Any]
    items: list[dict[str, Any]]
    json_ld: list[Any]
    text_version: int


class Comparison:
    """For the pages of two crawls. The new one's --watch and --ignore-changes apply."""

    def __init__(self, old: CrawlSettings, new: CrawlSettings) -> None:
        self._watched, self._noise = new.watch, Noise(new.ignore_changes)
        # A field that the crawls read in different ways says nothing of the site.
        self._unlike = {parse_field_rule(rule).name for rule in {*old.field} ^ {*new.field}}
        self._common = {*new.field_names} if (old.hook, old.item) != (new.hook, new.item) else None
        self._has_like_items = self._common is None and not self._unlike
        self._everywhere: tuple[set[int], set[int]] = set(), set()

    def know_items(self, old: Iterable[dict[str, Any]], new: Iterable[dict[str, Any]]) -> None:
        """Those of the whole crawls, so that a list which shifts by one is not changed on every page."""
        self._everywhere = (
            {mark_of(each, self._noise.quiet) for each in old},
            {mark_of(each, self._noise.quiet) for each in new},
        )

    @property
    def counts_text(self) -> bool:
        return self._counts("text")

    def between(self, url: str, before: Version, after: Version, texts: tuple[Text, Text] | None) -> Change | None:
        passages = self._passages(*texts) if texts and self.counts_text else None
        fields = self._fields(before, after)
        items = (
            changed_items(before.items, after.items, self._noise.quiet, self._watched, self._everywhere)
            if self._has_like_items
            else []
        )
        if passages is None and not (fields or items):
            return None
        return Change(url, "changed", fields=fields, items=items, passages=passages or [])

    def of_one_side(self, url: str, change: ChangeKind, reason: str, page: Version) -> Change | None:
        """With --watch, a page that is added or removed counts only if it has one of those fields."""
        if self.counts_text:
            return Change(url, change, reason)
        values = (
            offers_in(page.json_ld) | {"title": page.title} | {n: v for n, v in page.fields.items() if v is not None}
        )
        own, other = ("new", "old") if change == "added" else ("old", "new")
        fields = {
            name: {own: values[name], other: None} for name in self._watched if values.get(name) not in (None, [])
        }
        sides = ([], page.items) if change == "added" else (page.items, [])
        items = changed_items(*sides, self._noise.quiet, self._watched, self._everywhere)
        return Change(url, change, reason, fields, items) if fields or items else None

    def _counts(self, name: str) -> bool:
        return not self._watched or name in self._watched

    def _fields(self, before: Version, after: Version) -> dict[str, OldAndNew]:
        names = [name for name in {**before.fields, **after.fields} if name not in self._unlike]
        names = names if self._common is None else [n for n in names if n in self._common and n in before.fields]
        pairs = {} if "title" in names or _is_respaced(before, after) else {"title": (before.title, after.title)}
        pairs |= {name: (before.fields.get(name), after.fields.get(name)) for name in names}
        quiet = self._noise.quiet
        changed = {
            name: pair for name, pair in pairs.items() if pair[0] != pair[1] and quiet(pair[0]) != quiet(pair[1])
        }
        old, new = offers_in(before.json_ld), offers_in(after.json_ld)
        for name in {**old, **new}:
            if name not in changed and same_amount(old.get(name)) != same_amount(new.get(name)):
                changed[name] = _differing_parts(old.get(name), new.get(name))
        return {name: {"old": old, "new": new} for name, (old, new) in changed.items() if self._counts(name)}

    def _passages(self, before: Text, after: Text) -> list[OldAndNew] | None:
        """None if the text is the same."""
        if before.hash == after.hash:
            return None
        if before.text == after.text:  # There is none, so the hash is that of the body.
            return []
        old, new = (self._noise.quiet_lines(side.text or "") for side in (before, after))
        if old == new:
            return None
        start = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
        old, new = old[start : start + _LINES_TO_ALIGN], new[start : start + _LINES_TO_ALIGN]
        steps = (step[1:] for step in difflib.SequenceMatcher(None, old, new).get_opcodes() if step[0] != "equal")
        return [_passage(" ".join(old[a:b]), " ".join(new[c:d])) for a, b, c, d in itertools.islice(steps, _PASSAGES)]


def _is_respaced(before: Version, after: Version) -> bool:
    """Whether an upgrade may be all that parts their titles. Older versions ran the lines of a heading together."""
    titles = {(each.title or "").replace(" ", "") for each in (before, after)}
    return before.text_version != after.text_version and len(titles) == 1


def _differing_parts(old: Any, new: Any) -> tuple[Any, Any]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old, new
    labels = [label for label in {**old, **new} if same_amount(old.get(label)) != same_amount(new.get(label))]
    return {label: old.get(label) for label in labels}, {label: new.get(label) for label in labels}


def _passage(old: str, new: str) -> OldAndNew:
    same = next(
        (at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), min(len(old), len(new))
    )
    start = old.find(" ", same - _CONTEXT, same) + 1 or same - _CONTEXT if same > _CONTEXT else 0

    def cut(text: str) -> str | None:
        return (
            "…" * bool(start) + text[start : start + _PASSAGE_LENGTH] + "…" * (len(text) > start + _PASSAGE_LENGTH)
            or None
        )

    return {"old": cut(old), "new": cut(new)}
