"""Reading and changing the counters that crawls and sites keep, so that no status needs to count rows."""

from collections.abc import Mapping
from functools import cache

from duracrawl.model.states import BESIDE_PAGES, COUNTED_KINDS, UNFINISHED_URL_STATES, Cause, UrlKind, UrlState
from duracrawl.store.tables import Tally

_STATES = [state.value for state in UrlState]


@cache
def key_of(kind: str, state: str) -> str:
    return str(state) if kind == UrlKind.PAGE else f"{kind} {state}"


# Every checkpoint asks for these several times.
_UNFINISHED_BESIDE_PAGES = [key_of(kind, state) for kind in BESIDE_PAGES for state in UNFINISHED_URL_STATES]
_PENDING_BESIDE_PAGES = [key_of(kind, UrlState.PENDING) for kind in BESIDE_PAGES]


def count(tally: Tally, state: UrlState, cause: str | None = None, kind: str = UrlKind.PAGE) -> int:
    causes = tally.get(state if kind is UrlKind.PAGE else key_of(kind, state), {})
    return sum(causes.values()) if cause is None else causes.get(cause, 0)


def counts_by_state(tally: Tally, kind: str = UrlKind.PAGE) -> dict[str, int]:
    return {state: sum(tally.get(key_of(kind, state), {}).values()) for state in _STATES}


def still_to_fetch(tally: Tally) -> int:
    return sum(count(tally, state) for state in UNFINISHED_URL_STATES) - count(tally, UrlState.PENDING, Cause.TOO_DEEP)


def in_flight(tally: Tally) -> int:
    return sum(count(tally, UrlState.IN_PROGRESS, kind=kind) for kind in COUNTED_KINDS)


def unfinished_beside_pages(tally: Tally) -> int:
    return sum([sum(tally[key].values()) for key in _UNFINISHED_BESIDE_PAGES if key in tally])


def pending_beside_pages(tally: Tally, cause: str = Cause.NONE) -> int:
    return sum([tally[key].get(cause, 0) for key in _PENDING_BESIDE_PAGES if key in tally])


def commonest_causes(tally: Tally, state: UrlState, kind: str = UrlKind.PAGE) -> dict[str, int]:
    return dict(sorted(tally.get(key_of(kind, state), {}).items(), key=lambda item: (-item[1], item[0])))


def with_changes(tally: Tally, changes: Mapping[tuple[str, str], int]) -> Tally:
    changed = {state: dict(causes) for state, causes in tally.items()}
    for (state, cause), change in changes.items():
        causes = changed.setdefault(state, {})
        causes[cause] = causes.get(cause, 0) + change
        if not causes[cause]:
            del causes[cause]
    return changed
