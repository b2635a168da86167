"""Sitemaps (sitemaps.org), their indexes, plain lists of URLs, RSS and Atom, read as a stream."""

import gzip
import html
import html.entities
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import webencodings

from duracrawl.model.parsing import MAX_SITEMAP_BYTES, MAX_SITEMAP_URLS, Sitemap
from duracrawl.urls.normal_form import resolve

if TYPE_CHECKING:
    from lxml import etree

_ROOTS = ("urlset", "sitemapindex", "rss", "feed", "RDF")
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_ALTERNATE = ("alternate", "http://www.iana.org/assignments/relation/alternate")  # RFC 4287, 4.2.7.2.
_CHUNK = 64 * 1024
_HTML = re.compile(rb"(?:\s|<\?xml[^<>]*>|<!doctype html[^<>\[]*>|<!--[^<>]*-->)*+<html[\s>]", re.IGNORECASE)
# Whatever it says, a declaration that can be read like this is not in UTF-16. And ASCII often turns out to be UTF-8.
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf-16|ucs-2|unicode|(?:us-)?ascii)([\w.:-]+)""", re.I)
_REFERENCE = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|\w+);")


class _Problem(Exception):
    pass


def read_sitemap(body: bytes, url: str) -> Sitemap | None:
    """None if the body is something else. After a problem, what came before it is kept."""
    pages: dict[str, None] = {}
    sitemaps: dict[str, None] = {}
    is_sitemap, problem, unusable = False, "", 0
    try:
        chunks = _as_utf_8(_unzipped(body))
        head = next((chunk.lstrip() for chunk in chunks if chunk.strip()), b"")
        if _HTML.match(head):  # As most seeds are. That spares the parser process an XML library.
            return None
        chunks = itertools.chain([head], chunks)
        for kind, text in _xml_entries(chunks, url) if head.startswith(b"<") else _text_entries(chunks):
            is_sitemap = True
            if len(pages) + len(sitemaps) >= MAX_SITEMAP_URLS:
                raise _Problem(f"it lists more than {MAX_SITEMAP_URLS:,} URLs")
            if kind != "root":
                found = resolve(text, url) if re.match(r"https?:|/", text, re.IGNORECASE) else None
                unusable += found is None
                if found:
                    (sitemaps if kind == "sitemap" else pages)[found] = None
    except _Problem as error:
        problem = str(error)
    if not is_sitemap and not (problem and "sitemap" in url.lower()):
        return None
    problem = problem or (f"{unusable:,} of its entries are not URLs" if unusable else "")
    return Sitemap(pages=list(pages), sitemaps=list(sitemaps), problem=problem)


def _unzipped(body: bytes) -> Iterator[bytes]:
    """By its first bytes, since names and types say nothing of how many layers of gzip there are."""
    stream = gzip.GzipFile(fileobj=io.BytesIO(body)) if body.startswith(b"\x1f\x8b") else io.BytesIO(body)
    try:
        for _ in range(MAX_SITEMAP_BYTES // _CHUNK):
            if not (chunk := stream.read(_CHUNK)):
                return
            yield chunk
        if stream.read(1):
            raise _Problem(f"it is larger than {MAX_SITEMAP_BYTES >> 20} MiB")
    except (OSError, EOFError, zlib.error) as error:
        raise _Problem("its gzip stream is damaged") from error


def _as_utf_8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"")
    declared = _DECLARED.match(first)
    encoding = webencodings.lookup(declared[1].decode()) if declared else None
    decoder = webencodings.IncrementalDecoder(encoding or "utf-8")  # A byte order mark overrides it.
    return (decoder.decode(chunk).encode() for chunk in itertools.chain([first], chunks))


def _text_entries(chunks: Iterator[bytes]) -> Iterator[tuple[str, str]]:
    rest, is_first = b"", True
    for chunk in itertools.chain(chunks, [b"\n"]):
        *lines, rest = re.split(rb"[\r\n]", rest[: 2 * _CHUNK] + chunk)
        for text in filter(None, (line.decode(errors="replace").strip() for line in lines)):
            if is_first and not re.fullmatch(r"https?://\S+", text, re.IGNORECASE):
                return
            is_first = False
            yield "page", text


def _xml_entries(chunks: Iterator[bytes], url: str) -> Iterator[tuple[str, str]]:
    from lxml import etree

    parser = etree.XMLPullParser(
        ("start", "end"), encoding="utf-8", recover=True, remove_comments=True, resolve_entities=False, no_network=True
    )
    path: list[str] = []
    bases = [""]  # The xml:base in force at each step of the path.
    has_root, has_link, guid = False, False, ""
    for chunk in chunks:
        # The parser never sees an entity: none can be expanded into a bomb, and a bad one cannot shorten a URL.
        parser.feed(chunk.replace(b"&", b"&amp;"))
        for event, element in parser.read_events():
            assert isinstance(element, etree._Element)
            if event == "start":
                path.append(re.split(r"[}:]", str(element.tag))[-1])
                own_base = element.get(_XML_BASE)
                bases.append((own_base and resolve(_unescaped(own_base), bases[-1] or url)) or bases[-1])
                if len(path) == 1:
                    if path[0] not in _ROOTS:
                        return
                    has_root = True
                    yield "root", ""
                continue
            text, base = _address_in(element, path).strip(), bases.pop()
            if path[-2:] == ["item", "guid"] and element.get("isPermaLink") is None:
                # A permalink by default. But feeds make up such addresses too, so it only stands in for a link.
                guid = (element.text or "").strip()
            elif path[-1] == "item":
                text = guid if not has_link and re.match(r"https?://", guid, re.IGNORECASE) else ""
                has_link, guid = False, ""
            elif text:
                has_link = True
            if text := _unescaped(text):
                if base or path[0] == "feed":  # Only there may an address be any relative one.
                    text = resolve(text, base or url) or text
                yield "sitemap" if path[0] == "sitemapindex" else "page", text
            path.pop()
            element.clear()
            while (parent := element.getparent()) is not None and element.getprevious() is not None:
                del parent[0]
    if has_root and (path or parser.feed_error_log.filter_from_fatals()):
        raise _Problem("it ends early or is not well-formed")


def _address_in(element: "etree._Element", path: list[str]) -> str:
    match path[-2:]:
        case ["url" | "sitemap", "loc"] | ["sitemapindex", "sitemap"] | ["item", "link"]:
            return element.text or ""
        case ["item", "guid"] if element.get("isPermaLink", "").strip().lower() == "true":
            return element.text or ""
        case ["entry", "link"] if element.get("rel", "alternate") in _ALTERNATE:
            return element.get("href", "")
    return ""


def _unescaped(text: str) -> str:
    return _REFERENCE.sub(_unescape, text)


def _unescape(match: re.Match[str]) -> str:
    is_known = match[0][1] == "#" or match[0][1:] in html.entities.html5
    return html.unescape(match[0]) if is_known else match[0]
