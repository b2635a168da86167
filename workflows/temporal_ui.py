"""What the Web UI shows of a workflow: its details, in Markdown, and its search attributes."""

from typing import Any

from temporalio import workflow
from temporalio.common import SearchAttributeKey, SearchAttributePair, SearchAttributeUpdate, TypedSearchAttributes

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import Progress
    from duracrawl.model.states import UrlState
    from duracrawl.model.wording import printable
    from duracrawl.temporal import names

_CRAWL_ID = SearchAttributeKey.for_keyword(names.SEARCH_CRAWL_ID)
_CRAWL_STATE = SearchAttributeKey.for_keyword(names.SEARCH_CRAWL_STATE)
_CRAWL_SITE = SearchAttributeKey.for_keyword(names.SEARCH_CRAWL_SITE)
_DEAD_LETTERS = SearchAttributeKey.for_int(names.SEARCH_DEAD_LETTERS)

CONTROL_SIGNALS = "Signals, with no payload: `pause`, `resume`, and `retry` to requeue the dead letters."


def show(progress: Progress, signals: str) -> None:
    lines = [f"**{progress.state.capitalize()}**" + (f": {_as_text(progress.note)}" if progress.note else ""), ""]
    if progress.counts:
        counts = (f"**{progress.counts[state]:,}** {state.replace('_', ' ')}" for state in UrlState)
        lines += [" · ".join(counts), ""]
    lines += [signals, ""]
    if progress.failures:
        lines += [f"Dead letters ({len(progress.failures)} of {progress.counts['failed']:,}):", ""]
        lines += [f"- {_as_text(failure.url)}: {_as_text(failure.reason)}" for failure in progress.failures]
    workflow.set_current_details("\n".join(lines))


def after_the_end(crawl_id: str, progress: Progress) -> str:
    if progress.state == "cancelled":
        return f"`crawl resume {crawl_id}` takes it up again."
    if progress.state == "failed" or progress.counts.get("failed"):
        return f"To try its failures again, send `retry` to the workflow `{names.dead_letters_workflow_id(crawl_id)}`."
    return f"`crawl export {crawl_id}` gives its pages."


def make_searchable(crawl_id: str, progress: Progress) -> None:
    wanted: list[SearchAttributeUpdate[Any]] = [
        _CRAWL_ID.value_set(crawl_id),
        _CRAWL_STATE.value_set(progress.state),
        _DEAD_LETTERS.value_set(progress.counts.get("failed", 0)),
    ]
    current = workflow.info().typed_search_attributes
    if changed := [update for update in wanted if current.get(update.key) != update.value]:
        workflow.upsert_search_attributes(changed)


def site_attributes(crawl_id: str, site: str) -> TypedSearchAttributes:
    site = site[: names.LONGEST_TEMPORAL_NAME]
    return TypedSearchAttributes([SearchAttributePair(_CRAWL_ID, crawl_id), SearchAttributePair(_CRAWL_SITE, site)])


def _as_text(untrusted: str) -> str:
    """A code span, in which nothing that a site wrote is markup or a link."""
    return "`" + printable(untrusted).replace("`", "'") + "`"
