"""What the parser gives a page's row, in a crawl and in a reparse alike."""

import base64
from typing import Any

from duracrawl.frontier.ledger import Ledger
from duracrawl.model.parsing import ParsedPage
from duracrawl.store.batch_files import StoredResponse, UrlResult

_NO_TEXT = "Text may be missing from"


def content_of(page: ParsedPage, stored: StoredResponse) -> dict[str, Any]:
    """The columns that a reparse renews."""
    names: tuple[str, ...] = (
        "title",
        "text",
        "language",
        "published",
        "description",
        "open_graph",
        "json_ld",
        "fields",
    )
    names += ("items", "text_version", "anchors", "is_unmatched")
    packed = {"hash": page.hash or stored.body_hash, "survey": base64.b64decode(page.survey) or None}
    return {name: getattr(page, name) for name in names} | packed


def note_problem(ledger: Ledger, result: UrlResult) -> None:
    if result.page and result.page.problem and sum(note.startswith(_NO_TEXT) for note in ledger.crawl.notes) < 5:
        ledger.note(f"{_NO_TEXT} {result.url}: {result.page.problem}.")
