"""Two pages' texts in a form in which they can be compared, even if different versions of duracrawl wrote them."""

from typing import NamedTuple

from duracrawl.model import pulse
from duracrawl.model.errors import SegmentMissing
from duracrawl.model.parsing import TEXT_VERSION
from duracrawl.parse.step import text_of_stored
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Crawl, Page
from duracrawl.store.warc import read_rendered, read_response

NOT_COMPARABLE = "an older version of duracrawl stored it, and its response is not kept"


class Text(NamedTuple):
    text: str | None
    hash: str | None


def comparable_texts(segments: SegmentStore, crawl: Crawl, url: str, *pages: Page) -> list[Text] | None:
    """None if that would take a response which is gone. `crawl` has the settings that they were parsed with."""
    if len(pages) > 1 and not all(page.hash for page in pages):  # The first release kept nothing of a large file.
        return None
    if len({page.text_version for page in pages}) == 1 or crawl.settings["extract"] == "none":
        return [Text(page.text, page.hash) for page in pages]
    if len({page.signature for page in pages}) == 1 and pages[0].signature:  # The very same response.
        return [Text(pages[0].text, pages[0].hash)] * len(pages)
    try:
        return [_as_written_today(segments, crawl, url, page) for page in pages]
    except SegmentMissing:
        return None


def _as_written_today(segments: SegmentStore, crawl: Crawl, url: str, page: Page) -> Text:
    if page.text_version == TEXT_VERSION:
        return Text(page.text, page.hash)
    if not page.segment:
        raise SegmentMissing(NOT_COMPARABLE)
    pulse.beat("comparing pages")
    response = read_response(segments.read(page.segment, page.segment_offset, page.segment_length))
    place = page.rendered_offset or 0, page.rendered_length or 0
    rendered = read_rendered(segments.read(page.segment, *place)) if page.rendered_length else None
    return Text(*text_of_stored(url, response, rendered, crawl.crawl_settings))
