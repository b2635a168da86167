"""How often a crawl's fields and items were found. Kept with the crawl, so that status need not read its pages."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from duracrawl.model.field_rules import MOST_FIELD_NAMES
from duracrawl.store.tables import Crawl


def count_matches(crawl: Crawl, page: Mapping[str, Any], sign: int = 1) -> None:
    """Adds a page's `fields`, `items` and `follows`, or with a `sign` of -1 takes them off."""
    fields, items, follows, before = page["fields"], page["items"], page.get("follows"), crawl.matches
    if fields or items or follows:
        found = Counter(name for row in (fields, *items) for name, value in row.items() if value not in (None, []))
        crawl.matches = before | {
            "items": before.get("items", 0) + sign * len(items),
            "follows": before.get("follows", 0) + sign * bool(follows),
            "fields": _added(before.get("fields", {}), found, sign),
            "columns": _added(before.get("columns", {}), Counter(name for item in items for name in item), sign),
        }


def never_matched(crawl: Crawl) -> list[str]:
    settings, matches = crawl.crawl_settings, crawl.matches
    missed = ["--follow"] if settings.follow and not matches.get("follows") else []
    missed += ["--click"] if settings.click and not matches.get("has_clicked") else []
    if settings.item and not matches.get("items"):
        return ["--item", *missed]
    return [*(f"--field {name}" for name in settings.field_names if name not in matches.get("fields", {})), *missed]


def _added(counts: dict[str, int], changes: Counter[str], sign: int) -> dict[str, int]:
    new = dict(counts)
    for name, change in changes.items():
        if name in new or len(new) < MOST_FIELD_NAMES:
            new[name] = new.get(name, 0) + sign * change
    return {name: count for name, count in new.items() if count > 0}
