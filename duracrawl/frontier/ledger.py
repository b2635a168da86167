"""One transaction's changes to one crawl. Every change of a URL's state passes through here, so counters stay exact."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from sqlmodel import Session, col, select

from duracrawl.frontier.queue import FrontierQueue, Queued, SqlQueue, rank_of
from duracrawl.settings import MAX_PRIORITY, CrawlSettings
from duracrawl.states import Cause, SiteState, UrlKind, UrlState
from duracrawl.store.tables import Crawl, Site, Url
from duracrawl.store.tally import count, with_changes
from duracrawl.web.scope import UrlRules
from duracrawl.wording import printable

_RECENT_FAILURES = 5
_NOTES = 20


class Ledger:
    def __init__(self, session: Session, crawl: Crawl, now: float = 0) -> None:
        """`now` is the workflow's time, which retries follow so that tests can skip it. Leases do not."""
        self.session, self.crawl = session, crawl
        self.now = max(now, time.time())  # A workflow's time is out of date when its activity was held up.
        self.settings = CrawlSettings().changed(crawl.settings)
        self.rules = UrlRules(self.settings)
        self.queue: FrontierQueue = SqlQueue(session)
        self.sites_with_new_work: set[int] = set()
        self._sites_by_key: dict[str, Site | None] = {}
        self._sites_by_id: dict[int, Site] = {}
        self._folders: dict[int, set[str]] = {}
        self._admitted: dict[int, int] = {}
        self._widened: dict[int, Site] = {}
        self._changes: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._pushes: defaultdict[int, list[Queued]] = defaultdict(list)

    def site(self, site_id: int) -> Site:
        if site_id not in self._sites_by_id:
            self._sites_by_id[site_id] = self.session.get_one(Site, site_id)
        return self._sites_by_id[site_id]

    def site_named(self, key: str) -> Site | None:
        if key not in self._sites_by_key:
            query = select(Site).where(Site.crawl_id == self.crawl.id, Site.key == key)
            self._sites_by_key[key] = self.session.exec(query).first()
        return self._sites_by_key[key]

    def sites(self, *states: SiteState) -> Iterator[Site]:
        query = select(Site).where(Site.crawl_id == self.crawl.id, col(Site.state).in_(states or list(SiteState)))
        return iter(self.session.exec(query.order_by(col(Site.id))).all())

    def has_site(self, *states: SiteState) -> bool:
        query = select(Site.id).where(Site.crawl_id == self.crawl.id, col(Site.state).in_(states))
        return self.session.exec(query.limit(1)).first() is not None

    def folders(self, site: Site | None) -> set[str]:
        """Its scope as a set, since a crawl of many seeds has as many folders."""
        if site and site.id not in self._folders:
            self._folders[site.id] = set(site.folders)
        return self._folders[site.id] if site else set()

    def add_folder(self, site: Site, folder: str) -> None:
        self.folders(site).add(folder)
        self._widened[site.id] = site

    def take_room(self, site_id: int) -> bool:
        """Whether --max-urls lets the site's frontier take one more URL, which is then counted."""
        if site_id not in self._admitted:
            tally = with_changes(self.site(site_id).tally, self._changes[site_id])
            self._admitted[site_id] = sum(count(tally, state) for state in UrlState if state != UrlState.SKIPPED)
        self._admitted[site_id] += 1
        return self._admitted[site_id] <= self.settings.max_urls

    def add_site(self, key: str) -> Site:
        site = self._sites_by_key[key] = Site(crawl_id=self.crawl.id, key=key, state=SiteState.PENDING)
        self.session.add(site)
        self.session.flush()
        return site

    def added(self, url_id: int, values: dict[str, Any]) -> None:
        """Count, and queue if need be, a row that was just inserted."""
        self._count(values["site_id"], values["kind"], values["state"], values["cause"], +1)
        if (values["state"], values["cause"]) == (UrlState.PENDING, Cause.NONE):
            self._push(values["site_id"], url_id, values["url"], values["kind"], values["depth"])

    def move(
        self, row: Url, state: UrlState, cause: str = Cause.NONE, reason: str | None = None, site_id: int | None = None
    ) -> None:
        """Without a new `reason`, the last error stays on the row."""
        self._count(row.site_id, row.kind, row.state, row.cause, -1)
        row.state, row.cause = state, cause
        if site_id is not None:
            row.site_id = site_id
        if reason is not None:
            row.reason = reason
        if row.retry_at is not None:
            row.retry_at = None
        self._count(row.site_id, row.kind, state, cause, +1)
        if (state, cause) == (UrlState.PENDING, Cause.NONE):
            self.enqueue(row)
        elif state == UrlState.FAILED and row.kind == UrlKind.PAGE:
            line = [printable(row.url, 300), printable(row.reason, 200)]
            for owner in (self.crawl, self.site(row.site_id)):
                owner.recent_failures = [line, *owner.recent_failures][:_RECENT_FAILURES]

    def enqueue(self, row: Url) -> None:
        self._push(row.site_id, row.id, row.url, row.kind, row.depth)

    def note(self, text: str) -> None:
        """Tell the user of a decision that they did not ask for."""
        if len(self.crawl.notes) < _NOTES and printable(text, 500) not in self.crawl.notes:
            self.crawl.notes = [*self.crawl.notes, printable(text, 500)]

    def flush(self) -> None:
        """Bring the counters and the queue up to date. Call it before reading either, and before the commit."""
        for site_id, changes in self._changes.items():
            site = self.site(site_id)
            site.tally = with_changes(site.tally, changes)
            self.crawl.tally = with_changes(self.crawl.tally, changes)
        for site_id, entries in self._pushes.items():
            self.queue.push(site_id, entries)
        while self._widened:
            site_id, site = self._widened.popitem()
            site.folders = sorted(self._folders[site_id])
        self._changes.clear()
        self._pushes.clear()

    def _count(self, site_id: int, kind: str, state: str, cause: str, change: int) -> None:
        if kind == UrlKind.PAGE:
            self._changes[site_id][str(state), str(cause)] += change

    def _push(self, site_id: int, url_id: int, url: str, kind: str, depth: int) -> None:
        priority = {UrlKind.PAGE: self.rules.priority(url), UrlKind.SITEMAP: 0}.get(UrlKind(kind), MAX_PRIORITY + 1)
        self._pushes[site_id].append(Queued(rank_of(priority, depth), url_id))
        self.sites_with_new_work.add(site_id)
