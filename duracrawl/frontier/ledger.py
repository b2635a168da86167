"""One transaction's changes to one crawl. Every change of a URL's state passes through here, so counters stay exact."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import bindparam, update
from sqlalchemy.orm.attributes import set_committed_value
from sqlmodel import Session, col, select

from duracrawl.frontier import events
from duracrawl.frontier.matches import matches_of
from duracrawl.frontier.queue import FrontierQueue, Queued, SqlQueue, rank_of
from duracrawl.model.settings import MAX_PRIORITY, CrawlSettings
from duracrawl.model.states import COUNTED_KINDS, Cause, SiteState, UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.inserting import insert_rows
from duracrawl.store.queries import Query
from duracrawl.store.rows import CHUNK, get_site, in_chunks
from duracrawl.store.tables import Crawl, Site, Url, shortened
from duracrawl.store.tally import count, key_of, with_changes
from duracrawl.urls.normal_form import split
from duracrawl.urls.scope import UrlRules

_RECENT_FAILURES = 5
_NOTES = 20
LEAST_SKIPPED = 10_000
_START_FETCHING = Query(
    update(Url).where(col(Url.id).in_(bindparam("ids", expanding=True))).values(state=UrlState.IN_PROGRESS)
)


class Ledger:
    def __init__(self, session: Session, crawl: Crawl, now: float = 0) -> None:
        """`now` is the workflow's time, which retries follow so that tests can skip it. Leases do not."""
        self.session, self.crawl = session, crawl
        self.now = max(now, time.time())  # A workflow's time is out of date when its activity was held up.
        self.settings = crawl.crawl_settings
        self.matches = matches_of(session)
        self.rules = UrlRules(self.settings, self.matches.search)
        self.sql_queue = SqlQueue(session)
        self.outside_queues: dict[int, FrontierQueue] = {}
        self.sites_with_new_work: set[int] = set()
        self.hosts_with_new_work: defaultdict[int, dict[str, None]] = defaultdict(dict)  # By site, in order.
        self._sites_by_key: dict[str, Site | None] = {}
        self._sites_by_id: dict[int, Site] = {}
        self._folders: dict[int, set[str]] = {}
        self._rows: dict[tuple[int, str], int] = {}
        self._widened: dict[int, Site] = {}
        self._changes: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
        self._pushes: defaultdict[tuple[int, str], list[Queued]] = defaultdict(list)

    def site(self, site_id: int) -> Site:
        if site_id not in self._sites_by_id:
            self._sites_by_id[site_id] = self.session.get_one(Site, site_id)
        return self._sites_by_id[site_id]

    def site_named(self, key: str, *, or_outside: bool = False) -> Site | None:
        if key not in self._sites_by_key:
            self._sites_by_key[key] = get_site(self.session, self.crawl.id, key)
        site = self._sites_by_key[key]
        return None if site and site.is_outside and not or_outside else site

    def look_up_sites(self, keys: Iterable[str]) -> None:
        """Spares `site_named` a statement for each."""
        for chunk in in_chunks(list(set(keys) - self._sites_by_key.keys())):
            query = select(Site).where(Site.crawl_id == self.crawl.id, col(Site.key).in_(chunk))
            found = {site.key: site for site in self.session.exec(query)}
            self._sites_by_id |= {site.id: site for site in found.values()}
            self._sites_by_key |= {key: found.get(shortened(key)) for key in chunk}

    def sites(self, *states: SiteState) -> Iterator[Site]:
        """A chunk in memory at a time."""
        query = select(Site.id).where(Site.crawl_id == self.crawl.id, col(Site.state).in_(states or list(SiteState)))
        for chunk in in_chunks(sorted(self.session.exec(query))):
            yield from self.session.exec(select(Site).where(col(Site.id).in_(chunk)).order_by(col(Site.id))).all()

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

    def take_room(self, site_id: int, refusal: str = Cause.NONE) -> bool:
        """Whether the site has room for one more URL, or for one more that is skipped for this cause. It is counted."""
        if (site_id, refusal) not in self._rows:
            tally = with_changes(self.site(site_id).tally, self._changes[site_id])
            admitted = sum(count(tally, state) for state in UrlState if state != UrlState.SKIPPED)
            self._rows[site_id, refusal] = count(tally, UrlState.SKIPPED, refusal) if refusal else admitted
        self._rows[site_id, refusal] += 1
        return self._rows[site_id, refusal] <= (most_skipped(self.settings) if refusal else self.settings.max_urls)

    def add_sites(self, keys: list[str], *, are_outside: bool = False) -> set[str]:
        """Returns those that are new."""
        self.look_up_sites(keys)
        new = [key for key in dict.fromkeys(keys) if not self.site_named(key, or_outside=True)]
        state = SiteState.COMPLETED if are_outside else SiteState.PENDING  # One is started when it gets work.
        values = {"crawl_id": self.crawl.id, "state": state, "is_outside": are_outside}
        insert_rows(self.session, Site, [{"key": key, **values} for key in new])
        for key in new:
            del self._sites_by_key[key]
        self.look_up_sites(new)
        return set(new)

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
            facts = {name: getattr(row, name) for name in ("url", "status", "cause", "reason", "attempts")}
            events.emit(self.session, "failure", **facts)
            line = [printable(row.url, 300), printable(row.reason, 200)]
            for owner in (self.crawl, self.site(row.site_id)):
                owner.recent_failures = [line, *owner.recent_failures][:_RECENT_FAILURES]

    def start_fetching(self, rows: list[Url]) -> None:
        """`move` for a whole batch of pending URLs, in one statement."""
        _START_FETCHING(self.session, ids=[row.id for row in rows])
        for row in rows:
            self._count(row.site_id, row.kind, row.state, row.cause, -1)
            self._count(row.site_id, row.kind, UrlState.IN_PROGRESS, row.cause, +1)
            set_committed_value(row, "state", UrlState.IN_PROGRESS)

    def enqueue(self, row: Url) -> None:
        self._push(row.site_id, row.id, row.url, row.kind, row.depth)

    def queue(self, site_id: int) -> FrontierQueue:
        return self.outside_queues.get(site_id, self.sql_queue)

    def refill_queue(self, site: Site) -> bool:
        """Returns whether the site has any URL to queue."""
        query = select(Url.id, Url.url, Url.kind, Url.depth).where(*queued(site))
        self.flush()
        has_any = False
        for chunk in self.session.exec(query.execution_options(yield_per=CHUNK)).partitions():
            for row in chunk:
                self._push(site.id, *row)
            self._flush_queue()
            has_any = True
        return has_any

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
        self._flush_queue()
        while self._widened:
            site_id, site = self._widened.popitem()
            site.folders = sorted(self._folders[site_id])
        self._changes.clear()

    def _flush_queue(self) -> None:
        for site_id, queue in self.outside_queues.items():
            if entries := self._pushes.pop((site_id, ""), None):
                self.matches.check()  # No rollback would take them out again.
                queue.push(site_id, entries)
        self.sql_queue.push_all(self._pushes)
        self._pushes.clear()

    def _count(self, site_id: int, kind: str, state: str, cause: str, change: int) -> None:
        if kind in COUNTED_KINDS:
            self._changes[site_id][key_of(kind, state), str(cause)] += change

    def _push(self, site_id: int, url_id: int, url: str, kind: str, depth: int) -> None:
        host = split(url).host_key if self.settings.scope == "domain" else ""
        self._pushes[site_id, host].append(Queued(self._rank(url, kind, depth), url_id))
        self.hosts_with_new_work[site_id][host] = None
        self.sites_with_new_work.add(site_id)

    def _rank(self, url: str, kind: str, depth: int) -> int:
        if kind == UrlKind.PAGE:
            return rank_of(self.rules.priority(url), depth)
        return rank_of(0 if kind == UrlKind.SITEMAP else MAX_PRIORITY + 1, depth)


def most_skipped(settings: CrawlSettings) -> int:
    """How many skipped URLs of each cause a site records."""
    return max(settings.max_urls, LEAST_SKIPPED)


def queued(site: Site) -> tuple[Any, ...]:
    return Url.site_id == site.id, Url.state == UrlState.PENDING, Url.cause == Cause.NONE
