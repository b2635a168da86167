"""What became of each URL of a crawl. They are numbered, so that millions of links fit into memory."""

from array import array
from typing import Any, NamedTuple

from sqlmodel import select

from duracrawl.model.responses import MAX_REDIRECTS
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.store.database import Database
from duracrawl.store.rows import read_by_url_id
from duracrawl.store.tables import Crawl, Url
from duracrawl.urls.tracking_and_sessions import without_noise

_GONE = (Cause.DNS, Cause.REFUSED, Cause.CONNECTION, Cause.TLS, Cause.TIMEOUT, Cause.CUT_BODY, Cause.SOFT_404)
_REFUSES_CRAWLERS = (401, 403, 407, 429, 999)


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
        self._redirects: dict[int, str] = {}
        self._endless: set[int] = set()
        columns: Any = (Url.id, Url.url, Url.state, Url.cause, Url.reason, Url.status, Url.is_seed, Url.hops)
        columns += (Url.redirects_to, Url.started_at, Url.finished_at)
        query = select(*columns).where(Url.crawl_id == crawl.id, Url.kind == UrlKind.PAGE)
        cleaned = {}
        for rows in read_by_url_id(database, query.where(Url.cause != Cause.OUT_OF_SCOPE)):
            for row in rows:
                if row.cause in (Cause.TRACKING, Cause.SESSION_ID):  # The crawl went there without those.
                    cleaned[row.url] = without_noise(row.url, crawl.crawl_settings.no_guard)[0]
                else:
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

    def _add(self, row: Any) -> None:
        number = self.numbers[row.url] = len(self.urls)
        self.urls.append(row.url)
        self.seconds.append((row.finished_at or 0) - (row.started_at or 0))
        if row.is_seed and not row.hops:
            self.seeds.append(number)
        is_settled = row.status in (404, 410) or row.cause in (Cause.SOFT_404, Cause.BAD_REDIRECT)
        if row.state in (UrlState.FAILED, UrlState.RETRYING) and not is_settled:
            self.unread.add(number)
        if row.state == UrlState.COMPLETED:
            self.pages.add(number)
        elif row.cause == Cause.REDIRECT and row.redirects_to:
            self._redirects[number] = row.redirects_to
        elif row.cause == Cause.BAD_REDIRECT and "cannot be fetched" not in row.reason:
            self._endless.add(number)
        elif row.cause == Cause.ROBOTS:
            self.forbidden.add(number)
        elif row.cause in _GONE or (row.cause.startswith("HTTP ") and row.status not in _REFUSES_CRAWLERS):
            self.broken[number] = "soft 404" if row.cause == Cause.SOFT_404 else row.reason
