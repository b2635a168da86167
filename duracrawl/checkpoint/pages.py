"""Committing a page, and the row that it gets."""

from collections.abc import Sequence
from typing import Any

from duracrawl.frontier import events
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.match_counts import count_matches
from duracrawl.frontier.page_content import content_of, note_problem
from duracrawl.frontier.screening import watch_calendar
from duracrawl.model.parsing import TEXT_VERSION, ParsedPage
from duracrawl.model.states import UrlState
from duracrawl.store.batch_files import EarlierPage, Results, UrlResult
from duracrawl.store.tables import Url
from duracrawl.urls.normal_form import split, without_fragment
from duracrawl.urls.roles import is_later_page


def page_values(ledger: Ledger, row: Url, result: UrlResult, results: Results) -> dict[str, Any]:
    stored, page = result.stored, result.page or ParsedPage(text_version=TEXT_VERSION)
    assert stored
    note_problem(ledger, result)
    if result.has_clicked:
        ledger.crawl.matches = ledger.crawl.matches | {"has_clicked": True}
    canonical, directives = page.canonical or stored.canonical, (*page.directives, *stored.directives)
    rendered_offset, rendered_length = result.rendered or (None, None)
    screenshot_offset, screenshot_length = result.screenshot or (None, None)
    return {
        **content_of(page, stored),
        "links": page.links,
        "resources": page.resources,
        "follows": page.follows,
        "calendar_shape": page.calendar_shape,
        "url_id": row.id,
        "crawl_id": row.crawl_id,
        "canonical": canonical,
        "is_alias": _is_alias(row.url, canonical, ledger.settings.no_guard),
        "gist": vars(page.gist) if page.gist else {},
        "noindex": "noindex" in directives,
        "nofollow": "nofollow" in directives,
        "segment": results.warc if ledger.settings.keep_raw else "",
        "segment_offset": stored.offset,
        "segment_length": stored.length,
        "rendered_offset": rendered_offset,
        "rendered_length": rendered_length,
        "screenshot_offset": screenshot_offset,
        "screenshot_length": screenshot_length,
        "is_unchanged": False,
        # That a shell is unchanged says nothing of what its scripts will show.
        **{name: None if result.rendered else getattr(stored, name) for name in ("signature", "etag", "last_modified")},
    }


def complete(ledger: Ledger, row: Url, page: dict[str, Any]) -> None:
    ledger.move(row, UrlState.COMPLETED, reason="")
    count_matches(ledger.crawl, page)
    watch_calendar(ledger, row, page["calendar_shape"], page["links"])
    facts = {"url": row.url, "status": row.status, "title": page["title"], "unchanged": page["is_unchanged"]}
    events.emit(ledger.session, "page", **facts)


def take_over(ledger: Ledger, row: Url, validators: EarlierPage, earlier: dict[str, Any]) -> dict[str, Any]:
    row.status, row.content_type = earlier.pop("status"), earlier.pop("content_type")
    ledger.crawl.unchanged += 1
    return {**earlier, **vars(validators), "url_id": row.id, "crawl_id": row.crawl_id, "is_unchanged": True}


def _is_alias(url: str, canonical: str | None, guards_off: Sequence[str]) -> bool:
    if (
        canonical is None
        or canonical == without_fragment(url)
        or ("series" not in guards_off and is_later_page(url, canonical))
    ):
        return False
    # A common mistake in templates makes every page name the home page.
    return split(canonical).target != "/" or split(url).target == "/"
