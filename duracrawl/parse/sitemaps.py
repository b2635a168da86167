"""Sitemaps (sitemaps.org), their indexes, plain lists of URLs, RSS and Atom, read as a stream."""

import gzip
import html
import html.entities
import io
import itertools
import re
import zlib
from collections.abc import Iterator

import webencodings
from lxml import etree

from duracrawl.model.parsing import MAX_SITEMAP_BYTES, MAX_SITEMAP_URLS, Sitemap
from duracrawl.urls.normal_form import resolve

_ROOTS = ("urlset", "sitemapindex", "rss", "feed", "RDF")
_CHUNK = 64 * 1024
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
        read = _xml_entries if head.startswith(b"<") else _text_entries
        for kind, text in read(itertools.chain([head], chunks)):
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
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']((?:iso-8859|windows)-\d+)""", first, re.IGNORECASE)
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


def _xml_entries(chunks: Iterator[bytes]) -> Iterator[tuple[str, str]]:
    parser = etree.XMLPullParser(
        ("start", "end"), encoding="utf-8", recover=True, remove_comments=True, resolve_entities=False, no_network=True
    )
    path: list[str] = []
    has_root = False
    for chunk in chunks:
        # The parser never sees an entity: none can be expanded into a bomb, and a bad one cannot shorten a URL.
        parser.feed(chunk.replace(b"&", b"&amp;"))
        for event, element in parser.read_events():
            assert isinstance(element, etree._Element)
            if event == "start":
                path.append(re.split(r"[}:]", str(element.tag))[-1])
                if len(path) == 1:
                    if path[0] not in _ROOTS:
                        return
                    has_root = True
                    yield "root", ""
                continue
            if text := _address_in(element, path).strip():
                yield "sitemap" if path[0] == "sitemapindex" else "page", _REFERENCE.sub(_unescape, text)
            path.pop()
            element.clear()
            while (parent := element.getparent()) is not None and element.getprevious() is not None:
                del parent[0]
    if has_root and (path or parser.feed_error_log.filter_from_fatals()):
        raise _Problem("it ends early or is not well-formed")


def _address_in(element: etree._Element, path: list[str]) -> str:
    match path[-2:]:
        case ["url" | "sitemap", "loc"] | ["sitemapindex", "sitemap"] | ["item", "link"]:
            return element.text or ""
        case ["item", "guid"] if element.get("isPermaLink") == "true":
            return element.text or ""
        case ["entry", "link"] if element.get("rel", "alternate") == "alternate":
            return element.get("href", "")
    return ""


def _unescape(match: re.Match[str]) -> str:
    is_known = match[0][1] == "#" or match[0][1:] in html.entities.html5
    return html.unescape(match[0]) if is_known else match[0]
