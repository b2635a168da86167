"""A page's links and anchors, and a sitemap's list, each packed into one value.

A row for each link would cost a checkpoint more than all the rest of the page.
"""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from isal import isal_zlib

LinkKind = Literal["link", "frame", "image", "script", "style", "media", "canonical", "hreflang"]
# Its kind, its address as the page has it, its text (None for an image without `alt`), and whether it is `nofollow`.
Link = tuple[LinkKind, str, str | None, bool]


class Survey(NamedTuple):
    base: str  # Empty if that is the page's own URL.
    has_title: bool
    has_h1: bool
    leads_on: bool  # By a refresh, so it is hardly a page.
    anchors: Sequence[str]


class SitemapList(NamedTuple):
    urls: Sequence[str]
    problem: str


def pack(*parts: Any) -> bytes:
    """A line for each part, so that one can be read without the others."""
    return isal_zlib.compress("\n".join(map(_ENCODER.encode, parts)).encode(errors="replace"), 1)


def survey_in(packed: bytes) -> Survey:
    return Survey(*json.loads(isal_zlib.decompress(packed).partition(b"\n")[0]))


def links_in(packed: bytes) -> list[Link]:
    links: list[Link] = json.loads(isal_zlib.decompress(packed).partition(b"\n")[2])
    return links


def sitemap_list_in(packed: bytes) -> SitemapList:
    return SitemapList(*json.loads(isal_zlib.decompress(packed)))


_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)
