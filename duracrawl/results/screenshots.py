"""The pictures of rendered pages."""

from collections.abc import Sequence
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.store.rows import fingerprint
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Page, Url
from duracrawl.store.warc import read_rendered


def places_of_screenshots(session: Session, crawl_id: str, urls: Sequence[str]) -> dict[str, Any]:
    """By URL: the segment, the offset and the length of each picture's record."""
    places = select(Url.url, Page.segment, Page.screenshot_offset, Page.screenshot_length).where(
        Page.url_id == Url.id, Url.crawl_id == crawl_id, col(Url.fingerprint).in_([*map(fingerprint, urls)])
    )
    return {url: place for url, *place in session.exec(places) if place[-1]}


def read_screenshot(session: Session, segments: SegmentStore, crawl_id: str, url: str) -> bytes | None:
    place = places_of_screenshots(session, crawl_id, [url]).get(url)
    return read_rendered(segments.read(*place)) if place else None
