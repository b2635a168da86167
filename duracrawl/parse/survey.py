"""Every link of a page with its text and kind, and the anchors that links can lead to."""

import base64
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.markup.base import Base
from duracrawl.markup.decoding import encode_query
from duracrawl.markup.elements import text_of
from duracrawl.markup.resources import PICTURE
from duracrawl.parse.landmarks import Landmarks, address_of_link
from duracrawl.parse.links import MAX_LINKS
from duracrawl.store.surveys import Link, LinkKind, Survey, pack
from duracrawl.urls.normal_form import MAX_URL_LENGTH

_LONGEST_TEXT = 200
_PARTS = "img, script[src], video, audio, source, track[src]"
_KINDS_OF_RELS: dict[str, LinkKind] = {"stylesheet": "style", "icon": "image", "canonical": "canonical"}


def survey(
    document: LexborHTMLParser, landmarks: Landmarks, url: str, base: Base, refreshes_to: str | None
) -> tuple[str, list[Link]]:
    """Packed and in Base64, and its links. Addresses stay as they are written, since most are never looked at."""
    leads_on = refreshes_to not in (None, url)
    links: list[Link] = [("link", refreshes_to or "", "", False)] if leads_on else []
    for node, attributes in landmarks.anchors:
        text = node.text(separator="\0")
        # Nearly all links are one piece of text, and that is no style sheet. `text_of` would search each for blocks.
        text = (text_of(node) if "\0" in text or "{" in text else " ".join(text.split())) or _label_of(node, attributes)
        links.append(("link", address_of_link(attributes), text[:_LONGEST_TEXT], _is_nofollow(attributes)))
    for tag, attributes in landmarks.linking:
        if tag != "a":
            links += _of_other_linking(tag, attributes)
    for node in document.css(_PARTS):
        links += _of_a_part(node.tag, node.attributes)
    named = [node.id for node in document.css("[id]")] + [node.attrs.get("name") for node in document.css("a[name]")]
    anchors = [*filter(None, named)]
    if not base.encoding.startswith("utf-"):
        links = [(kind, encode_query(address, base.encoding), *rest) for kind, address, *rest in links]  # type: ignore[misc]
    has_title = bool(landmarks.title and landmarks.title.text().strip())
    other_base = "" if base.url == url else base.url[:MAX_URL_LENGTH]
    facts = Survey(other_base, has_title, landmarks.h1 is not None, leads_on, anchors)
    kept = [link for link in dict.fromkeys(links) if len(link[1]) <= MAX_URL_LENGTH][:MAX_LINKS]
    return base64.b64encode(pack(facts, kept)).decode(), kept


def _is_nofollow(attributes: dict[str, str | None]) -> bool:
    return "rel" in attributes and "nofollow" in (attributes["rel"] or "").lower()


def _label_of(node: LexborNode, attributes: dict[str, str | None]) -> str:
    picture = node.css_first("img[alt]")
    label = attributes.get("aria-label") or (picture and picture.attributes.get("alt")) or attributes.get("title")
    return " ".join((label or "").split())


def _of_other_linking(tag: str | None, attributes: dict[str, str | None]) -> Iterator[Link]:
    if tag == "area":
        yield (
            "link",
            attributes.get("href") or "",
            (attributes.get("alt") or "")[:_LONGEST_TEXT],
            _is_nofollow(attributes),
        )
    elif tag == "link":
        for rel in (attributes.get("rel") or "").lower().split():
            if rel == "alternate" and "hreflang" in attributes:
                yield "hreflang", attributes.get("href") or "", (attributes["hreflang"] or "")[:_LONGEST_TEXT], False
            elif rel in ("next", "prev"):
                yield "link", attributes.get("href") or "", "", False
            elif rel in _KINDS_OF_RELS:
                yield _KINDS_OF_RELS[rel], attributes.get("href") or "", "", False
    elif tag != "meta" and (address := attributes.get("data" if tag == "object" else "src")):
        yield "frame" if tag in ("frame", "iframe") else "media", address, "", False


def _of_a_part(tag: str | None, attributes: dict[str, str | None]) -> Iterator[Link]:
    is_decoration = attributes.get("role") in ("presentation", "none") or attributes.get("aria-hidden") == "true"
    has_alt = tag != "img" or "alt" in attributes or is_decoration or bool(attributes.get("aria-label"))
    text = (attributes.get("alt") or "")[:_LONGEST_TEXT] if has_alt else None
    pictures = [attributes.get("poster")]
    for name, read in PICTURE.items():
        if name in attributes and (tag == "img" or name.endswith("srcset")):  # The others may name a film.
            pictures += [place.address for place in read(attributes[name] or "")]
    if tag != "img" and (address := attributes.get("src")):
        yield "script" if tag == "script" else "media", address, "", False
    for number, address in enumerate(each for each in pictures if each and not each.startswith("data:")):
        yield "image", address, text if text is not None or not number else "", False
