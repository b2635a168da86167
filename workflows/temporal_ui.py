"""What the Web UI shows of a workflow: its details, in Markdown, and its search attributes."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

from temporalio import workflow
from temporalio.common import SearchAttributeKey, SearchAttributePair, SearchAttributeUpdate, TypedSearchAttributes
from temporalio.exceptions import FailureError

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import DELETED, Progress
    from duracrawl.model.states import UrlState
    from duracrawl.model.wording import printable
    from duracrawl.temporal import names

_CRAWL_ID = SearchAttributeKey.for_keyword(names.SEARCH_CRAWL_ID)
_CRAWL_STATE = SearchAttributeKey.for_keyword(names.SEARCH_CRAWL_STATE)
_CRAWL_SITE = SearchAttributeKey.for_keyword(names.SEARCH_CRAWL_SITE)
_DEAD_LETTERS = SearchAttributeKey.for_int(names.SEARCH_DEAD_LETTERS)
_MOST_SEARCHABLE = 2**63 - 1

TRUE_ENDINGS = "true-endings"  # The patch from which a run closes as its crawl has ended, and without its state.
CONTROL_SIGNALS = "Signals, with no payload: `pause`, `resume`, and `retry` to requeue the dead letters."


def show(progress: Progress, signals: str) -> None:
    lines = [f"**{_state(progress).capitalize()}**" + (f": {_as_text(progress.note)}" if progress.note else ""), ""]
    if progress.waiting_for:
        until = f", until **{printable(progress.waiting_until)}**" if progress.waiting_until else ""
        lines += [f"Waiting for {_as_text(progress.waiting_for)}{until}.", ""]
    if progress.counts:
        counts = (f"**{progress.counts.get(state, 0):,}** {state.replace('_', ' ')}" for state in UrlState)
        lines += [" · ".join(counts), ""]
    lines += [signals, ""]
    if progress.failures:
        lines += [f"Dead letters ({len(progress.failures)} of {progress.counts.get('failed', 0):,}):", ""]
        lines += [f"- {_as_text(failure.url)}: {_as_text(failure.reason)}" for failure in progress.failures]
    workflow.set_current_details("\n".join(lines))


def timer_summary(progress: Progress | None) -> str:
    """For the bar of a wait in the timeline, which shows a short line of plain text. Temporal allows 400 bytes."""
    if not (progress and progress.waiting_until):
        return ""
    reason = printable(progress.waiting_for.encode("ascii", "replace").decode(), 60)
    return f"Until {progress.waiting_until}, for {reason}"


def after_a_full_history(crawl_id: str) -> str:
    return f"These counts are old: the crawl has gone on in a newer run, which `crawl ui {crawl_id}` opens."


def after_the_end(crawl_id: str, progress: Progress) -> str:
    if progress.state == DELETED:
        return "There is no such crawl in the database."
    if progress.state == "cancelled":
        return f"`crawl resume {crawl_id}` takes it up again."
    if progress.state == "failed" or progress.counts.get("failed"):
        return f"To try its failures again, send `retry` to the workflow `{names.dead_letters_workflow_id(crawl_id)}`."
    return f"`crawl export {crawl_id}` gives its pages."


def make_searchable(crawl_id: str, progress: Progress) -> None:
    wanted: list[SearchAttributeUpdate[Any]] = [
        _CRAWL_ID.value_set(crawl_id),
        _CRAWL_STATE.value_set(_state(progress)),
        _DEAD_LETTERS.value_set(min(abs(progress.counts.get("failed", 0)), _MOST_SEARCHABLE)),
    ]
    current = workflow.info().typed_search_attributes
    if changed := [update for update in wanted if current.get(update.key) != update.value]:
        workflow.upsert_search_attributes(changed)


@contextlib.contextmanager
def searchable_while_open() -> Iterator[None]:
    """A closed run cannot be changed, so a state that it kept would still match when the crawl has long had another."""
    try:
        yield
    except (asyncio.CancelledError, FailureError):
        _forget_state()
        raise
    _forget_state()


def _forget_state() -> None:
    if workflow.info().typed_search_attributes.get(_CRAWL_STATE) and workflow.patched(TRUE_ENDINGS):
        workflow.upsert_search_attributes([_CRAWL_STATE.value_unset(), _DEAD_LETTERS.value_unset()])


def site_attributes(crawl_id: str, site: str) -> TypedSearchAttributes:
    site = site[: names.LONGEST_TEMPORAL_NAME]
    return TypedSearchAttributes([SearchAttributePair(_CRAWL_ID, crawl_id), SearchAttributePair(_CRAWL_SITE, site)])


def _state(progress: Progress) -> str:
    """It may come from a signal that a person wrote. A search attribute that Temporal refuses would jam the run."""
    return printable(progress.state, 40)


def _as_text(untrusted: str) -> str:
    """A code span, in which nothing that a site wrote is markup or a link."""
    return "`" + printable(untrusted).replace("`", "'") + "`"
