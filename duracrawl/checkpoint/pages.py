"""The row that a stored page gets."""

from typing import Any

from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.page_content import content_of, note_problem
from duracrawl.model.parsing import TEXT_VERSION, ParsedPage
from duracrawl.store.batch_files import EarlierPage, Results, UrlResult
from duracrawl.store.tables import Url
from duracrawl.urls.normal_form import split


def page_values(ledger: Ledger, row: Url, result: UrlResult, results: Results) -> dict[str, Any]:
    stored, page = result.stored, result.page or ParsedPage(text_version=TEXT_VERSION)
    assert stored
    note_problem(ledger, result)
    canonical, directives = page.canonical or stored.canonical, (*page.directives, *stored.directives)
    rendered_offset, rendered_length = result.rendered or (None, None)
    return {
        **content_of(page, stored),
        "links": page.links,
        "calendar_shape": page.calendar_shape,
        "url_id": row.id,
        "crawl_id": row.crawl_id,
        "canonical": canonical,
        "is_alias": _is_alias(row.url, canonical),
        "noindex": "noindex" in directives,
        "nofollow": "nofollow" in directives,
        "segment": results.warc if ledger.settings.keep_raw else "",
        "segment_offset": stored.offset,
        "segment_length": stored.length,
        "rendered_offset": rendered_offset,
        "rendered_length": rendered_length,
        "is_unchanged": False,
        # That a shell is unchanged says nothing of what its scripts will show.
        **{name: None if result.rendered else getattr(stored, name) for name in ("signature", "etag", "last_modified")},
    }


def take_over(ledger: Ledger, row: Url, validators: EarlierPage, earlier: dict[str, Any]) -> dict[str, Any]:
    row.status, row.content_type = earlier.pop("status"), earlier.pop("content_type")
    ledger.crawl.unchanged += 1
    return {**earlier, **vars(validators), "url_id": row.id, "crawl_id": row.crawl_id, "is_unchanged": True}


def _is_alias(url: str, canonical: str | None) -> bool:
    # A common mistake in templates makes every page name the home page.
    return canonical is not None and canonical != url and (split(canonical).target != "/" or split(url).target == "/")
