"""What has to hold after every step, judged from the tables and from what the simulated hosts have seen."""

import contextlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from tests.simulation.machine import Clock, database
from tests.simulation.model import Model, bare_host
from tests.simulation.web import host_of

ACTIVE = ("pending", "running", "retrying")

_STATES = ("pending", "in_progress", "retrying", "completed", "failed", "skipped")
_ROUNDING = 1e-4
_from_json = lru_cache(maxsize=4096)(json.loads)


class BrokenPromise(AssertionError):
    def __init__(self, promise, *evidence):
        super().__init__(f"Broken promise: {promise}. {' '.join(map(repr, evidence))}")
        self.promise = promise


def require(condition, promise, *evidence):
    if not condition:
        raise BrokenPromise(promise, *evidence)


def _carried_step(tables, request):
    stored = [
        site.reply for site in tables["sites"] if (site.epoch, site.sequence) == (request.epoch, request.sequence)
    ]
    return next((reply["step"] for reply in map(_from_json, stored) if reply["is_carried"]), None)


@dataclass
class Wish:
    """What the user has asked of a crawl."""

    seeds: list
    settings: dict
    leased_earlier: set = field(default_factory=set)  # Before its last update.
    leased: set = field(default_factory=set)


@dataclass(frozen=True)
class Lease:
    host: str
    start: float
    end: float
    connections: int
    delay: float


