"""What became of each URL of a crawl. They are numbered, so that millions of links fit into memory."""

from array import array
from typing import Any, NamedTuple

from sqlmodel import select

from duracrawl.model.responses import HTML_TYPES, MAX_REDIRECTS
from duracrawl.model.states import BESIDE_PAGES, NOT_NOW, Cause, UrlKind, UrlState
from duracrawl.store.database import Database
from duracrawl.store.rows import read_by_url_id
from duracrawl.store.tables import Crawl, Url
from duracrawl.urls.normal_form import split
from duracrawl.urls.tracking_and_sessions import without_noise

_GONE = (Cause.DNS, Cause.REFUSED, Cause.CONNECTION, Cause.TLS, Cause.TIMEOUT, Cause.CUT_BODY, Cause.SOFT_404)
_REFUSES_CRAWLERS = (401, 403, 407, 429, 999)
# Hosts that keep crawlers out also do so by never answering.
_NO_ANSWER_FOR_CRAWLERS = (
    *(*NOT_NOW, Cause.TIMEOUT, Cause.CONNECTION, Cause.NOT_ASKED),
    *(Cause.ROBOTS, Cause.ROBOTS_UNREADABLE, Cause.PRIVATE_ADDRESS, Cause.PROXY),
)


class Way(NamedTuple):
    """From a URL through its redirects."""

    steps: list[str]
    end: int | None  # None if the crawl did not go there.
    is_loop: bool


class Addresses:
    def __init__(self, database: Database, crawl: Crawl) -> None:
        self.urls: list[str] = []
        self.numbers: dict[str, int] = {}
        self.seeds: list[int] = []
        self.seconds = array("f")
        self.pages: set[int] = set()
        self.broken: dict[int, str] = {}  # With the reason.
        self.unread: set[int] = set()  # They may be pages, and gave the crawl none.
        self.forbidden: set[int] = set()  # By robots.txt.
        self.working: set[int] = set()  # Resources and checked links.
        self.html: set[int] = set()  # Of all that answered.
        self.refused: dict[str, str] = {}  # Why a host's links could not be checked.
        self._redirects: dict[int, str] = {}
        self._endless: set[int] = set()
        columns: Any = (Url.id, Url.url, Url.state, Url.cause, Url.reason, Url.status, Url.is_seed, Url.hops)
        columns += (Url.redirects_to, Url.started_at, Url.finished_at, Url.content_type, Url.kind)
        query = select(*columns).where(Url.crawl_id == crawl.id, Url.kind == UrlKind.PAGE)
        cleaned = {}
        for rows in read_by_url_id(database, query.where(Url.cause != Cause.OUT_OF_SCOPE)):
            for row in rows:
                if row.cause in (Cause.TRACKING, Cause.SESSION_ID):  # The crawl went there without those.
                    cleaned[row.url] = without_noise(row.url, crawl.crawl_settings.no_guard)[0]
                else:
                    self._add(row)
        for kind in BESIDE_PAGES:
            query = select(*columns).where(Url.crawl_id == crawl.id, Url.kind == kind)
            for row in (row for rows in read_by_url_id(database, query) for row in rows):
                if not self._is_settled(self.numbers.get(row.url, -1)):
                    self._add(row)
        self.numbers |= {url: self.numbers[clean] for url, clean in cleaned.items() if clean in self.numbers}

    def way_from(self, number: int) -> Way:
        steps, at = [self.urls[number]], number
        while at in self._redirects and len(steps) <= MAX_REDIRECTS + 1:
            steps.append(self._redirects[at])
            if (onward := self.numbers.get(steps[-1])) is None:
                return Way(steps, None, is_loop=False)
            at = onward
        return Way(steps, at, is_loop=at in self._endless or at in self._redirects)

    def end_of(self, number: int) -> int | None:
        return self.way_from(number).end if number in self._redirects else number

    def fault_of(self, url: str) -> str | None:
        """Why it is not a page that answers by itself, as far as the crawl knows."""
        if (number := self.numbers.get(url)) is None:
            return None
        if number in self._redirects:
            return f"redirects to {self._redirects[number]}"
        if number in self._endless:
            return "redirects without end"
        return f"is broken ({self.broken[number]})" if number in self.broken else None

    def _is_settled(self, number: int) -> bool:
        return any(number in known for known in (self.pages, self.working, self.broken, self._redirects, self._endless))

    def _add(self, row: Any) -> None:
        if (number := self.numbers.setdefault(row.url, len(self.urls))) == len(self.urls):
            self.urls.append(row.url)
            self.seconds.append((row.finished_at or 0) - (row.started_at or 0))
        is_page = row.kind == UrlKind.PAGE
        if row.is_seed and not row.hops:
            self.seeds.append(number)
        is_settled = row.status in (404, 410) or row.cause in (Cause.SOFT_404, Cause.BAD_REDIRECT)
        if row.state in (UrlState.FAILED, UrlState.RETRYING) and is_page and not is_settled:
            self.unread.add(number)
        if row.state == UrlState.COMPLETED or (row.cause == Cause.TOO_LARGE and row.status == 200):
            (self.pages if is_page and not row.cause else self.working).add(number)
            if row.content_type in HTML_TYPES:
                self.html.add(number)
        elif row.cause == Cause.REDIRECT and row.redirects_to:
            self._redirects[number] = row.redirects_to
        elif row.cause == Cause.BAD_REDIRECT and "cannot be fetched" not in row.reason:
            self._endless.add(number)
        elif not is_page and (row.cause in _NO_ANSWER_FOR_CRAWLERS or row.status in (*_REFUSES_CRAWLERS, 405, 503)):
            self.refused.setdefault(split(row.url).host_key, row.cause)
        elif row.cause == Cause.ROBOTS:
            self.forbidden.add(number)
        elif row.cause in _GONE or (row.cause.startswith("HTTP ") and row.status not in _REFUSES_CRAWLERS):
            self.broken[number] = "soft 404" if row.cause == Cause.SOFT_404 else row.reason
