"""Replies of a size that a model can take, each saying how to get the rest."""

import re
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar
from urllib.parse import unquote

from duracrawl.model.errors import InvalidInput
from duracrawl.model.states import ENDED_CRAWL_STATES, UrlState
from duracrawl.model.status import CrawlStatus
from duracrawl.results.json_text import to_json

Value = TypeVar("Value")

REPLY_CHARACTERS = 12_000  # About 3,000 tokens.
_KEPT = 8
_KEPT_SECONDS = 600


def part_of_text(text: str, offset: int, *head: str | None) -> str:
    if offset and offset >= len(text):
        raise InvalidInput(f"The text has only {len(text):,} characters, so offset has to be less.")
    end = offset + REPLY_CHARACTERS
    if end < len(text):
        breaks = (text.rfind(gap, offset + REPLY_CHARACTERS // 2, end) for gap in ("\n#", "\n\n", "\n", " "))
        end = next((at + 1 for at in breaks if at > 0), end)
    rest = f"\n\n[{len(text) - end:,} more characters: call again with offset={end}]" if end < len(text) else ""
    head += (f"From character {offset:,} on:",) if offset else ()
    return "".join(f"{line}\n" for line in head if line) + "\n" + (text[offset:end] or "[It has no text.]") + rest


def start_of_anchor(text: str, url: str) -> int:
    """In a text too long for one reply: where the heading is that the URL's anchor is made of, or else 0."""
    wanted = _letters(unquote(url.partition("#")[2])) if len(text) > REPLY_CHARACTERS else ""
    headings = re.finditer(r"(?m)^#+ (?:[\d.\\]+ )?(.*)", text) if wanted else ()
    return next((found.start() for found in headings if wanted in (_letters(found[0]), _letters(found[1]))), 0)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def part_of_list(name: str, values: Iterable[Any], offset: int) -> dict[str, Any]:
    """`values` begin at `offset`, and go on beyond what fits if there are more."""
    taken: list[Any] = []
    room = REPLY_CHARACTERS
    for value in values:
        if (room := room - len(to_json(value)) - 10) < 0 and taken:
            return {name: taken, "next_offset": offset + len(taken)}
        taken.append(value)
    return {name: taken, "next_offset": None}


def brief(status: CrawlStatus) -> dict[str, Any]:
    facts = {
        "waiting_for": status.waiting_for,
        "reason": status.reason,
        "stopped_at_limit": status.limit,
        "failed": status.failed_by_cause,
        "skipped": status.skipped_by_cause,
        "since": status.since,
        "notes": status.notes[:5],
    }
    return {
        "crawl_id": status.id,
        "url": status.seeds[0],
        "state": status.state.value,
        "has_ended": status.state in ENDED_CRAWL_STATES,
        "pages": status.counts[UrlState.COMPLETED],
        "still_to_fetch": status.queued,
        "started": status.created_at.isoformat(timespec="seconds"),
        **{name: value for name, value in facts.items() if value},
    }


class Recent(Generic[Value]):
    """So that the later parts of a reply come from the same fetch as its first."""

    def __init__(self) -> None:
        self._values: OrderedDict[Hashable, tuple[float, Value]] = OrderedDict()

    async def get(self, key: Hashable, make: Callable[[], Awaitable[Value]], *, may_be_old: bool) -> Value:
        kept = self._values.get(key)
        if not (may_be_old and kept and kept[0] > time.monotonic()):
            value = await make()
            kept = self._values[key] = time.monotonic() + _KEPT_SECONDS, value
            self._values.move_to_end(key)
            if len(self._values) > _KEPT:
                self._values.popitem(last=False)
        return kept[1]
