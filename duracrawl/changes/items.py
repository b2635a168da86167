"""Pairing the items of two versions of a page. Their order does not count."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container
from functools import partial
from typing import Any

Item = dict[str, Any]

_AN_AMOUNT = re.compile(r"^\S*(?:price|cost|stock)|^\S+ \W*[\d.,]+ ?[$€£¥]$|^\S+ [$€£¥] ?[\d.,]+$", re.IGNORECASE)


def changed_items(
    old: list[Item],
    new: list[Item],
    quiet: Callable[[Any], Any],
    watched: Collection[str],
    everywhere: tuple[Container[int], Container[int]] = ((), ()),
) -> list[Item]:
    """`everywhere` has the `mark_of` all items of the old crawl and of the new. One that only moved is no change."""
    text = partial(_as_compared, quiet=quiet)
    gone, come = _unpaired(old, new, text)
    key = _key_among(old, new, gone, come, text)
    by_key = {text(item[key]): item for item in gone} if key else {}
    pairs: list[tuple[Item, Item]] = [(by_key.pop(text(item[key]), {}) if key else {}, item) for item in come]
    if len(old) == len(new) == 1 and gone and not key:  # The one item of a product's own page.
        pairs, gone = [(gone[0], come[0])], []
    pairs += [(item, {}) for item in (by_key.values() if key else gone)]
    changes = []
    for before, after in pairs:
        if key and not (before and after) and mark_of(before or after, quiet) in everywhere[bool(before)]:
            continue
        fields = {
            name: {"old": before.get(name), "new": after.get(name)}
            for name in {**before, **after}
            if (not watched or name in watched) and text(before.get(name)) != text(after.get(name))
        }
        if fields:
            change = "changed" if before and after else "added" if after else "removed"
            name = key or _name_among(after or before, fields)
            changes.append({"change": change, "key": {name: (after or before)[name]} if name else {}, "fields": fields})
    return changes


def mark_of(item: Item, quiet: Callable[[Any], Any]) -> int:
    return hash(_as_compared(item, quiet))


def _as_compared(value: Any, quiet: Callable[[Any], Any]) -> str:
    return json.dumps(quiet(value), sort_keys=True)


def _name_among(item: Item, shown: Container[str]) -> str | None:
    """For an item without a key, of which a watched price alone would say too little."""
    return next((name for name, value in item.items() if name not in shown and value), None)


def _unpaired(old: list[Item], new: list[Item], text: Callable[[Any], str]) -> tuple[list[Item], list[Item]]:
    waiting, come = defaultdict(list), []
    for item in old:
        waiting[text(item)].append(item)
    for item in new:
        if twins := waiting[text(item)]:
            twins.pop()
        else:
            come.append(item)
    return [item for twins in waiting.values() for item in twins], come


def _key_among(
    old: list[Item], new: list[Item], gone: list[Item], come: list[Item], text: Callable[[Any], str]
) -> str | None:
    """The first field that tells the items which differ from all others. An amount might, but only by chance."""
    first = next(iter(gone or come), {})
    for name in (name for name, value in first.items() if not _AN_AMOUNT.search(f"{name} {value}")):
        counts = [Counter(text(item.get(name)) for item in items) for items in (old, new)]
        if all(
            item.get(name) is not None and max(count[text(item[name])] for count in counts) == 1
            for item in (*gone, *come)
        ):
            is_lone_and_new = len(old) == len(new) == 1 and text(old[0][name]) != text(new[0][name])
            return None if is_lone_and_new else name
    return None
