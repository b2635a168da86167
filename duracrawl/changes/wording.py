"""A change in words."""

import json
from collections.abc import Iterator
from typing import Any

from duracrawl.changes.change import Change, OldAndNew
from duracrawl.model.wording import printable

_LONGEST_VALUE = 210


def details_of(change: Change, *, with_text: bool = False) -> Iterator[str]:
    """A line for each field and each item, and for each passage that those do not account for."""
    yield from (f"{printable(name, 64)}: {_step(pair)}" for name, pair in change.fields.items())
    for item in change.items:
        name = " ".join(map(_value, item["key"].values()))
        if item["change"] == "changed":
            steps = (f"{printable(field, 64)}: {_step(pair)}" for field, pair in item["fields"].items())
            yield f"{name or 'item'}, {'; '.join(steps)}"
        else:
            side = "new" if item["change"] == "added" else "old"
            values = item["key"] | {field: pair[side] for field, pair in item["fields"].items()}
            yield printable(f"item {item['change']}: {', '.join(map(_value, values.values()))}", 300)
    if with_text and not change.items:
        news = [str(pair["new"]) for pair in change.fields.values()]
        yield from (
            f"text: {_step(each)}" for each in change.passages if not any(new in (each["new"] or "") for new in news)
        )


def _step(pair: OldAndNew) -> str:
    return f"{_value(pair['old'])} → {_value(pair['new'])}"


def _value(value: Any) -> str:
    text = (
        "nothing"
        if value in (None, "", [])
        else value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
    )
    return printable(text, _LONGEST_VALUE)
