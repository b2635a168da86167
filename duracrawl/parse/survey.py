"""Every link of a page with its text and kind, and the anchors that links can lead to."""

import base64
import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from duracrawl.parse.landmarks import Landmarks
from duracrawl.parse.links import MAX_LINKS, encode_query
from duracrawl.store.surveys import Link, LinkKind, Survey, pack
from duracrawl.urls.normal_form import MAX_URL_LENGTH

_LONGEST_TEXT = 200
_OTHERS = "img, script[src], video, audio, source, track[src], [id], a[name]"
_KINDS_OF_RELS: dict[str, LinkKind] = {"stylesheet": "style", "icon": "image", "canonical": "canonical"}
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<=,)|[^,]*+)")  # Of a srcset. Its address may have commas inside.


def survey(
    document: LexborHTMLParser, landmarks: Landmarks, url: str, base: str, encoding: str, refreshes_to: str | None
) -> str:
    """Packed, and in Base64. Addresses stay as they are written, since most are never looked at."""
    leads_on = refreshes_to not in (None, url)
    links: list[Link] = [("link", refreshes_to or "", "", False)] if leads_on else []
    for node, attributes in landmarks.anchors:
        text = " ".join(node.text().split()) or _label_of(node, attributes)
        address = attributes.get("href") or attributes.get("xlink:href") or ""  # The second is SVG's.
        links.append(("link", address, text[:_LONGEST_TEXT], _is_nofollow(attributes)))
    for tag, attributes in landmarks.linking:
        if tag != "a":
            links += _of_other_linking(tag, attributes)
    anchors, previous = list[str](), 0
    for node in document.css(_OTHERS):
        if previous != (previous := node.mem_id):  # An element comes once for each selector that it matches.
            tag, attributes = node.tag, node.attributes
            anchors += filter(None, (attributes.get("id"), attributes.get("name") if tag == "a" else None))
            if tag in ("img", "script", "video", "audio", "source", "track"):
                links += _of_a_part(tag, attributes)
    if not encoding.startswith("utf-"):
        links = [(kind, _in_encoding(address, encoding), *rest) for kind, address, *rest in links]  # type: ignore[misc]
    has_title = bool(landmarks.title and landmarks.title.text().strip())
    facts = Survey("" if base == url else base[:MAX_URL_LENGTH], has_title, landmarks.h1 is not None, leads_on, anchors)
    kept = [link for link in dict.fromkeys(links) if len(link[1]) <= MAX_URL_LENGTH][:MAX_LINKS]
    return base64.b64encode(pack(facts, kept)).decode()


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


def _of_a_part(tag: str, attributes: dict[str, str | None]) -> Iterator[Link]:
    is_decoration = attributes.get("role") in ("presentation", "none") or attributes.get("aria-hidden") == "true"
    has_alt = tag != "img" or "alt" in attributes or is_decoration or bool(attributes.get("aria-label"))
    text = (attributes.get("alt") or "")[:_LONGEST_TEXT] if has_alt else None
    pictures = [
        attributes.get("poster"),
        *(each.rstrip(",") for each in _CANDIDATE.findall(attributes.get("srcset") or "")),
    ]
    if tag == "img":
        pictures.insert(0, attributes.get("src"))
    elif address := attributes.get("src"):
        yield "script" if tag == "script" else "media", address, "", False
    for number, address in enumerate(each for each in pictures if each and not each.startswith("data:")):
        yield "image", address, text if text is not None or not number else "", False


def _in_encoding(address: str, encoding: str) -> str:
    reference, mark, fragment = address.partition("#")
    return address if reference.isascii() else encode_query(reference, encoding) + mark + fragment
