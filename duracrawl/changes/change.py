"""What is said of a page that differs between two crawls."""

from dataclasses import dataclass, field
from typing import Any, Literal

ChangeKind = Literal["added", "removed", "changed", "unchecked"]
OldAndNew = dict[str, Any]  # With the keys "old" and "new".

ITEMS_IN_A_MESSAGE = 100  # Of one page, in an event or a webhook.


@dataclass(frozen=True)
class Change:
    url: str
    change: ChangeKind
    reason: str = ""  # Why it counts as removed, or could not be checked.
    fields: dict[str, OldAndNew] = field(default_factory=dict, compare=False)
    items: list[dict[str, Any]] = field(default_factory=list, compare=False)  # Each has `change`, `key` and `fields`.
    passages: list[OldAndNew] = field(default_factory=list, compare=False)  # The first few of its text that differ.

    def as_json(self, *, with_reason: bool = False, most_items: int | None = None) -> dict[str, Any]:
        details = {
            name: value for name, value in (("fields", self.fields), ("items", self.items[:most_items])) if value
        }
        return {"url": self.url, "change": self.change, **({"reason": self.reason} if with_reason else {}), **details}
