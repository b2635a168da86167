"""The HTML of a stored page."""

from sqlmodel import Session

from duracrawl.model.responses import HTML_TYPES
from duracrawl.store.rows import find_url
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Page


def read_html(session: Session, segments: SegmentStore, crawl_id: str, url: str) -> str | None:
    from duracrawl.store.stored_html import html_of

    row = find_url(session, crawl_id, url)
    page = session.get(Page, row.id) if row and row.content_type in HTML_TYPES else None
    if not (page and page.segment):
        return None
    if page.rendered_offset and page.rendered_length:
        return html_of(segments.read(page.segment, page.rendered_offset, page.rendered_length), is_rendered=True)
    return html_of(segments.read(page.segment, page.segment_offset, page.segment_length), is_rendered=False)