class Promises:
    def __init__(self, servers, segments):
        self.wishes = {}
        self._servers, self._segments = servers, segments
        self._leases = {}  # Under which some worker may yet send a request, by batch.
        self._last_batch = 0
        self._slow_until = defaultdict(float)
        self._host_of_batch = {}
        self._applied = set()
        self._replies = {}
        self.look()

    def __getstate__(self):
        return {**vars(self), "tables": None, "urls": None}

    def look(self):
        self.tables = database().tables()
        self.urls = {row.id: row for row in self.tables["urls"]}

    def crawl_row(self, crawl_id):
        return next(row for row in self.tables["crawls"] if row.id == crawl_id)

    def pages_of(self, crawl_id):
        """The rows of `urls` that are not the crawler's own requests."""
        return [row for row in self.urls.values() if (row.crawl_id, row.kind) == (crawl_id, "page")]

    def model(self, crawl_id):
        wish = self.wishes[crawl_id]
        answered = {row.url for row in self.pages_of(crawl_id) if row.state == "completed" or row.redirects_to}
        return Model(self._servers.web, wish.seeds, wish.settings, answered & wish.leased_earlier)

    def started(self, crawl_id, seeds, settings):
        self.wishes[crawl_id] = Wish(seeds, settings)

    def updated(self, crawl_id, changes, seeds):
        wish = self.wishes[crawl_id]
        wish.seeds, wish.settings, wish.leased_earlier = wish.seeds + seeds, wish.settings | changes, set(wish.leased)

    def fetch_ended(self, batch_id):
        del self._leases[batch_id]

    @contextlib.contextmanager
    def watching(self, request):
        """Around a checkpoint, which may be killed."""
        name, before = (request.epoch, request.sequence, request.step), self.tables
        if (carried := _carried_step(before, request)) is not None and not request.step:
            name = (*name[:2], carried + 1)  # A repeat takes the batch back, in the place of the next step.
        is_superseded = request.epoch not in {site.epoch for site in before["sites"]}
        is_void = name in self._applied or (any(name[1:]) and is_superseded)
        is_void |= database().dies_before_commit
        try:
            yield
        finally:
            if is_void:
                self.look()
                changed = [table for table, rows in self.tables.items() if rows != before[table]]
                require(not changed, "a repeat, a stale request or a crash before the commit changes nothing", changed)
            else:
                self._applied.add(name)
                self.check(request.releases)

    def replied(self, request, reply):
        if request.sequence > 0 and not reply.stale:
            first = self._replies.setdefault((request.epoch, request.sequence, reply.step), reply)
            require(reply == first, "a repeat gets the same reply", first, reply)

    def check(self, releases=()):
        """After every step that may have written to the database."""
        pages_before, urls_before, batches_before = self.tables["pages"], self.urls, self.tables["batches"]
        self.look()
        for release in releases:
            if release.batch_id in {batch.id for batch in batches_before}:
                host = self._host_of_batch[release.batch_id]
                self._slow_until[host] = max(self._slow_until[host], release.slow_until)
        self._check_urls(urls_before)
        self._check_pages(pages_before)
        self._check_batches()
        for crawl in self.tables["crawls"]:
            self._check_counters(crawl)
            self._check_events(crawl)

    def _check_urls(self, before):
        require(before.keys() <= self.urls.keys(), "no URL is forgotten", before.keys() - self.urls.keys())
        names = Counter((row.crawl_id, row.kind, row.url) for row in self.urls.values() if row.kind != "probe")
        require(max(names.values(), default=1) == 1, "a URL has one row", names.most_common(1))
        for row in self.urls.values():
            require(row.state in _STATES, "a URL has one state", row)
            require((row.state == "retrying") == (row.retry_at is not None), "only a retrying URL has a timer", row)
            is_explained = row.kind != "page" or (row.rule and (row.is_seed or row.found_on_id in self.urls))
            require(is_explained and (row.reason or row.state != "failed"), "every URL can be explained", row)
        for site in self.tables["sites"]:
            require(site.reason or (site.waiting_until or 0) <= Clock.now, "a site says why it waits", site)

    def _check_pages(self, before):
        pages = self.tables["pages"]
        completed = [row.id for row in self.urls.values() if (row.kind, row.state) == ("page", "completed")]
        require(sorted(page.url_id for page in pages) == completed, "each completed URL has one page", completed)
        require(set(before) <= set(pages), "a stored page never changes", set(before) - set(pages))
        for page in pages:
            require(page.text.endswith(f" {self.urls[page.url_id].url}"), "a page is its own URL's", page)
            require(page.segment in self._segments.files, "a page's response is kept", page)

    def _check_batches(self):
        batches = self.tables["batches"]
        held = sorted(url_id for batch in batches for url_id in _from_json(batch.url_ids))
        in_progress = [row.id for row in self.urls.values() if row.state == "in_progress"]
        require(held == in_progress, "the URLs in progress are those of the batches", held, in_progress)
        for batch in sorted((batch for batch in batches if batch.id > self._last_batch), key=lambda batch: batch.id):
            self._last_batch, rows = batch.id, [self.urls[url_id] for url_id in _from_json(batch.url_ids)]
            self._check_choice(rows)
            self._check_lease(batch, rows)

    def _check_choice(self, rows):
        crawl = self.crawl_row(rows[0].crawl_id)
        wish, model = self.wishes[crawl.id], self.model(crawl.id)
        require(crawl.state in ACTIVE, "a crawl that is paused or over leases nothing", crawl.state)
        for row in (row for row in rows if row.kind == "page"):
            require(model.allows(row.url, row.depth), "nothing forbidden or excluded is leased", row)
            has_asked = self._servers.requests[f"http://{host_of(row.url)}/robots.txt"]
            require(has_asked or wish.settings.get("ignore_robots"), "robots.txt is read first", row)
            wish.leased.add(row.url)

    def _check_lease(self, batch, rows):
        crawl, manifest = self.crawl_row(rows[0].crawl_id), json.loads(batch.manifest_content)
        settings, host = self.wishes[crawl.id].settings, bare_host(rows[0].url)
        new = Lease(host, *(manifest[name] for name in ("window_start", "window_end", "connections", "delay")))
        asked = [self._servers.web.robots[host_of(row.url)].delay for row in rows if row.kind == "page"]
        delay = max([settings["delay"], *([] if settings.get("ignore_robots") else asked)])
        start = new.start + _ROUNDING
        beside = [old for old in self._leases.values() if old.host == host and old.end + delay > start]
        connections = sum(lease.connections for lease in (new, *beside))
        is_apart = start >= self._servers.last_request_at.get(host, 0) + delay and new.delay >= delay
        is_alone = not any(delay or old.delay for old in beside)
        require({bare_host(row.url) for row in rows} == {host}, "a batch is for one host", rows)
        require(is_apart and is_alone, "a host's delay holds", new, beside)
        require(connections <= settings["concurrency"], "a host's concurrency holds", new, beside)
        require(start >= self._slow_until[host], "a host's Retry-After holds", new)
        if max_time := settings.get("max_time"):
            deadline = Clock.now + max_time - crawl.active_seconds
            require(new.end <= deadline + _ROUNDING, "no request starts after --max-time", new, deadline)
        self._leases[batch.id], self._host_of_batch[batch.id] = new, host

    def _check_counters(self, crawl):
        rows = self.pages_of(crawl.id)
        sites = [site for site in self.tables["sites"] if site.crawl_id == crawl.id]
        for owner, own in [(crawl, rows), *((site, [row for row in rows if row.site_id == site.id]) for site in sites)]:
            tally = _from_json(owner.tally)
            counted = Counter({(state, cause): n for state, causes in tally.items() for cause, n in causes.items()})
            actual = Counter((row.state, row.cause) for row in own)
            require(counted == actual, "counters equal rows", owner.id, counted, actual)
        if max_pages := self.wishes[crawl.id].settings.get("max_pages"):
            stored = sum(row.state == "completed" for row in rows)
            require(stored <= max_pages, "--max-pages is never overshot", stored)

    def _check_events(self, crawl):
        events = []
        groups = (group for group in self.tables["events"] if group.crawl_id == crawl.id)
        for group in sorted(groups, key=lambda group: group.last_number):
            events += _from_json(group.events)
            require(group.last_number == len(events), "events have no gaps", group)
        require(crawl.last_event == len(events), "events have no gaps", crawl.last_event, len(events))
        told = sorted(data["url"] for kind, data in events if kind == "page")
        stored = sorted(row.url for row in self.pages_of(crawl.id) if row.state == "completed")
        require(told == stored, "each page has one event", told, stored)
        states = [data["state"] for kind, data in events if kind == "crawl"]
        require(states[-1] == crawl.state, "events tell a crawl's state", states, crawl.state)
