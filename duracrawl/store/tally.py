"""Reading and changing the counters that crawls and sites keep, so that no status needs to count rows."""

from collections.abc import Mapping

from duracrawl.model.states import Cause, UrlState
from duracrawl.store.tables import Tally


def count(tally: Tally, state: UrlState, cause: str | None = None) -> int:
    causes = tally.get(state, {})
    return sum(causes.values()) if cause is None else causes.get(cause, 0)


def counts_by_state(tally: Tally) -> dict[str, int]:
    return {state.value: count(tally, state) for state in UrlState}


def still_to_fetch(tally: Tally) -> int:
    unfinished = sum(count(tally, state) for state in (UrlState.PENDING, UrlState.IN_PROGRESS, UrlState.RETRYING))
    return unfinished - count(tally, UrlState.PENDING, Cause.TOO_DEEP)


def commonest_causes(tally: Tally, state: UrlState) -> dict[str, int]:
    return dict(sorted(tally.get(state, {}).items(), key=lambda item: (-item[1], item[0])))


def with_changes(tally: Tally, changes: Mapping[tuple[str, str], int]) -> Tally:
    changed = {state: dict(causes) for state, causes in tally.items()}
    for (state, cause), change in changes.items():
        causes = changed.setdefault(state, {})
        causes[cause] = causes.get(cause, 0) + change
        if not causes[cause]:
            del causes[cause]
    return changed
