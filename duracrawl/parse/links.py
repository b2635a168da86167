"""The links that a visitor could follow from a page."""

import itertools
import re
from collections.abc import Iterator, Sequence
from urllib.parse import quote_from_bytes

import ada_url
from selectolax.lexbor import LexborNode

from duracrawl.markup.decoding import codec_for
from duracrawl.markup.elements import Element
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.landmarks import Landmarks
from duracrawl.urls.normal_form import MAX_URL_LENGTH, resolve, route_of

MAX_LINKS = 100_000
MAX_LINK_BYTES = 20 * 1024 * 1024  # For all of a page's. Even a small page can have more, with a long <base>.

_LINKS = "a[href], area[href], link[href], frame[src], iframe[src], embed[src], object[data]"
_MEDIA_TYPE = re.compile(r"\s*(?:image|audio|video|model)/|.*(?:flash|shockwave|java|silverlight|mplayer)", re.I)
_MEDIA_FILE = re.compile(
    r"[^?#]*\.(?:svgz?|png|jpe?g|gif|webp|avif|swf|flv|mp[34g]|mpeg|m4[av]|mov|avi|wm[av]|webm|og[agv]|wav|midi?)"
    r"(?:[?#]|\s*$)",
    re.IGNORECASE,
)
_NAVIGATION_RELS = frozenset({"next", "prev", "previous", "up", "index", "contents", "search", "author", "copyright"})
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)"?|'([^']*)'?|(.*))""", re.I | re.DOTALL)
_CANONICAL = re.compile(r"(?<![^ \t\n\f\r])canonical(?![^ \t\n\f\r])", re.IGNORECASE | re.ASCII)
_NON_ASCII = re.compile(r"[^\x00-\x7f]")


class TooManyLinks(Exception):
    """Its text is the reason to give for the page."""


def find_links(landmarks: Landmarks, job: ParseJob, base: str, encoding: str) -> list[str]:
    """Distinct http(s) URLs in document order. Raises `TooManyLinks` as soon as a limit is passed."""
    has_routes = job.has_routes
    # The "#" stays, because a space before it belongs to the path, while a trailing one would be trimmed.
    references = dict.fromkeys([each[: each.find("#") + 1 or None] for each in _references(landmarks)])
    references = dict.fromkeys(_references(landmarks)) if has_routes else references
    # Such a base is read anew for each link, even for one that keeps nothing of it.
    if len(base) > MAX_URL_LENGTH and len(base) * len(references) > MAX_LINK_BYTES:
        raise TooManyLinks(f"its <base> is longer than {MAX_URL_LENGTH:,} characters, with many links under it")
    links = (resolve(each if each.isascii() else encode_query(each, encoding), base) for each in references)
    if has_routes:
        links = (link and link + route_of(each) for link, each in zip(links, references, strict=True))
    refreshed = (resolve(reference, job.url) for reference in _refresh_target(job.refresh or ""))
    found: dict[str, None] = {}
    size = 0
    for link in itertools.chain(refreshed, links):
        if link and link not in found:
            found[link] = None
            size += len(link)
            if len(found) > MAX_LINKS:
                raise TooManyLinks(f"it has more than {MAX_LINKS:,} distinct links")
            if size > MAX_LINK_BYTES:
                raise TooManyLinks(f"its links come to more than {MAX_LINK_BYTES >> 20} MiB")
    return list(found)


def find_refresh(landmarks: Landmarks, job: ParseJob, base: str) -> str | None:
    said = (tag.get("content") for tag in landmarks.metas if (tag.get("http-equiv") or "").lower() == "refresh")
    targets = (resolve(target, base) for value in (job.refresh, *said) for target in _refresh_target(value or ""))
    return next((target for target in targets if target and len(target) <= MAX_URL_LENGTH), None)


def links_inside(page: Element, selectors: Sequence[str], landmarks: Landmarks) -> Landmarks:
    """For `find_links`. A refresh stays, since it is a redirect."""
    inside = Landmarks(None, linking=[each for each in landmarks.linking if each[0] == "meta"])
    for found in (found for selector in selectors for found in page.matches(selector)):
        if isinstance(found, LexborNode):
            inside.linking += [(node.tag if node.tag != "link" else "a", node.attributes) for node in found.css(_LINKS)]
        elif isinstance(found, str):
            inside.linking.append(("a", {"href": str(found)}))
    return inside


def find_canonical(landmarks: Landmarks, base: str) -> str | None:
    for tag, attributes in landmarks.linking:
        if tag == "link" and _CANONICAL.search(attributes["rel"] or ""):
            return resolve(attributes["href"] or "", base)
    return None


def _references(landmarks: Landmarks) -> Iterator[str]:
    for tag, attributes in landmarks.linking:
        if tag in ("a", "area"):
            yield attributes.get("href") or ""
        elif tag == "link":
            rels = (attributes["rel"] or "").lower().split()
            is_translation = "alternate" in rels and "hreflang" in attributes
            if is_translation or ("type" not in attributes and _NAVIGATION_RELS.intersection(rels)):
                yield attributes["href"] or ""
        elif tag in ("embed", "object"):  # It may hold a document. A picture or a player is only a part of the page.
            reference = attributes.get("src" if tag == "embed" else "data") or ""
            if reference and not (_MEDIA_TYPE.match(attributes.get("type") or "") or _MEDIA_FILE.match(reference)):
                yield reference
        elif tag != "meta":
            yield attributes.get("src") or ""
        elif (attributes["http-equiv"] or "").lower() == "refresh":
            yield from _refresh_target(attributes.get("content") or "")


def _refresh_target(value: str) -> Iterator[str]:
    if match := _REFRESH.match(value):
        yield match[1] or match[2] or match[3] or ""


def base_url(landmarks: Landmarks, url: str) -> str:
    try:
        joined = url if landmarks.base is None else ada_url.join_url(url, landmarks.base)
    except ValueError:
        return url
    return url if joined.startswith(("data:", "javascript:")) else joined


def encode_query(reference: str, encoding: str) -> str:
    """Browsers write a query in the page's encoding, and the path always in UTF-8."""
    if encoding.startswith("utf-") or encoding == "replacement":
        return reference

    def escape(match: re.Match[str]) -> str:
        try:
            return quote_from_bytes(codec_for(encoding).encode(match[0])[0])
        except UnicodeEncodeError:
            return f"%26%23{ord(match[0])}%3B"

    path, mark, query = reference.partition("?")
    return path + mark + _NON_ASCII.sub(escape, query)
