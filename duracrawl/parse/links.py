"""The links that a visitor could follow from a page."""

import itertools
import re
from collections.abc import Iterator, Sequence

from selectolax.lexbor import LexborNode

from duracrawl.markup.base import Base
from duracrawl.markup.elements import Element
from duracrawl.markup.resources import places_in_refresh
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.landmarks import Landmarks, address_of_link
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
_CANONICAL = re.compile(r"(?<![^ \t\n\f\r])canonical(?![^ \t\n\f\r])", re.IGNORECASE | re.ASCII)


class TooManyLinks(Exception):
    """Its text is the reason to give for the page."""


def find_links(landmarks: Landmarks, job: ParseJob, base: Base) -> list[str]:
    """Distinct http(s) URLs in document order. Raises `TooManyLinks` as soon as a limit is passed."""
    has_routes = job.has_routes
    # The "#" stays, because a space before it belongs to the path, while a trailing one would be trimmed.
    references = dict.fromkeys([each[: each.find("#") + 1 or None] for each in _references(landmarks)])
    references = dict.fromkeys(_references(landmarks)) if has_routes else references
    # Such a base is read anew for each link, even for one that keeps nothing of it.
    if len(base.url) > MAX_URL_LENGTH and len(base.url) * len(references) > MAX_LINK_BYTES:
        raise TooManyLinks(f"its <base> is longer than {MAX_URL_LENGTH:,} characters, with many links under it")
    links: Iterator[str | None] = map(base.resolve, references)
    if has_routes:
        links = (link and link + route_of(each) for link, each in zip(links, references, strict=True))
    found: dict[str, None] = {}
    size = 0
    for link in itertools.chain(_refreshed_by_header(job), links):
        if link and link not in found:
            found[link] = None
            size += len(link)
            if len(found) > MAX_LINKS:
                raise TooManyLinks(f"it has more than {MAX_LINKS:,} distinct links")
            if size > MAX_LINK_BYTES:
                raise TooManyLinks(f"its links come to more than {MAX_LINK_BYTES >> 20} MiB")
    return list(found)


def find_refresh(landmarks: Landmarks, job: ParseJob, base: Base) -> str | None:
    said = (tag.get("content") for tag in landmarks.metas if (tag.get("http-equiv") or "").lower() == "refresh")
    in_page = (base.resolve(each) for value in said for each in _refresh_target(value or ""))
    targets = itertools.chain(_refreshed_by_header(job), in_page)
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


def find_canonical(landmarks: Landmarks, base: Base) -> str | None:
    for tag, attributes in landmarks.linking:
        if tag == "link" and _CANONICAL.search(attributes["rel"] or ""):
            return base.resolve(attributes["href"] or "")
    return None


def _references(landmarks: Landmarks) -> Iterator[str]:
    for tag, attributes in landmarks.linking:
        if tag in ("a", "area"):
            yield address_of_link(attributes)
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


def _refreshed_by_header(job: ParseJob) -> list[str | None]:
    """A header knows nothing of the page's <base> or encoding."""
    return [resolve(each, job.url) for each in _refresh_target(job.refresh)] if job.refresh else []


def _refresh_target(value: str) -> Iterator[str]:
    return (place.address for place in places_in_refresh(value))
