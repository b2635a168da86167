"""What an alert says."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from duracrawl.changes.change import Change
from duracrawl.changes.wording import details_of
from duracrawl.model.states import CrawlState
from duracrawl.model.status import CrawlStatus
from duracrawl.model.wording import count_of, printable

_PAGES = 20
_LINES_OF_A_PAGE = 8
# What chat services would take for a mention or for a link under another name.
_ACTIVE = re.compile(r"(?<![\w/])@(?=\w)|<(?=\S)|\](?=\()")


def alert_for(status: CrawlStatus, counts: dict[str, Any] | None, changes: Sequence[Change]) -> dict[str, str]:
    """Its `title` and `body`."""
    name = status.schedule or status.seeds[0].partition("://")[2].rstrip("/")
    if status.state == CrawlState.FAILED:
        title, lines = f"{name}: the crawl failed", [f"{status.reason}."]
    elif counts and changes:
        total = sum(counts[kind] for kind in ("changed", "added", "removed"))
        title = f"{name}: {count_of(total, 'change')}"
        lines = [line for change in changes[:_PAGES] for line in _lines_of(change)]
        lines += [f"And {total - _PAGES:,} more.", ""] if total > _PAGES else []
        lines.append(f"All of them: crawl diff {counts['since']} {status.id}")
    else:
        title = f"{name}: the crawl completed"
        lines = [f"{count_of(status.counts['completed'], 'page')}, {status.counts['failed']:,} failed."]
    if counts and counts["unchecked"]:
        lines.append(f"{count_of(counts['unchecked'], 'page')} could not be compared.")
    if not changes:
        lines.append(f"More: crawl status {status.id}")
    return {"title": _inert(printable(title, 200)), "body": "\n".join(_inert(printable(line)) for line in lines)}


def _lines_of(change: Change) -> Iterator[str]:
    details = list(details_of(change, with_text=True))
    yield f"{change.change.capitalize()}: {printable(change.url, 300)}"
    yield from (f"  {line}" for line in details[:_LINES_OF_A_PAGE])
    if more := details[_LINES_OF_A_PAGE:]:
        yield f"  and {len(more):,} more"
    yield ""


def _inert(text: str) -> str:
    return _ACTIVE.sub("\\g<0>\u200b", text)
