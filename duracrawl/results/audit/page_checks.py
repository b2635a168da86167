"""What can be told from the pages by themselves. It also keeps what the checks of links need to know of them."""

import zlib
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from sqlmodel import select

from duracrawl.model.responses import HTML_TYPES
from duracrawl.model.states import UrlKind, UrlState
from duracrawl.model.wording import count_of, printable
from duracrawl.results.audit.addresses import Addresses
from duracrawl.results.audit.findings import Finding
from duracrawl.store.database import Database
from duracrawl.store.rows import read_by_url_id
from duracrawl.store.surveys import Survey, survey_in
from duracrawl.store.tables import Page, Url


def stored_pages(database: Database, crawl_id: str, addresses: Addresses, *columns: Any) -> Iterator[tuple[int, Any]]:
    """Those that `addresses` knows as pages, since a running crawl goes on meanwhile."""
    query = select(Url.id, Url.url, *columns).where(
        Page.url_id == Url.id, Url.crawl_id == crawl_id, Url.kind == UrlKind.PAGE, Url.state == UrlState.COMPLETED
    )
    for rows in read_by_url_id(database, query):
        yield from ((number, row) for row in rows if (number := addresses.numbers.get(row.url, -1)) in addresses.pages)


class Pages:
    def __init__(self, database: Database, crawl_id: str, addresses: Addresses) -> None:
        self._addresses = addresses
        self.findings: list[Finding] = []
        self.bases: dict[int, str] = {}
        self.canonicals: dict[int, str] = {}  # Of the pages that name another.
        self.unchanged: set[int] = set()
        self.html: list[int] = []
        self.noindex: set[int] = set()
        self.without_survey = 0
        self._anchors: dict[int, array[int]] = {}
        by_text, by_title = defaultdict[int, list[int]](list), defaultdict[str, list[int]](list)
        # A text's hash leaves out the page's own URL, so equal bytes can differ in it.
        by_response: dict[int, int] = {}
        columns = (Url.content_type, Page.title, Page.description, Page.hash, Page.canonical, Page.noindex, Page.survey)
        for number, page in stored_pages(database, crawl_id, addresses, *columns, Page.is_unchanged, Page.signature):
            if page.is_unchanged:
                self.unchanged.add(number)
            if page.canonical not in (None, page.url.partition("#")[0]):
                self.canonicals[number] = page.canonical
            if page.noindex:
                self.noindex.add(number)
            survey = survey_in(page.survey) if page.survey else None
            if survey and survey.base:
                self.bases[number] = survey.base
            if page.content_type not in HTML_TYPES or (survey and survey.leads_on):
                continue
            has_title = self._look_at(number, page, survey)
            if not (page.noindex or number in self.canonicals):
                alike = by_text[by_response.setdefault(hash(page.signature or page.url), hash(page.hash or page.url))]
                alike.append(number)
                if has_title and len(alike) == 1:  # A copy of a page has its title as a matter of course.
                    by_title[page.title].append(number)
        for alike in by_text.values():
            self._name_copies("duplicate-content", alike, "It has the same text as")
        for title, alike in by_title.items():
            self._name_copies("duplicate-title", alike, f"'{printable(title, 100)}' is also the title of")

    def lacks_anchor(self, number: int, fragment: str) -> bool:
        """An application's route, a text to find and a list of parameters name no element."""
        if (anchors := self._anchors.get(number)) is None or _has(anchors, fragment):
            return False
        is_an_anchor = fragment.lower() not in ("", "top") and fragment[0] not in "/!" and "=" not in fragment
        return is_an_anchor and not _has(anchors, unquote(fragment))

    def _look_at(self, number: int, page: Any, survey: Survey | None) -> bool:
        """Returns whether it has a title."""
        self.html.append(number)
        if not (page.description or page.noindex):
            self.findings.append(Finding("missing-description", self._addresses.urls[number]))
        if survey is None:
            self.without_survey += 1
            return bool(page.title)
        self._anchors[number] = array("I", sorted(map(_mark, survey.anchors)))
        lacking = ["missing-title"] * (not survey.has_title) + ["missing-h1"] * (not survey.has_h1)
        self.findings += [Finding(check, self._addresses.urls[number]) for check in lacking]
        return survey.has_title

    def _name_copies(self, check: str, alike: list[int], words: str) -> None:
        if len(alike) > 1:
            urls, more = [self._addresses.urls[number] for number in alike], len(alike) - 2
            rest = f" and {count_of(more, 'other page')}" if more else ""
            of_first, of_others = (f"{words} {url}{rest}." for url in (urls[1], urls[0]))
            self.findings += [Finding(check, url, of_others if at else of_first) for at, url in enumerate(urls)]


def _mark(anchor: str) -> int:
    return zlib.crc32(anchor.encode())


def _has(marks: "array[int]", anchor: str) -> bool:
    at = bisect_left(marks, mark := _mark(anchor))
    return at < len(marks) and marks[at] == mark
