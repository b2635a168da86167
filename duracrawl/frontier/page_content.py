"""What the parser gives a page's row, in a crawl and in a reparse alike."""

import hashlib
from typing import Any

from duracrawl.frontier.ledger import Ledger
from duracrawl.model.parsing import ParsedPage
from duracrawl.store.batch_files import StoredResponse, UrlResult

_NO_TEXT = "Text may be missing from"


def content_of(page: ParsedPage, stored: StoredResponse) -> dict[str, Any]:
    """The columns that a reparse renews."""
    names = ("title", "text", "language", "published", "description", "open_graph", "json_ld", "fields")
    text_hash = hashlib.sha256(page.text.encode()).hexdigest() if page.text else stored.body_hash
    return {**{name: getattr(page, name) for name in names}, "hash": text_hash}


def note_problem(ledger: Ledger, result: UrlResult) -> None:
    if result.page and result.page.problem and sum(note.startswith(_NO_TEXT) for note in ledger.crawl.notes) < 5:
        ledger.note(f"{_NO_TEXT} {result.url}: {result.page.problem}.")
