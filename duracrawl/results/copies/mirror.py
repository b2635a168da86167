"""A folder that opens in a browser, with no server and no network."""

import base64
import html
import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from urllib.parse import quote

from duracrawl.markup.base import Base
from duracrawl.markup.decoding import decode_html
from duracrawl.markup.nesting import is_nested_too_deep
from duracrawl.markup.resources import STYLE_TYPE, TYPES_WITH_RESOURCES
from duracrawl.model.responses import HTML_TYPES, MAX_BODY_BYTES
from duracrawl.results.copies.contents import Contents, Stored
from duracrawl.results.copies.file_names import START_PAGE, FileNames
from duracrawl.results.copies.rewriting import OfflinePage, rewrite_css, rewrite_script
from duracrawl.results.exports.output_folders import ListedFolder
from duracrawl.results.exports.warc import Members
from duracrawl.store.warc import open_response, read_rendered
from duracrawl.urls.normal_form import resolve, route_of, split
from duracrawl.urls.requests import mark_of

_EMBEDDED_BYTES = 1024 * 1024  # For each page, since all of them may load the same file.
# Whatever could end an address in CSS, in a script or in a srcset.
_DELIMITERS = re.compile(r"""[\s"'()<>\\`]|,\Z""")


class Mirror:
    def __init__(self, contents: Contents, names: FileNames, members: Members, folder: ListedFolder) -> None:
        self._contents, self._names, self._members, self._folder = contents, names, members, folder
        self._file_for = lru_cache(maxsize=4096)(self._find_file)  # Most links are on every page.
        self._first_pages: dict[str, Stored] = {}
        self._room_to_embed = self.pages_with_modules = 0

    def write(self, stored: Stored) -> Iterator[object]:
        if stored.redirects_to or (mark_of(stored.url) and not stored.is_page):  # Nothing can POST to a file.
            return
        name = self._names.name(stored)
        yield from self._folder.write(name, self._body(stored, posixpath.dirname(name)))
        if stored.is_page and not (self._first_pages and stored.depth):
            parts = split(stored.url)
            self._first_pages.setdefault(parts.host + parts.port, stored)

    def write_start_page(self, crawl_id: str) -> None:
        """It leads to the first page of each site, and at once if there is only one."""
        links = {quote(self._names.name(page)): html.escape(page.url) for page in self._first_pages.values()}
        lines = ['<!doctype html><meta charset="utf-8">', f"<title>{html.escape(crawl_id)}</title>"]
        lines += [f'<meta http-equiv="refresh" content="0; url={name}">' for name in links if len(links) == 1]
        lines += [f'<p><a href="{name}">{url}</a>' for name, url in links.items()] or ["<p>This copy has no pages."]
        for _ in self._folder.write(START_PAGE, ["\n".join([*lines, ""]).encode()]):
            pass

    def _body(self, stored: Stored, folder: str) -> Iterable[bytes]:
        relink = partial(self._relink, folder)
        if stored.rendered_offset and stored.rendered_length:
            member = self._members.checked(stored.url, stored.segment, stored.rendered_offset, stored.rendered_length)
            page = OfflinePage(read_rendered(b"".join(member)).decode(errors="replace"), stored.url, relink)
            page.drop_scripts()
            return [page.rewritten().encode()]
        response, pieces = open_response(stored.response_in(self._members))
        if stored.media_type not in TYPES_WITH_RESOURCES or (response.declared_size or 0) > MAX_BODY_BYTES:
            return pieces
        body, content_type = b"".join(pieces), response.header(b"content-type")
        if stored.media_type not in HTML_TYPES:
            rewrite = rewrite_css if stored.media_type == STYLE_TYPE else rewrite_script
            return [rewrite(body, content_type, lambda address: relink(address, stored.url)).encode()]
        text, encoding = decode_html(body, content_type)
        if is_nested_too_deep(text):  # A frame. As a page, it would have failed.
            return [body]
        is_xml = stored.media_type != "text/html"
        page = OfflinePage(text, stored.url, partial(relink, encoding=encoding), is_xml=is_xml)
        self._room_to_embed = _EMBEDDED_BYTES
        page.embed_json(self._as_data_url)
        page.refresh_as(response.header(b"refresh"))
        self.pages_with_modules += page.has_modules
        return [page.rewritten().encode()]

    def _relink(self, folder: str, address: str, base: str, encoding: str = "utf-8") -> str:
        """The way from a folder to the address's file, or else its whole URL."""
        reference, mark, fragment = address.strip().partition("#")
        url = Base(base, encoding).resolve(reference + mark)
        if url is None:
            return address
        name, anchor = self._file_for(url + route) if (route := route_of(address)) else None, ""
        if name is None:
            if mark and not reference:
                return address
            name, anchor = self._file_for(url), mark + fragment
        link = (quote(_way(folder, name), safe="/@+=") if name else url) + anchor
        return _DELIMITERS.sub(lambda found: quote(found[0], safe=""), link)

    def _as_data_url(self, address: str, base: str) -> str:
        if (url := resolve(address, base)) and (stored := self._contents.end_of(url)):
            response, pieces = open_response(stored.response_in(self._members))
            if (size := response.declared_size or 0) <= self._room_to_embed:
                self._room_to_embed -= size
                return "data:application/json;base64," + base64.b64encode(b"".join(pieces)).decode()
        return address

    def _find_file(self, url: str) -> str | None:
        return self._names.name(stored) if (stored := self._contents.end_of(url)) else None


@lru_cache(maxsize=4096)
def _way(folder: str, name: str) -> str:
    return posixpath.relpath(f"/{name}", f"/{folder}")
